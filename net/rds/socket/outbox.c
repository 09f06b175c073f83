// SPDX-License-Identifier: GPL-2.0
/* What a socket has sent and still answers for: its messages, their operations, and the reports
 * that it is owed. socket/sndbuf.c says how much of them there may be.
 */
#include "counters.h"
#include "memory/transfer.h"
#include "peer/peer.h"
#include "socket/sock.h"
#include "trace.h"

/* Beyond this many unread reports of one kind, sends wait as they do for the send buffer. */
#define RDS_MAX_REPORTS		65536

bool rds_outbox_takes_status(const struct rds_sock *rs)
{
	return READ_ONCE(rs->outbox.statuses.count) < RDS_MAX_REPORTS;
}

static bool rds_outbox_takes_reports(const struct rds_sock *rs)
{
	return rds_outbox_takes_status(rs) && READ_ONCE(rs->outbox.returns.count) < RDS_MAX_REPORTS;
}

/* Returns whether the socket is writable. The caller holds its lock. */
bool rds_outbox_poll(struct rds_sock *rs)
{
	return rds_outbox_takes_reports(rs) && rds_sndbuf_poll(rs);
}

static bool rds_outbox_has_room(struct rds_sock *rs, const struct rds_addr *to)
{
	lockdep_assert_held(&rs->lock);
	return rds_outbox_takes_reports(rs) && rds_sndbuf_has_room(rs, to);
}

static bool rds_outbox_check_room(struct rds_sock *rs, const struct rds_addr *to)
{
	bool has_room;

	spin_lock_bh(&rs->lock);
	has_room = rds_outbox_has_room(rs, to);
	spin_unlock_bh(&rs->lock);
	return has_room;
}

/* A send has found no room. Returns 0 when it is worth looking again. */
static int rds_outbox_wait(struct rds_sock *rs, const struct rds_addr *to, long *timeout)
{
	rds_count(rs->rn, send_queue_full);
	if (!*timeout)
		return -EAGAIN;
	return rds_wait_to_send(rs, *sk_sleep(&rs->sk), rds_outbox_check_room(rs, to), timeout);
}

/* Waits until a message may go to @to, which is an address of this host. It will take no room,
 * but a socket that has none for any host is not writable, and so sends nothing.
 */
int rds_outbox_admit_local(struct rds_sock *rs, const struct rds_addr *to, long *timeout)
{
	bool has_room;

	spin_lock_bh(&rs->lock);
	rds_sndbuf_note_send(rs, to);
	has_room = rds_outbox_has_room(rs, to);
	if (!has_room)
		rds_sndbuf_plan_retry(rs);
	spin_unlock_bh(&rs->lock);
	return has_room ? 0 : rds_outbox_wait(rs, to, timeout);
}

static int rds_outbox_preallocate(struct rds_sock *rs)
{
	struct rds_destination *destination = kmalloc_obj(*destination, GFP_KERNEL_ACCOUNT);

	if (!destination)
		return -ENOMEM;
	spin_lock_bh(&rs->lock);
	swap(destination, rs->sndbuf.preallocated);
	spin_unlock_bh(&rs->lock);
	kfree(destination);
	return 0;
}

static void rds_outbox_add_operation(struct rds_outbox *outbox, struct rds_transfer *transfer)
{
	if (!transfer)
		return;
	transfer->number = ++outbox->last_operation;
	list_add_tail(&transfer->sender_node, &outbox->operations);
}

static void rds_outbox_list(struct rds_sock *rs, struct rds_message *msg)
{
	lockdep_assert_held(&rs->lock);
	sock_hold(&rs->sk);
	msg->sender = &rs->sk;
	list_add_tail(&msg->sender_node, &rs->outbox.messages);
	rs->outbox.count++;
}

/* Charges @msg to the socket. After this has succeeded, the send must not fail. */
int rds_outbox_add(struct rds_sock *rs, struct rds_message *msg, long *timeout)
{
	const struct rds_addr *to = &msg->peer->id.remote;
	struct rds_outbox *outbox = &rs->outbox;

	for (;;) {
		bool has_room;
		int err;

		spin_lock_bh(&rs->lock);
		rds_sndbuf_note_send(rs, to);
		has_room = rds_outbox_has_room(rs, to);
		if (has_room && rds_sndbuf_charge(rs, to, msg))
			break;
		if (!has_room)
			rds_sndbuf_plan_retry(rs);
		spin_unlock_bh(&rs->lock);

		err = has_room ? rds_outbox_preallocate(rs) : rds_outbox_wait(rs, to, timeout);
		if (err)
			return err;
	}
	rds_outbox_list(rs, msg);
	rds_tokens_insert(rs, msg);
	rds_outbox_add_operation(outbox, msg->transfer);
	rds_outbox_add_operation(outbox, msg->atomic);

	/* These reports wait for the ack. */
	if (msg->receipt || msg->zerocopy)
		msg->header.flags |= RDS_FLAG_ACK_WANTED;
	spin_unlock_bh(&rs->lock);
	return 0;
}

