// SPDX-License-Identifier: GPL-2.0
/* What a socket has sent and still answers for: the send buffer, the reports on
 * its transfers, and taking messages back.
 */
#include "admin/counters.h"
#include "peer/peer.h"
#include "socket/sock.h"

/* Beyond these, sends wait as they do for the send buffer. */
#define RDS_MAX_PINNED		PFN_UP(SZ_64M)
#define RDS_MAX_REPORTS		65536
/* How long a cancel waits for a posted transfer before it breaks the link. */
#define RDS_CANCEL_PATIENCE	HZ

/* Whether any of the budgets is used to 1/@part or more. */
static bool rds_outbox_reaches(const struct rds_sock *rs, unsigned int part)
{
	size_t limit = rds_sock_send_limit(rs);

	return READ_ONCE(rs->outbox.payload) >= limit / part ||
	       READ_ONCE(rs->outbox.memory) >= rds_memory_limit(limit) / part ||
	       READ_ONCE(rs->outbox.pinned) >= RDS_MAX_PINNED / part;
}

/* A message of any size is let in as long as no limit has been reached yet. */
bool rds_outbox_has_room(const struct rds_sock *rs)
{
	return !rds_outbox_reaches(rs, 1) &&
	       READ_ONCE(rs->outbox.nr_reports) < RDS_MAX_REPORTS;
}

int rds_outbox_wait(struct rds_sock *rs, long *timeout)
{
	if (rds_outbox_has_room(rs))
		return 0;
	rds_count(rs->rn, send_queue_full);
	if (!*timeout)
		return -EAGAIN;
	return rds_wait_event(*sk_sleep(&rs->sk), rds_outbox_has_room(rs), timeout);
}

/* Charges @msg to the socket. After this, the send must not fail. */
int rds_outbox_add(struct rds_sock *rs, struct rds_message *msg, long *timeout)
{
	struct rds_outbox *outbox = &rs->outbox;

	spin_lock(&rs->lock);
	while (!rds_outbox_has_room(rs)) {
		int err;

		spin_unlock(&rs->lock);
		err = rds_outbox_wait(rs, timeout);
		if (err)
			return err;
		spin_lock(&rs->lock);
	}
	sock_hold(&rs->sk);
	msg->sender = &rs->sk;
	list_add_tail(&msg->sender_node, &outbox->messages);
	outbox->payload += msg->header.len;
	outbox->memory += msg->truesize;
	if (msg->transfer)
		outbox->pinned += msg->transfer->local.nr_pages;

	/* Ask early enough for the ack to be back before the buffer is full. */
	if (rds_outbox_reaches(rs, 2))
		msg->header.flags |= RDS_FLAG_ACK_WANTED;
	spin_unlock(&rs->lock);
	return 0;
}

/* Room only ever appears under the lock, so that is where a writer is noticed. */
static bool rds_outbox_lock(struct rds_sock *rs)
	__acquires(&rs->lock)
{
	spin_lock(&rs->lock);
	return rds_outbox_has_room(rs);
}

static void rds_outbox_unlock(struct rds_sock *rs, bool had_room)
	__releases(&rs->lock)
{
	bool wake = !had_room && rds_outbox_has_room(rs);

	spin_unlock(&rs->lock);
	if (wake)
		rds_sock_wake(rs, EPOLLOUT | EPOLLWRNORM);
}

/* Takes over a transfer that has its status, and gives back @charged pages. */
static void rds_outbox_finish(struct rds_sock *rs, struct rds_transfer *transfer,
			      unsigned int charged)
{
	bool wanted = transfer->status == RDS_RDMA_SUCCESS ?
		      transfer->report_success : transfer->report_failure;
	bool had_room;

	rds_unpin(&transfer->local);

	had_room = rds_outbox_lock(rs);
	rs->outbox.pinned -= charged;
	wanted &= !rs->closed;
	if (wanted) {
		list_add_tail(&transfer->report_node, &rs->outbox.reports);
		rs->outbox.nr_reports++;
	}
	rds_outbox_unlock(rs, had_room);

	if (wanted)
		rds_sock_wake(rs, EPOLLIN | EPOLLRDNORM);
	else
		rds_transfer_free(transfer);
}

/* For a transfer on this host, which was never charged. */
void rds_outbox_report(struct rds_sock *rs, struct rds_transfer *transfer)
{
	rds_outbox_finish(rs, transfer, 0);
}

void rds_sock_report(struct sock *sk, struct rds_transfer *transfer)
{
	rds_outbox_finish(rds_sk(sk), transfer, transfer->local.nr_pages);
}

/* Copies out up to @room of the oldest reports, and returns how many. */
unsigned int rds_outbox_take_reports(struct rds_sock *rs,
				     struct rds_rdma_notify *reports,
				     unsigned int room, bool peek)
{
	bool had_room = rds_outbox_lock(rs);
	struct rds_transfer *transfer, *next;
	unsigned int count = 0;

	list_for_each_entry_safe(transfer, next, &rs->outbox.reports, report_node) {
		if (count == room)
			break;
		memset(&reports[count], 0, sizeof(*reports));
		reports[count].user_token = transfer->token;
		reports[count++].status = transfer->status;
		if (peek)
			continue;
		list_del(&transfer->report_node);
		rs->outbox.nr_reports--;
		rds_transfer_free(transfer);
	}
	rds_outbox_unlock(rs, had_room);
	return count;
}

