// SPDX-License-Identifier: GPL-2.0
/* A peer's outgoing messages, from their number to their ack.
 *
 * A message waits on the unsent queue until a link takes it, and then on the
 * unacked queue. When the link breaks, the unacked go back to the front of the
 * unsent, in order, and the receiver discards those that it already has.
 * Operations cannot be discarded like that; peer/outcome.c has their rules.
 *
 * Messages leave by way of a private list, and are settled with their sockets
 * after the lock is dropped.
 */
#include <linux/rds_ext.h>
#include <linux/skbuff.h>

#include "counters.h"
#include "memory/transfer.h"
#include "peer/peer.h"
#include "settings.h"

static size_t rds_message_weight(const struct rds_message *msg)
{
	return RDS_MESSAGE_HEAD_MAX + msg->header.len +
	       (msg->transfer ? msg->transfer->op.len : 0);
}

/* The count that @msg is in while it is queued. */
unsigned int *rds_peer_tally(struct rds_peer *peer, const struct rds_message *msg)
{
	if (msg->sender)
		return &peer->nr_messages;
	return msg->header.sport == RDS_PORT_PING ? &peer->nr_pongs : &peer->nr_unowned;
}

static void rds_peer_add_backlog(struct rds_peer *peer, ssize_t bytes)
{
	lockdep_assert_held(&peer->lock);
	WRITE_ONCE(peer->backlog, peer->backlog + bytes);
}

/* @status is for the message, and for any operation that is still on it. */
void rds_peer_retire(struct rds_peer *peer, struct rds_message *msg, int status,
		     struct list_head *retired)
{
	lockdep_assert_held(&peer->lock);
	if (msg->place == RDS_MESSAGE_UNSENT)
		rds_peer_add_backlog(peer, -rds_message_weight(msg));
	else
		peer->journal.unacked--;
	if (msg->canceled)
		status = RDS_RDMA_CANCELED;
	trace_rds_message_retire(&peer->id.local, &peer->id.remote, &msg->header, status);
	if (msg->transfer)
		msg->transfer->status = status;
	if (msg->atomic)
		msg->atomic->status = status;
	if (msg->receipt && status != RDS_RDMA_SUCCESS)
		msg->receipt->status = status;
	msg->place = RDS_MESSAGE_LOOSE;
	list_move_tail(&msg->node, retired);
	(*rds_peer_tally(peer, msg))--;
}

/* Gives up on @msg, which may or may not have arrived. */
void rds_peer_drop(struct rds_peer *peer, struct rds_message *msg, enum rds_drop reason,
		   struct list_head *retired)
{
	trace_rds_message_drop(&peer->id.local, &peer->id.remote, &msg->header, reason);
	rds_peer_retire(peer, msg, RDS_RDMA_DROPPED, retired);
}

void rds_peer_unlock_and_settle(struct rds_peer *peer, struct list_head *retired)
	__releases(&peer->lock)
{
	spin_unlock(&peer->lock);
	if (!list_empty(retired))
		rds_sock_settle(retired);
}

bool rds_peer_declines(const struct rds_peer *peer, const struct rds_message *msg)
{
	if (msg->knock)
		return READ_ONCE(peer->declines) & RDS_RUNS_RECEIPTS;
	return rds_message_has_operation(msg) &&
	       (rds_message_needs(msg) & READ_ONCE(peer->declines));
}

static void rds_peer_retire_if_declined(struct rds_peer *peer, struct rds_message *msg,
					struct list_head *retired)
{
	if (!rds_peer_declines(peer, msg))
		return;
	rds_count(peer->rn, send_drop_unsupported);
	rds_peer_retire(peer, msg, RDS_RDMA_UNSUPPORTED, retired);
}

/* The commit point of a send. Takes over the caller's reference to @msg. The caller
 * kicks next.
 */
void rds_peer_queue(struct rds_peer *peer, struct rds_message *msg)
{
	LIST_HEAD(retired);

	rds_count(peer->rn, send_queued);
	spin_lock(&peer->lock);
	msg->header.seq = peer->next_seq++;
	msg->place = RDS_MESSAGE_UNSENT;
	list_add_tail(&msg->node, &peer->unsent);
	rds_peer_add_backlog(peer, rds_message_weight(msg));
	(*rds_peer_tally(peer, msg))++;
	trace_rds_message_queue(&peer->id.local, &peer->id.remote, &msg->header);
	if (msg->transfer)
		rds_peer_stay_wary(peer);
	rds_peer_retire_if_declined(peer, msg, &retired);
	rds_peer_unlock_and_settle(peer, &retired);
}

/* A base peer acknowledges only on request, so ask at intervals. */
static void rds_link_ask_at_intervals(struct rds_link *link, struct rds_header *header)
{
	link->unrequested_bytes += header->len;
	if (++link->unrequested_packets > READ_ONCE(rds_settings.max_unacked_packets) ||
	    link->unrequested_bytes >= READ_ONCE(rds_settings.max_unacked_bytes))
		header->flags |= RDS_FLAG_ACK_WANTED;
	if (header->flags & RDS_FLAG_ACK_WANTED) {
		link->unrequested_packets = 0;
		link->unrequested_bytes = 0;
	}
}

