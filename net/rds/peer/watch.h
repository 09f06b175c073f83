/* SPDX-License-Identifier: GPL-2.0 */
/* Whether peers are alive and their ports open, for the sockets that want to know. */
#ifndef RDS_PEER_WATCH_H
#define RDS_PEER_WATCH_H

#include "channel/link.h"

/* Someone who is told about @peer, or if that is NULL, about the peers that match @lane in all but
 * the remote address. @node is in that peer's list, or else in the namespace's. @changed runs under
 * rn->peers_lock, which covers the rest too, and may sleep.
 */
struct rds_watcher {
	struct list_head node;
	struct rds_peer *peer;
	struct rds_peer_id lane;
	const unsigned int *down_ms;	/* its socket's RDS_PEER_DOWN_MS */
	unsigned int patience;		/* what that comes to, in ms */
	void (*changed)(struct rds_watcher *watcher, const struct rds_cmsg_peer_event *event);
};

/* What is known of a peer. Each watcher draws its own conclusion. */
struct rds_liveness {
	bool ever_heard;		/* since it has been watched */
	bool extended;
	unsigned int silence_ms;	/* as the rounds count it */
	unsigned int unanswered_ms;	/* of that, since a heartbeat was first due */
};

/* A peer's part. It is under rn->peers_lock, but for raising @heard. */
struct rds_watch {
	unsigned int watchers;
	bool heard;			/* since the last round */
	bool asked;			/* a heartbeat has been due in the present silence */
	struct rds_liveness liveness;
	struct list_head own_watchers;	/* those that watch only this peer */
	bool any_down;			/* it is down for some watcher */
	unsigned int next_patience;	/* the shortest for which it is not; 0 if unknown */
	bool wants_link;		/* even with nothing to send */

	/* See peer/port_watch.c. The masks are by port modulo 64. */
	struct list_head ports;		/* the watches on its ports, in the order of those */
	u64 stale_ports;		/* of those; it has yet to be asked about them */
	u64 asked_ports;		/* of ours; it is to be told when they change */
};

/* A watch on one port. Its owner fills in the first three members, of which @watcher needs only
 * @down_ms and @peer. That is held, or NULL for a port of this host. Everything is then under
 * rn->peers_lock, and so is @changed.
 */
struct rds_port_watch {
	struct rds_watcher watcher;
	struct rds_endpoint name;
	void (*changed)(struct rds_port_watch *watch, const struct rds_cmsg_port_event *event);

	struct list_head node;		/* in its peer's list, or in the namespace's */
	bool has_told;
	u8 state;			/* as last told */
	u64 instance;			/* of the socket that last had the port, or 0 */
};

/* watch.c */
void rds_watcher_add(struct rds_net *rn, struct rds_watcher *watcher);
void rds_watcher_remove(struct rds_net *rn, struct rds_watcher *watcher);
bool rds_watcher_finds_down(const struct rds_watcher *watcher);
void rds_watchers_review_patience(struct rds_net *rn);
void rds_watch_net_init(struct rds_net *rn);
void rds_watch_net_exit(struct rds_net *rn);
void rds_watch_send(struct rds_peer *peer, struct rds_message *msg);
void rds_watch_new_peer(struct rds_peer *peer);
void rds_watch_new_link(struct rds_peer *peer, bool restarted);

/* port_watch.c */
void rds_port_watch_add(struct rds_net *rn, struct rds_port_watch *watch);
void rds_port_watch_remove(struct rds_net *rn, struct rds_port_watch *watch);
void rds_port_watch_ask(struct rds_peer *peer);
int rds_port_watch_take(struct rds_peer *peer, struct rds_message *msg);
void rds_port_changed(struct rds_net *rn, const struct rds_endpoint *name);

/* The other end has shown a sign of life. */
static inline void rds_watch_hear(struct rds_watch *watch)
{
	WRITE_ONCE(watch->heard, true);
}

#endif
