// SPDX-License-Identifier: GPL-2.0
/* Building a peer's routes from the addresses that the two ends offer.
 *
 * Each end announces a list of addresses, starting with the one that identifies the peer
 * (peer/address.c). A route pairs one local with one remote address. Pairs are ranked by their
 * kind, and within a kind by the order of the lower host's list. An RDMA peer has all of its RDMA
 * routes ahead of its TCP routes.
 *
 * Both ends thus build the same list in the same order. When both dial after a failure, they dial
 * the same route, and the rule for crossing requests leaves one link.
 */
#include <linux/slab.h>

#include "peer/peer.h"

/* The number of places in its list that an RDMA peer reserves for TCP routes. */
#define RDS_FALLBACK_ROUTES	4

/**
 * enum rds_pairing - the kinds of pairs of addresses, from the best to the worst
 * @RDS_PAIR_OWN: the peer's own two addresses
 * @RDS_PAIR_PARALLEL: the second address of each host in its subnet, or the third, and so on
 * @RDS_PAIR_ADDED: two further addresses in one subnet, of which one or both were added
 * @RDS_PAIR_CROSSED: any other pair in one subnet, such as one host's first address with the
 *	other's second. It shares an adapter port with a better route.
 * @RDS_PAIR_ROUTED: two added addresses in different subnets
 * @RDS_PAIR_NONE: the addresses do not make a route
 */
enum rds_pairing {
	RDS_PAIR_OWN,
	RDS_PAIR_PARALLEL,
	RDS_PAIR_ADDED,
	RDS_PAIR_CROSSED,
	RDS_PAIR_ROUTED,
	RDS_PAIR_NONE
};

/* Copies the addresses that this host offers, with the flags that are to be announced to @peer. */
void rds_peer_local_addresses(struct rds_peer *peer, struct rds_addresses *addresses)
{
	bool is_zone = rds_peer_is_in_zone(peer);
	unsigned int i;

	spin_lock_bh(&peer->laddr->lock);
	*addresses = peer->laddr->addresses;
	spin_unlock_bh(&peer->laddr->lock);

	for (i = 0; i < addresses->count; i++) {
		u8 *flags = &addresses->list[i].flags;
		/* An RDMA peer's own address offers TCP even without a carrier, because IP routing
		 * may reach it through another interface.
		 */
		bool last_resort = !i && rds_trans_is_fabric(peer->id.transport);

		/* A zone promises protection that TCP cannot give, so its lane never uses TCP. */
		if (is_zone || !((*flags & RDS_ADDRESS_CARRIER) || last_resort))
			*flags &= ~rds_trans_address_flag(RDS_TRANS_FALLBACK);
		*flags &= ~RDS_ADDRESS_CARRIER;
	}
}

/* Classifies the pair of local address @i and remote address @j. */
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
	if (ours->flags & theirs->flags & RDS_ADDRESS_ADDED)
		return RDS_PAIR_ROUTED;
	return RDS_PAIR_NONE;
}

/* Checks an address that the other end has announced. That end must not be able to make this host
 * dial itself, or dial outside the peer's subnet unless the address is marked as added.
 */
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
	u8 needed = rds_trans_address_flag(transport);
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

/* Appends the routes of one @kind and @transport, until the list has @limit routes in all. The
 * lower host's addresses make the outer loop, so that both ends get the same order.
 */
static void rds_routes_add_kind(struct rds_routes *routes, const struct rds_peer *peer,
				const struct rds_addresses *local, unsigned int transport,
				enum rds_pairing kind, unsigned int limit)
{
	const struct rds_addresses *remote = &routes->remote;
	bool lower = rds_peer_id_is_lower(&peer->id);
	unsigned int pair;

	for (pair = 0; pair < RDS_MAX_ADDRESSES * RDS_MAX_ADDRESSES; pair++) {
		unsigned int major = pair / RDS_MAX_ADDRESSES;
		unsigned int minor = pair % RDS_MAX_ADDRESSES;
		unsigned int i = lower ? major : minor;
		unsigned int j = lower ? minor : major;

		if (i >= local->count || j >= remote->count || routes->count >= limit)
			continue;
		if (rds_pairing_of(local, i, remote, j) != kind)
			continue;
		/* IP routing chooses the interface of a TCP stream, so another pair in the same
		 * subnet would not be another path.
		 */
		if (rds_trans_is_stream(transport) && kind != RDS_PAIR_OWN &&
		    !((local->list[i].flags | remote->list[j].flags) & RDS_ADDRESS_ADDED))
			continue;
		/* The other end rejects any address of ours that is also one of its own. */
		if (i && rds_addresses_include(remote, &local->list[i].ip))
			continue;
		if (rds_peer_accepts_address(peer, local, remote, j))
			rds_routes_add(routes, peer, transport, &local->list[i], &remote->list[j]);
	}
}

