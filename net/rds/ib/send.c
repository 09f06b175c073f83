// SPDX-License-Identifier: GPL-2.0
/* When a link sends, and what follows from its send completions.
 *
 * Whoever has something to send does the sending, in its own context. Usually a
 * message goes at once and asks for no completion. In a stream the frame asks for one,
 * and until that comes, further messages gather to share the next frame. So the
 * adapter sets the pace, and no message ever waits for a timer.
 */
#include "counters.h"
#include "ib/driver.h"
#include "ib/link.h"

/* How long an ack that nobody asked for waits for a frame to ride on. */
#define RDS_IB_TICK	(HZ / 5)
#define RDS_IB_SEND_ROUNDS	8
/* This is longer than the adapter's retries last. */
#define RDS_IB_STUCK_TIME	(5 * HZ)

static void rds_ib_check_posted(struct rds_ib_link *link)
{
	if (!link->sender.queue.error)
		return;
	link->sender.running = false;
	rds_link_fail(&link->core, RDS_CAUSE_FAULT);
}

static void rds_ib_send(struct rds_ib_link *link, bool push, bool signal)
{
	struct rds_ib_sendq *sq = &link->sender.queue;
	bool may_hold = !push && rds_link_is_streaming(&link->core);
	bool streaming = may_hold && rds_link_backlog(&link->core);

	while (rds_ib_has_work(link, may_hold && sq->in_flight) && rds_ib_pack(link))
		;
	if (!sq->chained && !sq->error)
		return;

	rds_ib_sendq_flush(sq, signal || streaming);
	rds_ib_tick_soon(link);
	rds_ib_check_posted(link);
}

/* First sends for those who have left. So that no caller is kept at that, the tick takes over. */
static void rds_ib_sender_unlock(struct rds_ib_link *link)
	__releases(&link->sender.lock)
{
	struct rds_ib_sender *sender = &link->sender;
	unsigned int rounds;

	for (rounds = 0; rounds < RDS_IB_SEND_ROUNDS; rounds++) {
		spin_unlock_bh(&sender->lock);
		/* Pairs with the barrier in rds_ib_kick(). */
		smp_mb();
		if (!atomic_read(&sender->kicked) || !spin_trylock_bh(&sender->lock))
			return;
		if (rds_flag_lower(&sender->kicked) && sender->running)
			rds_ib_send(link, false, false);
	}
	if (sender->running)
		mod_delayed_work(rds_ib_wq, &link->tick, 0);
	spin_unlock_bh(&sender->lock);
}

/* Returns 0 if @request will be finished; or else -ENOTCONN or -EBUSY. */
int rds_ib_send_request(struct rds_ib_link *link, struct ib_send_wr *wr,
			struct rds_ib_request *request)
{
	int err = -ENOTCONN;

	spin_lock_bh(&link->sender.lock);
	if (link->sender.running) {
		err = rds_ib_sendq_post_request(&link->sender.queue, wr, request);
		rds_ib_check_posted(link);
	}
	rds_ib_sender_unlock(link);
	return err;
}

/* If another has the lock, that one sees to what the caller has queued. */
void rds_ib_kick(struct rds_link *core, bool push)
{
	struct rds_ib_link *link = rds_ib_link(core);

	/* On PREEMPT_RT, waiting is what lends a preempted holder our priority. */
	if (push || IS_ENABLED(CONFIG_PREEMPT_RT)) {
		spin_lock_bh(&link->sender.lock);
	} else if (!spin_trylock_bh(&link->sender.lock)) {
		atomic_set_release(&link->sender.kicked, 1);
		/* Either we find the lock free, or its holder finds the flag. */
		smp_mb();
		if (!spin_trylock_bh(&link->sender.lock))
			return;
	}
	if (link->sender.running)
		rds_ib_send(link, push, false);
	rds_ib_sender_unlock(link);
}

/* By the receiver, whenever it has proof that the link is up. It kicks next. */
void rds_ib_send_start(struct rds_ib_link *link)
{
	struct rds_ib_sender *sender = &link->sender;

	if (link->core.established || READ_ONCE(link->core.failed))
		return;
	rds_link_greeting(&link->core, &sender->greeting);
	link->core.ifindex = link->id->route.addr.dev_addr.bound_dev_if;
	if (rds_link_established(&link->core)) {
		rds_link_fail(&link->core, RDS_CAUSE_REJECTED);
		return;
	}

	spin_lock_bh(&sender->lock);
	sender->greeting.frame_limit = RDS_IB_FRAME_LIMIT;
	sender->greeting_due = link->core.extended;
	sender->frame_limit = link->core.extended ? RDS_MIN_FRAME_LIMIT :
			      sizeof(struct rds_wire_base) + RDS_BASE_FRAGMENT;
	sender->running = true;
	rds_ib_sender_unlock(link);
}

