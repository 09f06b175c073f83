// SPDX-License-Identifier: GPL-2.0
/* Choosing the message that a link sends next.
 *
 * Messages in doubt go first, in their old order. After them, the ready flows are served
 * round-robin. A flow whose next message cannot go yet is stalled, and the next flow is tried.
 *
 * A message gets its sequence number only when it is chosen. Until then, other flows can pass it,
 * and its own flow can change channels.
 */
#include <linux/rds_ext.h>
#include <linux/skbuff.h>

#include "counters.h"
#include "memory/transfer.h"
#include "peer/peer.h"
#include "settings.h"

/* The bytes that a flow may send before the next is served. A run of messages from one socket costs
 * less at both ends.
 */
#define RDS_FLOW_QUANTUM	SZ_64K

/* A socket that chose its transport never uses the fallback. The owner is told that such a flow is
 * waiting, so that it cuts short any test of a better route.
 */
static bool rds_link_may_serve(struct rds_link *link, struct rds_flow *flow)
{
	struct rds_channel *channel = link->channel;

	if (flow->may_fall_back || link->route.transport == link->id->transport)
		return true;
	if (!channel->awaits_own_transport) {
		WRITE_ONCE(channel->awaits_own_transport, true);
		rds_channel_post(channel, RDS_EVENT_ROUTES);
	}
	return false;
}

/* Whether the socket is bound to an interface that does not lead to the peer. Its messages wait
 * rather than fail, because a later link may use that interface.
 */
static bool rds_flow_awaits_interface(const struct rds_flow *flow)
{
	return flow->ifindex && flow->ifindex != READ_ONCE(flow->channel->peer->ifindex);
}

/* Returns the first message of @flow that is not for a full port, or NULL. Those before it are
 * held.
 */
static struct rds_message *rds_flow_first(struct rds_flow *flow)
{
	struct rds_channel *channel = flow->channel;
	struct rds_message *msg;
	unsigned int held = 0;

	while ((msg = list_first_entry_or_null(&flow->queue, struct rds_message, node)) &&
	       rds_channel_has_port(channel, RDS_MAP_FULL, msg->header.dport)) {
		flow->held_ports |= RDS_CONG_MONITOR_MASK(msg->header.dport);
		rds_message_set_state(msg, RDS_MESSAGE_HELD);
		held++;
	}
	if (held && flow->sender) {
		rds_count_add(channel->peer->rn, send_held, held);
		rds_sock_note_held(flow->sender);
	}
	return msg;
}

/* Charges @msg to the flow's quantum, and sends the flow to the back when that is used up. A
 * closing socket's flow stays in front, so that a new socket on the same port cannot overtake it.
 */
static void rds_flow_charge_quantum(struct rds_flow *flow, const struct rds_message *msg)
{
	flow->served += RDS_WEIGHT(msg->header.len) + (msg->transfer ? msg->transfer->op.len : 0);
	if (flow->served < RDS_FLOW_QUANTUM || flow->closing)
		return;
	flow->served = 0;
	list_move_tail(&flow->ready_node, &flow->channel->ready);
	/* Flows that have been stalled together resume in this order. */
	list_move_tail(&flow->node, &flow->channel->flows);
}

/* Returns the message to send next, with its operations started and in @out, or NULL. */
static struct rds_message *rds_link_choose(struct rds_link *link, u32 max_len,
					   struct rds_outgoing *out)
{
	struct rds_channel *channel = link->channel;
	struct rds_message *msg;
	struct rds_flow *flow;

	msg = list_first_entry_or_null(&channel->in_doubt, struct rds_message, node);
	if (msg) {
		if (msg->header.len > max_len)
			return NULL;
		if (!rds_link_may_serve(link, msg->flow))
			return NULL;
		if (!rds_link_load_operations(link, msg, out))
			return NULL;
		return msg;
	}

