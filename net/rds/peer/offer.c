// SPDX-License-Identifier: GPL-2.0
/* The links that other hosts offer, and which channel each is for.
 *
 * A request between a peer's own addresses is for its channel 0, as in the base protocol. Any
 * other is a join, and only claims those addresses. So it must show the token that this host has
 * told to them.
 */
#include "counters.h"
#include "peer/peer.h"
#include "settings.h"

/* @link->extended says what the request offers. On success the link is the
 * owner's, which will accept or close it.
 */
int rds_link_offer(struct rds_link *link, struct net *net,
		   const struct rds_peer_id *id,
		   const struct rds_transport *transport)
{
	struct rds_peer *peer = rds_peer_obtain(rds_net(net), id, transport, RDS_REMOTE_USER);
	struct rds_route_id route = rds_primary_route(id);
	bool added;

	if (!peer)
		return -ENOMEM;
	link->extended &= !!READ_ONCE(rds_settings.extensions);
	added = rds_channel_add_offer(&peer->first, link, transport, &route);
	rds_peer_put(peer);
	return added ? 0 : -EBUSY;
}
EXPORT_SYMBOL_GPL(rds_link_offer);

/* The other end wants a link, and only we may dial it. It asks again if need be. */
void rds_peer_call_back(struct net *net, const struct rds_peer_id *id,
			const struct rds_transport *transport)
{
	struct rds_peer *peer = rds_peer_obtain(rds_net(net), id, transport, RDS_REMOTE_USER);

	if (!peer)
		return;
	rds_channel_post(&peer->first, RDS_EVENT_CALLED);
	rds_peer_put(peer);
}
EXPORT_SYMBOL_GPL(rds_peer_call_back);

static bool rds_join_is_possible(struct rds_net *rn, const struct rds_handshake *join,
				 const struct rds_peer_id *id, const struct rds_route_id *route)
{
	unsigned int their_test = RDS_MAX_CHANNELS + rds_peer_id_is_lower(id);

	if (join->channel >= RDS_MAX_CHANNELS && join->channel != their_test)
		return false;
	if (id->transport == RDS_TRANS_TCP)
		return route->transport == RDS_TRANS_TCP;
	return id->transport == RDS_TRANS_IB &&
	       (route->transport == RDS_TRANS_IB || !test_bit(id->tos, rn->zone_lanes));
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
	return !join->channel && id->transport == RDS_TRANS_IB &&
	       route->transport == RDS_TRANS_TCP && READ_ONCE(rds_settings.extensions) &&
	       rds_route_has_own_addresses(route, id);
}

/* The link may be dead without our knowing, and then a later join will get through. */
static void rds_channel_question(struct rds_channel *channel)
{
	spin_lock_bh(&channel->lock);
	if (!channel->stopping)
		rds_channel_post(channel, RDS_EVENT_CALLED);
	spin_unlock_bh(&channel->lock);
}

/* An anonymous link is told no token. Its host must still be able to test the primary route, and
 * that shows no less than a request for channel 0 would.
 */
static bool rds_peer_admits_join(struct rds_peer *peer, struct rds_link *link,
				 const struct rds_handshake *join, const struct rds_route_id *route)
{
	struct rds_channel *channel;

	if (join->channel < RDS_MAX_CHANNELS && !rds_peer_channel(peer, join->channel) &&
	    join->channel >= rds_peer_channels_wanted(peer))
		return false;
	if (join->token == peer->token)
		return rds_home_offers(peer->home, &route->local.ip);
	if (join->channel >= RDS_MAX_CHANNELS)
		return route->transport == RDS_TRANS_IB &&
		       rds_route_has_own_addresses(route, &peer->id);
	if (!rds_join_may_be_anonymous(join, &peer->id, route))
		return false;

	link->anonymous = !READ_ONCE(peer->nr_up);
	rds_for_each_channel(channel, peer)
		if (rds_channel_is_up(channel))
			rds_channel_question(channel);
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

/* Like rds_link_offer(), for a join that has come by @route. Returns -EACCES if it is refused. */
int rds_link_join(struct rds_link *link, struct net *net, const struct rds_handshake *join,
		  const struct rds_route_id *route, const struct rds_transport *transport)
{
	struct rds_peer_id id = { .tos = join->tos, .transport = join->transport };
	struct rds_net *rn = rds_net(net);
	struct rds_peer *peer = NULL;
	int err = -EACCES;

	rds_addr_set_v6(&id.local, &join->destination, route->local.scope);
	rds_addr_set_v6(&id.remote, &join->source, route->remote.scope);
	if (rds_join_is_possible(rn, join, &id, route))
		peer = rds_join_may_be_anonymous(join, &id, route) ?
		       rds_peer_obtain(rn, &id, NULL, RDS_REMOTE_USER) : rds_peer_find(rn, &id);
	if (peer) {
		if (rds_peer_admits_join(peer, link, join, route))
			err = rds_peer_take_join(peer, link, join->channel, route, transport);
		rds_peer_put(peer);
	}
	if (err == -EACCES)
		rds_count(rn, join_refused);
	return err;
}
EXPORT_SYMBOL_GPL(rds_link_join);
