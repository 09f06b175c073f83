// SPDX-License-Identifier: GPL-2.0
/* The start of a link: agreeing on the protocol, and finding out who is at the other end. */
#include "counters.h"
#include "peer/peer.h"

/* What was remembered of any other incarnation is of no more use. */
static void rds_channel_meet(struct rds_channel *channel, u64 incarnation)
{
	if (channel->remote_incarnation == incarnation)
		return;
	if (channel->remote_incarnation && incarnation)
		WRITE_ONCE(channel->expected, 0);
	channel->remote_incarnation = incarnation;
	channel->epoch++;
	channel->delivered = 0;
	rds_channel_drop_replies(channel);
}

/* Fills in what both a request and its answer say about the peer, and a request's join. */
void rds_link_handshake(struct rds_link *link, struct rds_handshake *ours)
{
	struct rds_peer *peer = link->channel->peer;

	*ours = (struct rds_handshake) {
		.source = peer->id.local.ip,
		.destination = peer->id.remote.ip,
		.tos = peer->id.tos,
		.extended = link->extended,
		.transport = peer->id.transport,
		.channel = link->channel->index,
	};
	spin_lock_bh(&peer->lock);
	ours->token = peer->remote_token;
	spin_unlock_bh(&peer->lock);
}
EXPORT_SYMBOL_GPL(rds_link_handshake);

/* What to say to the other end, just before it goes and before anything has been received. */
void rds_link_greeting(struct rds_link *link, struct rds_greeting *ours)
{
	struct rds_channel *channel = link->channel;
	struct rds_peer *peer = channel->peer;

	WRITE_ONCE(peer->greeting_sent, true);
	*ours = (struct rds_greeting) {
		.incarnation = peer->incarnation,
		.your_incarnation = channel->remote_incarnation,
		.delivered = channel->delivered,
		.last_reply = rds_channel_last_reply(channel),
		.epoch = channel->epoch,
		.token = link->anonymous ? 0 : peer->token,
		.channels = rds_peer_channels_wanted(peer),
		.direct = link->allows_posting,
	};
}
EXPORT_SYMBOL_GPL(rds_link_greeting);

/* Sockets that are bound to an interface may be waiting for this, on any channel. */
static void rds_link_note_interface(const struct rds_link *link)
{
	struct rds_peer *peer = link->channel->peer;
	struct rds_channel *channel;

	if (!link->ifindex || link->ifindex == READ_ONCE(peer->ifindex) ||
	    !rds_addr_equal(&link->route.local, &peer->id.local) ||
	    !rds_addr_equal(&link->route.remote, &peer->id.remote))
		return;
	WRITE_ONCE(peer->ifindex, link->ifindex);
	rds_for_each_channel(channel, peer) {
		if (channel == link->channel)
			continue;
		spin_lock_bh(&channel->lock);
		rds_channel_resume_flows(channel, 0);
		spin_unlock_bh(&channel->lock);
		rds_channel_post(channel, RDS_EVENT_WANTED);
	}
}

/* The protocol is agreed, and frames can flow. An extended link sends no message until it has
 * been greeted too. Returns -ECONNREFUSED if a host that knows no joins has taken one for a link.
 */
int rds_link_established(struct rds_link *link)
{
	struct rds_channel *channel = link->channel;
	struct rds_peer *peer = channel->peer;

	if (link->joins && !link->extended) {
		rds_peer_forget_routes(peer);
		return -ECONNREFUSED;
	}
	link->established = true;
	WRITE_ONCE(peer->ever_connected, true);
	rds_link_note_interface(link);
	if (link->extended) {
		rds_link_answered(link);
		if (!rds_channel_tests_routes(channel))
			rds_count(peer->rn, link_up_extended);
		return 0;
	}

	rds_count(peer->rn, link_up_base);
	rds_peer_meet_base(peer);
	rds_channel_meet(channel, 0);
	rds_channel_clear_map(channel, RDS_MAP_FULL);
	rds_link_open(link, NULL);
	rds_watch_new_link(peer, false);
	rds_link_post(link, RDS_EVENT_ESTABLISHED);
	return 0;
}
EXPORT_SYMBOL_GPL(rds_link_established);

/* Returns -ECONNRESET if the link is with a life of the other host that channel 0 does not know. */
int rds_link_greeted(struct rds_link *link, const struct rds_greeting *theirs)
{
	struct rds_channel *channel = link->channel;
	struct rds_peer *peer = channel->peer;
	bool restarted = false;

	if (!channel->index)
		restarted = rds_peer_meet(peer, theirs);
	/* Pairs with the release in rds_peer_meet(). */
	if (theirs->incarnation != smp_load_acquire(&peer->remote_incarnation)) {
		rds_channel_post(&peer->first, RDS_EVENT_CALLED);
		return -ECONNRESET;
	}
	if (link->route.transport == RDS_TRANS_IB)
		WRITE_ONCE(peer->met_on_rdma, true);
	if (restarted)
		WRITE_ONCE(channel->expected, 0);

	rds_channel_meet(channel, theirs->incarnation);
	rds_channel_unpark_replies(channel);
	rds_link_open(link, theirs);
	/* Pairs with the acquire in rds_link_has_replies(). */
	smp_store_release(&link->greeted, true);
	if (!rds_channel_tests_routes(channel))
		rds_watch_new_link(peer, restarted);
	rds_link_post(link, RDS_EVENT_ESTABLISHED);
	return 0;
}
EXPORT_SYMBOL_GPL(rds_link_greeted);

/* @theirs is from a probe or an answer on TCP, ahead of its test for a duplicate. Returns the
 * generation to announce in turn. That is 0 to a peer that has none: stock before 7.3 would
 * restart its numbers on a change, and gain nothing by it.
 */
u32 rds_link_take_generation(struct rds_link *link, u32 theirs)
{
	struct rds_peer *peer = link->channel->peer;

	if (peer->stock.generation && peer->stock.generation != theirs) {
		WRITE_ONCE(link->channel->expected, 0);
		WRITE_ONCE(peer->restarts, peer->restarts + 1);
		rds_link_open(link, NULL);
		rds_watch_new_link(peer, true);
	}
	peer->stock.generation = theirs;
	peer->stock.lacks_generation = !theirs;
	if (!theirs)
		return 0;
	return (u32)peer->incarnation ?: 1;
}
EXPORT_SYMBOL_GPL(rds_link_take_generation);
