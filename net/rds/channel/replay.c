// SPDX-License-Identifier: GPL-2.0
/* What happens to unacknowledged messages between one link and the next.
 *
 * When a link closes, we cannot tell which of them arrived, so rds_link_rewind() puts them "in
 * doubt". When the next link opens, rds_link_open() resolves them in one of three ways.
 *
 * 1. The link has the same epoch as the last, so its greeting says which messages arrived. One that
 *    did is retired, or waits for its saved reply. A transfer posted ahead of it has succeeded,
 *    because a WRITE lands before its message and a READ's message is fenced. Any other message
 *    returns to its flow, and gets a new sequence number when it is sent again.
 *
 * 2. The epoch differs, or the link is a base link, so nothing is known. A plain message is resent
 *    with its old sequence number, by which the other end recognises a duplicate. That would not
 *    stop an operation from running twice, so a message with an operation is dropped.
 *
 * 3. The other host has restarted. Every message in doubt is dropped, and so is every queued
 *    message with an operation.
 */
#include <linux/rds_ext.h>

#include "counters.h"
#include "memory/transfer.h"
#include "peer/peer.h"

static bool rds_message_has_posted(const struct rds_message *msg)
{
	return rds_transfer_is_open(msg->transfer) && !msg->transfer->carried;
}

static void rds_link_rewind_message(struct rds_link *link, struct rds_message *msg,
				    struct list_head *retired)
{
	msg->arrived |= msg->header.seq <= link->locked.acked;
	if (msg->transfer)
		msg->transfer->copying = false;
	/* An ack shows that a posted transfer has finished, except for a READ on a base link.
	 * There, Soft-RoCE may have let the message overtake the READ.
	 */
	if (msg->arrived && rds_message_has_posted(msg) &&
	    (link->extended || rds_transfer_writes(msg->transfer)))
		rds_message_finish_operation(msg, msg->transfer, RDS_RDMA_SUCCESS);

	if (msg->canceled || (msg->arrived && !rds_message_is_pending(msg)))
		rds_message_complete(msg, retired);
	else if (!link->extended && msg->transfer)
		rds_message_drop(msg, RDS_DROP_DOUBT, retired);
	else
		rds_message_set_state(msg, RDS_MESSAGE_IN_DOUBT);
}

/* The owner calls this after closing @link. Its unacknowledged messages are put in doubt, and the
 * replies that it sent are queued to be sent again.
 */
void rds_link_rewind(struct rds_link *link)
{
	struct rds_channel *channel = link->channel;
	struct rds_message *msg, *next;
	LIST_HEAD(retired);
	LIST_HEAD(newer);

	spin_lock_bh(&channel->lock);
	/* Messages that this link never got to resend have the highest sequence numbers. */
	list_splice_init(&channel->in_doubt, &newer);
	rds_link_restore_retained(link);
	list_for_each_entry_safe(msg, next, &channel->unacked, node)
		rds_link_rewind_message(link, msg, &retired);
	list_splice_tail(&newer, &channel->in_doubt);

	list_splice_init(&channel->replies_sent, &channel->replies_unsent);
	WRITE_ONCE(channel->declines, 0);
	WRITE_ONCE(channel->awaits_own_transport, false);
	rds_channel_unlock_and_complete(channel, &retired);
	rds_channel_park_replies(channel);
}

static void rds_message_drop_stale(struct rds_message *msg, struct list_head *retired)
{
	rds_count(msg->flow->channel->peer->rn, send_drop_restart);
	rds_message_drop(msg, RDS_DROP_RESTART, retired);
}

/* The peer's address now belongs to another host, or to a new incarnation of the same host. The old
 * one may have read any message that was transmitted, so those are never resent.
 */
void rds_channel_drop_in_doubt(struct rds_channel *channel, struct list_head *retired)
{
	struct rds_message *msg, *next;

	lockdep_assert_held(&channel->lock);
	list_for_each_entry_safe(msg, next, &channel->in_doubt, node)
		rds_message_drop_stale(msg, retired);
}

