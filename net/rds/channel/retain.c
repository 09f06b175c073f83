// SPDX-License-Identifier: GPL-2.0
/* Outgoing messages on a link that has no acks: the base protocol over TCP.
 *
 * TCP's acknowledgment shows only that a message has reached the other host's socket buffer. That
 * host may still close the stream without reading it. So a message is released in two steps:
 *
 * 1. When TCP acknowledges the message, it completes and its sender gets the buffer space back. The
 *    link retains a clone.
 * 2. The transport later sends a control ping (tcp/confirm.c). The control pong proves that
 *    everything before the ping was read, and those clones are freed.
 *
 * If the link breaks in between, the clones are put in doubt, and the next link resends them.
 */
#include "peer/peer.h"

/* The limit on the memory of a link's clones. Beyond it, the oldest are freed unconfirmed. */
#define RDS_RETAINED_MAX	SZ_8M

static struct rds_message *rds_link_oldest_retained(struct rds_link *link)
{
	return list_first_entry_or_null(&link->tx.retained, struct rds_message, node);
}

static void rds_link_free_retained(struct rds_link *link, struct rds_message *clone)
{
	list_del(&clone->node);
	link->tx.retained_memory -= clone->truesize;
	rds_message_put(clone);
}

/* If there is no memory for a clone, we rely on TCP's acknowledgment alone. */
static void rds_link_retain(struct rds_link *link, struct rds_message *msg)
{
	struct rds_message *clone = rds_message_clone(msg, GFP_KERNEL | __GFP_NOWARN);

	if (!clone)
		return;
	clone->outgoing = true;
	clone->transmitted = true;
	list_add_tail(&clone->node, &link->tx.retained);
	link->tx.retained_memory += clone->truesize;

	while (link->tx.retained_memory > RDS_RETAINED_MAX)
		rds_link_free_retained(link, rds_link_oldest_retained(link));
}

/**
 * rds_link_stream_acked() - report that TCP has acknowledged messages
 * @link: a base link on TCP
 * @seq: the sequence number of the last message that TCP has acknowledged in full
 *
 * The messages up to @seq complete, and the link retains clones of those that were not canceled.
 *
 * Context: A sender. Takes the channel's lock, and may sleep.
 */
void rds_link_stream_acked(struct rds_link *link, u64 seq)
{
	struct rds_channel *channel = link->channel;
	struct rds_message *msg, *next;
	LIST_HEAD(retired);

	spin_lock_bh(&channel->lock);
	channel->progressed = true;
	rds_watch_mark_alive(&channel->peer->watch);
	list_for_each_entry_safe(msg, next, &channel->unacked, node) {
		if (msg->header.seq > seq)
			break;
		rds_message_retire(msg, RDS_RDMA_SUCCESS, &retired);
	}
	spin_unlock_bh(&channel->lock);

	list_for_each_entry(msg, &retired, node)
		if (!msg->canceled)
			rds_link_retain(link, msg);
	rds_sock_complete(&retired);
}
EXPORT_SYMBOL_GPL(rds_link_stream_acked);

/**
 * rds_link_begin_ctl_ping() - get the sequence number for a control ping
 * @link: a base link on TCP
 * @ping: filled in with what the answer will prove, for rds_link_confirmed(). The control ping goes
 *     with the sequence number in its sent member.
 *
 * A control ping takes no sequence number of its own, but repeats the last one sent, so that the
 * other end goes on expecting the same one. While messages are still to be resent, the other end
 * may be further on. The ping would then set it back, and it would deliver duplicates.
 *
 * Context: A sender. Takes the channel's lock.
 * Return: true if no message is left to resend. Otherwise the ping must wait, or be flagged as
 *         resent at the risk of being discarded as a duplicate.
 */
bool rds_link_begin_ctl_ping(struct rds_link *link, struct rds_ctl_ping *ping)
{
	struct rds_channel *channel = link->channel;
	struct rds_message *next;

	spin_lock_bh(&channel->lock);
	next = list_first_entry_or_null(&channel->in_doubt, struct rds_message, node);
	ping->sent = (next ? next->header.seq : channel->next_seq) - 1;
	ping->expected = READ_ONCE(channel->expected);
	spin_unlock_bh(&channel->lock);
	return !next;
}
EXPORT_SYMBOL_GPL(rds_link_begin_ctl_ping);

/**
 * rds_link_confirmed() - report that a control ping has been answered
 * @link: a base link on TCP
 * @ping: what rds_link_begin_ctl_ping() gave for that ping
 *
 * This frees the clones of the messages sent before the ping. The ping also carried TCP's
 * acknowledgment of all that we had received, so the other end will never resend those messages.
 *
 * Context: A sender. Takes no lock.
 */
void rds_link_confirmed(struct rds_link *link, const struct rds_ctl_ping *ping)
{
	struct rds_message *clone;

	while ((clone = rds_link_oldest_retained(link)) && clone->header.seq <= ping->sent)
		rds_link_free_retained(link, clone);
	WRITE_ONCE(link->channel->resend_floor, ping->expected);
}
EXPORT_SYMBOL_GPL(rds_link_confirmed);

/* Puts the clones of a closed link in doubt. They are older than its unacknowledged messages, so
 * rds_link_rewind() calls this first, under the channel's lock.
 */
void rds_link_restore_retained(struct rds_link *link)
{
	struct rds_message *clone;

	while ((clone = rds_link_oldest_retained(link))) {
		list_del(&clone->node);
		clone->flow = &link->channel->own;
		rds_message_set_state(clone, RDS_MESSAGE_IN_DOUBT);
	}
}
