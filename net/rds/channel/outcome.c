// SPDX-License-Identifier: GPL-2.0
/* How the operations and receipts of our own messages finish. A posted transfer finishes with the
 * adapter's completion. A carried operation or a receipt finishes with the other end's reply.
 *
 * On an extended link, an adapter's error never fails a transfer, but only breaks the link. The
 * next link carries the transfer to the remote CPU, whose reply gives the status. So it does not
 * matter that some adapters report an error against the wrong work request.
 */
#include "counters.h"
#include "memory/transfer.h"
#include "peer/peer.h"

static void rds_peer_note_refusal(struct rds_peer *peer)
{
	WRITE_ONCE(peer->refused_at, get_jiffies_64());
}

/**
 * rds_link_refused() - report that the remote adapter has refused a transfer
 * @link: the link, which the transport also fails
 *
 * The link's end is then reported as RDS_CAUSE_BAD_KEY. For net.rds.key_inquiry_ms, the peer's
 * extended links carry their transfers instead of posting them.
 *
 * Context: The link's receiver. Takes no lock.
 */
void rds_link_refused(struct rds_link *link)
{
	WRITE_ONCE(link->shared.refused, true);
	rds_peer_note_refusal(link->channel->peer);
}
EXPORT_SYMBOL_GPL(rds_link_refused);

/**
 * rds_link_unpin_nowait() - try to unpin a finished transfer's pages without sleeping
 * @msg: a message whose transfer the adapter has finished with
 *
 * Context: The link's receiver, when it must not sleep.
 * Return: true if all the pages are released, so that rds_link_transfer_done() will not sleep.
 *         Otherwise the completion has to be left to a worker.
 */
bool rds_link_unpin_nowait(struct rds_message *msg)
{
	return rds_scatter_unpin_nowait(&msg->transfer->local);
}
EXPORT_SYMBOL_GPL(rds_link_unpin_nowait);

/**
 * rds_link_transfer_done() - report the completion of a posted transfer
 * @link: the link that it was posted on
 * @msg: the transfer's message. The caller holds a reference, and keeps it.
 * @status: an RDS_RDMA_* status
 *
 * The adapter must have finished with the transfer's memory. The status is reported without waiting
 * for the message's ack, so the transfer is taken off @msg and the caller must not use it again.
 * After a success, @msg continues as a plain message. After a failure, a base link drops @msg, and
 * an extended link ignores the call, leaving the transfer for the next link to carry.
 *
 * Context: The link's receiver. Takes the channel's lock. May sleep, unless rds_link_unpin_nowait()
 *          has returned true.
 */
void rds_link_transfer_done(struct rds_link *link, struct rds_message *msg, int status)
{
	struct rds_channel *channel = link->channel;
	struct rds_transfer *done = msg->transfer;
	LIST_HEAD(retired);

	if (link->extended && status != RDS_RDMA_SUCCESS)
		return;

	spin_lock_bh(&channel->lock);
	rds_message_finish_operation(msg, done, status);
	channel->load -= done->op.len;
	WRITE_ONCE(msg->transfer, NULL);
	channel->progressed = true;

	if (status == RDS_RDMA_REMOTE_ERROR)
		rds_history_refusal(channel->peer, msg, done->token);
	if (status != RDS_RDMA_SUCCESS) {
		rds_message_drop(msg, RDS_DROP_FAILED, &retired);
	} else {
		rds_watch_mark_alive(&channel->peer->watch);
		if (msg->silent || msg->canceled)
			rds_message_retire(msg, RDS_RDMA_SUCCESS, &retired);
	}
	rds_link_retire_acked(link, &retired);
	spin_unlock_bh(&channel->lock);

	rds_sock_report(msg->sender, done);
	rds_sock_complete(&retired);
}
EXPORT_SYMBOL_GPL(rds_link_transfer_done);

static void rds_message_fail(struct rds_message *msg, enum rds_drop reason)
{
	const struct rds_peer_id *id = &msg->flow->channel->peer->id;

	trace_rds_message_drop(&id->local, &id->remote, &msg->header, reason);
	msg->failed = true;
}

