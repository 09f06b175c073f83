// SPDX-License-Identifier: GPL-2.0
/* Links as all but the owner meet them: offering, kicking, failing, and letting go. */
#include "peer/peer.h"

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

/* The caller holds a reference to the peer, or rn->peers_lock. */
void rds_channel_reset(struct rds_channel *channel, int cause)
{
	WRITE_ONCE(channel->reset_cause, cause);
	rds_channel_post(channel, RDS_EVENT_RESET);
}

/* Gets the queue moving: by its link, or by asking for one. */
static void rds_channel_kick_link(struct rds_channel *channel, struct rds_link *link, bool push)
{
	if (link)
		link->transport->kick(link, push);
	else
		rds_channel_post(channel, RDS_EVENT_WANTED);
}

void rds_channel_kick(struct rds_channel *channel)
{
	rcu_read_lock();
	rds_channel_kick_link(channel, rcu_dereference(channel->link), false);
	rcu_read_unlock();
}

/* Has the link send that record, and returns whether there is a link. */
bool rds_channel_announce(struct rds_channel *channel, enum rds_update update)
{
	struct rds_link *link;

	rcu_read_lock();
	link = rcu_dereference(channel->link);
	if (link) {
		rds_link_raise(link, update);
		link->transport->kick(link, false);
	}
	rcu_read_unlock();
	return link;
}

void rds_link_put(struct rds_link *link)
{
	const struct rds_transport *transport = link->transport;
	struct rds_peer *peer = link->channel->peer;

	if (!refcount_dec_and_test(&link->refs))
		return;
	if (link->partial)
		rds_message_put(link->partial);
	rds_link_clear_request(link);
	transport->free(link);
	rds_peer_put_transport(peer, transport);
	rds_peer_put(peer);
}

/* A kick from a socket, whose caller holds no lock and so can do the sending. */
void rds_channel_transmit(struct rds_channel *channel, bool push)
{
	struct rds_link *link;
	bool held;

	rcu_read_lock();
	link = rcu_dereference(channel->link);
	held = link && link->transport->transmit && refcount_inc_not_zero(&link->refs);
	if (!held)
		rds_channel_kick_link(channel, link, push);
	rcu_read_unlock();

	if (held) {
		link->transport->transmit(link, push);
		rds_link_put(link);
	}
}

/* @transport is from rds_peer_get_transport(), and the link takes that over. */
void rds_link_attach(struct rds_link *link, struct rds_channel *channel,
		     const struct rds_transport *transport, const struct rds_route_id *route)
{
	struct rds_peer *peer = channel->peer;

	refcount_inc(&peer->refs);
	link->channel = channel;
	link->delivery.channel = channel;
	link->rn = peer->rn;
	link->transport = transport;
	link->id = &peer->id;
	link->route = *route;
	link->extra_channel = rds_channel_is_extra(channel) ? channel->index : 0;
	link->local_map = peer->home->maps[RDS_MAP_CONGESTED];
	link->stock = &peer->stock;
	link->window = RDS_INITIAL_WINDOW;
	link->window_sent = RDS_INITIAL_WINDOW;
	link->room = RDS_INITIAL_WINDOW;
	link->updates = BIT(RDS_UPDATE_ADDRESSES);
	if (!rds_channel_tests_routes(channel))
		link->updates |= BIT(RDS_UPDATE_CONGESTED) | BIT(RDS_UPDATE_FULL);
	refcount_set(&link->refs, 1);
	INIT_LIST_HEAD(&link->kept);
}

/* Returns true if @link is now the owner's, which will accept or close it. The event is posted
 * under the lock, so that none follows a stop.
 */
bool rds_channel_add_offer(struct rds_channel *channel, struct rds_link *link,
			   const struct rds_transport *transport, const struct rds_route_id *route)
{
	bool added;

	spin_lock_bh(&channel->lock);
	added = !channel->stopping && channel->nr_offers < RDS_MAX_OFFERS;
	if (added) {
		rds_link_attach(link, channel, transport, route);
		list_add_tail(&link->offer_node, &channel->offers);
		WRITE_ONCE(channel->nr_offers, channel->nr_offers + 1);
		rds_channel_post(channel, RDS_EVENT_OFFERED);
	}
	spin_unlock_bh(&channel->lock);
	return added;
}

struct rds_link *rds_channel_take_offer(struct rds_channel *channel)
{
	struct rds_link *offer;

	spin_lock_bh(&channel->lock);
	offer = list_first_entry_or_null(&channel->offers, struct rds_link, offer_node);
	if (offer) {
		list_del(&offer->offer_node);
		WRITE_ONCE(channel->nr_offers, channel->nr_offers - 1);
	}
	spin_unlock_bh(&channel->lock);
	return offer;
}