/* The first of @segments has been added. The others go with it, as its bytes would have. */
void rds_outbox_add_segments(struct rds_sock *rs, struct list_head *segments)
{
	struct rds_message *first = list_first_entry(segments, struct rds_message, node);
	struct rds_message *segment = first;
	struct rds_send_usage usage = {};
	unsigned int count = 0;

	spin_lock_bh(&rs->lock);
	list_for_each_entry_continue(segment, segments, node) {
		segment->outgoing = true;
		segment->peer = first->peer;
		segment->flow = first->flow;
		rds_outbox_list(rs, segment);
		usage.payload += segment->header.len;
		usage.memory += segment->truesize;
		count++;
	}
	rds_sndbuf_charge_more(rs, list_last_entry(segments, struct rds_message, node), usage,
			       count);
	spin_unlock_bh(&rs->lock);
}

/* For SIOCOUTQ. Programs wait for it to be 0, so even empty messages must show. */
int rds_outbox_unacked(struct rds_sock *rs)
{
	size_t bytes;

	spin_lock_bh(&rs->lock);
	bytes = max_t(size_t, rs->sndbuf.total.payload, rs->outbox.count);
	spin_unlock_bh(&rs->lock);
	return min_t(size_t, bytes, INT_MAX);
}

static void rds_outbox_unlock(struct rds_sock *rs, bool wake_writers)
	__releases(&rs->lock)
{
	spin_unlock_bh(&rs->lock);
	if (wake_writers)
		rds_sock_wake(rs, EPOLLOUT | EPOLLWRNORM);
}

/* For a list of the outbox, or one that has been taken from it. */
bool rds_outbox_is_empty(struct rds_sock *rs, const struct list_head *list)
{
	bool empty;

	spin_lock_bh(&rs->lock);
	empty = list_empty(list);
	spin_unlock_bh(&rs->lock);
	return empty;
}

/* Takes over @report, which has its status, for one of the socket's queues. Returns true if it
 * was wanted, and so a reader is to be woken.
 */
bool rds_outbox_tell_locked(struct rds_sock *rs, struct rds_reports *queue,
			    struct rds_report *report)
{
	lockdep_assert_held(&rs->lock);
	if (rs->closed || (report->only_failure && report->status == RDS_RDMA_SUCCESS)) {
		kfree(report);
		return false;
	}
	list_add_tail(&report->node, &queue->list);
	WRITE_ONCE(queue->count, queue->count + 1);
	return true;
}

void rds_outbox_tell(struct rds_sock *rs, struct rds_reports *queue,
		     struct rds_report *report)
{
	bool wanted;

	spin_lock_bh(&rs->lock);
	wanted = rds_outbox_tell_locked(rs, queue, report);
	spin_unlock_bh(&rs->lock);
	if (wanted)
		rds_sock_wake(rs, EPOLLIN | EPOLLRDNORM);
}

/* For an operation that has its status. It is done with its pages before that is told. */
void rds_outbox_report(struct rds_sock *rs, struct rds_transfer *transfer)
{
	struct rds_report *report = transfer->report;

	trace_rds_key_use(rs->name.port, &transfer->op, transfer->token, transfer->status);
	rds_transfer_unpin(transfer);
	if (!report)
		return;
	report->status = transfer->status;
	transfer->report = NULL;
	rds_outbox_tell(rs, &rs->outbox.statuses, report);
}

/* Room comes before the status, and the status before the end of a fence. */
static void rds_outbox_end_operation(struct rds_sock *rs, struct rds_transfer *transfer)
{
	spin_lock_bh(&rs->lock);
	rds_outbox_unlock(rs, rds_sndbuf_credit_operation(rs, transfer));
	rds_outbox_report(rs, transfer);

	spin_lock_bh(&rs->lock);
	list_del(&transfer->sender_node);
	if (wq_has_sleeper(&rs->outbox.released))
		wake_up_all(&rs->outbox.released);
	spin_unlock_bh(&rs->lock);
}

/* Takes over an operation that went to another host, and has its status. */
void rds_sock_report(struct sock *sk, struct rds_transfer *transfer)
{
	rds_outbox_end_operation(rds_sk(sk), transfer);
	rds_transfer_free(transfer);
}

