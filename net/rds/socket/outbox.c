// SPDX-License-Identifier: GPL-2.0
/* What a socket has sent and still answers for: the send buffer, and the reports
 * that it is owed.
 */
#include "counters.h"
#include "memory/transfer.h"
#include "peer/upcall.h"
#include "socket/sock.h"
#include "trace.h"

/* Beyond these, sends wait as they do for the send buffer. */
#define RDS_MAX_PINNED		PFN_UP(SZ_64M)
#define RDS_MAX_REPORTS		65536

/* Whether any of the budgets is used to 1/@part or more. */
static bool rds_outbox_reaches(const struct rds_sock *rs, unsigned int part)
{
	size_t limit = rds_sock_send_limit(rs);

	return READ_ONCE(rs->outbox.payload) >= limit / part ||
	       READ_ONCE(rs->outbox.memory) >= rds_memory_limit(limit) / part ||
	       READ_ONCE(rs->outbox.pinned) >= RDS_MAX_PINNED / part;
}

bool rds_outbox_takes_status(const struct rds_sock *rs)
{
	return READ_ONCE(rs->outbox.statuses.count) < RDS_MAX_REPORTS;
}

/* A message of any size is let in as long as no limit has been reached yet. */
bool rds_outbox_has_room(const struct rds_sock *rs)
{
	return !rds_outbox_reaches(rs, 1) && rds_outbox_takes_status(rs) &&
	       READ_ONCE(rs->outbox.returns.count) < RDS_MAX_REPORTS;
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

static void rds_outbox_add_operation(struct rds_outbox *outbox, struct rds_transfer *transfer)
{
	if (!transfer)
		return;
	outbox->pinned += transfer->local.nr_pages;
	transfer->number = ++outbox->last_operation;
	list_add_tail(&transfer->sender_node, &outbox->operations);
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
	outbox->count++;
	outbox->payload += msg->header.len;
	outbox->memory += msg->truesize;
	rds_outbox_add_operation(outbox, msg->transfer);
	rds_outbox_add_operation(outbox, msg->atomic);

	/* Ask if a report waits for the ack, or the buffer would fill before it came. */
	if (rds_outbox_reaches(rs, 2) || msg->receipt || msg->zerocopy)
		msg->header.flags |= RDS_FLAG_ACK_WANTED;
	spin_unlock(&rs->lock);
	return 0;
}

/* For SIOCOUTQ. Programs wait for it to be 0, so even empty messages must show. */
int rds_outbox_unacked(struct rds_sock *rs)
{
	size_t bytes;

	spin_lock(&rs->lock);
	bytes = max_t(size_t, rs->outbox.payload, rs->outbox.count);
	spin_unlock(&rs->lock);
	return min_t(size_t, bytes, INT_MAX);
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

/* For a list of the outbox, or one that has been taken from it. */
bool rds_outbox_is_empty(struct rds_sock *rs, const struct list_head *list)
{
	bool empty;

	spin_lock(&rs->lock);
	empty = list_empty(list);
	spin_unlock(&rs->lock);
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

	spin_lock(&rs->lock);
	wanted = rds_outbox_tell_locked(rs, queue, report);
	spin_unlock(&rs->lock);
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
	bool had_room = rds_outbox_lock(rs);

	rs->outbox.pinned -= transfer->local.nr_pages;
	rds_outbox_unlock(rs, had_room);
	rds_outbox_report(rs, transfer);

	spin_lock(&rs->lock);
	list_del(&transfer->sender_node);
	if (wq_has_sleeper(&rs->outbox.released))
		wake_up_all(&rs->outbox.released);
	spin_unlock(&rs->lock);
}

/* Takes over operations that went to another host, and have their status. */
void rds_sock_report(struct sock *sk, struct rds_transfer *transfer)
{
	struct rds_transfer *next;

	for (; transfer; transfer = next) {
		next = transfer->next;
		rds_outbox_end_operation(rds_sk(sk), transfer);
		rds_transfer_free(transfer);
	}
}

static bool rds_outbox_has_ended(struct rds_sock *rs, u64 last)
{
	struct rds_transfer *oldest;
	bool ended;

	spin_lock(&rs->lock);
	oldest = list_first_entry_or_null(&rs->outbox.operations, struct rds_transfer, sender_node);
	ended = !oldest || oldest->number > last;
	spin_unlock(&rs->lock);
	return ended;
}

/* Waits until the operations that were sent before the call have ended. */
int rds_outbox_fence(struct rds_sock *rs, long *timeout)
{
	u64 last;

	spin_lock(&rs->lock);
	last = rs->outbox.last_operation;
	spin_unlock(&rs->lock);

	if (rds_outbox_has_ended(rs, last))
		return 0;
	if (!*timeout)
		return -EAGAIN;
	return rds_wait_event(rs->outbox.released, rds_outbox_has_ended(rs, last), timeout);
}

/* Copies out up to @room of the oldest reports in @queue, and returns how many. */
unsigned int rds_outbox_peek_reports(struct rds_sock *rs, struct rds_reports *queue,
				     struct rds_rdma_notify *reports, unsigned int room)
{
	struct rds_report *report;
	unsigned int count = 0;

	spin_lock(&rs->lock);
	list_for_each_entry(report, &queue->list, node) {
		if (count == room)
			break;
		memset(&reports[count], 0, sizeof(*reports));
		reports[count].user_token = report->token;
		reports[count++].status = report->status;
	}
	spin_unlock(&rs->lock);
	return count;
}

/* The application has the @count oldest. */
void rds_outbox_consume_reports(struct rds_sock *rs, struct rds_reports *queue, unsigned int count)
{
	bool had_room = rds_outbox_lock(rs);

	WRITE_ONCE(queue->count, queue->count - count);
	while (count--) {
		struct rds_report *report = list_first_entry(&queue->list, struct rds_report, node);

		list_del(&report->node);
		kfree(report);
	}
	rds_outbox_unlock(rs, had_room);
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
	bool had_room = rds_outbox_lock(rs);

	list_for_each_entry_from(msg, messages, node) {
		if (msg->sender != &rs->sk)
			break;
		rs->outbox.count--;
		rs->outbox.payload -= msg->header.len;
		rs->outbox.memory -= msg->truesize;
		list_del_init(&msg->sender_node);
		if (msg->canceled)
			wake_up_all(&rs->outbox.released);
	}
	if (rs->closed && !rs->outbox.count) {
		rds_linger_uncharge(rs);
		wake_up_all(&rs->outbox.released);
	}
	rds_outbox_unlock(rs, had_room);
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
	list_for_each_entry_safe(msg, next, messages, node)
		rds_message_put(msg);
	INIT_LIST_HEAD(messages);
}
