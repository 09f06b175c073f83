// SPDX-License-Identifier: GPL-2.0
/* Links as all but the owner meet them: offering, kicking, failing, and letting go. */
#include "peer/congestion.h"
#include "peer/peer.h"
#include "settings.h"

/* A base peer opens up to 8 TCP streams at once. */
#define RDS_MAX_OFFERS		16

void rds_link_progress(struct rds_link *link)
{
	rds_link_post(link, RDS_EVENT_PROGRESS);
}
EXPORT_SYMBOL_GPL(rds_link_progress);

int rds_cause_of(int err)
{
	switch (err) {
	case -ECONNRESET:
	case -EPIPE:
		return RDS_CAUSE_HANGUP;
	case -ETIMEDOUT:
		return RDS_CAUSE_SILENCE;
	case -ECONNREFUSED:
		return RDS_CAUSE_REJECTED;
	case -ENETUNREACH:
	case -EHOSTUNREACH:
		return RDS_CAUSE_UNREACHABLE;
	case -EPROTO:
	case -EBADMSG:
		return RDS_CAUSE_PROTOCOL;
	case -ENODEV:
	case -EADDRNOTAVAIL:
		return RDS_CAUSE_REMOVED;
	case -ECONNABORTED:
		return RDS_CAUSE_UNKNOWN;
	default:
		return RDS_CAUSE_FAULT;
	}
}
EXPORT_SYMBOL_GPL(rds_cause_of);

/* Notes why @link is about to end. */
void rds_link_blame(struct rds_link *link, int cause)
{
	atomic_cmpxchg(&link->cause, RDS_CAUSE_UNKNOWN, cause);
}

void rds_link_fail(struct rds_link *link, int cause)
{
	rds_link_blame(link, cause);
	WRITE_ONCE(link->failed, true);
	rds_link_post(link, RDS_EVENT_FAILED);
}
EXPORT_SYMBOL_GPL(rds_link_fail);

/* The caller holds a reference, or rn->peers_lock. */
void rds_peer_reset(struct rds_peer *peer, int cause)
{
	WRITE_ONCE(peer->reset_cause, cause);
	rds_peer_post(peer, RDS_EVENT_RESET);
}

/* Gets the queue moving: by its link, or by asking for one. */
static void rds_peer_kick_link(struct rds_peer *peer, struct rds_link *link, bool push)
{
	if (link)
		peer->transport->kick(link, push);
	else
		rds_peer_post(peer, RDS_EVENT_WANTED);
}

void rds_peer_kick(struct rds_peer *peer)
{
	rcu_read_lock();
	rds_peer_kick_link(peer, rcu_dereference(peer->link), false);
	rcu_read_unlock();
}

void rds_link_put(struct rds_link *link)
{
	struct rds_peer *peer = link->peer;

	if (!refcount_dec_and_test(&link->refs))
		return;
	if (link->partial)
		rds_message_put(link->partial);
	rds_link_stop_serving(link);
	peer->transport->free(link);
	rds_peer_put(peer);
}

/* A kick from a socket, whose caller holds no lock and so can do the sending. */
void rds_peer_transmit(struct rds_peer *peer, bool push)
{
	struct rds_link *link;
	bool held;

	rcu_read_lock();
	link = rcu_dereference(peer->link);
	held = link && peer->transport->transmit && refcount_inc_not_zero(&link->refs);
	if (!held)
		rds_peer_kick_link(peer, link, push);
	rcu_read_unlock();

	if (held) {
		peer->transport->transmit(link, push);
		rds_link_put(link);
	}
}

void rds_link_attach(struct rds_link *link, struct rds_peer *peer)
{
	refcount_inc(&peer->refs);
	link->peer = peer;
	link->rn = peer->rn;
	link->id = &peer->id;
	link->local_map = peer->home->map;
	link->stock = &peer->stock;
	refcount_set(&link->refs, 1);
	atomic_set(&link->map_due, 1);
	INIT_LIST_HEAD(&link->replies);
	INIT_LIST_HEAD(&link->kept);
}

/* @link->extended says what the request offers. On success the link is the
 * owner's, which will accept or close it.
 */
int rds_link_offer(struct rds_link *link, struct net *net,
		   const struct rds_peer_id *id,
		   const struct rds_transport *transport)
{
	struct rds_peer *peer = rds_peer_obtain(rds_net(net), id, transport, RDS_REMOTE_USER);
	bool busy;

	if (!peer)
		return -ENOMEM;
	link->extended &= !!READ_ONCE(rds_settings.extensions);

	spin_lock(&peer->lock);
	busy = peer->nr_offers == RDS_MAX_OFFERS;
	if (!busy) {
		rds_link_attach(link, peer);
		list_add_tail(&link->offer_node, &peer->offers);
		peer->nr_offers++;
	}
	spin_unlock(&peer->lock);

	if (!busy)
		rds_peer_post(peer, RDS_EVENT_OFFERED);
	rds_peer_put(peer);
	return busy ? -EBUSY : 0;
}
EXPORT_SYMBOL_GPL(rds_link_offer);

struct rds_link *rds_peer_take_offer(struct rds_peer *peer)
{
	struct rds_link *offer;

	spin_lock(&peer->lock);
	offer = list_first_entry_or_null(&peer->offers, struct rds_link, offer_node);
	if (offer) {
		list_del(&offer->offer_node);
		peer->nr_offers--;
	}
	spin_unlock(&peer->lock);
	return offer;
}

/* The other end wants a link, and only we may dial it. It asks again if need be. */
void rds_peer_call_back(struct net *net, const struct rds_peer_id *id,
			const struct rds_transport *transport)
{
	struct rds_peer *peer = rds_peer_obtain(rds_net(net), id, transport, RDS_REMOTE_USER);

	if (!peer)
		return;
	rds_peer_post(peer, RDS_EVENT_CALLED);
	rds_peer_put(peer);
}
EXPORT_SYMBOL_GPL(rds_peer_call_back);
