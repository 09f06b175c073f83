/* SPDX-License-Identifier: GPL-2.0 */
/* Watches tell sockets whether peers are alive (peer/watch.c), and whether their ports are open
 * (peer/port_watch.c).
 */
#ifndef RDS_PEER_WATCH_H
#define RDS_PEER_WATCH_H

#include "netns.h"
#include "registry.h"

/**
 * struct rds_watcher - a subscription to the liveness of one peer, or of all the peers on a lane
 * @node: its entry in the peer's list of watchers, or in rn->watchers if @peer is NULL
 * @peer: the peer to watch, or NULL to watch every peer that matches @lane
 * @lane: the local address, TOS and transport to match. The remote address is ignored.
 * @down_ms: points to the socket's RDS_PEER_DOWN_MS option, in which 0 selects the sysctl
 * @timeout: the silence, in ms, after which this watcher considers a peer down
 * @changed: called with each event, under rn->peers_lock. It may sleep.
 *
 * The subscriber sets @peer or @lane, @down_ms and @changed before rds_watcher_add(). From then
 * until rds_watcher_remove(), rn->peers_lock protects the struct.
 */
struct rds_watcher {
	struct list_head node;
	struct rds_peer *peer;
	struct rds_peer_id lane;
	const unsigned int *down_ms;
	unsigned int timeout;
	void (*changed)(struct rds_watcher *watcher, const struct rds_cmsg_peer_event *event);
};

/**
 * struct rds_liveness - the evidence from which each watcher decides whether a peer is up
 * @ever_heard: the peer has shown a sign of life since it has been watched
 * @extended: the peer spoke the extended protocol when it last did so
 * @silence_ms: the time since the last sign of life, as the rounds have counted it
 * @unanswered_ms: the part of @silence_ms since a heartbeat first became due
 */
struct rds_liveness {
	bool ever_heard;
	bool extended;
	unsigned int silence_ms;
	unsigned int unanswered_ms;
};

/**
 * struct rds_watch - the state of the watches on a peer
 * @watchers: the number of watchers that cover the peer
 * @heard: the peer has shown a sign of life since the last round
 * @heartbeat_due: the present silence has lasted long enough for a heartbeat
 * @liveness: what is known of the peer
 * @own_watchers: the watchers that watch only this peer
 * @any_down: at least one watcher considers the peer down
 * @next_timeout: the shortest timeout of the watchers that do not consider the peer down, or 0 if
 *	that has to be worked out again
 * @wants_link: the watches need channel 0 to have a link, even with nothing to send
 * @ports: our watches on the peer's ports, sorted by port
 * @stale_ports: the peer's ports about which we still have to send a query
 * @asked_ports: our ports that the peer has queried, and whose next change it must be notified of
 *
 * The two masks have one bit for each port modulo 64.
 *
 * Writers hold rn->peers_lock, except that any context may set @heard. Channels read @watchers and
 * @wants_link without the lock.
 */
struct rds_watch {
	unsigned int watchers;
	bool heard;
	bool heartbeat_due;
	struct rds_liveness liveness;
	struct list_head own_watchers;
	bool any_down;
	unsigned int next_timeout;
	bool wants_link;

	struct list_head ports;
	u64 stale_ports;
	u64 asked_ports;
};

/**
 * struct rds_port_watch - a subscription to the state of one port
 * @watcher: watches the port's host. Its peer is NULL for a port of this host.
 * @name: the address and port to watch
 * @changed: called with each event, under rn->peers_lock
 * @node: its entry in the peer's list of port watches, or in rn->local_port_watches
 * @has_reported: @changed has been called, so @state is valid
 * @state: the RDS_PORT_STATE_* value that was last reported
 * @instance: the socket that had the port according to the last answer, or 0 if none did
 *
 * The subscriber zeroes the struct, and sets @name, @changed, and the down_ms and peer members of
 * @watcher. It holds a reference to that peer. From rds_port_watch_add() until
 * rds_port_watch_remove(), rn->peers_lock protects the struct.
 */
struct rds_port_watch {
	struct rds_watcher watcher;
	struct rds_endpoint name;
	void (*changed)(struct rds_port_watch *watch, const struct rds_cmsg_port_event *event);

	struct list_head node;
	bool has_reported;
	u8 state;
	u64 instance;
};

/* watch.c */
void rds_watcher_add(struct rds_net *rn, struct rds_watcher *watcher);
void rds_watcher_remove(struct rds_net *rn, struct rds_watcher *watcher);
bool rds_watcher_finds_down(const struct rds_watcher *watcher);
void rds_watchers_review_timeout(struct rds_net *rn);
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

/* Notes a sign of life from the peer, for the next round to find. Any context may call this. */
static inline void rds_watch_mark_alive(struct rds_watch *watch)
{
	WRITE_ONCE(watch->heard, true);
}

#endif
