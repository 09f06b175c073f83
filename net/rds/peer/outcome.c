// SPDX-License-Identifier: GPL-2.0
/* The operations on our own messages, from being sent to having an outcome.
 *
 * An adapter runs a transfer and completes it. Any other operation is carried in
 * its message, run by the other end's CPU, and answered by a reply. Once it has an
 * outcome it is taken off its message, which carries on as a plain one.
 *
 * None is ever run twice. If the link breaks first, the outcome is unknown, and
 * operation and message are dropped. But in two cases they are only in doubt, and go
 * on the next link if its greeting shows that a certain message did not arrive:
 *
 * - A carried operation runs only when its own message arrives; but see
 *   rds_message_is_cleared().
 * - An adapter that refuses a transfer runs nothing behind it. If what it refused was
 *   the repeat of a READ, other READs may have run, but no WRITE and no message:
 *   transports fence those.
 */
#include "memory/transfer.h"
#include "peer/peer.h"

static bool rds_is_carried(const struct rds_transfer *transfer)
{
	return transfer && transfer->carried;
}

/* The RDS_RUNS_* bits that the other end must have. */
u32 rds_message_needs(const struct rds_message *msg)
{
	return (rds_is_carried(msg->transfer) ? RDS_RUNS_TRANSFERS : 0) |
	       (msg->atomic ? RDS_RUNS_ATOMICS : 0);
}

static u32 rds_reply_weight(const struct rds_transfer *transfer)
{
	return rds_is_carried(transfer) ?
	       RDS_REPLY_WEIGHT(rds_operation_yield(&transfer->op)) : 0;
}

static void rds_link_load(struct rds_link *link, const struct rds_transfer *transfer,
			  struct rds_request *request)
{
	if (!rds_is_carried(transfer))
		return;
	link->replies_due += rds_reply_weight(transfer);
	link->fences += transfer->fence;
	request->ops[request->count++] = transfer->op;
	if (transfer->written)
		request->written = rds_message_get(transfer->written);
}

/* Replies pass queued messages, so two hosts that both wait for them still get on. */
static bool rds_link_must_wait(const struct rds_link *link, const struct rds_message *msg)
{
	const struct rds_transfer *transfer = msg->transfer;

	if (link->replies_due + link->receipts_due * RDS_RECEIPT_WEIGHT >= RDS_REPLY_WINDOW &&
	    (rds_message_needs(msg) || msg->receipt))
		return true;
	/* The adapter would overtake an atomic, and a WRITE a READ of its own buffer. */
	if (transfer && !transfer->carried)
		return link->replies_due || rds_link_detains(link, msg);
	return transfer && rds_transfer_writes(transfer) && link->fences;
}

/* Returns false if @msg must wait for replies. */
bool rds_link_load_operations(struct rds_link *link, struct rds_message *msg,
			      struct rds_parcel *parcel)
{
	lockdep_assert_held(&link->peer->lock);
	if (rds_link_must_wait(link, msg))
		return false;

	parcel->transfer = rds_is_carried(msg->transfer) ? NULL : msg->transfer;
	parcel->carried.count = 0;
	parcel->carried.written = NULL;
	rds_link_load(link, msg->transfer, &parcel->carried);
	rds_link_load(link, msg->atomic, &parcel->carried);
	return true;
}

/* Whether a message is finished with, without waiting for its ack. No reply comes
 * for an atomic whose transfer has failed.
 */
static bool rds_message_is_spent(const struct rds_message *msg)
{
	if (msg->transfer)
		return false;
	return msg->doomed || (!msg->atomic && (msg->silent || msg->canceled));
}

static void rds_link_retire_spent(struct rds_link *link, struct rds_message *msg,
				  struct list_head *retired)
{
	link->replies_due -= rds_reply_weight(msg->atomic);
	if (msg->doomed)
		rds_peer_drop(link->peer, msg, RDS_DROP_FAILED, retired);
	else
		rds_peer_retire(link->peer, msg, RDS_RDMA_SUCCESS, retired);
}

static void rds_link_note_refusal(struct rds_link *link, const struct rds_message *msg,
				  const struct rds_transfer *transfer)
{
	rds_journal_refusal(link->peer, msg, transfer->token);
	if (transfer->carried)
		return;
	link->refused = msg->header.seq;
	rds_peer_grow_wary(link->peer);
}

/* Takes the operation in @slot off @msg, which the caller holds. */
static void rds_link_conclude(struct rds_link *link, struct rds_message *msg,
			      struct rds_transfer **slot, int status)
{
	struct rds_peer *peer = link->peer;
	struct rds_transfer *done = *slot;
	LIST_HEAD(retired);

