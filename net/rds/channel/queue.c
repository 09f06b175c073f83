// SPDX-License-Identifier: GPL-2.0
/* How outgoing messages join a channel, and how they leave it: by an ack, a failure or a cancel.
 *
 * They leave by way of a private list, and are settled with their sockets after the lock is
 * dropped.
 */
#include <linux/rds_ext.h>
#include <net/sock.h>

#include "counters.h"
#include "memory/transfer.h"
#include "peer/peer.h"

/* On another channel, later messages could overtake a canceled one, and a later WRITE be undone
 * by it. So the flow stays where it is until a later message has got through.
 */
static void rds_flow_track_cancel(struct rds_flow *flow, const struct rds_message *msg, int status)
{
	if (msg->state != RDS_MESSAGE_SENT && msg->state != RDS_MESSAGE_IN_DOUBT)
		return;
	if (msg->canceled && READ_ONCE(flow->channel->peer->remote_channels) > 1)
		WRITE_ONCE(flow->canceled_seq, max(flow->canceled_seq, msg->header.seq));
	else if (flow->canceled_seq && status == RDS_RDMA_SUCCESS &&
		 msg->header.seq > flow->canceled_seq && !msg->silent)
		WRITE_ONCE(flow->canceled_seq, 0);
}

/* @status is for the message, and for any of its operations that has none of its own. */
void rds_message_retire(struct rds_message *msg, int status, struct list_head *retired)
{
	struct rds_flow *flow = msg->flow;
	const struct rds_peer_id *id = &flow->channel->peer->id;

	if (msg->canceled)
		status = rds_message_cancel_status(msg);
	trace_rds_message_retire(&id->local, &id->remote, &msg->header, status);
	if (rds_transfer_is_open(msg->transfer) || rds_message_follows_its_read(msg))
		rds_message_finish_operation(msg, msg->transfer, status);
	if (rds_transfer_is_open(msg->atomic))
		rds_message_finish_operation(msg, msg->atomic, status);
	if (msg->receipt && status != RDS_RDMA_SUCCESS)
		msg->receipt->status = status;

	rds_flow_track_cancel(flow, msg, status);
	/* The flow may have been stalled by this very message. */
	if (msg->state != RDS_MESSAGE_SENT)
		rds_flow_stall(flow, false);
	rds_message_set_state(msg, RDS_MESSAGE_LOOSE);
	list_add_tail(&msg->node, retired);
}

/* @msg has been acknowledged, and waits for nothing more. */
void rds_message_complete(struct rds_message *msg, struct list_head *retired)
{
	if (msg == msg->flow->deferred && !msg->failed && !msg->canceled) {
		msg->arrived = false;
		rds_message_requeue(msg);
		return;
	}
	rds_message_retire(msg, msg->failed ? RDS_RDMA_DROPPED : RDS_RDMA_SUCCESS, retired);
}

/* Gives up on @msg, which may or may not have arrived. */
void rds_message_drop(struct rds_message *msg, enum rds_drop reason, struct list_head *retired)
{
	const struct rds_peer_id *id = &msg->flow->channel->peer->id;

	trace_rds_message_drop(&id->local, &id->remote, &msg->header, reason);
	rds_message_retire(msg, RDS_RDMA_DROPPED, retired);
}

void rds_channel_unlock_and_settle(struct rds_channel *channel, struct list_head *retired)
	__releases(&channel->lock)
{
	spin_unlock_bh(&channel->lock);
	if (!list_empty(retired))
		rds_sock_settle(retired);
}

bool rds_channel_declines(const struct rds_channel *channel, const struct rds_message *msg)
{
	u8 declines = READ_ONCE(channel->declines);

	if (!declines)
		return false;
	return msg->knock || msg->atomic || (msg->transfer && (declines & RDS_DECLINES_TRANSFERS));
}

/* An rds_message_visitor. */
bool rds_channel_retire_if_declined(struct rds_channel *channel, struct rds_message *msg,
				    void *retired)
{
	if (rds_channel_declines(channel, msg)) {
		rds_count(channel->peer->rn, send_drop_unsupported);
		rds_message_retire(msg, RDS_RDMA_UNSUPPORTED, retired);
	}
	return false;
}

/* A socket's flow that has no messages has no order to keep, and so may take any channel. */
static struct rds_channel *rds_flow_lock_to_queue(struct rds_flow *flow,
						  const struct rds_message *msg)
	__acquires(&flow->channel->lock)
{
	struct rds_channel *better, *channel = rds_flow_lock(flow);

	if (flow->nr_messages || !flow->sender || flow->canceled_seq)
		return channel;
	better = rds_channel_choose(channel->peer, msg);
	if (better == channel)
		return channel;
	WRITE_ONCE(flow->channel, better);
	spin_unlock_bh(&channel->lock);
	return rds_flow_lock(flow);
}

/* The commit point of a send. Takes over the caller's references to @messages, of which there is
 * at least one, so @flow may be gone on return. Returns the channel for the caller to kick.
 */
