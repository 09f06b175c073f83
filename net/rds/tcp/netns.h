/* SPDX-License-Identifier: GPL-2.0 */
/* What the TCP transport keeps for one network namespace. */
#ifndef RDS_TCP_NETNS_H
#define RDS_TCP_NETNS_H

#include <linux/sysctl.h>
#include <linux/workqueue.h>
#include <net/net_namespace.h>

/**
 * struct rds_tcp_acceptq - a namespace's listener, and the streams not yet known to carry RDS
 * @listener: the listening socket, or NULL if another program has the port
 * @wait: the entry on the listener's wait queue
 * @work: accepts new streams, and examines those in @pending
 * @lock: comes before the streams' socket locks and rn->peers_lock, and is never taken under a
 *	link's locks
 * @pending: the links that are waiting, oldest first
 * @nr_pending: the length of @pending
 * @open: streams may be added, which is so until the transport leaves the namespace
 */
struct rds_tcp_acceptq {
	struct socket *listener;
	wait_queue_entry_t wait;
	struct delayed_work work;
	struct mutex lock;		/* covers all that follows */
	struct list_head pending;
	unsigned int nr_pending;
	bool open;
};

/* This lasts as long as both the namespace and the module. Streams hold no reference to the
 * namespace, and are all closed when it exits.
 */
struct rds_tcp_net {
	struct net *net;
	struct rds_tcp_acceptq acceptq;
	/* The sysctls that size the buffers of new streams. 0 leaves the size to TCP. */
	int sndbuf;
	int rcvbuf;
	struct ctl_table table[2 + RDS_SYSCTL_ENDS];
	struct ctl_table_header *sysctls;
};

struct rds_tcp_net *rds_tcp_net(const struct net *net);

#endif
