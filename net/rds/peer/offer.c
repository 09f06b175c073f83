// SPDX-License-Identifier: GPL-2.0
/* Incoming links: finding the peer and channel that each is for, and deciding whether to admit it.
 *
 * An ordinary connection request runs between the peer's own addresses and is for its channel 0, as
 * in the base protocol. Any other request is a join. A join may come from any address, and merely
 * claims to belong to a peer, so it must show the token that this host sent to that peer in a
 * greeting.
 *
 * Two kinds of join need no token. Both run between the peer's own addresses:
 *
 * - An anonymous join is for channel 0 of an RDMA peer, over TCP. It lets a host with no adapter
 *   connect, which could never get a token over RDMA. Any process on that host could make one, so
 *   it is refused while any channel is up, and the greeting that answers it has no token.
 * - A test of the primary route on RDMA, by which a channel returns from such a link.
 */
#include "counters.h"
#include "peer/peer.h"
#include "settings.h"

/**
 * rds_link_offer() - hand the core a link that the other end has dialled
 * @link: a new link, which has no channel yet
 * @net: the namespace in which the request arrived
 * @id: the peer, between whose own addresses the link runs. It is created if it does not exist.
 * @transport: the calling transport
 * @extended: the request offers the extended protocol, or has not said yet
 *
 * On success the link belongs to the owner of the peer's channel 0, which will call the transport's
 * accept or close operation, perhaps before this returns. On failure it still belongs to the
 * caller, which may offer it again.
 *
 * Context: May sleep. Takes the namespace's peers_lock.
 * Return: 0, -ENOMEM if there is no memory or no room for a new peer, or -EBUSY if the channel has
 * too many offers or is being stopped.
 */
int rds_link_offer(struct rds_link *link, struct net *net, const struct rds_peer_id *id,
		   const struct rds_transport *transport, bool extended)
{
	struct rds_peer *peer = rds_peer_obtain(rds_net(net), id, transport, RDS_REMOTE_USER);
	struct rds_route_id route = rds_primary_route(id);
	bool added;

	if (!peer)
		return -ENOMEM;
	link->extended = extended && READ_ONCE(rds_settings.extensions);
	added = rds_channel_add_offer(&peer->first, link, transport, &route);
	rds_peer_put(peer);
	return added ? 0 : -EBUSY;
}
EXPORT_SYMBOL_GPL(rds_link_offer);

/**
 * rds_peer_request_dial() - ask the core to dial a peer on the other end's behalf
 * @net: the namespace
 * @id: the peer. It is created if it does not exist.
 * @transport: the calling transport
 *
 * A transport calls this when the other host wants a link but cannot open it, as the higher address
 * cannot on TCP. Channel 0 then makes a few attempts even if it has nothing to send. If it already
 * has a link, it checks whether that link is alive.
 *
 * The request is dropped if the peer cannot be created. The other host asks again if it needs to.
 *
 * Context: May sleep. Takes the namespace's peers_lock.
 */
void rds_peer_request_dial(struct net *net, const struct rds_peer_id *id,
			   const struct rds_transport *transport)
{
	struct rds_peer *peer = rds_peer_obtain(rds_net(net), id, transport, RDS_REMOTE_USER);

	if (!peer)
		return;
	rds_channel_post(&peer->first, RDS_EVENT_DIAL_REQUEST);
	rds_peer_put(peer);
}
EXPORT_SYMBOL_GPL(rds_peer_request_dial);

/* Checks what can be checked without the peer. A join that tests a route must use the other end's
 * test channel. A TCP peer has only TCP routes, and a zone's lane has only RDMA routes.
 */
static bool rds_join_is_possible(struct rds_net *rn, const struct rds_handshake *join,
				 const struct rds_peer_id *id, const struct rds_route_id *route)
{
	unsigned int their_test = RDS_MAX_CHANNELS + rds_peer_id_is_lower(id);

	if (join->channel >= RDS_MAX_CHANNELS && join->channel != their_test)
		return false;
	if (rds_trans_is_stream(id->transport))
		return route->transport == id->transport;
	return rds_trans_is_fabric(id->transport) &&
	       (rds_trans_is_fabric(route->transport) || !test_bit(id->tos, rn->zone_lanes));
}

static bool rds_route_has_own_addresses(const struct rds_route_id *route,
					const struct rds_peer_id *id)
{
	return rds_addr_equal(&route->local, &id->local) &&
	       rds_addr_equal(&route->remote, &id->remote);
}

