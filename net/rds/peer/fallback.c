// SPDX-License-Identifier: GPL-2.0
/* TCP as a route of RDMA peers.
 *
 * Such a link does not belong to a peer of its own module, so the namespace counts those links,
 * and the module waits for them when it leaves.
 *
 * An RDMA peer learns its routes over its first link. If the other host has no adapter there is
 * none, so it asks the TCP peer for the same addresses instead. That also keeps joins away from
 * stock, which would take one for a stream of its own.
 */
#include <linux/wait_bit.h>

#include "peer/peer.h"

void rds_peers_set_fallback(struct net *net, const struct rds_transport *transport)
{
	struct rds_net *rn = rds_net(net);

	spin_lock(&rn->fallback_lock);
	WRITE_ONCE(rn->fallback, transport);
	spin_unlock(&rn->fallback_lock);
}
EXPORT_SYMBOL_GPL(rds_peers_set_fallback);

/* The transport for a link of that @type, to be put when the link is freed; or NULL. */
const struct rds_transport *rds_peer_get_transport(struct rds_peer *peer, unsigned int type)
{
	const struct rds_transport *transport;
	struct rds_net *rn = peer->rn;

	if (type == peer->id.transport)
		return READ_ONCE(peer->transport);
	if (type != RDS_TRANS_TCP)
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
		/* Pairs with the barrier of the waiter, before it tests. */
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

/* If @transport is the fallback, closes the links that RDMA peers have over it. */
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

/* Whether a link over TCP could be of use to a socket here. */
bool rds_peer_may_fall_back(const struct rds_peer *peer)
{
	return peer->id.transport == RDS_TRANS_IB && atomic_read(&peer->home->nr_flexible) &&
	       READ_ONCE(peer->rn->fallback) && !rds_peer_is_in_zone(peer);
}

static struct rds_peer_id rds_peer_tcp_id(const struct rds_peer *peer)
{
	return (struct rds_peer_id) {
		.local = peer->id.local,
		.remote = peer->id.remote,
		.transport = RDS_TRANS_TCP,
	};
}

/* By the owner of channel 0, before it dials. */
void rds_peer_consult_tcp(struct rds_peer *peer)
{
	struct rds_peer_id id = rds_peer_tcp_id(peer);
	struct rds_addresses remote;
	struct rds_peer *tcp;
	bool base, known;

	if (!rds_peer_may_fall_back(peer))
		return;
	tcp = rds_peer_find(peer->rn, &id);
	if (!tcp)
		return;

	spin_lock_bh(&tcp->lock);
	base = tcp->nr_up && !tcp->extended;
	known = tcp->nr_up && tcp->routes;
	if (known)
		memcpy(&remote, &tcp->routes->remote, sizeof(remote));
	spin_unlock_bh(&tcp->lock);
	rds_peer_put(tcp);

	if (base)
		rds_peer_forget_routes(peer);
	else if (known && !READ_ONCE(peer->routes))
		rds_peer_set_remote_addresses(peer, &remote);
}

/* By the same. The other host is there but takes no RDMA link, so have the TCP peer connect. */
void rds_peer_ask_tcp(struct rds_peer *peer)
{
	struct rds_peer_id id = rds_peer_tcp_id(peer);
	const struct rds_transport *transport;
	struct rds_peer *tcp;
	kuid_t user;

	if (!rds_peer_may_fall_back(peer) || !rds_share_can_spare(peer, &user))
		return;
	transport = rds_peer_get_transport(peer, RDS_TRANS_TCP);
	if (!transport)
		return;

	tcp = rds_peer_obtain(peer->rn, &id, transport, user);
	if (tcp && READ_ONCE(tcp->first.state) == RDS_CHANNEL_IDLE)
		rds_channel_post(&tcp->first, RDS_EVENT_CALLED);
	if (tcp)
		rds_peer_put(tcp);
	rds_peer_put_transport(peer, transport);
}