void rds_ib_send_set_limit(struct rds_ib_link *link, u32 frame_limit)
{
	spin_lock_bh(&link->sender.lock);
	link->sender.frame_limit = min_t(u32, frame_limit, RDS_IB_FRAME_LIMIT);
	rds_ib_sender_unlock(link);
}

void rds_ib_send_stop(struct rds_ib_link *link)
{
	spin_lock_bh(&link->sender.lock);
	link->sender.running = false;
	rds_ib_sender_unlock(link);
}

/* The queue pair is gone, so only now is a failed transfer's memory safe to free. */
void rds_ib_send_destroy(struct rds_ib_link *link)
{
	rds_ib_sendq_destroy(&link->sender.queue);
	if (link->sender.parcel.msg)
		rds_message_put(link->sender.parcel.msg);
	net_zcopy_put(link->sender.parcel.zerocopy);
	if (link->sender.reply)
		rds_message_put(link->sender.reply);
	if (!link->culprit)
		return;
	rds_link_transfer_done(&link->core, link->culprit, link->culprit_status);
	rds_message_put(link->culprit);
}

/* Every request before position @end has succeeded. Returns false if it has stopped short, at a
 * transfer that cannot end in softirq.
 */
static bool rds_ib_send_retire(struct rds_ib_link *link, u32 end)
{
	struct rds_ib_sendq *sq = &link->sender.queue;
	struct rds_ib_mark tail = sq->tail;
	unsigned int signaled = 0;

	while (tail.slot != end) {
		struct rds_ib_slot *slot = &sq->slots[tail.slot % RDS_IB_SLOTS];

		rds_ib_sendq_unmap(sq, &tail, &slot->end);
		if (slot->ends_transfer && link->core.delivery.nowait &&
		    !rds_link_unpin_nowait(slot->msg)) {
			tail.slot--;
			break;
		}
		signaled += slot->signaled;
		if (slot->ends_transfer)
			rds_link_transfer_done(&link->core, slot->msg, RDS_RDMA_SUCCESS);
		if (slot->msg)
			rds_message_put(slot->msg);
		if (slot->request)
			rds_ib_request_finish(slot->request, 0);
	}

	spin_lock_bh(&link->sender.lock);
	if ((s32)(tail.mapping - sq->unsynced_reads) > 0)
		sq->unsynced_reads = tail.mapping;
	sq->tail = tail;
	sq->in_flight -= signaled;
	rds_ib_sender_unlock(link);
	return tail.slot == end;
}

static int rds_ib_transfer_status(enum ib_wc_status status)
{
	switch (status) {
	case IB_WC_REM_ACCESS_ERR:
	case IB_WC_REM_INV_REQ_ERR:
		return RDS_RDMA_REMOTE_ERROR;
	case IB_WC_WR_FLUSH_ERR:
	case IB_WC_RETRY_EXC_ERR:
	case IB_WC_RNR_RETRY_EXC_ERR:
		return RDS_RDMA_DROPPED;
	default:
		return RDS_RDMA_OTHER_ERROR;
	}
}

static int rds_ib_send_cause(enum ib_wc_status status)
{
	switch (status) {
	case IB_WC_WR_FLUSH_ERR:
		return RDS_CAUSE_UNKNOWN;
	case IB_WC_RETRY_EXC_ERR:
	case IB_WC_RNR_RETRY_EXC_ERR:
		return RDS_CAUSE_SILENCE;
	case IB_WC_REM_ACCESS_ERR:
		return RDS_CAUSE_BAD_KEY;
	case IB_WC_REM_INV_REQ_ERR:
	case IB_WC_REM_OP_ERR:
		return RDS_CAUSE_REJECTED;
	case IB_WC_BAD_RESP_ERR:
		return RDS_CAUSE_PROTOCOL;
	default:
		return RDS_CAUSE_FAULT;
	}
}

/* The first request of the only transfer that is outstanding, or else NULL. */
static struct rds_ib_slot *rds_ib_sole_transfer(struct rds_ib_sendq *sq)
{
	struct rds_ib_slot *first = NULL;
	u32 i;

