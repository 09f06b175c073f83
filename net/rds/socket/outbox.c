// SPDX-License-Identifier: GPL-2.0
/* The outbox: a socket's record of what it has sent to other hosts, and of the reports that the
 * application has yet to read.
 *
 * A channel owns a message while it is being delivered. But the socket must still be able to find
 * the message in order to cancel it, and must know when its operations have ended. So:
 *
 * 1. rds_outbox_add() waits for room in the send buffer (socket/sndbuf.c), charges the message, and
 *    lists it and its operations in the outbox. The message takes a reference to the socket.
 * 2. The sender queues the message on its flow, and the channel transmits it.
 * 3. If a transfer ends ahead of its message, the channel calls rds_sock_report().
 * 4. When the message has been acknowledged, dropped or canceled, the channel calls
 *    rds_sock_complete(). That queues its reports, uncharges it and takes it off the list.
 * 5. recvmsg() peeks at the reports, copies them out, and then consumes them.
 *
 * Reports are allocated by the send that asks for them, so steps 3 and 4 cannot fail. The outbox's
 * lists are under the socket's lock.
 */
#include "counters.h"
#include "memory/transfer.h"
#include "peer/peer.h"
#include "socket/sock.h"
#include "trace.h"

/* With this many unread statuses or zero-copy completions, sends wait as for a full send buffer. */
#define RDS_MAX_REPORTS		65536

bool rds_outbox_has_status_room(const struct rds_sock *rs)
{
	return READ_ONCE(rs->outbox.statuses.count) < RDS_MAX_REPORTS;
}

static bool rds_outbox_has_report_room(const struct rds_sock *rs)
{
	return rds_outbox_has_status_room(rs) &&
	       READ_ONCE(rs->outbox.zerocopy_reports.count) < RDS_MAX_REPORTS;
}

/* Returns true if the socket is writable. The caller holds the socket's lock. */
bool rds_outbox_poll(struct rds_sock *rs)
{
	return rds_outbox_has_report_room(rs) && rds_sndbuf_poll(rs);
}

static bool rds_outbox_has_room(struct rds_sock *rs, const struct rds_addr *to)
{
	lockdep_assert_held(&rs->lock);
	return rds_outbox_has_report_room(rs) && rds_sndbuf_has_room(rs, to);
}

static bool rds_outbox_check_room(struct rds_sock *rs, const struct rds_addr *to)
{
	bool has_room;

	spin_lock_bh(&rs->lock);
	has_room = rds_outbox_has_room(rs, to);
	spin_unlock_bh(&rs->lock);
	return has_room;
}

/* Waits after a send has found no room for @to. Returns 0 once there has been room, but another
 * sender may take it first.
 */
static int rds_outbox_wait(struct rds_sock *rs, const struct rds_addr *to, long *timeout)
{
	rds_count(rs->rn, send_queue_full);
	if (!*timeout)
		return -EAGAIN;
	return rds_wait_to_send(rs, *sk_sleep(&rs->sk), rds_outbox_check_room(rs, to), timeout);
}

/* Waits until a message may be sent to @to, which is an address of this host. Such a message is
 * never charged to the send buffer. But a socket whose total or whose report queue is full is not
 * writable, and so must not send to this host either.
 */
int rds_outbox_admit_local(struct rds_sock *rs, const struct rds_addr *to, long *timeout)
{
	bool has_room;

	spin_lock_bh(&rs->lock);
	rds_sndbuf_note_send(rs, to);
	has_room = rds_outbox_has_room(rs, to);
	if (!has_room)
		rds_sndbuf_arm_retry(rs);
	spin_unlock_bh(&rs->lock);

	if (has_room)
		return 0;
	return rds_outbox_wait(rs, to, timeout);
}

/* Provides the spare destination that rds_sndbuf_charge() cannot allocate under the spinlock. */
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

/* Lists an operation, with a serial number that tells a fence whether it must wait for it. */
static void rds_outbox_add_operation(struct rds_outbox *outbox, struct rds_transfer *transfer)
{
	if (!transfer)
		return;
	transfer->fence_seq = ++outbox->last_operation;
	list_add_tail(&transfer->sender_node, &outbox->operations);
}

static void rds_outbox_add_message(struct rds_sock *rs, struct rds_message *msg)
{
	lockdep_assert_held(&rs->lock);
	sock_hold(&rs->sk);
	msg->sender = &rs->sk;
	list_add_tail(&msg->sender_node, &rs->outbox.messages);
	rs->outbox.count++;
}

