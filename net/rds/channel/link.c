// SPDX-License-Identifier: GPL-2.0
/* What contexts other than the owner do with a channel's link: offer it, kick it, fail it and
 * release it. To "kick" a link is to tell its transport that there may be something to send.
 */
#include "peer/peer.h"

/* A base peer opens up to 8 TCP streams at once. */
#define RDS_MAX_OFFERS		16

/**
 * rds_link_progress() - ask for the next step of dialling
 * @link: a link that is being dialled
 *
 * The channel's owner then calls the transport's advance method, in which it may sleep.
 *
 * Context: Any context.
 */
void rds_link_progress(struct rds_link *link)
{
	rds_link_post(link, RDS_EVENT_PROGRESS);
}
EXPORT_SYMBOL_GPL(rds_link_progress);

/**
 * rds_cause_of() - translate an error into the cause of a link's end
 * @err: a negative errno
 *
 * Context: Any context.
 * Return: an RDS_CAUSE_* for rds_link_fail(). -ECONNABORTED gives RDS_CAUSE_UNKNOWN, and an error
 *         with no cause of its own gives RDS_CAUSE_FAULT.
 */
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

/* Records why @link is about to end. The first cause other than RDS_CAUSE_UNKNOWN is kept. */
void rds_link_set_cause(struct rds_link *link, int cause)
{
	atomic_cmpxchg(&link->shared.cause, RDS_CAUSE_UNKNOWN, cause);
}

/**
 * rds_link_fail() - report that a link has failed
 * @link: the link
 * @cause: an RDS_CAUSE_*, or RDS_CAUSE_UNKNOWN if this failure only follows from another
 *
 * The link gets no more messages to send, and the channel's owner closes it later. This may be
 * called more than once, and the first cause that is known is the one reported.
 *
 * Context: Any context.
 */
void rds_link_fail(struct rds_link *link, int cause)
{
	rds_link_set_cause(link, cause);
	WRITE_ONCE(link->shared.failed, true);
	rds_link_post(link, RDS_EVENT_FAILED);
}
EXPORT_SYMBOL_GPL(rds_link_fail);

/* Has the owner drop the link. The caller holds a reference to the peer, or rn->peers_lock. */
void rds_channel_reset(struct rds_channel *channel, int cause)
{
	WRITE_ONCE(channel->reset_cause, cause);
	rds_channel_post(channel, RDS_EVENT_RESET);
}

/* Has @link send what is queued, or without a link asks the owner for one. */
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

/* Has the channel's link send the record for @update. Returns false if there is no link. */
bool rds_channel_announce(struct rds_channel *channel, enum rds_update update)
{
	struct rds_link *link;

	rcu_read_lock();
	link = rcu_dereference(channel->link);
	if (link) {
		rds_link_schedule_update(link, update);
		link->transport->kick(link, false);
	}
	rcu_read_unlock();
	return link;
}

void rds_link_put(struct rds_link *link)
{
	const struct rds_transport *transport = link->transport;
	struct rds_peer *peer = link->channel->peer;

	if (!refcount_dec_and_test(&link->shared.refs))
		return;
	if (link->rx.partial)
		rds_message_put(link->rx.partial);
	rds_link_clear_request(link);
	transport->free(link);
	rds_peer_put_transport(peer, transport);
	rds_peer_put(peer);
}

/* Like rds_channel_kick(), but for a socket call that holds no lock and may sleep, so that the
 * transport can send in the caller's context. With @push, no message waits to share a frame.
 */
void rds_channel_transmit(struct rds_channel *channel, bool push)
{
	struct rds_link *link;
	bool held = false;

	rcu_read_lock();
	link = rcu_dereference(channel->link);
	if (link && link->transport->transmit)
		held = refcount_inc_not_zero(&link->shared.refs);
	if (!held)
		rds_channel_kick_link(channel, link, push);
	rcu_read_unlock();

	if (held) {
		link->transport->transmit(link, push);
		rds_link_put(link);
	}
}

/* Initialises the core's part of @link, with one reference for the owner. The link takes over the
 * caller's hold on @transport, from rds_peer_get_transport().
 */
void rds_link_attach(struct rds_link *link, struct rds_channel *channel,
		     const struct rds_transport *transport, const struct rds_route_id *route)
{
	struct rds_peer *peer = channel->peer;

	refcount_inc(&peer->refs);
	link->channel = channel;
	link->rx.delivery.channel = channel;
	link->rn = peer->rn;
	link->net = peer->rn->net;
	link->counters = peer->rn->counters;
	link->transport = transport;
	link->id = &peer->id;
	link->route = *route;
	link->extra_channel = rds_channel_is_extra(channel) ? channel->index : 0;
	link->local_map = peer->laddr->maps[RDS_MAP_CONGESTED];
	link->peer_state = &peer->state;
	link->locked.window = RDS_INITIAL_WINDOW;
	link->tx.window_sent = RDS_INITIAL_WINDOW;
	link->rx.room = RDS_INITIAL_WINDOW;
	link->shared.updates = BIT(RDS_UPDATE_ADDRESSES);
	if (!rds_channel_tests_routes(channel))
		link->shared.updates |= BIT(RDS_UPDATE_CONGESTED) | BIT(RDS_UPDATE_FULL);
	refcount_set(&link->shared.refs, 1);
	INIT_LIST_HEAD(&link->tx.retained);
}

/* Queues a link that the other end has dialled. Returns true if it now belongs to the owner, which
 * will accept or close it. The event is posted under the lock, so that none can follow a stop.
 */
bool rds_channel_add_offer(struct rds_channel *channel, struct rds_link *link,
			   const struct rds_transport *transport, const struct rds_route_id *route)
{
	bool added;

	spin_lock_bh(&channel->lock);
	added = !channel->stopping && channel->nr_offers < RDS_MAX_OFFERS;
	if (added) {
		rds_link_attach(link, channel, transport, route);
		list_add_tail(&link->locked.offer_node, &channel->offers);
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
	offer = list_first_entry_or_null(&channel->offers, struct rds_link, locked.offer_node);
	if (offer) {
		list_del(&offer->locked.offer_node);
		WRITE_ONCE(channel->nr_offers, channel->nr_offers - 1);
	}
	spin_unlock_bh(&channel->lock);
	return offer;
}
