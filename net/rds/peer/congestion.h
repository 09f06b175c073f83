/* SPDX-License-Identifier: GPL-2.0 */
/* Which ports are congested: ours, to tell peers, and theirs, to stop senders. */
#ifndef RDS_PEER_CONGESTION_H
#define RDS_PEER_CONGESTION_H

#include "peer/peer.h"

/* A local address in use. Each socket bound to it and each peer reached from it
 * holds a reference.
 */
struct rds_home {
	struct hlist_node node;		/* under rn->homes_lock */
	refcount_t refs;
	struct rds_net *rn;
	struct rds_addr addr;
	struct list_head peers;		/* under rn->peers_lock, or RCU */
	__le64 *map;			/* a port's bit is under its socket's lock */
};

/* home.c */
struct rds_home *rds_home_get(struct rds_net *rn, const struct rds_addr *addr);
void rds_home_put(struct rds_home *home);
void rds_home_mark(struct rds_home *home, u16 port, bool congested);
void rds_home_announce(struct rds_home *home);

/* congestion.c */
bool rds_peer_is_congested(struct rds_peer *peer, u16 port);
unsigned int rds_peer_count_congested(struct rds_peer *peer);
void rds_peer_clear_map(struct rds_peer *peer);
int rds_peer_set_map(struct rds_peer *peer, struct rds_message *map);
int rds_peer_set_map_words(struct rds_peer *peer, const struct rds_wire_map_word *words,
			   unsigned int count);

#endif
