// SPDX-License-Identifier: GPL-2.0
/* A peer's routes are pairs of the addresses that the two ends offer.
 *
 * Both ends build the same list in the same order. So when both dial after a failure, they dial
 * the same route, and the rule for crossing requests settles it.
 */
#include <linux/slab.h>

#include "peer/peer.h"

/* What kind of pair two addresses are, the best first. */
enum rds_pairing {
	RDS_PAIR_OWN,		/* the peer's own two */
	RDS_PAIR_PARALLEL,	/* the second port of each host in its subnet, or the third */
	RDS_PAIR_ADDED,		/* in one subnet, and one or both were added */
	RDS_PAIR_CROSSED,	/* other ports, each of which a better route also uses */
	RDS_PAIR_ROUTED,	/* both were added, in different subnets */
	RDS_PAIR_NONE
};

/* The home's addresses, with the flags that hold for this peer. */
void rds_peer_local_addresses(struct rds_peer *peer, struct rds_addresses *addresses)
{
	bool is_zone = rds_peer_is_in_zone(peer);
	unsigned int i;

	spin_lock_bh(&peer->home->lock);
	*addresses = peer->home->addresses;
	spin_unlock_bh(&peer->home->lock);

	for (i = 0; i < addresses->count; i++) {
		u8 *flags = &addresses->list[i].flags;
		/* The last hope of an RDMA peer is that IP routing finds a way round its port. */
		bool last_resort = !i && peer->id.transport == RDS_TRANS_IB;

		/* A zone promises protection that TCP lacks. */
		if (is_zone || !((*flags & RDS_ADDRESS_CARRIER) || last_resort))
			*flags &= ~RDS_ADDRESS_TCP;
		*flags &= ~RDS_ADDRESS_CARRIER;
	}
}

static enum rds_pairing rds_pairing_of(const struct rds_addresses *local, unsigned int i,
				       const struct rds_addresses *remote, unsigned int j)
{
	const struct rds_address *ours = &local->list[i], *theirs = &remote->list[j];

	if (!i && !j)
		return RDS_PAIR_OWN;
	if (!((ours->flags | theirs->flags) & RDS_ADDRESS_ADDED))
		return i == j ? RDS_PAIR_PARALLEL : RDS_PAIR_CROSSED;
	if (ipv6_prefix_equal(&ours->ip, &theirs->ip, max(ours->prefix_len, theirs->prefix_len)))
		return i && j ? RDS_PAIR_ADDED : RDS_PAIR_CROSSED;
	return ours->flags & theirs->flags & RDS_ADDRESS_ADDED ? RDS_PAIR_ROUTED : RDS_PAIR_NONE;
}

/* The other end must not make this host dial itself, or leave the subnet unasked. */
static bool rds_peer_accepts_address(const struct rds_peer *peer, const struct rds_addresses *local,
				     const struct rds_addresses *remote, unsigned int index)
{
	const struct rds_address *address = &remote->list[index];
	struct rds_addr addr = { .ip = address->ip };

	if (!index)
		return true;
	if (peer->id.remote.scope || rds_addr_is_v4(&addr) != rds_addr_is_v4(&peer->id.remote) ||
	    !rds_addr_is_routable(&addr) || rds_addr_is_local(peer->rn->net, &addr))
		return false;
	return (address->flags & RDS_ADDRESS_ADDED) ||
	       ipv6_prefix_equal(&addr.ip, &peer->id.remote.ip,
				 max(remote->list[0].prefix_len, local->list[0].prefix_len));
}

static bool rds_addresses_include(const struct rds_addresses *addresses, const struct in6_addr *ip)
{
	unsigned int i;

	for (i = 0; i < addresses->count; i++)
		if (ipv6_addr_equal(&addresses->list[i].ip, ip))
			return true;
	return false;
}

static void rds_routes_add(struct rds_routes *routes, const struct rds_peer *peer,
			   unsigned int transport, const struct rds_address *ours,
			   const struct rds_address *theirs)
{
	u8 needed = transport == RDS_TRANS_IB ? RDS_ADDRESS_RDMA : RDS_ADDRESS_TCP;
	struct rds_route route = {
		.id.local = { ours->ip, peer->id.local.scope },
		.id.remote = { theirs->ip, peer->id.remote.scope },
		.id.transport = transport,
		.down_here = !(ours->flags & needed),
		.down_there = !(theirs->flags & needed),
	};

	if (!rds_routes_find(routes, &route.id))
		routes->list[routes->count++] = route;
}

/* Adds the routes of one kind, in the order of the lower host's addresses, up to @limit in all. */
static void rds_routes_add_kind(struct rds_routes *routes, const struct rds_peer *peer,
				const struct rds_addresses *local, unsigned int transport,
				enum rds_pairing kind, unsigned int limit)
{
	const struct rds_addresses *remote = &routes->remote;
	bool lower = rds_peer_id_is_lower(&peer->id);
	unsigned int pair;

	for (pair = 0; pair < RDS_MAX_ADDRESSES * RDS_MAX_ADDRESSES; pair++) {
		unsigned int major = pair / RDS_MAX_ADDRESSES, minor = pair % RDS_MAX_ADDRESSES;
		unsigned int i = lower ? major : minor, j = lower ? minor : major;

		if (i >= local->count || j >= remote->count || routes->count >= limit ||
		    rds_pairing_of(local, i, remote, j) != kind)
			continue;
		/* Within one subnet it is IP routing that chooses the port for TCP. */
		if (transport == RDS_TRANS_TCP && kind != RDS_PAIR_OWN &&
		    !((local->list[i].flags | remote->list[j].flags) & RDS_ADDRESS_ADDED))
			continue;
		/* The other end would not accept an address of ours that it has too. */
		if (i && rds_addresses_include(remote, &local->list[i].ip))
			continue;
		if (rds_peer_accepts_address(peer, local, remote, j))
			rds_routes_add(routes, peer, transport, &local->list[i], &remote->list[j]);
	}
}