static bool rds_message_carries_transfer(const struct rds_message *msg)
{
	return rds_transfer_is_open(msg->transfer) && msg->transfer->carried;
}

/* @msg has arrived, but the other end has discarded its reply. The outcome is unknown, so whatever
 * waited for the reply is reported as dropped.
 */
void rds_message_lose_reply(struct rds_message *msg)
{
	rds_message_fail(msg, RDS_DROP_DOUBT);
	msg->awaits_receipt = false;
	if (rds_message_carries_transfer(msg))
		rds_message_finish_operation(msg, msg->transfer, RDS_RDMA_DROPPED);
	if (rds_transfer_is_open(msg->atomic))
		rds_message_finish_operation(msg, msg->atomic, RDS_RDMA_DROPPED);
}

static bool rds_reply_ran_transfer(const struct rds_header *reply)
{
	return !(reply->flags & (RDS_REPLY_TRANSFER_REFUSED | RDS_REPLY_DUPLICATE));
}

static bool rds_reply_ran_all(const struct rds_header *reply)
{
	return rds_reply_ran_transfer(reply) && !(reply->flags & RDS_REPLY_ATOMIC_REFUSED);
}

/* Checks the length and timing of @reply against @msg, the message that waits for it, or NULL. */
static bool rds_reply_is_valid(const struct rds_header *reply, const struct rds_message *msg)
{
	if (!msg || !rds_message_carries_transfer(msg))
		return !reply->len;
	/* No reply can be due while a WRITE's data is still being sent. Pairs with the release in
	 * rds_outgoing_copy_written().
	 */
	if (smp_load_acquire(&msg->transfer->copying))
		return false;
	if (!rds_reply_ran_transfer(reply))
		return !reply->len;
	return reply->len == rds_operation_result_len(&msg->transfer->op);
}

/* Returns the message that waits for @reply. Returns NULL if that message was canceled or got its
 * reply on an earlier link, and ERR_PTR(-EPROTO) if the reply breaks the protocol.
 *
 * Replies come in order. One may skip a waiting message only if that was sent on an earlier link,
 * in which case its reply is lost.
 */
static struct rds_message *rds_link_match_reply(struct rds_link *link,
						const struct rds_header *reply)
{
	bool saved = reply->seq <= link->locked.last_saved;
	struct rds_message *msg, *found = NULL;

	if (reply->seq <= atomic64_read(&link->rx.replied) ||
	    (!saved && (reply->seq > link->locked.last_sent || !link->locked.replies_due)))
		return ERR_PTR(-EPROTO);

	list_for_each_entry(msg, &link->channel->unacked, node) {
		if (msg->header.seq > reply->seq)
			break;
		if (!rds_message_awaits_reply(msg))
			continue;
		if (msg->header.seq == reply->seq)
			found = msg;
		else if (msg->header.seq <= link->locked.last_saved)
			rds_message_lose_reply(msg);
		else
			return ERR_PTR(-EPROTO);
	}
	if (!found && saved)
		return NULL;
	if (!rds_reply_is_valid(reply, found))
		return ERR_PTR(-EPROTO);
	return found;
}

/* Copies a READ's data and an atomic's old value to the application's memory. This needs no lock:
 * only the receiver finishes an operation that is on a link, and until then its message stays.
 */
static void rds_message_store_reply(struct rds_message *msg, struct rds_message *reply)
{
	u64 old_value = reply->header.cookie;
	struct iov_iter to;

	if (reply->header.len)
		rds_message_to_iter(reply, rds_transfer_iter(msg->transfer, &to),
				    reply->header.len);
	if (!rds_transfer_is_open(msg->atomic) || !rds_reply_ran_all(&reply->header))
		return;
	rds_transfer_iter(msg->atomic, &to);
	WARN_ON_ONCE(copy_to_iter(&old_value, sizeof(old_value), &to) != sizeof(old_value));
}

