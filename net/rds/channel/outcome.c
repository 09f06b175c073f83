// SPDX-License-Identifier: GPL-2.0
/* How the operations and receipts of our own messages end: by the adapter's completion, or by the
 * other end's reply.
 *
 * On an extended link the adapter never fails a transfer. It only breaks the link, and the next
 * link carries the transfer to the other CPU, whose reply decides. So it does not matter which
 * request an adapter blames.
 */
#include "counters.h"
#include "memory/transfer.h"
#include "peer/peer.h"

static void rds_peer_note_refusal(struct rds_peer *peer)
{
	WRITE_ONCE(peer->refused_at, get_jiffies_64());
}

/* The other adapter has refused a transfer, which breaks the link. */
void rds_link_refused(struct rds_link *link)
{
	WRITE_ONCE(link->refused, true);
	rds_peer_note_refusal(link->channel->peer);
}
EXPORT_SYMBOL_GPL(rds_link_refused);

/* The adapter is done with the transfer of @msg. Returns true if its pages have been let go of, so
 * that rds_link_transfer_done() will not sleep.
 */
bool rds_link_unpin_nowait(struct rds_message *msg)
{
	return rds_scatter_unpin_nowait(&msg->transfer->local);
}
EXPORT_SYMBOL_GPL(rds_link_unpin_nowait);

/* The adapter is done with the transfer of @msg, which the caller holds. The status does not wait
 * for the ack, so the transfer leaves its message, which carries on as a plain one.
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
		rds_journal_refusal(channel->peer, msg, done->token);
	if (status != RDS_RDMA_SUCCESS) {
		rds_message_drop(msg, RDS_DROP_FAILED, &retired);
	} else {
		rds_watch_hear(&channel->peer->watch);
		if (msg->silent || msg->canceled)
			rds_message_retire(msg, RDS_RDMA_SUCCESS, &retired);
	}
	rds_link_retire_acked(link, &retired);
	spin_unlock_bh(&channel->lock);

	rds_sock_report(msg->sender, done);
	rds_sock_settle(&retired);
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

/* @msg has arrived, but the other end no longer has the reply. */
void rds_message_lose_reply(struct rds_message *msg)
{
	rds_message_fail(msg, RDS_DROP_DOUBT);
	msg->asked = false;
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

/* @msg is the message that waits for @reply, or NULL. */
static bool rds_reply_fits(const struct rds_header *reply, const struct rds_message *msg)
{
	if (!msg || !rds_message_carries_transfer(msg))
		return !reply->len;
	/* Pairs with the release in rds_parcel_copy_written(). */
	if (smp_load_acquire(&msg->transfer->copying))
		return false;
	return reply->len == (rds_reply_ran_transfer(reply) ?
			      rds_operation_yield(&msg->transfer->op) : 0);
}

/* Returns the message that waits for @reply, or NULL if that has been cancelled or has had its
 * reply on an earlier link; or -EPROTO.
 */
static struct rds_message *rds_link_match_reply(struct rds_link *link,
						const struct rds_header *reply)
{
	bool saved = reply->seq <= link->last_saved;
	struct rds_message *msg, *found = NULL;

	if (reply->seq <= atomic64_read(&link->replied) ||
	    (!saved && (reply->seq > link->last_sent || !link->replies_due)))
		return ERR_PTR(-EPROTO);

	list_for_each_entry(msg, &link->channel->unacked, node) {
		if (msg->header.seq > reply->seq)
			break;
		if (!rds_message_awaits_reply(msg))
			continue;
		if (msg->header.seq == reply->seq)
			found = msg;
		else if (msg->header.seq <= link->last_saved)
			rds_message_lose_reply(msg);
		else
			return ERR_PTR(-EPROTO);
	}
	if (!found && saved)
		return NULL;
	return rds_reply_fits(reply, found) ? found : ERR_PTR(-EPROTO);
}

/* Only the receiver finishes an operation that is on a link, and until then its message stays.
 * So this needs no lock.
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
		rds_journal_refusal(msg->peer, msg, transfer->token);
	}
	rds_message_finish_operation(msg, transfer, status);
}

static void rds_link_apply_reply(struct rds_link *link, struct rds_message *msg,
				 const struct rds_header *reply)
{
	bool refused = reply->flags & RDS_REPLY_TRANSFER_REFUSED;

	if (rds_message_carries_transfer(msg)) {
		if (msg->header.seq > link->last_saved)
			link->replies_due -= min(link->replies_due,
						 rds_operation_yield(&msg->transfer->op));
		if (refused)
			rds_count(link->rn, send_drop_bad_key);
		if (refused || (reply->flags & RDS_REPLY_CPU_ONLY))
			rds_peer_note_refusal(msg->peer);
		rds_message_finish_carried(msg, msg->transfer, rds_reply_ran_transfer(reply),
					   refused);
	}
	if (rds_transfer_is_open(msg->atomic))
		rds_message_finish_carried(msg, msg->atomic, rds_reply_ran_all(reply),
					   reply->flags & RDS_REPLY_ATOMIC_REFUSED);
	if (msg->asked && (reply->flags & RDS_REPLY_NO_PORT))
		msg->receipt->status = RDS_RDMA_NO_PORT;
	msg->asked = false;
	if (!rds_reply_ran_all(reply))
		rds_message_fail(msg, reply->flags & RDS_REPLY_DUPLICATE ? RDS_DROP_DOUBT :
									    RDS_DROP_FAILED);
}

/* A reply is also an ack. */
static void rds_link_conclude_reply(struct rds_link *link, struct rds_message *msg,
				    const struct rds_header *reply, struct list_head *retired)
{
	bool was_full = link->replies_due >= RDS_REPLY_WINDOW;
	struct rds_channel *channel = link->channel;

	if (msg)
		rds_link_apply_reply(link, msg, reply);
	if (reply->seq > link->last_saved) {
		link->replies_due -= min_t(u32, link->replies_due, RDS_WEIGHT(0));
		WRITE_ONCE(link->acked, max(link->acked, reply->seq));
	}
	atomic64_set(&link->replied, reply->seq);
	if (reply->seq == link->last_saved || (was_full && link->replies_due < RDS_REPLY_WINDOW))
		rds_channel_resume_flows(channel, 0);

	channel->progressed = true;
	rds_watch_hear(&channel->peer->watch);
	rds_link_retire_acked(link, retired);
}

/* Consumes @reply. */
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
	rds_channel_unlock_and_settle(channel, &retired);
	rds_message_put(reply);
	return 0;
}