static void rds_routes_build(struct rds_routes *routes, struct rds_peer *peer)
{
	bool falls_back = rds_trans_is_fabric(peer->id.transport);
	unsigned int limit = RDS_MAX_ROUTES;
	struct rds_addresses local;
	enum rds_pairing kind;

	if (falls_back)
		limit -= RDS_FALLBACK_ROUTES;

	routes->version = READ_ONCE(peer->laddr->version);
	routes->is_zone = rds_peer_is_in_zone(peer);
	rds_peer_local_addresses(peer, &local);
	for (kind = 0; kind < RDS_PAIR_NONE; kind++) {
		rds_routes_add_kind(routes, peer, &local, peer->id.transport, kind, limit);
		if (kind == RDS_PAIR_ADDED)
			routes->nr_best = routes->count;
	}

	if (!falls_back)
		return;
	for (kind = 0; kind < RDS_PAIR_NONE; kind++)
		rds_routes_add_kind(routes, peer, &local, RDS_TRANS_FALLBACK, kind, RDS_MAX_ROUTES);
}

/* Returns the route with that @id, or NULL if there is none or if @routes is NULL. */
struct rds_route *rds_routes_find(struct rds_routes *routes, const struct rds_route_id *id)
{
	unsigned int i;

	for (i = 0; routes && i < routes->count; i++)
		if (rds_route_id_equal(&routes->list[i].id, id))
			return &routes->list[i];
	return NULL;
}

/* A route is down if either of its addresses is, or if the peer lacks its own transport for it. */
bool rds_route_is_down(const struct rds_peer *peer, const struct rds_route *route)
{
	return route->down_here || route->down_there ||
	       (route->id.transport == peer->id.transport && !READ_ONCE(peer->transport));
}

/* Carries over what is known about each route from the @old list. A route that was down starts
 * afresh, because being down explains its failures.
 */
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

/* Notes in the local address whether an RDMA peer has a usable route besides its primary one. */
static void rds_peer_note_spare_routes(struct rds_peer *peer)
{
	const struct rds_routes *routes = peer->routes;
	unsigned int i;

	if (!rds_trans_is_fabric(peer->id.transport))
		return;
	for (i = 1; i < routes->count; i++) {
		if (routes->list[i].down_here || routes->list[i].down_there)
			continue;
		if (rds_trans_is_fabric(routes->list[i].id.transport))
			WRITE_ONCE(peer->laddr->has_spare_fabric, true);
		else
			WRITE_ONCE(peer->laddr->has_spare_fallback, true);
	}
}

/* Replaces the peer's routes with a new list for the addresses in @remote. If that is NULL, it uses
 * the remote addresses of the old list, and does nothing if there is no old list.
 */
static int rds_peer_rebuild_routes(struct rds_peer *peer, const struct rds_addresses *remote)
{
	struct rds_routes *routes = kzalloc_obj(*routes);
	struct rds_routes *old;

	if (!routes)
		return -ENOMEM;

	spin_lock_bh(&peer->lock);
	old = peer->routes;
	if (!remote && !old) {
		spin_unlock_bh(&peer->lock);
		kfree(routes);
		return 0;
	}

	routes->remote = remote ? *remote : old->remote;
	/* The primary route is always to the peer's own address, whatever was announced. */
	routes->remote.list[0].ip = peer->id.remote.ip;
	rds_routes_build(routes, peer);
	if (old)
		rds_routes_inherit(routes, old);
	WRITE_ONCE(peer->routes, routes);
	WRITE_ONCE(peer->remote_changes, peer->remote_changes + !!remote);
	rds_peer_note_spare_routes(peer);
	spin_unlock_bh(&peer->lock);

	kfree(old);
	return 0;
}

/* Takes the addresses that the other end has announced. If they have changed, it rebuilds the
 * routes and has every channel review its own. May sleep. Returns 0 or -ENOMEM.
 */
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

/* Rebuilds the routes if this host's addresses have changed, or if the lane has become or ceased to
 * be a zone's. Only owners call this. If there is no memory, the old routes stay in use.
 */
void rds_peer_refresh_routes(struct rds_peer *peer)
{
	bool stale;

	rds_laddr_scan(peer->laddr);
	spin_lock_bh(&peer->lock);
	stale = peer->routes && (peer->routes->version != READ_ONCE(peer->laddr->version) ||
				 peer->routes->is_zone != rds_peer_is_in_zone(peer));
	spin_unlock_bh(&peer->lock);
	if (stale)
		rds_peer_rebuild_routes(peer, NULL);
}

/* Leaves the peer with only its primary route, until the other end announces its addresses again.
 */
void rds_peer_forget_routes(struct rds_peer *peer)
{
	struct rds_routes *old;

	spin_lock_bh(&peer->lock);
	old = peer->routes;
	WRITE_ONCE(peer->routes, NULL);
	spin_unlock_bh(&peer->lock);
	kfree(old);
}
