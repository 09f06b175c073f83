/* SPDX-License-Identifier: GPL-2.0 */
/* Whether peers are alive, for the sockets that want to know. */
#ifndef RDS_PEER_WATCH_H
#define RDS_PEER_WATCH_H

#include "channel/link.h"

struct rds_cmsg_peer_event;

/* Someone who is told about the peers that match @lane in all but the remote address.
 * @changed runs under rn->peers_lock, which also covers @node, and may sleep.
 */
struct rds_watcher {
	struct list_head node;
	struct rds_peer_id lane;
	void (*changed)(struct rds_watcher *watcher, const struct rds_cmsg_peer_event *event);
};

enum rds_verdict { RDS_VERDICT_NONE, RDS_VERDICT_UP, RDS_VERDICT_DOWN };

/* A peer's part. It is under rn->peers_lock, but for raising @heard. */
struct rds_watch {
	unsigned int watchers;
	bool heard;			/* since the last round */
	unsigned int silence_ms;	/* as the rounds count it */
	enum rds_verdict verdict;
	bool extended;			/* as last told */
	bool wants_link;		/* even with nothing to send */
};

void rds_watcher_add(struct rds_net *rn, struct rds_watcher *watcher);
void rds_watcher_remove(struct rds_net *rn, struct rds_watcher *watcher);

void rds_watch_net_init(struct rds_net *rn);
void rds_watch_net_exit(struct rds_net *rn);
void rds_watch_new_peer(struct rds_peer *peer);
void rds_watch_new_link(struct rds_peer *peer, bool restarted);

/* The other end has shown a sign of life. */
static inline void rds_watch_hear(struct rds_watch *watch)
{
	WRITE_ONCE(watch->heard, true);
}

#endif