/* TCP's own handshake has shown that such a join does come from the peer's address. */
static bool rds_join_may_be_anonymous(const struct rds_handshake *join,
				      const struct rds_peer_id *id,
				      const struct rds_route_id *route)
{
	return !join->channel && rds_trans_is_fabric(id->transport) &&
	       route->transport == RDS_TRANS_FALLBACK && READ_ONCE(rds_settings.extensions) &&
	       rds_route_has_own_addresses(route, id);
}

/* Has the owner check the channel's link, which may have died unnoticed. If it has, a later
 * anonymous join is admitted.
 */
static void rds_channel_request_check(struct rds_channel *channel)
{
	spin_lock_bh(&channel->lock);
	if (!channel->stopping)
		rds_channel_post(channel, RDS_EVENT_DIAL_REQUEST);
	spin_unlock_bh(&channel->lock);
}

/* Decides whether to admit a join, and marks @link if it is admitted as an anonymous one. */
static bool rds_peer_admits_join(struct rds_peer *peer, struct rds_link *link,
				 const struct rds_handshake *join, const struct rds_route_id *route)
{
	struct rds_channel *channel;

	/* The other end may not create more channels than this host is willing to use. */
	if (join->channel < RDS_MAX_CHANNELS && !rds_peer_channel(peer, join->channel) &&
	    join->channel >= rds_peer_channels_wanted(peer))
		return false;
	if (join->token == peer->token)
		return rds_laddr_offers(peer->laddr, &route->local.ip);

	/* A host with only an anonymous link has no token, but must still be able to test the
	 * primary route. Such a test proves as much as an ordinary request for channel 0 does.
	 */
	if (join->channel >= RDS_MAX_CHANNELS)
		return rds_trans_is_fabric(route->transport) &&
		       rds_route_has_own_addresses(route, &peer->id);
	if (!rds_join_may_be_anonymous(join, &peer->id, route))
		return false;

	link->anonymous = !READ_ONCE(peer->nr_up);
	rds_for_each_channel(channel, peer)
		if (rds_channel_is_up(channel))
			rds_channel_request_check(channel);
	return link->anonymous;
}

static int rds_peer_take_join(struct rds_peer *peer, struct rds_link *link, unsigned int index,
			      const struct rds_route_id *route,
			      const struct rds_transport *transport)
{
	struct rds_channel *channel = rds_peer_obtain_channel(peer, index);

	if (!channel)
		return -ENOMEM;
	if (route->transport == peer->id.transport && !READ_ONCE(peer->transport))
		rds_peer_adopt_transport(peer, transport);
	transport = rds_peer_get_transport(peer, route->transport);
	if (!transport)
		return -ENODEV;

	link->extended = true;
	link->joins = true;
	if (rds_channel_add_offer(channel, link, transport, route))
		return 0;
	rds_peer_put_transport(peer, transport);
	return -EBUSY;
}

/**
 * rds_link_join() - hand the core a join that the other end has dialled
 * @link: a new link, which has no channel yet
 * @net: the namespace in which the request arrived
 * @join: the request, which names the peer and the channel, and shows the token
 * @route: the addresses and transport by which the request arrived
 * @transport: the calling transport
 *
 * Only an anonymous join can create a peer. On success the link belongs to the owner of its
 * channel, which will call the transport's accept or close operation, perhaps before this returns.
 * On failure it still belongs to the caller.
 *
 * Context: May sleep. May take the namespace's peers_lock.
 * Return: 0, -EACCES if the join is refused or has no peer, -ENOMEM if its channel cannot be
 * created, -ENODEV if the peer cannot use the route's transport at present, or -EBUSY if the
 * channel has too many offers or is being stopped.
 */
int rds_link_join(struct rds_link *link, struct net *net, const struct rds_handshake *join,
		  const struct rds_route_id *route, const struct rds_transport *transport)
{
	struct rds_peer_id id = { .tos = join->tos, .transport = join->transport };
	struct rds_net *rn = rds_net(net);
	struct rds_peer *peer;
	int err;

	rds_addr_set_v6(&id.local, &join->destination, route->local.scope);
	rds_addr_set_v6(&id.remote, &join->source, route->remote.scope);
	if (!rds_join_is_possible(rn, join, &id, route))
		goto refuse;

	if (rds_join_may_be_anonymous(join, &id, route))
		peer = rds_peer_obtain(rn, &id, NULL, RDS_REMOTE_USER);
	else
		peer = rds_peer_find(rn, &id);
	if (!peer)
		goto refuse;
	if (!rds_peer_admits_join(peer, link, join, route))
		goto put_peer;

	err = rds_peer_take_join(peer, link, join->channel, route, transport);
	rds_peer_put(peer);
	return err;

put_peer:
	rds_peer_put(peer);
refuse:
	rds_count(rn, join_refused);
	return -EACCES;
}
EXPORT_SYMBOL_GPL(rds_link_join);