struct rds_channel *rds_flow_queue_list(struct rds_flow *flow, struct list_head *messages)
{
	struct rds_message *next, *msg = list_first_entry(messages, struct rds_message, node);
	struct rds_channel *channel = rds_flow_lock_to_queue(flow, msg);
	struct rds_peer *peer = channel->peer;
	LIST_HEAD(retired);

	list_for_each_entry_safe(msg, next, messages, node) {
		rds_count(peer->rn, send_queued);
		WRITE_ONCE(msg->flow, flow);
		msg->restarts = READ_ONCE(peer->restarts);
		/* This is only for operators, and holds if no other message passes it. */
		msg->header.seq = channel->next_seq + channel->nr_unnumbered;
		rds_message_set_state(msg, RDS_MESSAGE_QUEUED);
		trace_rds_message_queue(&peer->id.local, &peer->id.remote, &msg->header);
		rds_channel_retire_if_declined(channel, msg, &retired);
	}
	if (flow->sender && flow->ifindex != READ_ONCE(flow->sender->sk_bound_dev_if)) {
		flow->ifindex = READ_ONCE(flow->sender->sk_bound_dev_if);
		rds_flow_stall(flow, false);
	}
	rds_channel_note_demand(channel, flow);
	rds_channel_unlock_and_settle(channel, &retired);
	return channel;
}

struct rds_channel *rds_flow_queue(struct rds_flow *flow, struct rds_message *msg)
{
	LIST_HEAD(messages);

	list_add(&msg->node, &messages);
	return rds_flow_queue_list(flow, &messages);
}

/* An ack can overtake a completion or a reply, and then waits for it. Messages are retired in
 * order, so that a socket's statuses are in order too.
 */
void rds_link_retire_acked(struct rds_link *link, struct list_head *retired)
{
	struct rds_message *msg, *next;

	list_for_each_entry_safe(msg, next, &link->channel->unacked, node) {
		if (msg->header.seq > link->acked || rds_message_is_open(msg))
			break;
		if (link->delivery.nowait && rds_message_has_operation(msg)) {
			link->retire_due = true;
			break;
		}
		msg->flow->window = READ_ONCE(link->window);
		msg->flow->window_port = msg->header.dport;
		rds_message_complete(msg, retired);
	}
	rds_link_pace_acked(link);
	rds_link_close_if_drained(link);
}

/* Retires what the receiver could not while it was in softirq. */
void rds_link_catch_up(struct rds_link *link)
{
	LIST_HEAD(retired);

	if (!link->retire_due)
		return;
	link->retire_due = false;
	spin_lock_bh(&link->channel->lock);
	rds_link_retire_acked(link, &retired);
	rds_channel_unlock_and_settle(link->channel, &retired);
}
EXPORT_SYMBOL_GPL(rds_link_catch_up);

/* Returns -EPROTO, and does nothing, for a number not yet sent on this link. */
int rds_link_acked(struct rds_link *link, u64 seq)
{
	struct rds_channel *channel = link->channel;
	LIST_HEAD(retired);

	if (seq <= link->acked)
		return 0;

	spin_lock_bh(&channel->lock);
	if (seq > link->last_sent) {
		spin_unlock_bh(&channel->lock);
		return -EPROTO;
	}
	WRITE_ONCE(link->acked, seq);
	channel->progressed = true;
	rds_watch_hear(&channel->peer->watch);
	rds_link_retire_acked(link, &retired);
	rds_channel_unlock_and_settle(channel, &retired);
	return 0;
}
EXPORT_SYMBOL_GPL(rds_link_acked);

/* The same for an ack of the extended protocol. */
int rds_link_take_ack(struct rds_link *link, const struct rds_ack *ack)
{
	WRITE_ONCE(link->window, max_t(u32, ack->window, RDS_MIN_WINDOW));
	if (ack->replied > link->replies_acked)
		rds_link_forget_replies(link, ack->replied);
	return rds_link_acked(link, ack->seq);
}
EXPORT_SYMBOL_GPL(rds_link_take_ack);

/* Withdraws a message to the front of @withdrawn, for the caller to settle. But returns
 * true if a link may still be using the sender's memory; then the message is settled when
 * the link lets go.
 *
 * The caller holds the lock of @channel, which is the message's.
 */
bool rds_message_cancel(struct rds_message *msg, struct rds_channel *channel,
			struct list_head *withdrawn)
{
	LIST_HEAD(retired);

	lockdep_assert_held(&channel->lock);
	if (msg->state == RDS_MESSAGE_LOOSE)
		return false;
	msg->canceled = true;
	if (msg->state == RDS_MESSAGE_SENT &&
	    (rds_transfer_is_open(msg->transfer) || rds_transfer_is_open(msg->atomic) ||
	     msg->zerocopy))
		return true;
	rds_message_retire(msg, RDS_RDMA_CANCELED, &retired);
	list_splice(&retired, withdrawn);
	return false;
}