static void rds_routes_build(struct rds_routes *routes, struct rds_peer *peer)
{
	bool rdma = peer->id.transport == RDS_TRANS_IB;
	struct rds_addresses local;
	enum rds_pairing kind;

	routes->version = READ_ONCE(peer->home->version);
	routes->is_zone = rds_peer_is_in_zone(peer);
	rds_peer_local_addresses(peer, &local);
	for (kind = 0; kind < RDS_PAIR_NONE; kind++) {
		/* An RDMA peer keeps places for TCP. */
		rds_routes_add_kind(routes, peer, &local, peer->id.transport, kind,
				    rdma ? RDS_MAX_ROUTES - 4 : RDS_MAX_ROUTES);
		if (kind == RDS_PAIR_ADDED)
			routes->nr_best = routes->count;
	}
	for (kind = 0; rdma && kind < RDS_PAIR_NONE; kind++)
		rds_routes_add_kind(routes, peer, &local, RDS_TRANS_TCP, kind, RDS_MAX_ROUTES);
}

/* @routes may be NULL. */
struct rds_route *rds_routes_find(struct rds_routes *routes, const struct rds_route_id *id)
{
	unsigned int i;

	for (i = 0; routes && i < routes->count; i++)
		if (rds_route_id_equal(&routes->list[i].id, id))
			return &routes->list[i];
	return NULL;
}

bool rds_route_is_down(const struct rds_peer *peer, const struct rds_route *route)
{
	return route->down_here || route->down_there ||
	       (route->id.transport == peer->id.transport && !READ_ONCE(peer->transport));
}

/* A route that has been down starts afresh, since that explains its failures. */
static void rds_routes_inherit(struct rds_routes *routes, struct rds_routes *old)
{
	unsigned int i;

	routes->flaps = old->flaps;
	routes->flapped_at = old->flapped_at;
	for (i = 0; i < routes->count; i++) {
		struct rds_route *route = &routes->list[i];
		const struct rds_route *known = rds_routes_find(old, &route->id);

		if (!known || known->down_here || known->down_there)
			continue;
		route->proven = known->proven;
		route->failure = known->failure;
		route->failed_at = known->failed_at;
	}
}

static void rds_peer_note_spare_routes(struct rds_peer *peer)
{
	const struct rds_routes *routes = peer->routes;
	unsigned int i;

	for (i = 1; i < routes->count && peer->id.transport == RDS_TRANS_IB; i++) {
		if (routes->list[i].down_here || routes->list[i].down_there)
			continue;
		if (routes->list[i].id.transport == RDS_TRANS_IB)
			WRITE_ONCE(peer->home->has_spare_rdma, true);
		else
			WRITE_ONCE(peer->home->has_spare_tcp, true);
	}
}

/* With no @remote, it keeps the other end's addresses if it has any. */
static int rds_peer_rebuild_routes(struct rds_peer *peer, const struct rds_addresses *remote)
{
	struct rds_routes *routes = kzalloc_obj(*routes);
	struct rds_routes *old;

	if (!routes)
		return -ENOMEM;
	spin_lock_bh(&peer->lock);
	old = peer->routes;
	if (remote || old) {
		routes->remote = remote ? *remote : old->remote;
		routes->remote.list[0].ip = peer->id.remote.ip;
		rds_routes_build(routes, peer);
		if (old)
			rds_routes_inherit(routes, old);
		WRITE_ONCE(peer->routes, routes);
		WRITE_ONCE(peer->remote_changes, peer->remote_changes + !!remote);
		rds_peer_note_spare_routes(peer);
	}
	spin_unlock_bh(&peer->lock);
	kfree(remote || old ? old : routes);
	return 0;
}

/* Returns 0 or -ENOMEM. */
int rds_peer_set_remote_addresses(struct rds_peer *peer, const struct rds_addresses *remote)
{
	bool same;
	int err;

	spin_lock_bh(&peer->lock);
	same = peer->routes && !memcmp(&peer->routes->remote, remote, sizeof(*remote));
	spin_unlock_bh(&peer->lock);
	if (same)
		return 0;

	err = rds_peer_rebuild_routes(peer, remote);
	if (!err)
		rds_peer_post(peer, RDS_EVENT_ROUTES);
	return err;
}

/* By an owner. Without the memory for new routes, the old ones have to do. */
void rds_peer_refresh_routes(struct rds_peer *peer)
{
	bool stale;

	rds_home_scan(peer->home);
	spin_lock_bh(&peer->lock);
	stale = peer->routes && (peer->routes->version != READ_ONCE(peer->home->version) ||
				 peer->routes->is_zone != rds_peer_is_in_zone(peer));
	spin_unlock_bh(&peer->lock);
	if (stale)
		rds_peer_rebuild_routes(peer, NULL);
}

void rds_peer_forget_routes(struct rds_peer *peer)
{
	struct rds_routes *old;

	spin_lock_bh(&peer->lock);
	old = peer->routes;
	WRITE_ONCE(peer->routes, NULL);
	spin_unlock_bh(&peer->lock);
	kfree(old);
}
