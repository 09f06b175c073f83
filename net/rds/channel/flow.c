// SPDX-License-Identifier: GPL-2.0
/* The lists that an outgoing message passes through, and the counters that follow it.
 *
 *                       transmit                      ack
 *    flow->queue  ------------------> channel->unacked -----> retired
 *      |   ^  ^                           |      ^
 *      |   |  |                 link ends |      | resent, or known to have arrived
 *      |   |  |   did not arrive          v      |
 *      |   |  +---------------------- channel->in_doubt
 *      v   |
 *    flow->held, while its port is full
 *
 * Each list has its enum rds_message_state. rds_message_set_state() makes every move, and keeps the
 * counters of the flow and the channel in step. All of this is under the channel's lock.
 *
 * A channel serves its ready flows round-robin. A flow whose next message must wait is "stalled":
 * it leaves the ready list, so that it does not block other flows. A message for a full port is
 * "held", so that it does not block the same flow's messages to other ports.
 */
#include <linux/rds.h>

#include "channel/channel.h"
#include "memory/transfer.h"

void rds_flow_init(struct rds_flow *flow, struct rds_channel *channel, struct sock *sender,
		   bool may_fall_back)
{
	*flow = (struct rds_flow) {
		.channel = channel,
		.sender = sender,
		.may_fall_back = may_fall_back,
	};
	INIT_LIST_HEAD(&flow->queue);
	INIT_LIST_HEAD(&flow->ready_node);
	INIT_LIST_HEAD(&flow->held);
	INIT_LIST_HEAD(&flow->running);
}

/* Locks the channel that @flow is on, and returns it. The flow can move until the lock is held. */
struct rds_channel *rds_flow_lock(struct rds_flow *flow)
	__acquires(&flow->channel->lock)
{
	for (;;) {
		struct rds_channel *channel = READ_ONCE(flow->channel);

		spin_lock_bh(&channel->lock);
		if (channel == READ_ONCE(flow->channel))
			return channel;
		spin_unlock_bh(&channel->lock);
	}
}

/* Estimates the bytes that @msg and its transfer take on the wire. */
static ssize_t rds_message_bytes(const struct rds_message *msg)
{
	u32 transfer_len = msg->transfer ? msg->transfer->op.len : 0;

	return RDS_MESSAGE_HEAD_MAX + msg->header.len + transfer_len;
}

static void rds_channel_add_backlog(struct rds_channel *channel, ssize_t bytes)
{
	WRITE_ONCE(channel->backlog, channel->backlog + bytes);
}

/* Puts @flow on the ready list or takes it off, to match its queue and whether it is stalled. */
static void rds_flow_update_ready(struct rds_flow *flow)
{
	bool ready = !flow->stalled && !list_empty(&flow->queue);

	if (ready == !list_empty(&flow->ready_node))
		return;
	if (ready)
		list_add_tail(&flow->ready_node, &flow->channel->ready);
	else
		list_del_init(&flow->ready_node);
	rds_channel_add_backlog(flow->channel, ready ? flow->backlog : -flow->backlog);
}

/* A caller that ends a stall must see that the link is kicked afterwards. Ending a stall too early
 * is harmless, because the link stalls the flow again.
 */
void rds_flow_stall(struct rds_flow *flow, bool stalled)
{
	lockdep_assert_held(&flow->channel->lock);
	flow->stalled = stalled;
	rds_flow_update_ready(flow);
}

static void rds_flow_count_held(struct rds_flow *flow, const struct rds_message *msg, int sign)
{
	struct rds_send_usage *usage = &flow->held_usage;
	long pages = 0;

	if (msg->transfer) {
		pages += msg->transfer->local.nr_pages;
		flow->held_fences += sign * msg->transfer->fence;
	}
	if (msg->atomic)
		pages += msg->atomic->local.nr_pages;
	WRITE_ONCE(usage->payload, usage->payload + sign * (long)msg->header.len);
	WRITE_ONCE(usage->memory, usage->memory + sign * (long)msg->truesize);
	WRITE_ONCE(usage->pinned, usage->pinned + sign * pages);
}

static unsigned int *rds_channel_counter(struct rds_channel *channel, const struct rds_message *msg)
{
	if (msg->sender)
		return &channel->nr_messages;
	return msg->header.sport == RDS_PORT_PING ? &channel->nr_pongs : &channel->nr_unowned;
}

/* Adds @msg to the counters of its state, or with a @sign of -1 subtracts it. */
static void rds_message_count(const struct rds_message *msg, int sign)
{
	struct rds_flow *flow = msg->flow;
	struct rds_channel *channel = flow->channel;
	ssize_t bytes = sign * rds_message_bytes(msg);

	switch (msg->state) {
	case RDS_MESSAGE_UNQUEUED:
		/* The totals count the messages in every other state, so the sign is reversed. */
		flow->nr_messages -= sign;
		*rds_channel_counter(channel, msg) -= sign;
		break;
	case RDS_MESSAGE_QUEUED:
		channel->nr_unsequenced += sign;
		channel->load += bytes;
		flow->backlog += bytes;
		if (!list_empty(&flow->ready_node))
			rds_channel_add_backlog(channel, bytes);
		break;
	case RDS_MESSAGE_HELD:
		channel->nr_unsequenced += sign;
		rds_flow_count_held(flow, msg, sign);
		break;
	case RDS_MESSAGE_SENT:
		flow->nr_sequenced += sign;
		flow->in_flight += sign * (long)RDS_WEIGHT(msg->header.len);
		channel->nr_unacked += sign;
		channel->in_flight += sign * (long)RDS_WEIGHT(msg->header.len);
		channel->load += bytes;
		break;
	case RDS_MESSAGE_IN_DOUBT:
		flow->nr_sequenced += sign;
		rds_channel_add_backlog(channel, bytes);
		break;
	}
}

