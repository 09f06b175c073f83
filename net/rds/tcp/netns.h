/* SPDX-License-Identifier: GPL-2.0 */
/* What the TCP transport keeps for one network namespace. */
#ifndef RDS_TCP_NETNS_H
#define RDS_TCP_NETNS_H

#include <linux/sysctl.h>
#include <linux/workqueue.h>
#include <net/net_namespace.h>

/* Streams that are not yet known to carry RDS. @lock comes before their socket locks and
 * rn->peers_lock, and is never taken under a link's.
 */
struct rds_tcp_lobby {
	struct socket *listener;	/* NULL if the port could not be had */
	wait_queue_entry_t wait;
	struct delayed_work work;
	struct mutex lock;		/* covers the rest */
	struct list_head visitors;	/* links, oldest first */
	unsigned int nr_visitors;
	bool open;
};

/* No stream keeps the namespace alive. They are all closed when it goes. */
struct rds_tcp_net {
	struct net *net;
	struct rds_tcp_lobby lobby;
	int sndbuf;			/* for new streams; 0 leaves it to TCP */
	int rcvbuf;
	struct ctl_table table[2 + RDS_SYSCTL_ENDS];
	struct ctl_table_header *sysctls;
};

struct rds_tcp_net *rds_tcp_net(const struct net *net);

#endif