static void rds_link_fill_header(struct rds_link *link, struct rds_message *msg,
				 struct rds_header *header)
{
	*header = msg->header;
	if (msg->silent)
		header->flags |= RDS_FLAG_SILENT;
	if (msg->transmitted) {
		rds_count(link->rn, send_resent);
		header->flags |= RDS_FLAG_RESENT | RDS_FLAG_ACK_WANTED;
	}
	if (msg->receipt)
		rds_link_ask_receipt(link, msg, header);
	if (!link->extended)
		rds_link_ask_at_intervals(link, header);
	if (header->flags & RDS_FLAG_ACK_WANTED)
		rds_count(link->rn, send_ack_required);
}

static void rds_link_take_on(struct rds_link *link, struct rds_message *msg)
{
	struct rds_peer *peer = link->peer;

	rds_peer_add_backlog(peer, -rds_message_weight(msg));
	list_move_tail(&msg->node, &peer->unacked);
	msg->place = RDS_MESSAGE_UNACKED;
	link->last_sent = msg->header.seq;
	peer->journal.unacked++;
	if (msg->transmitted)
		peer->journal.resent++;
	else
		rds_traffic_add(&peer->journal.sent, msg->header.len);
	msg->transmitted = true;
}

/* Hands the link the next message, unless it is longer than @max_len. */
bool rds_link_next(struct rds_link *link, u32 max_len, struct rds_parcel *parcel)
{
	struct rds_transfer *unstaged = NULL;
	struct rds_peer *peer = link->peer;
	struct rds_message *msg;

	spin_lock(&peer->lock);
	msg = list_first_entry_or_null(&peer->unsent, struct rds_message, node);
	if (!msg || msg->header.len > max_len || !link->open || READ_ONCE(link->failed) ||
	    !rds_link_load_operations(link, msg, parcel)) {
		spin_unlock(&peer->lock);
		return false;
	}
	rds_link_fill_header(link, msg, &parcel->header);
	trace_rds_message_transmit(&peer->id.local, &peer->id.remote, &parcel->header);
	rds_link_take_on(link, msg);
	parcel->msg = rds_message_get(msg);
	parcel->zerocopy = msg->zerocopy;
	if (parcel->zerocopy)
		net_zcopy_get(parcel->zerocopy);
	if (msg->transfer && !rds_transfer_is_staged(msg->transfer))
		unstaged = msg->transfer;
	spin_unlock(&peer->lock);

	/* It stays on the message, since no reply to it counts until this is done. */
	if (unstaged)
		rds_transfer_stage(unstaged);
	return true;
}
EXPORT_SYMBOL_GPL(rds_link_next);

/* Not 0 if rds_link_next() may have something. Whoever adds to it kicks after. */
size_t rds_link_backlog(const struct rds_link *link)
{
	return READ_ONCE(link->peer->backlog);
}
EXPORT_SYMBOL_GPL(rds_link_backlog);

bool rds_link_has_unacked(const struct rds_link *link)
{
	return !list_empty(&link->peer->unacked);
}
EXPORT_SYMBOL_GPL(rds_link_has_unacked);

/* Would somebody wait for ever if the other end had silently died? */
bool rds_link_is_waiting(const struct rds_link *link)
{
	return rds_link_has_unacked(link) || rds_link_backlog(link) ||
	       READ_ONCE(link->peer->remote_congested);
}
EXPORT_SYMBOL_GPL(rds_link_is_waiting);

/* An ack can overtake the outcome of an operation, or a receipt, and then waits for it. */
void rds_link_retire_acked(struct rds_link *link, struct list_head *retired)
{
	struct rds_peer *peer = link->peer;
	struct rds_message *msg, *next;

	list_for_each_entry_safe(msg, next, &peer->unacked, node) {
		if (msg->header.seq > link->acked || rds_message_has_operation(msg) || msg->asked)
			break;
		rds_peer_retire(peer, msg, RDS_RDMA_SUCCESS, retired);
	}
	rds_link_close_if_drained(link);
}

/* Returns -EPROTO, and does nothing, for a number not yet sent on this link. */
int rds_link_acked(struct rds_link *link, u64 ack)
{
	struct rds_peer *peer = link->peer;
	LIST_HEAD(retired);

	if (ack <= link->acked)
		return 0;

	spin_lock(&peer->lock);
	if (ack > link->last_sent) {
		spin_unlock(&peer->lock);
		return -EPROTO;
	}
	WRITE_ONCE(link->acked, ack);
	peer->progressed = true;
	rds_watch_hear(&peer->watch);
	rds_link_retire_acked(link, &retired);
	rds_peer_unlock_and_settle(peer, &retired);
	return 0;
}
EXPORT_SYMBOL_GPL(rds_link_acked);

/* Withdraws a message to the front of @withdrawn, for the caller to settle. But returns
 * true if a link may still be using the sender's memory; then the message is settled when
 * the link lets go.
 */
