// SPDX-License-Identifier: GPL-2.0
/* A peer's outgoing messages, from their number to their ack.
 *
 * A message waits on the unsent queue until a link takes it, and then on the
 * unacked queue. When the link breaks, the unacked go back to the front of the
 * unsent, in order, and the receiver discards those that it already has.
 *
 * A transfer cannot be discarded like that, so none is ever run twice. Once it
 * has an outcome it is taken off its message, which carries on as a plain one.
 * If a link breaks first, the outcome is unknown and both are dropped. There is
 * one exception. An adapter that refuses a transfer runs nothing behind it, unless
 * what it refused was the repeat of a READ that it had served before. In that case
 * a later WRITE can have run only if the READ's message, or a later one, arrived:
 * transports see to that. So what was behind a refused transfer is only in doubt,
 * and runs on the next link if its greeting shows that no such message did.
 *
 * Messages leave by way of a private list, and are settled with their sockets
 * after the lock is dropped.
 */
#include "admin/counters.h"
#include "admin/sysctl.h"
#include "memory/transfer.h"
#include "peer/peer.h"

static size_t rds_message_weight(const struct rds_message *msg)
{
	return RDS_MESSAGE_HEAD_MAX + msg->header.len +
	       (msg->transfer ? msg->transfer->local.len : 0);
}

static bool rds_transfer_is(const struct rds_message *msg,
			    enum rds_transfer_state state)
{
	return msg->transfer && msg->transfer->state == state;
}

static unsigned int *rds_peer_tally(struct rds_peer *peer,
				    const struct rds_message *msg)
{
	return msg->sender ? &peer->nr_messages : &peer->nr_pongs;
}

static void rds_peer_add_backlog(struct rds_peer *peer, ssize_t bytes)
{
	lockdep_assert_held(&peer->lock);
	WRITE_ONCE(peer->backlog, peer->backlog + bytes);
}

/* The commit point of a send. Takes over the caller's reference to @msg. */
void rds_peer_send(struct rds_peer *peer, struct rds_message *msg)
{
	spin_lock(&peer->lock);
	msg->header.seq = peer->next_seq++;
	msg->place = RDS_MESSAGE_UNSENT;
	list_add_tail(&msg->node, &peer->unsent);
	rds_peer_add_backlog(peer, rds_message_weight(msg));
	(*rds_peer_tally(peer, msg))++;
	spin_unlock(&peer->lock);

	rds_count(peer->rn, send_queued);
	rds_peer_kick(peer, false);
}

/* @status is for a transfer that is still on the message. */
static void rds_peer_retire(struct rds_peer *peer, struct rds_message *msg,
			    int status, struct list_head *retired)
{
	lockdep_assert_held(&peer->lock);
	if (msg->place == RDS_MESSAGE_UNSENT)
		rds_peer_add_backlog(peer, -rds_message_weight(msg));
	if (msg->transfer)
		msg->transfer->status = msg->canceled ? RDS_RDMA_CANCELED : status;
	msg->place = RDS_MESSAGE_LOOSE;
	list_move_tail(&msg->node, retired);
	(*rds_peer_tally(peer, msg))--;
}

static void rds_peer_unlock_and_settle(struct rds_peer *peer,
				       struct list_head *retired)
	__releases(&peer->lock)
{
	spin_unlock(&peer->lock);
	if (!list_empty(retired))
		rds_sock_settle(retired);
}

/* A base peer acknowledges only on request, so ask at intervals. */
static bool rds_link_ack_interval_over(struct rds_link *link, u32 len)
{
	link->unrequested_bytes += len;
	return ++link->unrequested_packets > READ_ONCE(rds_settings.max_unacked_packets) ||
	       link->unrequested_bytes >= READ_ONCE(rds_settings.max_unacked_bytes);
}

static void rds_link_fill_header(struct rds_link *link, struct rds_message *msg,
				 struct rds_header *header)
{
	*header = msg->header;
	if (msg->transmitted) {
		rds_count(link->rn, send_resent);
		header->flags |= RDS_FLAG_RESENT | RDS_FLAG_ACK_WANTED;
	}
	if (link->extended)
		return;
	if (rds_link_ack_interval_over(link, header->len))
		header->flags |= RDS_FLAG_ACK_WANTED;
	if (header->flags & RDS_FLAG_ACK_WANTED) {
		link->unrequested_packets = 0;
		link->unrequested_bytes = 0;
	}
}

/* Hands the link the next message, with a reference, unless it is longer than
 * @max_len. If the message has a transfer, that stays on it until the link
 * calls rds_link_transfer_done() or is closed.
 */
struct rds_message *rds_link_next(struct rds_link *link, u32 max_len,
				  struct rds_header *header)
{
	struct rds_peer *peer = link->peer;
	struct rds_message *msg;