	while ((flow = list_first_entry_or_null(&channel->ready, struct rds_flow, ready_node))) {
		if (flow->draining || flow->deferred || rds_flow_awaits_interface(flow) ||
		    !rds_link_may_serve(link, flow)) {
			rds_flow_stall(flow, true);
			continue;
		}
		msg = rds_flow_first(flow);
		if (!msg)
			continue;
		if (rds_link_must_pace(link, msg)) {
			/* No other flow may overtake that of a closing socket here. */
			if (flow->closing)
				return NULL;
			rds_flow_stall(flow, true);
			continue;
		}
		if (msg->header.len > max_len)
			return NULL;
		if (rds_link_load_operations(link, msg, out)) {
			rds_flow_charge_quantum(flow, msg);
			return msg;
		}
		rds_flow_stall(flow, true);
	}
	return NULL;
}

/* Counts a message of @len bytes, and returns whether it should ask for an ack. A base peer
 * acknowledges only on request, so we ask at the intervals that the sysctls set. On an extended
 * link we ask early enough for the ack to arrive before the window is used up.
 */
static bool rds_link_needs_ack(struct rds_link *link, u32 len)
{
	u32 window = rds_link_stream_window(link);

	if (link->extended) {
		link->locked.unrequested_bytes =
			min_t(s64, link->locked.unrequested_bytes + RDS_WEIGHT(len),
			      link->channel->in_flight);
		return link->locked.unrequested_bytes >= window / 2 ||
		       link->channel->in_flight >= window;
	}
	link->locked.unrequested_bytes += len;
	link->locked.unrequested_packets++;
	return link->locked.unrequested_packets > READ_ONCE(rds_settings.max_unacked_packets) ||
	       link->locked.unrequested_bytes >= READ_ONCE(rds_settings.max_unacked_bytes);
}

/* Moves @msg to the link, and fills in the @header to send it with. It gets a new sequence number
 * unless it is being resent from the list of messages in doubt.
 */
static void rds_link_commit_message(struct rds_link *link, struct rds_message *msg,
				    struct rds_header *header)
{
	struct rds_channel *channel = link->channel;
	bool in_doubt = msg->state == RDS_MESSAGE_IN_DOUBT;
	bool follows_read = rds_message_follows_its_read(msg);
	struct rds_flow *flow = msg->flow;

	if (!in_doubt)
		msg->header.seq = channel->next_seq++;
	link->locked.last_sent = msg->header.seq;
	rds_message_set_state(msg, RDS_MESSAGE_SENT);

	*header = msg->header;
	if (msg->silent || msg == flow->deferred)
		header->flags |= RDS_FLAG_SILENT;
	if (msg->awaits_receipt)
		header->flags |= RDS_FLAG_RECEIPT;
	if (in_doubt)
		header->flags |= RDS_FLAG_RESENT | RDS_FLAG_ACK_WANTED;
	/* The READ's pages stay pinned until this message is acknowledged. */
	if (follows_read)
		header->flags |= RDS_FLAG_ACK_WANTED;
	/* The flow can move to its next channel once this message is acknowledged. */
	if (flow->next_channel && !in_doubt && !flow->canceled_seq) {
		flow->draining = true;
		header->flags |= RDS_FLAG_ACK_WANTED;
	}
	/* These two also count the message, so they run even if the flag is already set. */
	if (link->extended && rds_flow_needs_ack(flow, header))
		header->flags |= RDS_FLAG_ACK_WANTED;
	if (rds_link_needs_ack(link, header->len))
		header->flags |= RDS_FLAG_ACK_WANTED;
	if (header->flags & RDS_FLAG_ACK_WANTED) {
		rds_link_count(link, send_ack_required);
		link->locked.unrequested_packets = 0;
		link->locked.unrequested_bytes = 0;
		flow->unrequested = 0;
	}
	rds_link_pace_sent(link, flow, header);

	if (msg->transmitted && !follows_read) {
		rds_link_count(link, send_resent);
		channel->history.resent++;
	} else {
		rds_traffic_add(&channel->history.sent, header->len);
	}
	msg->transmitted = true;
	if (msg->stamp_request) {
		rds_sock_stamp_sent(msg->stamp_request);
		msg->stamp_request = NULL;
	}
}

