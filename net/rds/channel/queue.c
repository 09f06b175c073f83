// SPDX-License-Identifier: GPL-2.0
/* How outgoing messages enter a channel, and how they leave it: by an ack, a failure or a cancel.
 *
 * Leaving takes two steps, because a channel's lock and a socket's are never held together:
 *
 * 1. Under the channel's lock, a message is "retired": it gets its status, and moves to a list that
 *    is private to the caller.
 * 2. After unlocking, rds_sock_complete() completes the list's messages with their sockets.
 */
#include <linux/rds_ext.h>
#include <net/sock.h>

#include "counters.h"
#include "memory/transfer.h"
#include "peer/peer.h"

/* A message that is canceled after transmission may still arrive. If its flow changed channels,
 * later messages could overtake it, and its WRITE could overwrite a later one. So the flow stays on
 * its channel until a later message has been acknowledged.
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

/* Moves @msg to @retired. @status applies to the message, and to any of its operations that has no
 * status yet. The caller holds the channel's lock.
 */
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
	rds_message_set_state(msg, RDS_MESSAGE_UNQUEUED);
	list_add_tail(&msg->node, retired);
}

/* @msg has been acknowledged and waits for nothing more, so retire it. The exception is a deferred
 * message. So far only its READ has gone, with a silent copy, so it is requeued to be delivered.
 */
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

void rds_channel_unlock_and_complete(struct rds_channel *channel, struct list_head *retired)
	__releases(&channel->lock)
{
	spin_unlock_bh(&channel->lock);
	if (!list_empty(retired))
		rds_sock_complete(retired);
}

/* Whether @msg needs something that the channel's open link, a base one, does not support. */
bool rds_channel_declines(const struct rds_channel *channel, const struct rds_message *msg)
{
	u8 declines = READ_ONCE(channel->declines);

	if (!declines)
		return false;
	return msg->port_probe || msg->atomic ||
	       (msg->transfer && (declines & RDS_DECLINES_TRANSFERS));
}

/* An rds_message_visitor that fails the messages which the open link does not support. */
bool rds_channel_retire_if_declined(struct rds_channel *channel, struct rds_message *msg,
				    void *retired)
{
	if (rds_channel_declines(channel, msg)) {
		rds_count(channel->peer->rn, send_drop_unsupported);
		rds_message_retire(msg, RDS_RDMA_UNSUPPORTED, retired);
	}
	return false;
}

/* Locks and returns the channel on which to queue @msg. A socket's flow with no messages has no
 * order to preserve, so it first moves to the best channel.
 */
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

/* Queues @messages, which must not be empty. This is the commit point of a send, and cannot fail.
 * It takes over the caller's references. The messages may complete at once, so @flow may have been
 * freed on return. Returns the channel, which the caller must kick.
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
		/* This sequence number is only an estimate for operators. The real one is assigned
		 * at transmission.
		 */
		msg->header.seq = channel->next_seq + channel->nr_unsequenced;
		rds_message_set_state(msg, RDS_MESSAGE_QUEUED);
		trace_rds_message_queue(&peer->id.local, &peer->id.remote, &msg->header);
		rds_channel_retire_if_declined(channel, msg, &retired);
	}
	if (flow->sender && flow->ifindex != READ_ONCE(flow->sender->sk_bound_dev_if)) {
		flow->ifindex = READ_ONCE(flow->sender->sk_bound_dev_if);
		rds_flow_stall(flow, false);
	}
	rds_channel_note_demand(channel, flow);
	rds_channel_unlock_and_complete(channel, &retired);
	return channel;
}

struct rds_channel *rds_flow_queue(struct rds_flow *flow, struct rds_message *msg)
{
	LIST_HEAD(messages);

	list_add(&msg->node, &messages);
	return rds_flow_queue_list(flow, &messages);
}

/* Retires the acknowledged messages, in order, so that a socket's statuses are in order too. An ack
 * can overtake a transfer's completion or a reply, and retiring then stops at that message. The
 * caller is the receiver, and holds the channel's lock.
 */
