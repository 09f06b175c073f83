// SPDX-License-Identifier: GPL-2.0
/* TCP as a fallback route for RDMA peers.
 *
 * A transport that leaves a namespace stops its own peers, and that closes their links. A TCP link
 * of an RDMA peer would be missed, so the namespace counts such links. When the TCP transport
 * leaves, it has their owners close them, and waits for the count to reach zero.
 *
 * An RDMA peer normally learns its routes over its first link. If the other host has no adapter,
 * there is never such a link, and the routes are found like this:
 *
 * 1. The other host answers an RDMA attempt, but no link comes of it.
 * 2. rds_peer_dial_fallback() makes the TCP peer with the same two addresses connect.
 * 3. Before a later attempt, rds_peer_learn_fallback_routes() copies the addresses that the TCP
 *    peer has received, and the RDMA peer can then dial a join over TCP.
 *
 * Stock announces no addresses, so it is never sent such a join, which it would mistake for one of
 * its own streams.
 */
#include <linux/wait_bit.h>

#include "peer/peer.h"

/**
 * rds_peers_set_fallback() - let a namespace's RDMA peers use routes over a transport
 * @net: the namespace
 * @transport: the transport of the type RDS_TRANS_FALLBACK. Only the core passes NULL.
 *
 * This lasts until rds_peers_stop() is called for @net and @transport. No reference to the
 * transport's module is taken.
 *
 * Context: Process context. Does not sleep.
 */
void rds_peers_set_fallback(struct net *net, const struct rds_transport *transport)
{
	struct rds_net *rn = rds_net(net);

	spin_lock(&rn->fallback_lock);
	WRITE_ONCE(rn->fallback, transport);
	spin_unlock(&rn->fallback_lock);
}
EXPORT_SYMBOL_GPL(rds_peers_set_fallback);

/* Returns the transport for a new link of @peer on a route of that @type, or NULL if there is none.
 * Call rds_peer_put_transport() when the link has been freed.
 */
const struct rds_transport *rds_peer_get_transport(struct rds_peer *peer, unsigned int type)
{
	const struct rds_transport *transport;
	struct rds_net *rn = peer->rn;

	if (type == peer->id.transport)
		return READ_ONCE(peer->transport);
	if (type != RDS_TRANS_FALLBACK)
		return NULL;

	spin_lock(&rn->fallback_lock);
	transport = rn->fallback;
	if (transport)
		rn->nr_fallback_links++;
	spin_unlock(&rn->fallback_lock);
	return transport;
}

void rds_peer_put_transport(struct rds_peer *peer, const struct rds_transport *transport)
{
	struct rds_net *rn = peer->rn;

	if (transport == READ_ONCE(peer->transport))
		return;
	spin_lock(&rn->fallback_lock);
	if (!--rn->nr_fallback_links) {
		/* Pairs with the barrier in wait_var_event(), before it tests the count. */
		smp_mb();
		wake_up_var(&rn->nr_fallback_links);
	}
	spin_unlock(&rn->fallback_lock);
}

static bool rds_fallback_is_unused(struct rds_net *rn)
{
	bool unused;

	spin_lock(&rn->fallback_lock);
	unused = !rn->nr_fallback_links;
	spin_unlock(&rn->fallback_lock);
	return unused;
}

/* If @transport is the fallback, closes the links that RDMA peers have over it, and waits until
 * they have been freed. Each owner closes its link when it next reviews its route.
 */
void rds_peers_withdraw_fallback(struct rds_net *rn, const struct rds_transport *transport)
{
	struct rds_peer *peer;

	if (READ_ONCE(rn->fallback) != transport)
		return;
	rds_peers_set_fallback(rn->net, NULL);

	mutex_lock(&rn->peers_lock);
	list_for_each_entry(peer, &rn->peers, net_node)
		if (peer->transport != transport)
			rds_peer_post(peer, RDS_EVENT_ROUTES);
	mutex_unlock(&rn->peers_lock);
	wait_var_event(&rn->nr_fallback_links, rds_fallback_is_unused(rn));
}

/* Tests whether @peer is an RDMA peer for which some local socket could use a link over TCP. */
bool rds_peer_may_fall_back(const struct rds_peer *peer)
{
	return rds_trans_is_fabric(peer->id.transport) &&
	       atomic_read(&peer->laddr->nr_may_fall_back) &&
	       READ_ONCE(peer->rn->fallback) && !rds_peer_is_in_zone(peer);
}

static struct rds_peer_id rds_peer_fallback_id(const struct rds_peer *peer)
{
	return (struct rds_peer_id) {
		.local = peer->id.local,
		.remote = peer->id.remote,
		.transport = RDS_TRANS_FALLBACK,
	};
}

/* Gives an RDMA peer that has no routes the addresses that its TCP peer has learned. If the TCP
 * peer has found stock there, the RDMA peer forgets its routes instead. The owner of channel 0
 * calls this before it dials.
 */
void rds_peer_learn_fallback_routes(struct rds_peer *peer)
{
	struct rds_peer_id id = rds_peer_fallback_id(peer);
	struct rds_addresses remote;
	struct rds_peer *fallback;
	bool base, known;

	if (!rds_peer_may_fall_back(peer))
		return;
	fallback = rds_peer_find(peer->rn, &id);
	if (!fallback)
		return;

	spin_lock_bh(&fallback->lock);
	base = fallback->nr_up && !fallback->extended;
	known = fallback->nr_up && fallback->routes;
	if (known)
		memcpy(&remote, &fallback->routes->remote, sizeof(remote));
	spin_unlock_bh(&fallback->lock);
	rds_peer_put(fallback);

	if (base)
		rds_peer_forget_routes(peer);
	else if (known && !READ_ONCE(peer->routes))
		rds_peer_set_remote_addresses(peer, &remote);
}

/* Makes the TCP peer with the same addresses connect, and creates it if necessary. The owner of
 * channel 0 calls this when the other host is there but accepts no RDMA link.
 */
void rds_peer_dial_fallback(struct rds_peer *peer)
{
	struct rds_peer_id id = rds_peer_fallback_id(peer);
	const struct rds_transport *transport;
	struct rds_peer *fallback;
	kuid_t user;

	if (!rds_peer_may_fall_back(peer))
		return;
	if (!rds_quota_has_headroom(peer, &user))
		return;
	transport = rds_peer_get_transport(peer, RDS_TRANS_FALLBACK);
	if (!transport)
		return;

	fallback = rds_peer_obtain(peer->rn, &id, transport, user);
	if (fallback) {
		if (READ_ONCE(fallback->first.state) == RDS_CHANNEL_IDLE)
			rds_channel_post(&fallback->first, RDS_EVENT_DIAL_REQUEST);
		rds_peer_put(fallback);
	}
	rds_peer_put_transport(peer, transport);
}