/* Credits the messages at the front of @messages that have the same sender, and
 * moves them to @credited.
 */
static void rds_outbox_credit(struct rds_sock *rs, struct list_head *messages,
			      struct list_head *credited)
{
	bool had_room = rds_outbox_lock(rs);
	struct rds_message *msg, *next;

	list_for_each_entry_safe(msg, next, messages, node) {
		if (msg->sender != &rs->sk)
			break;
		rs->outbox.payload -= msg->header.len;
		rs->outbox.memory -= msg->truesize;
		list_del_init(&msg->sender_node);
		list_move_tail(&msg->node, credited);
		if (msg->canceled)
			wake_up_all(&rs->outbox.released);
	}
	rds_outbox_unlock(rs, had_room);
}

void rds_sock_settle(struct list_head *messages)
{
	struct rds_message *msg, *next;
	LIST_HEAD(credited);

	list_for_each_entry(msg, messages, node)
		if (msg->transfer)
			rds_sock_report(msg->sender, msg->transfer);

	while (!list_empty(messages)) {
		msg = list_first_entry(messages, struct rds_message, node);
		if (msg->sender)
			rds_outbox_credit(rds_sk(msg->sender), messages, &credited);
		else
			list_move_tail(&msg->node, &credited);
	}
	list_for_each_entry_safe(msg, next, &credited, node)
		rds_message_put(msg);
}

/* Moves each message of @from to the front of @to, newest first, and calls
 * @visit on it with no lock held. The lists are the caller's own, but a message
 * can be settled at any time, so they too are under the socket's lock.
 *
 * A peer outlives the settling of its messages, so it is safe to hold here.
 */
static void rds_outbox_visit(struct rds_sock *rs, struct list_head *from,
			     struct list_head *to,
			     bool (*visit)(struct rds_peer *peer, struct rds_message *msg))
{
	spin_lock(&rs->lock);
	while (!list_empty(from)) {
		struct rds_message *msg;
		struct rds_peer *peer;
		bool keep;

		msg = rds_message_get(list_last_entry(from, struct rds_message, sender_node));
		peer = msg->peer;
		refcount_inc(&peer->refs);
		list_move(&msg->sender_node, to);
		spin_unlock(&rs->lock);

		keep = visit(peer, msg);
		rds_peer_put(peer);
		cond_resched();

		spin_lock(&rs->lock);
		if (!keep && !list_empty(&msg->sender_node))
			list_move(&msg->sender_node, &rs->outbox.messages);
		rds_message_put(msg);
	}
	spin_unlock(&rs->lock);
}

static bool rds_outbox_push(struct rds_peer *peer, struct rds_message *msg)
{
	if (READ_ONCE(msg->place) == RDS_MESSAGE_UNSENT)
		rds_peer_kick(peer, true);
	return true;
}

static bool rds_outbox_break_link(struct rds_peer *peer, struct rds_message *msg)
{
	rds_peer_post(peer, RDS_EVENT_RESET);
	return true;
}

static bool rds_outbox_all_settled(struct rds_sock *rs, struct list_head *messages)
{
	bool settled;

	spin_lock(&rs->lock);
	settled = list_empty(messages);
	spin_unlock(&rs->lock);
	return settled;
}

/* The newest go first, or a link could send a message whose predecessor is gone.
 * On return the adapter has let go of their buffers. It normally does so within
 * a round trip; if not, closing the link makes it, and that waits for no peer.
 */
static void rds_outbox_withdraw(struct rds_sock *rs, struct list_head *messages)
{
	LIST_HEAD(posted);
	LIST_HEAD(stuck);

	rds_outbox_visit(rs, messages, &posted, rds_peer_cancel);
	if (wait_event_timeout(rs->outbox.released, rds_outbox_all_settled(rs, &posted),
			       RDS_CANCEL_PATIENCE))
		return;
	rds_outbox_visit(rs, &posted, &stuck, rds_outbox_break_link);
	wait_event(rs->outbox.released, rds_outbox_all_settled(rs, &stuck));
}

/* Cancels what is unacknowledged for one port of one address; if NULL, for all. */
void rds_outbox_cancel(struct rds_sock *rs, const struct rds_endpoint *to)
{
	struct rds_message *msg, *next;
	LIST_HEAD(chosen);

	mutex_lock(&rs->cancel_lock);
	spin_lock(&rs->lock);
	list_for_each_entry_safe(msg, next, &rs->outbox.messages, sender_node)
		if (!to || (msg->header.dport == to->port &&
			    ipv6_addr_equal(&msg->peer->id.remote.ip, &to->addr.ip)))
			list_move_tail(&msg->sender_node, &chosen);
	spin_unlock(&rs->lock);

	rds_outbox_withdraw(rs, &chosen);
	mutex_unlock(&rs->cancel_lock);
}

void rds_outbox_close(struct rds_sock *rs)
{
	struct rds_transfer *transfer, *next;
	LIST_HEAD(pushed);

	/* A message that was only being held for packing still gets its chance. */
	rds_outbox_visit(rs, &rs->outbox.messages, &pushed, rds_outbox_push);
	rds_outbox_withdraw(rs, &pushed);

	list_for_each_entry_safe(transfer, next, &rs->outbox.reports, report_node)
		rds_transfer_free(transfer);
}