void rds_link_retire_acked(struct rds_link *link, struct list_head *retired)
{
	struct rds_message *msg, *next;

	list_for_each_entry_safe(msg, next, &link->channel->unacked, node) {
		if (msg->header.seq > link->locked.acked || rds_message_is_pending(msg))
			break;
		/* Completing an operation may sleep, so leave it to rds_link_catch_up(). */
		if (link->rx.delivery.nowait && rds_message_has_operation(msg)) {
			link->rx.retire_due = true;
			break;
		}
		msg->flow->window = READ_ONCE(link->locked.window);
		msg->flow->window_port = msg->header.dport;
		rds_message_complete(msg, retired);
	}
	rds_link_pace_acked(link);
	rds_link_close_if_drained(link);
}

/**
 * rds_link_catch_up() - retire the acknowledged messages that softirq had to leave
 * @link: the link
 *
 * A worker that takes over as the receiver calls this before it passes up anything else.
 *
 * Context: The link's receiver. Takes the channel's lock, and may sleep.
 */
void rds_link_catch_up(struct rds_link *link)
{
	LIST_HEAD(retired);

	if (!link->rx.retire_due)
		return;
	link->rx.retire_due = false;
	spin_lock_bh(&link->channel->lock);
	rds_link_retire_acked(link, &retired);
	rds_channel_unlock_and_complete(link->channel, &retired);
}
EXPORT_SYMBOL_GPL(rds_link_catch_up);

/**
 * rds_link_acked() - pass up an ack of the base protocol
 * @link: the link
 * @seq: the other end has received every message of this link up to this sequence number
 *
 * An ack that is no higher than an earlier one is ignored. An ack can unblock flows, so the
 * receiver kicks the link after its batch.
 *
 * Context: The link's receiver. Takes the channel's lock. May sleep, except in a nowait batch.
 * Return: 0, or -EPROTO with nothing changed if @seq has not been sent on this link.
 */
int rds_link_acked(struct rds_link *link, u64 seq)
{
	struct rds_channel *channel = link->channel;
	LIST_HEAD(retired);

	if (seq <= link->locked.acked)
		return 0;

	spin_lock_bh(&channel->lock);
	if (seq > link->locked.last_sent) {
		spin_unlock_bh(&channel->lock);
		return -EPROTO;
	}
	WRITE_ONCE(link->locked.acked, seq);
	channel->progressed = true;
	rds_watch_mark_alive(&channel->peer->watch);
	rds_link_retire_acked(link, &retired);
	rds_channel_unlock_and_complete(channel, &retired);
	return 0;
}
EXPORT_SYMBOL_GPL(rds_link_acked);

/**
 * rds_link_take_ack() - pass up an ack of the extended protocol
 * @link: the link
 * @ack: the ack
 *
 * This updates the link's window, frees the saved replies that the other end has received, and then
 * does the same as rds_link_acked().
 *
 * Context: The link's receiver. Takes the channel's lock. May sleep, except in a nowait batch.
 * Return: 0, or -EPROTO if @ack is for a message that has not been sent on this link.
 */
int rds_link_take_ack(struct rds_link *link, const struct rds_ack *ack)
{
	WRITE_ONCE(link->locked.window, max_t(u32, ack->window, RDS_MIN_WINDOW));
	if (ack->replied > link->locked.replies_acked)
		rds_link_forget_replies(link, ack->replied);
	return rds_link_acked(link, ack->seq);
}
EXPORT_SYMBOL_GPL(rds_link_take_ack);

/* Cancels @msg. Normally this moves it to the front of @withdrawn, for the caller to complete, and
 * returns false. It returns true if a link may still be using the sender's memory. The message then
 * stays where it is, and completes when the link has finished with it.
 *
 * The caller holds the lock of @channel, which is the message's channel.
 */
bool rds_message_cancel(struct rds_message *msg, struct rds_channel *channel,
			struct list_head *withdrawn)
{
	LIST_HEAD(retired);

	lockdep_assert_held(&channel->lock);
	if (msg->state == RDS_MESSAGE_UNQUEUED)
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