/**
 * rds_outbox_add() - charge a message for another host to its socket
 * @rs: the sending socket
 * @msg: the message, with its peer, operations, receipt and tokens set
 * @timeout: the jiffies that the call may wait for room; updated
 *
 * This also sets the message's flow. Only completion undoes the charge, so after a success the
 * caller must queue the message on that flow.
 *
 * Context: Process context. May sleep. Takes the socket's lock.
 * Return: 0; -EAGAIN if there is no room and *@timeout is 0; -ETIMEDOUT, -ERESTARTSYS or -EPIPE if
 * the timeout, a signal or shutdown() ended the wait; or -ENOMEM.
 */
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
		if (has_room) {
			if (rds_sndbuf_charge(rs, to, msg))
				break;
			spin_unlock_bh(&rs->lock);
			err = rds_outbox_preallocate(rs);
		} else {
			rds_sndbuf_arm_retry(rs);
			spin_unlock_bh(&rs->lock);
			err = rds_outbox_wait(rs, to, timeout);
		}
		if (err)
			return err;
	}

	/* The message is charged, and the socket's lock is still held. */
	rds_outbox_add_message(rs, msg);
	rds_tokens_insert(rs, msg);
	rds_outbox_add_operation(outbox, msg->transfer);
	rds_outbox_add_operation(outbox, msg->atomic);

	/* A receipt or a zero-copy completion has to wait for the ack, so ask for a prompt one. */
	if (msg->receipt || msg->zerocopy)
		msg->header.flags |= RDS_FLAG_ACK_WANTED;
	spin_unlock_bh(&rs->lock);
	return 0;
}

/* Adds the rest of @segments, whose first message rds_outbox_add() has accepted. They need no room
 * of their own, just as the same bytes would not if they were part of that first message.
 */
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
		rds_outbox_add_message(rs, segment);
		usage.payload += segment->header.len;
		usage.memory += segment->truesize;
		count++;
	}
	rds_sndbuf_charge_more(rs, list_last_entry(segments, struct rds_message, node), usage,
			       count);
	spin_unlock_bh(&rs->lock);
}

/* Returns the value of SIOCOUTQ. Programs wait for it to reach 0, so it is never less than the
 * number of unacknowledged messages, even if they are empty.
 */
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

/* Tests a list that is under the socket's lock: one of the outbox's, or a cancel's private list. */
bool rds_outbox_is_empty(struct rds_sock *rs, const struct list_head *list)
{
	bool empty;

	spin_lock_bh(&rs->lock);
	empty = list_empty(list);
	spin_unlock_bh(&rs->lock);
	return empty;
}

/* Takes over @report, whose status is set, and appends it to @queue. The report is freed instead if
 * the socket is closed, or if it tells of a success and only failures were asked for.
 *
 * Returns true if the report was queued, in which case the caller should wake readers.
 */