static void rds_message_finish_carried(struct rds_message *msg, struct rds_transfer *transfer,
				       bool ran, bool refused)
{
	int status = ran ? RDS_RDMA_SUCCESS : RDS_RDMA_DROPPED;

	if (refused) {
		status = RDS_RDMA_REMOTE_ERROR;
		rds_history_refusal(msg->peer, msg, transfer->token);
	}
	rds_message_finish_operation(msg, transfer, status);
}

static void rds_link_apply_reply(struct rds_link *link, struct rds_message *msg,
				 const struct rds_header *reply)
{
	bool refused = reply->flags & RDS_REPLY_TRANSFER_REFUSED;

	if (rds_message_carries_transfer(msg)) {
		u32 len = rds_operation_result_len(&msg->transfer->op);

		if (msg->header.seq > link->locked.last_saved)
			link->locked.replies_due -= min(link->locked.replies_due, len);
		if (refused)
			rds_link_count(link, send_drop_bad_key);
		if (refused || (reply->flags & RDS_REPLY_CPU_ONLY))
			rds_peer_note_refusal(msg->peer);
		rds_message_finish_carried(msg, msg->transfer, rds_reply_ran_transfer(reply),
					   refused);
	}
	if (rds_transfer_is_open(msg->atomic))
		rds_message_finish_carried(msg, msg->atomic, rds_reply_ran_all(reply),
					   reply->flags & RDS_REPLY_ATOMIC_REFUSED);
	if (msg->awaits_receipt && (reply->flags & RDS_REPLY_NO_PORT))
		msg->receipt->status = RDS_RDMA_NO_PORT;
	msg->awaits_receipt = false;
	if (reply->flags & RDS_REPLY_DUPLICATE)
		rds_message_fail(msg, RDS_DROP_DOUBT);
	else if (!rds_reply_ran_all(reply))
		rds_message_fail(msg, RDS_DROP_FAILED);
}

/* Applies @reply to @msg, which may be NULL, and resumes flows that waited for room for replies. A
 * reply also acknowledges its message.
 */
static void rds_link_conclude_reply(struct rds_link *link, struct rds_message *msg,
				    const struct rds_header *reply, struct list_head *retired)
{
	bool was_full = link->locked.replies_due >= RDS_REPLY_WINDOW;
	struct rds_channel *channel = link->channel;

	if (msg)
		rds_link_apply_reply(link, msg, reply);
	if (reply->seq > link->locked.last_saved) {
		link->locked.replies_due -= min_t(u32, link->locked.replies_due, RDS_WEIGHT(0));
		WRITE_ONCE(link->locked.acked, max(link->locked.acked, reply->seq));
	}
	atomic64_set(&link->rx.replied, reply->seq);
	if (reply->seq == link->locked.last_saved ||
	    (was_full && link->locked.replies_due < RDS_REPLY_WINDOW))
		rds_channel_resume_flows(channel, 0);

	channel->progressed = true;
	rds_watch_mark_alive(&channel->peer->watch);
	rds_link_retire_acked(link, retired);
}

/* The receiver calls this when the whole of @reply has arrived. It consumes @reply, and may sleep.
 */
int rds_link_take_reply(struct rds_link *link, struct rds_message *reply)
{
	struct rds_channel *channel = link->channel;
	struct rds_message *msg;
	LIST_HEAD(retired);

	spin_lock_bh(&channel->lock);
	msg = rds_link_match_reply(link, &reply->header);
	if (IS_ERR(msg)) {
		spin_unlock_bh(&channel->lock);
		rds_message_put(reply);
		return PTR_ERR(msg);
	}
	if (msg && (reply->header.len || rds_transfer_is_open(msg->atomic))) {
		spin_unlock_bh(&channel->lock);
		rds_message_store_reply(msg, reply);
		spin_lock_bh(&channel->lock);
	}
	rds_link_conclude_reply(link, msg, &reply->header, &retired);
	rds_channel_unlock_and_complete(channel, &retired);
	rds_message_put(reply);
	return 0;
}
