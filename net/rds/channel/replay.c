// SPDX-License-Identifier: GPL-2.0
/* What becomes of unacknowledged messages between one link and the next.
 *
 * When a link closes they are in doubt. If the next link has the same epoch, its greeting says
 * which have arrived:
 *
 * - One that has arrived is done with, or waits for its saved reply. A transfer that was posted
 *   ahead of it has succeeded: a WRITE lands before its message, and a READ's message is fenced.
 * - Any other goes back to its flow, as if it had never been sent.
 *
 * Without such a greeting a plain message is sent again with its number, by which the other end
 * tells a duplicate. An operation cannot be told like that, and so is dropped.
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
	msg->arrived |= msg->header.seq <= link->acked;
	if (msg->transfer)
		msg->transfer->copying = false;
	/* A base peer's ack proves nothing about a READ, for which Soft-RoCE may be to blame. */
	if (msg->arrived && rds_message_has_posted(msg) &&
	    (link->extended || rds_transfer_writes(msg->transfer)))
		rds_message_finish_operation(msg, msg->transfer, RDS_RDMA_SUCCESS);

	if (msg->canceled || (msg->arrived && !rds_message_is_open(msg)))
		rds_message_complete(msg, retired);
	else if (!link->extended && msg->transfer)
		rds_message_drop(msg, RDS_DROP_DOUBT, retired);
	else
		rds_message_set_state(msg, RDS_MESSAGE_IN_DOUBT);
}

/* @link is closed. */
void rds_link_rewind(struct rds_link *link)
{
	struct rds_channel *channel = link->channel;
	struct rds_message *msg, *next;
	LIST_HEAD(retired);
	LIST_HEAD(newer);

	spin_lock_bh(&channel->lock);
	list_splice_init(&channel->in_doubt, &newer);
	rds_link_restore_kept(link);
	list_for_each_entry_safe(msg, next, &channel->unacked, node)
		rds_link_rewind_message(link, msg, &retired);
	list_splice_tail(&newer, &channel->in_doubt);

	list_splice_init(&channel->replies_sent, &channel->replies_unsent);
	WRITE_ONCE(channel->declines, 0);
	WRITE_ONCE(channel->awaits_own_transport, false);
	rds_channel_unlock_and_settle(channel, &retired);
	rds_channel_park_replies(channel);
}

static void rds_message_drop_stale(struct rds_message *msg, struct list_head *retired)
{
	rds_count(msg->flow->channel->peer->rn, send_drop_restart);
	rds_message_drop(msg, RDS_DROP_RESTART, retired);
}

/* Another host, or another life of the same one, now has the peer's address. A message that was
 * transmitted may have been read by the old one, so it is never replayed.
 */
void rds_channel_drop_in_doubt(struct rds_channel *channel, struct list_head *retired)
{
	struct rds_message *msg, *next;

	lockdep_assert_held(&channel->lock);
	list_for_each_entry_safe(msg, next, &channel->in_doubt, node)
		rds_message_drop_stale(msg, retired);
}

/* An rds_message_visitor. An operation from before a restart has a cookie of the old life, which
 * must not be tried on the new one's memory.
 */
bool rds_channel_drop_if_stale(struct rds_channel *channel, struct rds_message *msg,
			       void *retired)
{
	if (rds_message_has_operation(msg) && msg->restarts != READ_ONCE(channel->peer->restarts))
		rds_message_drop_stale(msg, retired);
	return false;
}

/* It joins the new link as a message that is acknowledged already. */
static void rds_link_adopt_arrived(struct rds_link *link, struct rds_message *msg)
{
	if (rds_message_has_posted(msg))
		rds_message_finish_operation(msg, msg->transfer, RDS_RDMA_SUCCESS);
	if (rds_message_awaits_reply(msg) && msg->header.seq > link->last_saved)
		rds_message_lose_reply(msg);
	rds_message_set_state(msg, RDS_MESSAGE_SENT);
	WRITE_ONCE(link->acked, msg->header.seq);
}

/* Those up to @delivered have arrived. With @certain, no other has. */
static void rds_link_resolve_doubts(struct rds_link *link, u64 delivered, bool certain,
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
			msg->keeps_number = true;
	}
	list_for_each_entry_safe_reverse(msg, next, &channel->in_doubt, node) {
		if (msg->keeps_number)
			break;
		rds_message_stop_operations(msg);
		rds_message_requeue(msg);
	}
	rds_link_retire_acked(link, retired);
}

/* Lets @link send. @theirs is NULL on a base link. */
void rds_link_open(struct rds_link *link, const struct rds_greeting *theirs)
{
	struct rds_channel *channel = link->channel;
	struct rds_peer *peer = channel->peer;
	bool knows_us = theirs && theirs->your_incarnation == peer->incarnation;
	u32 epoch = theirs ? theirs->epoch + !knows_us : 0;
	u32 restarts = READ_ONCE(peer->restarts);
	LIST_HEAD(retired);

	spin_lock_bh(&channel->lock);
	if (channel->restarts != restarts) {
		channel->restarts = restarts;
		rds_channel_drop_in_doubt(channel, &retired);
		rds_channel_visit_unsent(channel, rds_channel_drop_if_stale, &retired);
	}

	/* What goes back to a flow is older than what it holds, and must end up ahead. */
	rds_channel_resume_flows(channel, U64_MAX);
	if (knows_us)
		link->last_saved = min(theirs->last_reply, channel->next_seq - 1);
	rds_link_resolve_doubts(link, knows_us ? theirs->delivered : 0,
				epoch && epoch == channel->remote_epoch, &retired);
	channel->remote_epoch = epoch;

	link->direct = link->transport->keys && (!theirs || theirs->direct);
	if (!theirs) {
		WRITE_ONCE(channel->declines,
			   RDS_DECLINES_EXTENSIONS | (link->direct ? 0 : RDS_DECLINES_TRANSFERS));
		rds_channel_visit_unsent(channel, rds_channel_retire_if_declined, &retired);
	}
	WRITE_ONCE(link->open, true);
	rds_channel_unlock_and_settle(channel, &retired);
}