bool rds_peer_cancel(struct rds_peer *peer, struct rds_message *msg,
		     struct list_head *withdrawn)
{
	bool in_use = false;
	LIST_HEAD(retired);

	spin_lock(&peer->lock);
	if (msg->place != RDS_MESSAGE_LOOSE) {
		msg->canceled = true;
		in_use = msg->place == RDS_MESSAGE_UNACKED &&
			 (rds_message_has_operation(msg) || msg->zerocopy);
		if (!in_use)
			rds_peer_retire(peer, msg, RDS_RDMA_CANCELED, &retired);
	}
	spin_unlock(&peer->lock);
	list_splice(&retired, withdrawn);
	return in_use;
}

/* @link is closed: what it did not get acknowledged is unsent again. */
void rds_peer_rewind(struct rds_peer *peer, struct rds_link *link)
{
	struct rds_message *msg, *next;
	LIST_HEAD(retired);

	spin_lock(&peer->lock);
	rds_link_restore_kept(link);
	list_for_each_entry_safe(msg, next, &peer->unacked, node) {
		if (rds_message_has_operation(msg))
			rds_link_cut_operations(link, msg, &retired);
		else if ((msg->header.seq <= link->acked && !msg->asked) || msg->canceled)
			rds_peer_retire(peer, msg, RDS_RDMA_SUCCESS, &retired);
	}
	list_for_each_entry(msg, &peer->unacked, node) {
		msg->place = RDS_MESSAGE_UNSENT;
		msg->acked = msg->header.seq <= link->acked;
		rds_peer_add_backlog(peer, rds_message_weight(msg));
	}
	list_splice_init(&peer->unacked, &peer->unsent);
	peer->journal.unacked = 0;
	WRITE_ONCE(peer->declines, 0);
	rds_peer_unlock_and_settle(peer, &retired);
}

/* The other end also says that nothing was delivered when it has forgotten us and met us anew,
 * as after our address had moved away and back. A carried operation may have run before that.
 */
static bool rds_message_is_cleared(const struct rds_message *msg, const struct rds_greeting *known)
{
	return known && known->delivered < msg->doubt &&
	       (known->delivered || !rds_message_needs(msg));
}

/* Another host, or another life of the same one, now has the peer's address. A message that
 * was transmitted may have been read by the old one, so it is never replayed. An operation
 * has a cookie of the old one, which must not be tried on the new one's memory.
 */
void rds_peer_drop_stale(struct rds_peer *peer, struct list_head *retired)
{
	struct rds_message *msg, *next;

	lockdep_assert_held(&peer->lock);
	list_for_each_entry_safe(msg, next, &peer->unsent, node) {
		if (!msg->transmitted && !rds_message_has_operation(msg))
			continue;
		rds_count(peer->rn, send_drop_restart);
		rds_peer_drop(peer, msg, RDS_DROP_RESTART, retired);
	}
}

/* Retires a message that an earlier link had taken, unless it is to be sent again.
 * @known is the other end's greeting, if that speaks of us.
 */
static void rds_peer_review(struct rds_peer *peer, struct rds_message *msg,
			    const struct rds_greeting *known, struct list_head *retired)
{
	if (msg->doubt && !rds_message_is_cleared(msg, known)) {
		rds_peer_drop(peer, msg, RDS_DROP_DOUBT, retired);
	} else if (known && known->delivered >= msg->header.seq) {
		rds_message_infer_receipt(msg, known->missed);
		if (rds_message_has_operation(msg))
			rds_peer_drop(peer, msg, RDS_DROP_DOUBT, retired);
		else
			rds_peer_retire(peer, msg, RDS_RDMA_SUCCESS, retired);
	} else if (msg->acked) {
		rds_peer_drop(peer, msg, RDS_DROP_DOUBT, retired);
	}
	msg->doubt = 0;
}

/* Lets @link send. @theirs is NULL on a base link. @restarted says that the other
 * end is not the one that we last sent to.
 */
void rds_peer_open(struct rds_peer *peer, struct rds_link *link,
		   const struct rds_greeting *theirs, bool restarted)
{
	bool knows_us = theirs && theirs->your_incarnation == peer->incarnation;
	struct rds_message *msg, *next;
	LIST_HEAD(retired);

	spin_lock(&peer->lock);
	WRITE_ONCE(peer->declines, theirs ? ~theirs->runs : ~0U);
	if (restarted)
		rds_peer_drop_stale(peer, &retired);
	list_for_each_entry_safe(msg, next, &peer->unsent, node) {
		if (msg->transmitted)
			rds_peer_review(peer, msg, knows_us ? theirs : NULL, &retired);
		if (msg->place == RDS_MESSAGE_UNSENT)
			rds_peer_retire_if_declined(peer, msg, &retired);
	}
	WRITE_ONCE(link->open, true);
	peer->journal.has_protocol = true;
	peer->journal.extended = theirs;
	rds_peer_unlock_and_settle(peer, &retired);
}

/* The peer is going. It has no link, and nothing queued that a socket waits for. */
void rds_peer_purge(struct rds_peer *peer)
{
	rds_sock_settle(&peer->unsent);
}
