// SPDX-License-Identifier: GPL-2.0
/* The stubs that peer/route.c needs, and the checks on the routes that it builds. */
#include "lib/peer.h"

/* The interface of every link-local address. */
#define SCOPE	1

void lone_peer_init(struct lone_peer *lone, u8 transport, const struct rds_addresses *local,
		    const struct in6_addr *remote)
{
	*lone = (struct lone_peer) {
		.rn = { .net = (struct net *)&lone->laddr.addresses, .counters = &lone->counters },
		.laddr.addresses = *local,
		.peer = { .id.transport = transport, .rn = &lone->rn, .laddr = &lone->laddr },
	};
	rds_addr_set_v6(&lone->peer.id.local, &local->list[0].ip, SCOPE);
	rds_addr_set_v6(&lone->peer.id.remote, remote, SCOPE);
}

bool has_address(const struct rds_addresses *addresses, const struct in6_addr *ip)
{
	for (u32 i = 0; i < addresses->count; i++)
		if (ipv6_addr_equal(&addresses->list[i].ip, ip))
			return true;
	return false;
}

/* Here @net points to the host's list of addresses: see lone_peer_init(). */
bool rds_addr_is_local(struct net *net, const struct rds_addr *addr)
{
	return has_address((const struct rds_addresses *)net, &addr->ip);
}

static void check_route(const struct rds_peer *peer, const struct rds_route_id *id)
{
	assert(id->transport == peer->id.transport || id->transport == RDS_TRANS_TCP);
	assert(rds_addr_is_local(peer->rn->net, &id->local));
	if (rds_addr_equal(&id->remote, &peer->id.remote))
		return;
	assert(has_address(&peer->routes->remote, &id->remote.ip));
	assert(rds_addr_is_routable(&id->remote) && !id->remote.scope);
	assert(rds_addr_is_v4(&id->remote) == rds_addr_is_v4(&peer->id.remote));
	assert(!rds_addr_is_local(peer->rn->net, &id->remote));
}

void check_routes(struct rds_peer *peer)
{
	struct rds_route_id primary = rds_primary_route(&peer->id);
	struct rds_routes *routes = peer->routes;

	assert(routes->nr_best && routes->nr_best <= routes->count);
	assert(routes->count <= RDS_MAX_ROUTES);
	assert(rds_routes_find(routes, &primary) == routes->list);
	/* However many ports an RDMA peer has, there is a place for TCP. */
	primary.transport = RDS_TRANS_TCP;
	assert(rds_routes_find(routes, &primary));

	for (u32 i = 0; i < routes->count; i++) {
		const struct rds_route_id *id = &routes->list[i].id;

		assert(rds_routes_find(routes, id) == &routes->list[i]);
		assert(i >= routes->nr_best || id->transport == peer->id.transport);
		check_route(peer, id);
	}
}

bool rds_peer_take_greeting(struct rds_peer *peer, const struct rds_greeting *theirs)
{
	assert(theirs->incarnation && theirs->channels && theirs->channels <= RDS_MAX_CHANNELS);
	peer->remote_incarnation = theirs->incarnation;
	return false;
}

unsigned int rds_peer_channels_wanted(struct rds_peer *peer)
{
	return 1;
}

void rds_peer_use_base_protocol(struct rds_peer *peer) {}
void rds_peer_post(struct rds_peer *peer, enum rds_channel_event event) {}
void rds_laddr_scan(struct rds_laddr *laddr) {}