bool rds_outbox_add_report_locked(struct rds_sock *rs, struct rds_reports *queue,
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

/* Takes over @report, queues it if it is wanted, and wakes readers. Takes the socket's lock. */
void rds_outbox_add_report(struct rds_sock *rs, struct rds_reports *queue,
			   struct rds_report *report)
{
	bool wanted;

	spin_lock_bh(&rs->lock);
	wanted = rds_outbox_add_report_locked(rs, queue, report);
	spin_unlock_bh(&rs->lock);
	if (wanted)
		rds_sock_wake(rs, EPOLLIN | EPOLLRDNORM);
}

/* Reports the status of an operation that has ended. Its pages are unpinned first, because the
 * application may reuse them as soon as it sees the status. May sleep.
 */
void rds_outbox_report(struct rds_sock *rs, struct rds_transfer *transfer)
{
	struct rds_report *report = transfer->report;

	trace_rds_key_use(rs->name.port, &transfer->op, transfer->token, transfer->status);
	rds_transfer_unpin(transfer);
	if (!report)
		return;
	report->status = transfer->status;
	transfer->report = NULL;
	rds_outbox_add_report(rs, &rs->outbox.statuses, report);
}

/**
 * rds_sock_report() - complete an operation that was sent to another host
 * @sk: the socket that sent it
 * @transfer: the operation, with its final status; this function frees it
 *
 * The order of the steps is visible to the application. One that reads the status must find the
 * room in the send buffer, and one that returns from a fence must find the status.
 *
 * Context: Takes the socket's lock, so the caller must not hold a channel's. May sleep if the
 * operation's pages are still pinned.
 */
void rds_sock_report(struct sock *sk, struct rds_transfer *transfer)
{
	struct rds_sock *rs = rds_sk(sk);
	bool wake_writers;

	spin_lock_bh(&rs->lock);
	wake_writers = rds_sndbuf_credit_operation(rs, transfer);
	rds_outbox_unlock(rs, wake_writers);

	rds_outbox_report(rs, transfer);

	spin_lock_bh(&rs->lock);
	list_del(&transfer->sender_node);
	if (wq_has_sleeper(&rs->outbox.released))
		wake_up_all(&rs->outbox.released);
	spin_unlock_bh(&rs->lock);

	rds_transfer_free(transfer);
}

/* Returns true if all operations with serial numbers up to @last have ended. */
static bool rds_outbox_has_ended(struct rds_sock *rs, u64 last)
{
	struct rds_transfer *oldest;
	bool ended;

	spin_lock_bh(&rs->lock);
	oldest = list_first_entry_or_null(&rs->outbox.operations, struct rds_transfer, sender_node);
	ended = !oldest || oldest->fence_seq > last;
	spin_unlock_bh(&rs->lock);
	return ended;
}

/* Waits until the operations that the socket sent before this call have ended. Returns 0, -EAGAIN
 * if *@timeout is 0 and some have not, -ETIMEDOUT or -ERESTARTSYS.
 */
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

/* Copies up to @room of the oldest reports in @queue to @reports, and their kinds to @kinds unless
 * that is NULL. Returns how many were copied. They stay queued, so that a receive which fails
 * afterwards loses none.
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
		reports[count].status = report->status;
		count++;
	}
	spin_unlock_bh(&rs->lock);
	return count;
}

/* Frees the @count oldest reports in @queue. The caller has held the socket's report_lock since it
 * peeked at them.
 */
void rds_outbox_consume_reports(struct rds_sock *rs, struct rds_reports *queue, unsigned int count)
{
	bool was_full;

	spin_lock_bh(&rs->lock);
	was_full = !rds_outbox_has_report_room(rs);
	WRITE_ONCE(queue->count, queue->count - count);
	while (count--) {
		struct rds_report *report = list_first_entry(&queue->list, struct rds_report, node);

		list_del(&report->node);
		kfree(report);
	}
	rds_outbox_unlock(rs, was_full && rds_outbox_has_report_room(rs));
}

/* Frees the unread reports of a closed socket. No more can be added, so this needs no lock. */
void rds_outbox_drop_reports(struct rds_sock *rs)
{
	struct rds_report *report, *next;

	list_splice(&rs->outbox.zerocopy_reports.list, &rs->outbox.statuses.list);
	list_for_each_entry_safe(report, next, &rs->outbox.statuses.list, node)
		kfree(report);
}

/* Uncharges @msg and takes it out of the outbox. So that a batch needs the lock only once, this
 * does the same for the messages that directly follow @msg in @messages and have the same sender.
 */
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

/* Queues every report that a completed message still owes, those of its operations first. */
static void rds_outbox_report_all(struct rds_sock *rs, struct rds_message *msg)
{
	if (msg->transfer)
		rds_sock_report(&rs->sk, msg->transfer);
	if (msg->atomic)
		rds_sock_report(&rs->sk, msg->atomic);
	if (msg->receipt)
		rds_outbox_add_report(rs, &rs->outbox.statuses, msg->receipt);
	if (msg->zerocopy)
		rds_zerocopy_complete(msg->zerocopy);
}

/**
 * rds_sock_complete() - return outgoing messages that a channel has finished with
 * @messages: the messages, linked by their @node, in the order in which they are to be reported
 *
 * The messages have been acknowledged, dropped or canceled, and any operation that is still on them
 * has its final status. They may belong to different sockets, or to none. This function queues
 * their reports, returns their space to the send buffers, drops the list's reference to each, and
 * leaves @messages empty. A message's flow may be freed along with it.
 *
 * Context: Takes sockets' locks, so the caller must not hold a channel's. May be called in softirq,
 * unless a message has an operation whose pages are still pinned, since unpinning may sleep.
 */
void rds_sock_complete(struct list_head *messages)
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