static bool rds_link_may_send(const struct rds_link *link)
{
	if (!link->locked.open || READ_ONCE(link->shared.failed))
		return false;
	return !link->extended || link->channel->in_flight < READ_ONCE(link->locked.window);
}

/**
 * rds_link_next() - take the next message to send
 * @link: the link
 * @max_len: the longest payload that the caller can take now. A longer message stays queued.
 * @out: filled in with the message, its header and its operations
 *
 * The message counts as sent from here on, so the transport must send it or fail the link. The
 * caller gets a reference to the msg member of @out, and one to its zerocopy member if that is set.
 * It puts them when it has finished with the payload.
 *
 * Context: A sender. Takes the channel's lock, and does not sleep.
 * Return: true if @out has a message. False if none is ready, the next is too long, the window is
 *         used up, or the link is not open or has failed.
 */
bool rds_link_next(struct rds_link *link, u32 max_len, struct rds_outgoing *out)
{
	struct rds_channel *channel = link->channel;
	struct rds_message *msg = NULL;

	spin_lock_bh(&channel->lock);
	if (rds_link_may_send(link))
		msg = rds_link_choose(link, max_len, out);
	if (msg) {
		rds_link_commit_message(link, msg, &out->header);
		trace_rds_message_transmit(&link->id->local, &link->id->remote, &out->header);
		out->msg = rds_message_get(msg);
		out->zerocopy = msg->zerocopy;
		if (out->zerocopy)
			net_zcopy_get(out->zerocopy);
	}
	spin_unlock_bh(&channel->lock);
	return msg;
}
EXPORT_SYMBOL_GPL(rds_link_next);

/**
 * rds_link_backlog() - estimate how much is ready to be sent
 * @link: the link
 *
 * Whoever adds to the backlog kicks the link afterwards, so a sender that reads 0 may stop.
 *
 * Context: Any context. Takes no lock.
 * Return: the approximate bytes, with headers and transfers. If it is not 0, rds_link_next() may
 *         have a message.
 */
size_t rds_link_backlog(const struct rds_link *link)
{
	return READ_ONCE(link->channel->backlog);
}
EXPORT_SYMBOL_GPL(rds_link_backlog);

/**
 * rds_link_is_streaming() - test whether messages may wait to share a frame
 * @link: the link
 *
 * Context: Any context. Takes no lock.
 * Return: true on an extended link if the latest send was from a streaming socket, or found many
 *         messages in flight.
 */
bool rds_link_is_streaming(const struct rds_link *link)
{
	return link->extended && READ_ONCE(link->channel->streaming);
}
EXPORT_SYMBOL_GPL(rds_link_is_streaming);

/**
 * rds_link_has_unacked() - test whether a link has messages in flight
 * @link: the link
 *
 * Context: Any context. Without the channel's lock, the result is only a hint.
 * Return: true if a message that was sent has not been retired yet.
 */
bool rds_link_has_unacked(const struct rds_link *link)
{
	return !list_empty(&link->channel->unacked);
}
EXPORT_SYMBOL_GPL(rds_link_has_unacked);

/**
 * rds_link_is_waiting() - test whether anything depends on the other end being alive
 * @link: the link
 *
 * If the other end died silently, such a wait would never end. So while this is true, the transport
 * keeps sending something at intervals, which makes a dead host show as an error.
 *
 * Context: Any context. Takes no lock.
 * Return: true if messages are unacknowledged or ready, saved replies are still to come, a remote
 *         port is congested or full, or the link is our test of a route.
 */
bool rds_link_is_waiting(const struct rds_link *link)
{
	return rds_link_has_unacked(link) || rds_link_backlog(link) ||
	       atomic64_read(&link->rx.replied) < READ_ONCE(link->locked.last_saved) ||
	       rds_channel_knows_congestion(link->channel) || rds_link_is_our_test(link);
}
EXPORT_SYMBOL_GPL(rds_link_is_waiting);
