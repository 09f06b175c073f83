// SPDX-License-Identifier: GPL-2.0
/* The start of a link: agreeing on the protocol, and finding out who is at the other end.
 *
 * 1. The transport connects, with the contents of rds_link_handshake() where it needs them.
 * 2. It calls rds_link_established() once both ends know the protocol. A base link is then open.
 * 3. On an extended link, each end sends the greeting from rds_link_greeting(). The link opens when
 *    the transport passes the other end's to rds_link_greeted().
 *
 * Opening a link resolves the messages that earlier links left in doubt (channel/replay.c).
 */
#include "counters.h"
#include "peer/peer.h"

/* A change of incarnation starts a new epoch, in which nothing has been delivered and no reply is
 * saved. A base link has incarnation 0. A change to or from 0 does not prove a restart, so it keeps
 * the expected sequence number.
 */
static void rds_channel_set_incarnation(struct rds_channel *channel, u64 incarnation)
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

/**
 * rds_link_handshake() - get the contents of a connection request or its answer
 * @link: the link
 * @ours: filled in with the peer's identity, and with the channel and token that a join needs
 *
 * Context: Any context in which spin_lock_bh() is allowed. Takes the peer's lock.
 */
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

/**
 * rds_link_greeting() - get the greeting to send on a link
 * @link: the link
 * @ours: filled in, except for frame_limit and direct, which a transport with an adapter then sets
 *
 * The greeting says what the channel has received on earlier links. So call this just before the
 * greeting is sent, and before any message has been received on @link.
 *
 * Context: The link's receiver or a sender. Takes the channel's lock, and does not sleep.
 */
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
	};
}
EXPORT_SYMBOL_GPL(rds_link_greeting);

/* Records the interface through which the peer's own addresses are connected. Flows on any channel
 * may be stalled until it is the one that their sockets are bound to.
 */
static void rds_link_note_interface(const struct rds_link *link)
{
	struct rds_peer *peer = link->channel->peer;
	struct rds_channel *channel;

	if (!link->props.ifindex || link->props.ifindex == READ_ONCE(peer->ifindex) ||
	    !rds_addr_equal(&link->route.local, &peer->id.local) ||
	    !rds_addr_equal(&link->route.remote, &peer->id.remote))
		return;
	WRITE_ONCE(peer->ifindex, link->props.ifindex);
	rds_for_each_channel(channel, peer) {
		if (channel == link->channel)
			continue;
		spin_lock_bh(&channel->lock);
		rds_channel_resume_flows(channel, 0);
		spin_unlock_bh(&channel->lock);
		rds_channel_post(channel, RDS_EVENT_WANTED);
	}
}

/**
 * rds_link_established() - report that the protocol is agreed and frames can flow
 * @link: the link, after rds_link_agree_protocol()
 * @props: what the transport knows of the link; it is copied
 *
 * A base link can send messages from here on. An extended link sends none until rds_link_greeted().
 *
 * Context: The link's receiver, once for each link. May sleep.
 * Return: 0, or -ECONNREFUSED if @link is a join and the other host has accepted it as a base link.
 *         The transport must then fail the link.
 */
int rds_link_established(struct rds_link *link, const struct rds_link_props *props)
{
	struct rds_channel *channel = link->channel;
	struct rds_peer *peer = channel->peer;

	link->props = *props;
	if (link->joins && !link->extended) {
		rds_peer_forget_routes(peer);
		return -ECONNREFUSED;
	}
	link->rx.established = true;
	WRITE_ONCE(peer->ever_connected, true);
	rds_link_note_interface(link);
	if (link->extended) {
		rds_link_answered(link);
		if (!rds_channel_tests_routes(channel))
			rds_count(peer->rn, link_up_extended);
		return 0;
	}

	rds_count(peer->rn, link_up_base);
	rds_peer_use_base_protocol(peer);
	rds_channel_set_incarnation(channel, 0);
	rds_channel_clear_map(channel, RDS_MAP_FULL);
	rds_link_open(link, NULL);
	rds_watch_new_link(peer, false);
	rds_link_post(link, RDS_EVENT_ESTABLISHED);
	return 0;
}
EXPORT_SYMBOL_GPL(rds_link_established);

/**
 * rds_link_greeted() - pass up the other end's greeting
 * @link: an established extended link
 * @theirs: the greeting
 *
 * This resolves the messages that are in doubt, and lets the link send messages and replies.
 *
 * Context: The link's receiver, once for each link and before any other record. May sleep.
 * Return: 0, or -ECONNRESET if the greeting has an incarnation that channel 0 has not seen. Only
 *         channel 0 handles a restart, so it is asked to reconnect, and the transport must fail
 *         @link.
 */
int rds_link_greeted(struct rds_link *link, const struct rds_greeting *theirs)
{
	struct rds_channel *channel = link->channel;
	struct rds_peer *peer = channel->peer;
	bool restarted = false;

	if (!channel->index) {
		restarted = rds_peer_take_greeting(peer, theirs);
		if (link->transport->peer_greeted)
			link->transport->peer_greeted(link);
	}
	/* Pairs with the release in rds_peer_take_greeting(). */
	if (theirs->incarnation != smp_load_acquire(&peer->remote_incarnation)) {
		rds_channel_post(&peer->first, RDS_EVENT_DIAL_REQUEST);
		return -ECONNRESET;
	}
	if (rds_trans_is_fabric(link->route.transport))
		WRITE_ONCE(peer->seen_on_fabric, true);
	if (restarted)
		WRITE_ONCE(channel->expected, 0);

	rds_channel_set_incarnation(channel, theirs->incarnation);
	rds_channel_unpark_replies(channel);
	rds_link_open(link, theirs);
	/* Pairs with the acquire in rds_link_has_replies(). */
	smp_store_release(&link->rx.greeted, true);
	if (!rds_channel_tests_routes(channel))
		rds_watch_new_link(peer, restarted);
	rds_link_post(link, RDS_EVENT_ESTABLISHED);
	return 0;
}
EXPORT_SYMBOL_GPL(rds_link_greeted);

/**
 * rds_link_take_generation() - pass up the generation in a control ping or pong
 * @link: a base link on TCP
 * @theirs: the other end's generation, or 0 if the header has none
 *
 * A change from a known generation means that the other host has restarted. Messages in doubt are
 * then dropped, and any sequence number is accepted next. So call this before passing the same
 * header to rds_link_begin(), after which it is checked for being a duplicate.
 *
 * Context: The link's receiver. May sleep.
 * Return: the generation to announce to the other end, or 0 if @theirs is 0. Stock before 7.3 sends
 *         no generation, and a change in ours would only make it restart its sequence numbers.
 */
u32 rds_link_take_generation(struct rds_link *link, u32 theirs)
{
	struct rds_peer *peer = link->channel->peer;
	u32 ours;

	if (peer->state.generation && peer->state.generation != theirs) {
		WRITE_ONCE(link->channel->expected, 0);
		WRITE_ONCE(peer->restarts, peer->restarts + 1);
		rds_link_open(link, NULL);
		rds_watch_new_link(peer, true);
	}
	peer->state.generation = theirs;
	if (!theirs)
		return 0;

	/* Our generation is the low half of our incarnation, but 0 would mean none. */
	ours = (u32)peer->incarnation;
	return ours ? ours : 1;
}
EXPORT_SYMBOL_GPL(rds_link_take_generation);