	for (i = sq->tail.slot; i != sq->head.slot; i++) {
		struct rds_ib_slot *slot = &sq->slots[i % RDS_IB_SLOTS];

		if (first && slot->msg && slot->msg != first->msg)
			return NULL;
		if (!first && slot->msg)
			first = slot;
	}
	return first;
}

/* Only an answer from the other end proves that all before @slot got there. If the adapter
 * does not say which transfer was refused, each has an unknown outcome, as on any broken link.
 */
static void rds_ib_send_failed(struct rds_ib_link *link, struct rds_ib_slot *slot,
			       enum ib_wc_status error)
{
	struct rds_ib_sendq *sq = &link->sender.queue;
	int status = rds_ib_transfer_status(error);

	link->broken = true;
	rds_ib_send_stop(link);
	rds_link_fail(&link->core, rds_ib_send_cause(error));
	if (status == RDS_RDMA_DROPPED)
		return;

	if (status == RDS_RDMA_REMOTE_ERROR)
		rds_link_refused(&link->core);
	if (rds_ib_blames_exactly(sq->ib)) {
		if (status == RDS_RDMA_REMOTE_ERROR)
			rds_ib_send_retire(link, slot->end.slot - 1);
	} else if (status == RDS_RDMA_REMOTE_ERROR) {
		slot = error == IB_WC_REM_ACCESS_ERR ? rds_ib_sole_transfer(sq) : NULL;
	} else {
		slot = NULL;
	}
	if (slot && slot->msg) {
		link->culprit = rds_message_get(slot->msg);
		link->culprit_status = status;
	}
}

void rds_ib_send_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rds_ib_slot *slot = container_of(wc->wr_cqe, struct rds_ib_slot, cqe);
	struct rds_ib_link *link = cq->cq_context;

	if (link->broken)
		return;
	if (wc->status == IB_WC_SUCCESS)
		link->poller.unfinished = !rds_ib_send_retire(link, slot->end.slot);
	else if (link->core.delivery.nowait)
		link->poller.unfinished = true;
	else
		rds_ib_send_failed(link, slot, wc->status);
	if (!link->poller.unfinished)
		rds_count(link->core.rn, ib_tx_cq_event);
}

void rds_ib_tick_soon(struct rds_ib_link *link)
{
	if (!delayed_work_pending(&link->tick))
		queue_delayed_work(rds_ib_wq, &link->tick, RDS_IB_TICK);
}

/* After losses among fenced READs, Soft-RoCE's send queue can stop for good with no timer running.
 * A base link is left alone, since breaking it would fail its transfers.
 */
static void rds_ib_check_stuck(struct rds_ib_link *link)
{
	struct rds_ib_sender *sender = &link->sender;
	struct rds_ib_sendq *sq = &sender->queue;

	if (!rds_ib_is_soft_roce(sq->ib) || !link->core.extended)
		return;
	if (!sq->in_flight || sq->tail.slot != sender->tail_at_tick)
		sender->stuck_ticks = 0;
	else if (++sender->stuck_ticks > RDS_IB_STUCK_TIME / RDS_IB_TICK)
		rds_link_fail(&link->core, RDS_CAUSE_SILENCE);
	sender->tail_at_tick = sq->tail.slot;
}

/* While anyone waits on the other end a frame is kept going, which is how the adapter
 * notices a dead host. But only one: Soft-RoCE restarts its timer at every request.
 */
static void rds_ib_send_ticked(struct rds_ib_link *link)
{
	struct rds_ib_sender *sender = &link->sender;
	struct rds_link *core = &link->core;
	bool waiting = rds_link_is_waiting(core);
	bool heartbeat = waiting && !sender->queue.in_flight;

	if (heartbeat || rds_link_owes_ack(core))
		atomic_set(&core->ack_due, 1);
	sender->reminder_due = heartbeat && !core->extended && sender->last_framed &&
			       rds_link_has_unacked(core);
	rds_ib_send(link, false, heartbeat);
	rds_link_check_silence(core, sender->queue.in_flight);
	rds_ib_check_stuck(link);
	if (waiting || sender->queue.in_flight)
		rds_ib_tick_soon(link);
}

/* Ties up what a conversation left open. */
void rds_ib_tick(struct work_struct *work)
{
	struct rds_ib_link *link = container_of(work, struct rds_ib_link, tick.work);

	spin_lock_bh(&link->sender.lock);
	if (link->sender.running)
		rds_ib_send_ticked(link);
	rds_ib_sender_unlock(link);
}
