/* SPDX-License-Identifier: GPL-2.0 */
/* The ways to reach a peer. channel/failover.c chooses among them. */
#ifndef RDS_PEER_ROUTE_H
#define RDS_PEER_ROUTE_H

#include <linux/jhash.h>

#include "channel/link.h"

#define RDS_MAX_ROUTES	16

struct rds_route {
	struct rds_route_id id;
	bool down_here;
	bool down_there;	/* when the other end last told us */
	bool proven;		/* a test has lasted, so traffic may return to it */
	u8 failure;		/* the RDS_CAUSE_* of its latest link or attempt, or 0 */
	u64 failed_at;		/* in jiffies; 0 if it never has */
};

/* It belongs to its peer, and is under the peer's lock. It is replaced as a whole when the
 * addresses of either end change.
 */
struct rds_routes {
	struct rds_addresses remote;
	unsigned int version;	/* of the home's addresses, when it was built */
	bool is_zone;		/* the peer's lane was one then */
	unsigned int flaps;	/* recent moves to a worse route */
	u64 flapped_at;		/* in jiffies */
	unsigned int nr_best;	/* the first so many are equally good, and share the channels */
	unsigned int count;
	struct rds_route list[RDS_MAX_ROUTES];	/* the primary one first */
};

static inline bool rds_route_id_equal(const struct rds_route_id *a, const struct rds_route_id *b)
{
	return !memcmp(a, b, sizeof(*a));
}

static inline u32 rds_addresses_hash(const struct rds_addresses *addresses)
{
	u32 hash = 0;

	for (unsigned int i = 0; i < addresses->count; i++)
		hash = jhash(&addresses->list[i], offsetofend(struct rds_address, flags), hash);
	return hash;
}

void rds_peer_local_addresses(struct rds_peer *peer, struct rds_addresses *addresses);
int rds_peer_set_remote_addresses(struct rds_peer *peer, const struct rds_addresses *remote);
void rds_peer_refresh_routes(struct rds_peer *peer);
void rds_peer_forget_routes(struct rds_peer *peer);

/* Under the peer's lock. */
struct rds_route *rds_routes_find(struct rds_routes *routes, const struct rds_route_id *id);
bool rds_route_is_down(const struct rds_peer *peer, const struct rds_route *route);

#endif
