/* SPDX-License-Identifier: GPL-2.0 */
/* Everything that RDS keeps for one network namespace. */
#ifndef RDS_NETNS_H
#define RDS_NETNS_H

#include <linux/hashtable.h>
#include <linux/llist.h>
#include <linux/mutex.h>
#include <linux/rds_netlink.h>
#include <linux/rhashtable-types.h>
#include <linux/wait.h>
#include <linux/workqueue.h>
#include <net/net_namespace.h>

/* Turns to dial; see peer/share.c. */
struct rds_turns {
	unsigned int taken;
	struct list_head waiting;	/* peers, and only while all are taken */
};

/* Sockets keep their namespace alive, also while they linger. Peers do not: they are
 * stopped when it goes. Sending and receiving take none of these locks, except around
 * a congested port.
 */
struct rds_net {
	struct net *net;
	struct rds_counters __percpu *counters;

	struct rhashtable ports;	/* bound sockets; read under RCU */
	struct mutex sockets_lock;	/* covers the next two */
	struct list_head sockets;
	u64 last_serial;

	struct mutex linger_lock;	/* covers @lingering; comes before any lock of a socket */
	struct list_head lingering;	/* closed sockets that still have messages to deliver */
	struct llist_head newly_lingering;
	struct delayed_work linger_round;

	struct mutex zones_lock;	/* comes after lock_sock(), and before the others here */
	struct list_head zones;
	DECLARE_BITMAP(zone_lanes, U8_MAX + 1);	/* by TOS; may be read without the lock */

	struct rhltable keys;		/* the windows of RDMA sockets; read under RCU */

	struct rhashtable peer_index;	/* read under RCU */
	struct mutex peers_lock;	/* covers this group, and watching the peers */
	struct list_head peers;		/* oldest first */
	unsigned int nr_peers;
	u64 last_peer;			/* a serial */
	struct list_head idle_peers;	/* may be evicted; the longest idle first */
	struct list_head shares;
	struct rhashtable tombstone_index;
	struct list_head tombstones;
	unsigned int nr_tombstones;
	struct list_head watchers;
	struct delayed_work watch_round;
	unsigned int shortest_patience;	/* of the watchers, in ms */
	unsigned int round_ms;		/* as the next round was planned; 0 if none is */
	unsigned long round_planned_at;	/* these two are in jiffies */
	unsigned long round_due_at;
	struct list_head local_port_watches;
	DECLARE_BITMAP(watched_ports, 64);	/* by port modulo 64; also read without the lock */

	atomic_long_t parked_replies;	/* the weight of those saved by channels with no link */

	spinlock_t fallback_lock;	/* covers these two */
	const struct rds_transport *fallback;	/* TCP, for the routes of RDMA peers; or NULL */
	unsigned int nr_fallback_links;

	atomic_t address_changes;	/* counts what may have changed a home's addresses */
	int address_changes_told;	/* to the peers; only peer/notifier.c's work uses it */
	struct mutex added_lock;	/* covers these two; nests inside a home's scan lock */
	struct in6_addr added[2 * RDS_MAX_ADDED_ADDRESSES];
	unsigned int nr_added;

	spinlock_t turns_lock;		/* covers these turns, and the shares' */
	struct rds_turns common_turns;

	spinlock_t homes_lock;		/* covers @homes; taken by RCU callbacks */
	DECLARE_HASHTABLE(homes, 8);

	spinlock_t refused_lock;	/* covers @refused */
	struct list_head refused;	/* sockets that were told ENOBUFS */
	wait_queue_head_t port_cleared;	/* senders asleep on a congested port */

	struct llist_head zerocopy_unused;	/* buffers whose last packet has been freed */
	struct work_struct zerocopy_work;
};

struct rds_net *rds_net(const struct net *net);

#endif
