// SPDX-License-Identifier: GPL-2.0
/* Which message a link sends next. It gets its number only now, so that until then others can
 * pass it, and its flow can still change channels.
 */
#include <linux/rds_ext.h>
#include <linux/skbuff.h>

#include "counters.h"
#include "memory/transfer.h"
#include "peer/peer.h"
#include "settings.h"

/* A flow's turn lasts for so many bytes. Runs from one socket cost less at both ends. */
#define RDS_FLOW_QUANTUM	SZ_64K

/* A socket that has chosen its transport keeps to it. */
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

/* A new link may yet reach the peer through the interface that the socket is bound to. */
static bool rds_flow_awaits_interface(const struct rds_flow *flow)
{
	return flow->ifindex && flow->ifindex != READ_ONCE(flow->channel->peer->ifindex);
}

/* Returns the first message of @flow that is not for a full port, or NULL. */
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

/* A closed socket keeps its turn, so that its successor on the same port does not overtake it. */
static void rds_flow_use_turn(struct rds_flow *flow, const struct rds_message *msg)
{
	flow->served += RDS_WEIGHT(msg->header.len) + (msg->transfer ? msg->transfer->op.len : 0);
	if (flow->served < RDS_FLOW_QUANTUM || flow->closing)
		return;
	flow->served = 0;
	list_move_tail(&flow->ready_node, &flow->channel->ready);
	/* Flows that have been stalled together resume in this order. */
	list_move_tail(&flow->node, &flow->channel->flows);
}

/* Returns the message whose turn it is, with its operations in @parcel; or NULL. */
static struct rds_message *rds_link_choose(struct rds_link *link, u32 max_len,
					   struct rds_parcel *parcel)
{
	struct rds_channel *channel = link->channel;
	struct rds_message *msg;
	struct rds_flow *flow;

	msg = list_first_entry_or_null(&channel->in_doubt, struct rds_message, node);
	if (msg) {
		if (msg->header.len > max_len || !rds_link_may_serve(link, msg->flow) ||
		    !rds_link_load_operations(link, msg, parcel))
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
		if (rds_link_paces(link, msg)) {
			if (flow->closing)
				return NULL;
			rds_flow_stall(flow, true);
			continue;
		}
		if (msg->header.len > max_len)
			return NULL;
		if (rds_link_load_operations(link, msg, parcel)) {
			rds_flow_use_turn(flow, msg);
			return msg;
		}
		rds_flow_stall(flow, true);
	}
	return NULL;
}

/* A base peer acknowledges only on request. An extended one must do so before the window closes. */
static bool rds_link_needs_ack(struct rds_link *link, u32 len)
{
	u32 window = rds_link_stream_window(link);

	if (link->extended) {
		link->unrequested_bytes = min_t(s64, link->unrequested_bytes + RDS_WEIGHT(len),
						link->channel->in_flight);
		return link->unrequested_bytes >= window / 2 || link->channel->in_flight >= window;
	}
	link->unrequested_bytes += len;
	return ++link->unrequested_packets > READ_ONCE(rds_settings.max_unacked_packets) ||
	       link->unrequested_bytes >= READ_ONCE(rds_settings.max_unacked_bytes);
}

/* Numbers @msg, unless it has kept its number, and makes the @header that it goes with. */
static void rds_link_take_on(struct rds_link *link, struct rds_message *msg,
			     struct rds_header *header)
{
	struct rds_channel *channel = link->channel;
	bool in_doubt = msg->state == RDS_MESSAGE_IN_DOUBT;
	bool follows_read = rds_message_follows_its_read(msg);
	struct rds_flow *flow = msg->flow;

	if (!in_doubt)
		msg->header.seq = channel->next_seq++;
	link->last_sent = msg->header.seq;
	rds_message_set_state(msg, RDS_MESSAGE_SENT);

	*header = msg->header;
	if (msg->silent || msg == flow->deferred)
		header->flags |= RDS_FLAG_SILENT;
	if (msg->asked)
		header->flags |= RDS_FLAG_RECEIPT;
	if (in_doubt)
		header->flags |= RDS_FLAG_RESENT | RDS_FLAG_ACK_WANTED;
	/* The READ's pages stay pinned until then. */
	if (follows_read)
		header->flags |= RDS_FLAG_ACK_WANTED;
	/* The flow can move once this one is acknowledged. */
	if (flow->next_channel && !in_doubt && !flow->canceled_seq) {
		flow->draining = true;
		header->flags |= RDS_FLAG_ACK_WANTED;
	}
	if (link->extended && rds_flow_needs_ack(flow, header))
		header->flags |= RDS_FLAG_ACK_WANTED;
	if (rds_link_needs_ack(link, header->len))
		header->flags |= RDS_FLAG_ACK_WANTED;
	if (header->flags & RDS_FLAG_ACK_WANTED) {
		rds_count(link->rn, send_ack_required);
		link->unrequested_packets = 0;
		link->unrequested_bytes = 0;
		flow->unrequested = 0;
	}
	rds_link_pace_sent(link, flow, header);

	if (msg->transmitted && !follows_read) {
		rds_count(link->rn, send_resent);
		channel->journal.resent++;
	} else {
		rds_traffic_add(&channel->journal.sent, header->len);
	}
	msg->transmitted = true;
	if (msg->stamp_request) {
		rds_sock_stamp_sent(msg->stamp_request);
		msg->stamp_request = NULL;
	}
}

static bool rds_link_may_send(const struct rds_link *link)
{
	if (!link->open || READ_ONCE(link->failed))
		return false;
	return !link->extended || link->channel->in_flight < READ_ONCE(link->window);
}

/* Hands the link the next message, unless it is longer than @max_len. */
bool rds_link_next(struct rds_link *link, u32 max_len, struct rds_parcel *parcel)
{
	struct rds_channel *channel = link->channel;
	struct rds_message *msg = NULL;

	spin_lock_bh(&channel->lock);
	if (rds_link_may_send(link))
		msg = rds_link_choose(link, max_len, parcel);
	if (msg) {
		rds_link_take_on(link, msg, &parcel->header);
		trace_rds_message_transmit(&link->id->local, &link->id->remote, &parcel->header);
		parcel->msg = rds_message_get(msg);
		parcel->zerocopy = msg->zerocopy;
		if (parcel->zerocopy)
			net_zcopy_get(parcel->zerocopy);
	}
	spin_unlock_bh(&channel->lock);
	return msg;
}
EXPORT_SYMBOL_GPL(rds_link_next);

/* Not 0 if rds_link_next() may have something. Whoever adds to it kicks after. */
size_t rds_link_backlog(const struct rds_link *link)
{
	return READ_ONCE(link->channel->backlog);
}
EXPORT_SYMBOL_GPL(rds_link_backlog);

/* Whether messages may wait for others to share their frame. */
bool rds_link_is_streaming(const struct rds_link *link)
{
	return link->extended && READ_ONCE(link->channel->streaming);
}
EXPORT_SYMBOL_GPL(rds_link_is_streaming);

bool rds_link_has_unacked(const struct rds_link *link)
{
	return !list_empty(&link->channel->unacked);
}
EXPORT_SYMBOL_GPL(rds_link_has_unacked);

/* Would somebody wait for ever if the other end had silently died? */
bool rds_link_is_waiting(const struct rds_link *link)
{
	return rds_link_has_unacked(link) || rds_link_backlog(link) ||
	       atomic64_read(&link->replied) < READ_ONCE(link->last_saved) ||
	       rds_channel_knows_congestion(link->channel) || rds_link_is_our_test(link);
}
EXPORT_SYMBOL_GPL(rds_link_is_waiting);