static void rds_flow_attach(struct rds_flow *flow)
{
	list_add_tail(&flow->node, &flow->channel->flows);
	WRITE_ONCE(flow->channel->nr_flows, flow->channel->nr_flows + !!flow->sender);
}

static void rds_flow_detach(struct rds_flow *flow)
{
	list_del(&flow->node);
	WRITE_ONCE(flow->channel->nr_flows, flow->channel->nr_flows - !!flow->sender);
	flow->stalled = false;
	flow->next_channel = NULL;
	flow->draining = false;
	flow->window = 0;
}

static struct list_head *rds_message_list(const struct rds_message *msg)
{
	switch (msg->state) {
	case RDS_MESSAGE_QUEUED:
		return &msg->flow->queue;
	case RDS_MESSAGE_HELD:
		return &msg->flow->held;
	case RDS_MESSAGE_SENT:
		return &msg->flow->channel->unacked;
	default:
		return &msg->flow->channel->in_doubt;
	}
}

/* Moves @msg to the end of the list for @state. An unqueued message is on no list. A flow is on its
 * channel's list of flows from its first message until its last has left.
 */
void rds_message_set_state(struct rds_message *msg, enum rds_message_state state)
{
	struct rds_flow *flow = msg->flow;

	lockdep_assert_held(&flow->channel->lock);
	if (!flow->nr_messages)
		rds_flow_attach(flow);
	if (msg->state != RDS_MESSAGE_UNQUEUED)
		list_del(&msg->node);
	if (msg == flow->deferred &&
	    (state == RDS_MESSAGE_UNQUEUED || state == RDS_MESSAGE_QUEUED)) {
		flow->deferred = NULL;
		flow->stalled = false;
	}
	rds_message_count(msg, -1);
	WRITE_ONCE(msg->state, state);
	rds_message_count(msg, 1);
	if (state != RDS_MESSAGE_UNQUEUED)
		list_add_tail(&msg->node, rds_message_list(msg));

	rds_flow_update_ready(flow);
	if (!flow->nr_messages)
		rds_flow_detach(flow);
	else if (flow->draining && !flow->nr_sequenced)
		rds_channel_post(flow->channel, RDS_EVENT_DRAINED);
}

/* Puts @msg back at the front of its flow's queue. If the flow is ready, it is served next. */
void rds_message_requeue(struct rds_message *msg)
{
	struct rds_flow *flow = msg->flow;

	rds_message_set_state(msg, RDS_MESSAGE_QUEUED);
	list_move(&msg->node, &flow->queue);
	if (!list_empty(&flow->ready_node))
		list_move(&flow->ready_node, &flow->channel->ready);
}

/* Requeues all held messages in their order. Any whose port is still full will be held again. */
void rds_flow_release_held(struct rds_flow *flow)
{
	while (!list_empty(&flow->held))
		rds_message_requeue(list_last_entry(&flow->held, struct rds_message, node));
	flow->held_ports = 0;
}

/* Ends the stall of every flow, after an event that some may be waiting for. It also releases the
 * messages held for @cleared_ports, which are RDS_CONG_MONITOR_MASK() bits.
 */
void rds_channel_resume_flows(struct rds_channel *channel, u64 cleared_ports)
{
	struct rds_flow *flow;

	lockdep_assert_held(&channel->lock);
	list_for_each_entry(flow, &channel->flows, node) {
		if (flow->held_ports & cleared_ports)
			rds_flow_release_held(flow);
		rds_flow_stall(flow, false);
	}
}

/* The caller holds the locks of both channels. @flow has messages, none with a sequence number. */
void rds_flow_move(struct rds_flow *flow, struct rds_channel *to)
{
	struct rds_channel *from = flow->channel;

	lockdep_assert_held(&to->lock);
	rds_flow_release_held(flow);
	rds_flow_stall(flow, true);
	rds_flow_detach(flow);
	from->nr_messages -= flow->nr_messages;
	from->nr_unsequenced -= flow->nr_messages;
	from->load -= flow->backlog;

	WRITE_ONCE(flow->channel, to);
	to->nr_messages += flow->nr_messages;
	to->nr_unsequenced += flow->nr_messages;
	to->load += flow->backlog;
	rds_flow_attach(flow);
	rds_flow_update_ready(flow);
}

static bool rds_channel_visit_list(struct rds_channel *channel, struct list_head *list,
				   rds_message_visitor visit, void *arg)
{
	struct rds_message *msg, *next;

	list_for_each_entry_safe(msg, next, list, node)
		if (visit(channel, msg, arg))
			return true;
	return false;
}

/* Calls @visit for each message that is in doubt, held or queued. @visit may retire the message. A
 * socket's messages to one port are visited in order. Stops and returns true when @visit does.
 */
bool rds_channel_visit_unsent(struct rds_channel *channel, rds_message_visitor visit, void *arg)
{
	struct rds_flow *flow, *next;

	lockdep_assert_held(&channel->lock);
	if (rds_channel_visit_list(channel, &channel->in_doubt, visit, arg))
		return true;
	list_for_each_entry_safe(flow, next, &channel->flows, node) {
		if (rds_channel_visit_list(channel, &flow->held, visit, arg))
			return true;
		if (rds_channel_visit_list(channel, &flow->queue, visit, arg))
			return true;
	}
	return false;
}
