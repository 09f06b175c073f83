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

#include "counters.h"

/* A limit on the attempts to dial peers that have never answered; see peer/quota.c. */
struct rds_dial_slots {
	unsigned int taken;
	struct list_head waiting;	/* peers wait here only while every slot is taken */
};

/* The core's state for one namespace, which lasts as long as the namespace does. A socket holds a
 * reference to its namespace, even while it lingers. A peer holds none, and is stopped when the
 * namespace exits.
 *
 * Sending and receiving take none of these locks, except for a new peer, a congested port or a
 * message about a watched port.
 */
struct rds_net {
	struct net *net;
	struct rds_counters __percpu *counters;

	/* The bound sockets are in @ports, which is read under RCU. Each new socket gets a serial
	 * number, by which a netlink dump finds where it left off.
	 */
	struct rhashtable ports;
	struct mutex sockets_lock;	/* covers @sockets and @last_serial */
	struct list_head sockets;
	u64 last_serial;

	/* Closed sockets that still have messages to deliver; see socket/linger.c. A socket is put
	 * on @newly_lingering without the lock, and is moved to @lingering later.
	 */
	struct mutex linger_lock;	/* covers @lingering; comes before any lock of a socket */
	struct list_head lingering;
	struct llist_head newly_lingering;
	struct delayed_work linger_work;

	/* @zone_lanes has a bit for the TOS of each zone, and may be read without the lock. */
	struct mutex zones_lock;	/* comes after lock_sock(), and before the others here */
	struct list_head zones;
	DECLARE_BITMAP(zone_lanes, U8_MAX + 1);

	/* The windows of RDMA sockets, by key. It is read under RCU; see memory/index.c. */
	struct rhltable keys;

	/* The peers, and the tombstones of those that have been freed; see peer/table.c. */
	struct rhashtable peer_index;	/* read under RCU */
	struct mutex peers_lock;	/* covers this group and the next */
	struct list_head peers;		/* oldest first */
	unsigned int nr_peers;
	u64 last_peer;			/* the serial number of the newest peer */
	struct list_head idle_peers;	/* those that may be evicted, the longest idle first */
	struct list_head quotas;
	struct rhashtable tombstone_index;
	struct list_head tombstones;
	unsigned int nr_tombstones;

	/* Watches on peers and on ports; see peer/watch.c and peer/port_watch.c. Each run of the
	 * work item is a round, in which it checks every watched peer. @watched_ports has a bit for
	 * each local port, modulo 64, that may be watched, and is also read without the lock.
	 */
	struct list_head watchers;
	struct delayed_work watch_work;
	unsigned int shortest_timeout;	/* of all the watchers, in ms */
	unsigned int round_ms;		/* the delay planned for the next round; 0 if none is */
	unsigned long round_planned_at;	/* in jiffies */
	unsigned long round_due_at;	/* in jiffies */
	struct list_head local_port_watches;
	DECLARE_BITMAP(watched_ports, 64);

	/* The total RDS_WEIGHT() of the replies that are saved by channels with no link. */
	atomic_long_t parked_replies;

	/* The transport that RDMA peers may also take routes over, which is TCP; or NULL. */
	spinlock_t fallback_lock;	/* covers @fallback and @nr_fallback_links */
	const struct rds_transport *fallback;
	unsigned int nr_fallback_links;

	/* @address_changes counts the events that may have changed what a local address offers for
	 * routes. Only the work item of peer/notifier.c uses the second member, which is the count
	 * when it last notified the peers.
	 */
	atomic_t address_changes;
	int address_changes_announced;

	/* The addresses that an administrator has added for routes, of both families. The lock is
	 * taken inside a local address's scan lock.
	 */
	struct mutex added_lock;	/* covers @added and @nr_added */
	struct in6_addr added[2 * RDS_MAX_ADDED_ADDRESSES];
	unsigned int nr_added;

	/* The dial slots for peers that several users want. */
	spinlock_t dial_slots_lock;	/* covers these slots, and those of every quota */
	struct rds_dial_slots common_dial_slots;

	spinlock_t laddrs_lock;		/* covers @laddrs; taken by RCU callbacks */
	DECLARE_HASHTABLE(laddrs, 8);

	/* Senders that a congested port has stopped. Those that got ENOBUFS have their sockets on
	 * @refused, and those that block sleep on @port_cleared.
	 */
	spinlock_t refused_lock;	/* covers @refused */
	struct list_head refused;
	wait_queue_head_t port_cleared;

	/* Zero-copy buffers whose last packet has been freed, and the work that completes them. */
	struct llist_head zerocopy_unused;
	struct work_struct zerocopy_work;
};

extern unsigned int rds_net_id;

struct rds_net *rds_net(const struct net *net);

#define rds_count_add(rn, name, n)	rds_counters_add((rn)->counters, name, n)
#define rds_count(rn, name)		rds_count_add(rn, name, 1)

#endif
