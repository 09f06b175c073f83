/* SPDX-License-Identifier: GPL-2.0 */
/* The routes by which a peer can be reached. channel/failover.c chooses among them. */
#ifndef RDS_PEER_ROUTE_H
#define RDS_PEER_ROUTE_H

#include <linux/jhash.h>

#include "netns.h"
#include "registry.h"

#define RDS_MAX_ROUTES	16

/**
 * struct rds_route - one way to reach a peer
 * @id: the route's addresses and transport
 * @down_here: the local address cannot carry that transport at present
 * @down_there: the remote address could not, when the other end last announced its addresses
 * @proven: a test link has stayed up on the route for long enough, so traffic may return to it
 * @failure: the RDS_CAUSE_* value of the route's latest failure, or 0 if a link has come up since
 * @failed_at: when the route last failed, in jiffies, or 0 if no failure is remembered
 */
struct rds_route {
	struct rds_route_id id;
	bool down_here;
	bool down_there;
	bool proven;
	u8 failure;
	u64 failed_at;
};

/**
 * struct rds_routes - all the routes of a peer
 * @remote: the addresses that the other end has announced
 * @version: the version of the local address's list from which the routes were built
 * @is_zone: the peer's lane belonged to a zone when they were built
 * @flaps: the number of recent moves to a worse route, each of which makes tests last longer
 * @flapped_at: the time of the latest such move, in jiffies
 * @nr_best: how many routes at the start of @list are equally good. Channels are spread over those.
 * @count: the number of routes in @list
 * @list: the routes in order of preference, starting with the primary one
 *
 * The peer owns this struct, and the peer's lock protects it. It is replaced as a whole when the
 * addresses of either end change, so a pointer into it is valid only under that lock.
 */
struct rds_routes {
	struct rds_addresses remote;
	unsigned int version;
	bool is_zone;
	unsigned int flaps;
	u64 flapped_at;
	unsigned int nr_best;
	unsigned int count;
	struct rds_route list[RDS_MAX_ROUTES];
};

static inline bool rds_route_id_equal(const struct rds_route_id *a, const struct rds_route_id *b)
{
	return !memcmp(a, b, sizeof(*a));
}

/* Comparing hashes shows whether a list has changed. The padding of its entries is left out. */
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

/* The caller of these two holds the peer's lock. */
struct rds_route *rds_routes_find(struct rds_routes *routes, const struct rds_route_id *id);
bool rds_route_is_down(const struct rds_peer *peer, const struct rds_route *route);

#endif