static bool rds_outbox_has_ended(struct rds_sock *rs, u64 last)
{
	struct rds_transfer *oldest;
	bool ended;

	spin_lock_bh(&rs->lock);
	oldest = list_first_entry_or_null(&rs->outbox.operations, struct rds_transfer, sender_node);
	ended = !oldest || oldest->number > last;
	spin_unlock_bh(&rs->lock);
	return ended;
}

/* Waits until the operations that were sent before the call have ended. */
int rds_outbox_fence(struct rds_sock *rs, long *timeout)
{
	u64 last;

	spin_lock_bh(&rs->lock);
	last = rs->outbox.last_operation;
	spin_unlock_bh(&rs->lock);

	if (rds_outbox_has_ended(rs, last))
		return 0;
	if (!*timeout)
		return -EAGAIN;
	return rds_wait_event(rs->outbox.released, rds_outbox_has_ended(rs, last), timeout);
}

/* Copies out up to @room of the oldest reports in @queue, and returns how many. @kinds may be
 * NULL.
 */
unsigned int rds_outbox_peek_reports(struct rds_sock *rs, struct rds_reports *queue,
				     struct rds_rdma_notify *reports, u8 *kinds, unsigned int room)
{
	struct rds_report *report;
	unsigned int count = 0;

	spin_lock_bh(&rs->lock);
	list_for_each_entry(report, &queue->list, node) {
		if (count == room)
			break;
		if (kinds)
			kinds[count] = report->kind;
		memset(&reports[count], 0, sizeof(*reports));
		reports[count].user_token = report->token;
		reports[count++].status = report->status;
	}
	spin_unlock_bh(&rs->lock);
	return count;
}

/* The application has the @count oldest. */
void rds_outbox_consume_reports(struct rds_sock *rs, struct rds_reports *queue, unsigned int count)
{
	bool was_full;

	spin_lock_bh(&rs->lock);
	was_full = !rds_outbox_takes_reports(rs);
	WRITE_ONCE(queue->count, queue->count - count);
	while (count--) {
		struct rds_report *report = list_first_entry(&queue->list, struct rds_report, node);

		list_del(&report->node);
		kfree(report);
	}
	rds_outbox_unlock(rs, was_full && rds_outbox_takes_reports(rs));
}

/* The socket is closed, so no report is added any more. */
void rds_outbox_drop_reports(struct rds_sock *rs)
{
	struct rds_report *report, *next;

	list_splice(&rs->outbox.returns.list, &rs->outbox.statuses.list);
	list_for_each_entry_safe(report, next, &rs->outbox.statuses.list, node)
		kfree(report);
}

/* Credits @msg, and those that follow it in @messages with the same sender. */
static void rds_outbox_credit(struct rds_sock *rs, struct rds_message *msg,
			      struct list_head *messages)
{
	bool wake_writers = false;

	spin_lock_bh(&rs->lock);
	list_for_each_entry_from(msg, messages, node) {
		if (msg->sender != &rs->sk)
			break;
		rs->outbox.count--;
		wake_writers |= rds_sndbuf_credit_message(rs, msg);
		rds_tokens_remove(rs, msg);
		if (msg->deadline)
			rds_deadline_remove(rs, msg->deadline);
		list_del_init(&msg->sender_node);
		if (msg->canceled)
			wake_up_all(&rs->outbox.released);
	}
	if (rs->closed && !rs->outbox.count) {
		rds_linger_uncharge(rs);
		wake_up_all(&rs->outbox.released);
	}
	rds_outbox_unlock(rs, wake_writers);
}

static void rds_outbox_report_all(struct rds_sock *rs, struct rds_message *msg)
{
	if (msg->transfer)
		rds_sock_report(&rs->sk, msg->transfer);
	if (msg->atomic)
		rds_sock_report(&rs->sk, msg->atomic);
	if (msg->receipt)
		rds_outbox_tell(rs, &rs->outbox.statuses, msg->receipt);
	if (msg->zerocopy)
		rds_zerocopy_settle(msg->zerocopy);
}

void rds_sock_settle(struct list_head *messages)
{
	struct rds_message *msg, *next;
	struct sock *credited = NULL;

	list_for_each_entry(msg, messages, node)
		if (msg->sender)
			rds_outbox_report_all(rds_sk(msg->sender), msg);

	list_for_each_entry(msg, messages, node) {
		if (msg->sender && msg->sender != credited)
			rds_outbox_credit(rds_sk(msg->sender), msg, messages);
		credited = msg->sender;
	}
	list_for_each_entry_safe(msg, next, messages, node) {
		if (msg->sender)
			rds_recycler_give(&rds_sk(msg->sender)->sent, msg,
					  READ_ONCE(msg->sender->sk_sndbuf));
		else
			rds_message_put(msg);
	}
	INIT_LIST_HEAD(messages);
}