/* An rds_message_visitor. An operation that was queued before a restart has a cookie of the old
 * incarnation, which must not be tried on the new one's memory.
 */
bool rds_channel_drop_if_stale(struct rds_channel *channel, struct rds_message *msg,
			       void *retired)
{
	if (rds_message_has_operation(msg) && msg->restarts != READ_ONCE(channel->peer->restarts))
		rds_message_drop_stale(msg, retired);
	return false;
}

/* Moves a message that is known to have arrived to the new link, as one already acknowledged. */
static void rds_link_adopt_arrived(struct rds_link *link, struct rds_message *msg)
{
	if (rds_message_has_posted(msg))
		rds_message_finish_operation(msg, msg->transfer, RDS_RDMA_SUCCESS);
	if (rds_message_awaits_reply(msg) && msg->header.seq > link->locked.last_saved)
		rds_message_lose_reply(msg);
	rds_message_set_state(msg, RDS_MESSAGE_SENT);
	WRITE_ONCE(link->locked.acked, msg->header.seq);
}

/* The messages up to sequence number @delivered have arrived. If @certain, no other has. */
static void rds_link_resolve_in_doubt(struct rds_link *link, u64 delivered, bool certain,
				      struct list_head *retired)
{
	struct rds_channel *channel = link->channel;
	struct rds_message *msg, *next;

	list_for_each_entry_safe(msg, next, &channel->in_doubt, node) {
		if (msg->arrived || msg->header.seq <= delivered)
			rds_link_adopt_arrived(link, msg);
		else if (!certain && rds_message_has_operation(msg))
			rds_message_drop(msg, RDS_DROP_DOUBT, retired);
		else if (!certain)
			msg->keeps_seq = true;
	}
	/* Requeue from the newest, since each goes to the front of its flow. A message that keeps
	 * its sequence number stays in doubt to be resent, and so do all before it.
	 */
	list_for_each_entry_safe_reverse(msg, next, &channel->in_doubt, node) {
		if (msg->keeps_seq)
			break;
		rds_message_stop_operations(msg);
		rds_message_requeue(msg);
	}
	rds_link_retire_acked(link, retired);
}

/* Resolves the messages in doubt, and lets @link send. The receiver calls this with the other end's
 * greeting, or with NULL on a base link.
 */
void rds_link_open(struct rds_link *link, const struct rds_greeting *theirs)
{
	struct rds_channel *channel = link->channel;
	struct rds_peer *peer = channel->peer;
	bool knows_us = theirs && theirs->your_incarnation == peer->incarnation;
	u32 restarts = READ_ONCE(peer->restarts);
	LIST_HEAD(retired);
	u32 epoch = 0;

	/* If the other end does not know our incarnation, our greeting starts its next epoch. */
	if (theirs)
		epoch = knows_us ? theirs->epoch : theirs->epoch + 1;

	spin_lock_bh(&channel->lock);
	if (channel->restarts != restarts) {
		channel->restarts = restarts;
		rds_channel_drop_in_doubt(channel, &retired);
		rds_channel_visit_unsent(channel, rds_channel_drop_if_stale, &retired);
	}

	/* Release held messages first. Those requeued below are older, and must end up ahead. */
	rds_channel_resume_flows(channel, U64_MAX);
	if (knows_us)
		link->locked.last_saved = min(theirs->last_reply, channel->next_seq - 1);
	rds_link_resolve_in_doubt(link, knows_us ? theirs->delivered : 0,
				  epoch && epoch == channel->remote_epoch, &retired);
	channel->remote_epoch = epoch;

	link->locked.direct = link->transport->keys && (!theirs || theirs->direct);
	if (!theirs) {
		u8 declines = RDS_DECLINES_EXTENSIONS;

		if (!link->locked.direct)
			declines |= RDS_DECLINES_TRANSFERS;
		WRITE_ONCE(channel->declines, declines);
		rds_channel_visit_unsent(channel, rds_channel_retire_if_declined, &retired);
	}
	WRITE_ONCE(link->locked.open, true);
	rds_channel_unlock_and_complete(channel, &retired);
}