	spin_lock(&peer->lock);
	*slot = NULL;
	done->status = msg->canceled ? RDS_RDMA_CANCELED : status;
	link->replies_due -= rds_reply_weight(done);
	link->fences -= done->carried && done->fence;
	if (status == RDS_RDMA_REMOTE_ERROR)
		rds_link_note_refusal(link, msg, done);
	if (status == RDS_RDMA_SUCCESS)
		rds_watch_hear(&peer->watch);
	msg->doomed |= status != RDS_RDMA_SUCCESS;
	if (rds_message_is_spent(msg))
		rds_link_retire_spent(link, msg, &retired);
	/* A reply can overtake the adapter's completion, but a message's statuses keep order. */
	if (msg->transfer)
		swap(msg->transfer->next, done);
	peer->progressed = true;
	rds_link_retire_acked(link, &retired);
	spin_unlock(&peer->lock);

	rds_sock_report(msg->sender, done);
	rds_sock_settle(&retired);
}

/* The adapter is done with the transfer of @msg. Any failure ends the link. */
void rds_link_transfer_done(struct rds_link *link, struct rds_message *msg,
			    int status)
{
	rds_link_conclude(link, msg, &msg->transfer, status);
}
EXPORT_SYMBOL_GPL(rds_link_transfer_done);

/* Replies come in order, so each is for the oldest message that waits for one. Only
 * the receiver takes an operation off a message that is out, so it stays there.
 */
static struct rds_message *rds_link_awaiting_reply(struct rds_link *link)
{
	struct rds_peer *peer = link->peer;
	struct rds_message *msg, *found = NULL;

	spin_lock(&peer->lock);
	list_for_each_entry(msg, &peer->unacked, node) {
		if (rds_message_needs(msg)) {
			found = rds_message_get(msg);
			break;
		}
	}
	spin_unlock(&peer->lock);
	return found;
}

static void rds_transfer_store(const struct rds_transfer *transfer,
			       struct rds_message *reply)
{
	struct iov_iter to;
	u64 old;

	rds_transfer_iter(transfer, &to);
	if (!rds_operation_is_atomic(&transfer->op)) {
		rds_message_to_iter(reply, &to, reply->header.len);
		return;
	}
	old = get_unaligned_be64(reply->bytes);
	WARN_ON_ONCE(copy_to_iter(&old, sizeof(old), &to) != sizeof(old));
}

static int rds_link_apply_reply(struct rds_link *link, struct rds_message *msg,
				struct rds_message *reply)
{
	struct rds_transfer **slot = rds_is_carried(msg->transfer) ? &msg->transfer :
								     &msg->atomic;
	bool to_atomic = reply->header.flags & RDS_REPLY_TO_ATOMIC;
	bool refused = reply->header.flags & RDS_REPLY_REFUSED;
	const struct rds_operation *op = &(*slot)->op;

	if (reply->header.seq != msg->header.seq || to_atomic != rds_operation_is_atomic(op) ||
	    !rds_transfer_is_staged(*slot) ||
	    reply->header.len != (refused ? 0 : rds_operation_yield(op)))
		return -EPROTO;
	if (reply->header.len)
		rds_transfer_store(*slot, reply);
	rds_link_conclude(link, msg, slot, refused ? RDS_RDMA_REMOTE_ERROR : RDS_RDMA_SUCCESS);
	return 0;
}

static int rds_link_take_outcome(struct rds_link *link, struct rds_message *reply)
{
	struct rds_message *msg = rds_link_awaiting_reply(link);
	int err;

	if (!msg)
		return -EPROTO;
	err = rds_link_apply_reply(link, msg, reply);
	rds_message_put(msg);
	return err;
}

/* Consumes @reply. */
int rds_link_take_reply(struct rds_link *link, struct rds_message *reply)
{
	int err;

	if (reply->header.flags & RDS_REPLY_TO_INQUIRY)
		err = rds_link_take_verdicts(link, reply);
	else if (reply->header.flags & RDS_REPLY_TO_MESSAGE)
		err = rds_link_take_receipt(link, &reply->header);
	else
		err = rds_link_take_outcome(link, reply);
	rds_message_put(reply);
	return err;
}

/* Decides about a message that still had an operation when its link was closed. */
void rds_link_cut_operations(struct rds_link *link, struct rds_message *msg,
			     struct list_head *retired)
{
	bool by_adapter = msg->transfer && !msg->transfer->carried;
	bool arrived = msg->header.seq <= link->acked;
	bool landed;

	if (!arrived && !msg->canceled && !msg->doomed && link->extended) {
		msg->doubt = by_adapter ? link->refused : msg->header.seq;
		if (msg->doubt)
			return;
	}
	landed = arrived && by_adapter && rds_transfer_writes(msg->transfer) &&
		 !msg->atomic && !msg->doomed;
	if (landed)
		rds_peer_retire(link->peer, msg, RDS_RDMA_SUCCESS, retired);
	else
		rds_peer_drop(link->peer, msg, RDS_DROP_DOUBT, retired);
}