	spin_lock(&peer->lock);
	msg = list_first_entry_or_null(&peer->unsent, struct rds_message, node);
	if (!msg || msg->header.len > max_len || !link->open ||
	    READ_ONCE(link->failed)) {
		spin_unlock(&peer->lock);
		return NULL;
	}
	rds_link_fill_header(link, msg, header);
	rds_peer_add_backlog(peer, -rds_message_weight(msg));
	list_move_tail(&msg->node, &peer->unacked);
	msg->place = RDS_MESSAGE_UNACKED;
	msg->transmitted = true;
	if (msg->transfer)
		msg->transfer->state = RDS_TRANSFER_POSTED;
	link->last_sent = header->seq;
	rds_message_get(msg);
	spin_unlock(&peer->lock);
	return msg;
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

/* An ack can overtake the completion of a transfer, and then waits for it. */
static void rds_link_retire_acked(struct rds_link *link, struct list_head *retired)
{
	struct rds_peer *peer = link->peer;
	struct rds_message *msg, *next;

	list_for_each_entry_safe(msg, next, &peer->unacked, node) {
		if (msg->header.seq > link->acked || msg->transfer)
			break;
		rds_peer_retire(peer, msg, RDS_RDMA_SUCCESS, retired);
	}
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
	link->acked = ack;
	peer->progressed = true;
	rds_link_retire_acked(link, &retired);
	rds_peer_unlock_and_settle(peer, &retired);
	return 0;
}
EXPORT_SYMBOL_GPL(rds_link_acked);

/* The adapter is done with the transfer of @msg. Any failure ends the link. */
void rds_link_transfer_done(struct rds_link *link, struct rds_message *msg,
			    int status)
{
	struct rds_transfer *finished = NULL;
	struct rds_peer *peer = link->peer;
	LIST_HEAD(retired);

	spin_lock(&peer->lock);
	peer->progressed = true;
	if (status == RDS_RDMA_REMOTE_ERROR)
		link->refused = msg->header.seq;
	if (status != RDS_RDMA_SUCCESS || msg->silent || msg->canceled) {
		rds_peer_retire(peer, msg, status, &retired);
	} else {
		swap(finished, msg->transfer);
		finished->status = status;
	}
	rds_link_retire_acked(link, &retired);
	spin_unlock(&peer->lock);

	if (finished)
		rds_sock_report(msg->sender, finished);
	rds_sock_settle(&retired);
}
EXPORT_SYMBOL_GPL(rds_link_transfer_done);

/* Withdraws a message. Returns true if the adapter still has its transfer; then
 * the message is settled when the adapter lets go.
 */
bool rds_peer_cancel(struct rds_peer *peer, struct rds_message *msg)
{
	bool posted = false;
	LIST_HEAD(retired);

	spin_lock(&peer->lock);
	if (msg->place != RDS_MESSAGE_LOOSE) {
		msg->canceled = true;
		posted = rds_transfer_is(msg, RDS_TRANSFER_POSTED);
		if (!posted)
			rds_peer_retire(peer, msg, RDS_RDMA_CANCELED, &retired);
	}
	rds_peer_unlock_and_settle(peer, &retired);
	return posted;
}

/* Decides about a transfer that was still posted when its link was closed. */
static void rds_link_cut_transfer(struct rds_link *link, struct rds_message *msg,
				  struct list_head *retired)
{
	bool arrived = msg->header.seq <= link->acked;

	if (arrived && msg->transfer->write) {
		rds_peer_retire(link->peer, msg, RDS_RDMA_SUCCESS, retired);
	} else if (!arrived && link->refused && link->extended && !msg->canceled) {
		msg->transfer->state = RDS_TRANSFER_IN_DOUBT;
		msg->transfer->behind = link->refused;
	} else {
		rds_peer_retire(link->peer, msg, RDS_RDMA_DROPPED, retired);
	}
}

/* @link is closed: what it did not get acknowledged is unsent again. */
void rds_peer_rewind(struct rds_peer *peer, struct rds_link *link)
{
	struct rds_message *msg, *next;
	LIST_HEAD(retired);

	spin_lock(&peer->lock);
	list_for_each_entry_safe(msg, next, &peer->unacked, node) {
		if (msg->transfer)
			rds_link_cut_transfer(link, msg, &retired);
		else if (msg->header.seq <= link->acked)
			rds_peer_retire(peer, msg, RDS_RDMA_SUCCESS, &retired);
	}
	list_for_each_entry(msg, &peer->unacked, node) {
		msg->place = RDS_MESSAGE_UNSENT;
		rds_peer_add_backlog(peer, rds_message_weight(msg));
	}
	list_splice_init(&peer->unacked, &peer->unsent);
	rds_peer_unlock_and_settle(peer, &retired);
}

/* Whether to send again a message that an earlier link had taken. */
static bool rds_peer_resends(struct rds_peer *peer, const struct rds_message *msg,
			     bool restarted, const u64 *delivered)
{
	if (restarted) {
		/* It may have been read before the restart: never replay it. */
		rds_count(peer->rn, send_drop_restart);
		return false;
	}
	if (rds_transfer_is(msg, RDS_TRANSFER_IN_DOUBT))
		return delivered && *delivered < msg->transfer->behind;
	return !delivered || *delivered < msg->header.seq;
}

/* Lets @link send. @delivered points to the last number that the other end has
 * from us, if it could say; @restarted, if it is not the one we last sent to.
 */
void rds_peer_open(struct rds_peer *peer, struct rds_link *link, bool restarted,
		   const u64 *delivered)
{
	struct rds_message *msg, *next;
	LIST_HEAD(retired);

	spin_lock(&peer->lock);
	list_for_each_entry_safe(msg, next, &peer->unsent, node) {
		if (!msg->transmitted)
			break;
		if (!rds_peer_resends(peer, msg, restarted, delivered))
			rds_peer_retire(peer, msg, RDS_RDMA_DROPPED, &retired);
		else if (msg->transfer)
			msg->transfer->state = RDS_TRANSFER_WAITING;
	}
	link->open = true;
	rds_peer_unlock_and_settle(peer, &retired);
}

/* The peer is going. It has no link, and nothing queued but answers to pings. */
void rds_peer_purge(struct rds_peer *peer)
{
	rds_sock_settle(&peer->unsent);
}
