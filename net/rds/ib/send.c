// SPDX-License-Identifier: GPL-2.0
/* When a link sends, and what it does with send completions.
 *
 * A small message costs far less than the packet that carries it, so messages should share frames.
 * But waiting on a timer for more messages would add latency. Instead, the adapter sets the pace:
 *
 * 1. Whoever has something to send calls rds_ib_kick(), and sends in its own context.
 * 2. Usually the message goes out at once, in a frame that is not signaled.
 * 3. If the channel is streaming, the frame is signaled. Until it completes, further messages are
 *    held back unless they would fill a frame.
 * 4. The receiver kicks the link after each batch of completions, which sends what was held.
 *
 * A caller that finds the send lock taken normally does not wait. It sets a flag, and the holder
 * sends on its behalf after unlocking. So the lock must always be dropped with
 * rds_ib_sender_unlock().
 *
 * A periodic tick sends the acks that no frame has carried, and makes sure that the adapter notices
 * a dead host.
 *
 * The first completion with an error fails the link. If the error can be traced to one transfer,
 * the core is told of that when the link closes. The other outstanding transfers are left in doubt.
 */
#include "ib/driver.h"
#include "ib/link.h"

/* The tick's period, and so the longest that an unrequested ack waits for a frame to carry it. */
#define RDS_IB_TICK	(HZ / 5)
/* How often one caller sends on behalf of others before it leaves the rest to the tick. */
#define RDS_IB_SEND_ROUNDS	8
/* This is longer than the adapter's retries last, so a working queue pair would have failed. */
#define RDS_IB_STUCK_TIME	(5 * HZ)

/* Fails the link if a DMA mapping or ib_post_send() has failed. */
static void rds_ib_check_posted(struct rds_ib_link *link)
{
	if (!link->sender.queue.error)
		return;
	link->sender.running = false;
	rds_link_fail(&link->core, RDS_CAUSE_FAULT);
}

/* Packs and posts as many frames as are due and have room, under the send lock. With @push, no
 * message is held back for batching. With @signal, the last work request is signaled.
 */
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

/* Drops the send lock, and sends for any caller that found the lock taken. After a few rounds the
 * tick takes over, so that other senders cannot keep one caller here indefinitely.
 */
static void rds_ib_sender_unlock(struct rds_ib_link *link)
	__releases(&link->sender.lock)
{
	struct rds_ib_sender *sender = &link->sender;
	unsigned int rounds;

	for (rounds = 0; rounds < RDS_IB_SEND_ROUNDS; rounds++) {
		spin_unlock_bh(&sender->lock);
		/* Pairs with the barrier in rds_ib_kick(). */
		smp_mb();
		if (!atomic_read(&sender->kicked))
			return;
		/* A new holder will find the flag when it unlocks. */
		if (!spin_trylock_bh(&sender->lock))
			return;
		if (rds_flag_test_and_clear(&sender->kicked) && sender->running)
			rds_ib_send(link, false, false);
	}
	if (sender->running)
		mod_delayed_work(rds_ib_wq, &link->tick, 0);
	spin_unlock_bh(&sender->lock);
}

/**
 * rds_ib_send_request() - post a memory registration on a link's queue pair
 * @link: the link
 * @wr: the work request
 * @request: finished when @wr has completed, or when the queue pair has been destroyed
 *
 * Context: Takes the send lock. The caller keeps @link from being freed.
 * Return: 0 if @request will be finished, -ENOTCONN if the link is not up, or -EBUSY if its send
 * queue is full.
 */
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

/**
 * rds_ib_kick() - send whatever a link has due
 * @core: the link, which may already be closed
 * @push: do not hold messages back for batching
 *
 * If another caller holds the send lock, the work is left to that caller, unless @push is set.
 *
 * Context: Process or softirq context. The caller must not hold the channel's lock.
 */
void rds_ib_kick(struct rds_link *core, bool push)
{
	struct rds_ib_link *link = rds_ib_link(core);

	/* On PREEMPT_RT we always wait, so that a preempted holder inherits our priority. */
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

/* Tells the core that the link is established, and allows sending. The receiver calls this on any
 * evidence that the connection is up, and only the first call has an effect. Nothing is sent until
 * the receiver's next kick.
 */
void rds_ib_send_start(struct rds_ib_link *link)
{
	struct rds_ib_sender *sender = &link->sender;

	if (rds_link_is_established(&link->core) || rds_link_has_failed(&link->core))
		return;
	rds_link_greeting(&link->core, &sender->greeting);
	link->props.ifindex = link->id->route.addr.dev_addr.bound_dev_if;
	if (rds_link_established(&link->core, &link->props)) {
		rds_link_fail(&link->core, RDS_CAUSE_REJECTED);
		return;
	}

	spin_lock_bh(&sender->lock);
	sender->greeting.frame_limit = RDS_IB_FRAME_LIMIT;
	sender->greeting.direct = link->props.allows_posting;
	sender->greeting_due = link->core.extended;
	/* An extended peer's greeting may raise the limit. */
	if (link->core.extended)
		sender->frame_limit = RDS_MIN_FRAME_LIMIT;
	else
		sender->frame_limit = sizeof(struct rds_wire_base) + RDS_BASE_FRAGMENT;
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

/* Releases all that the sender holds, after the queue pair has been destroyed. A failed transfer is
 * reported only here, because until then the adapter might still use its memory.
 */
void rds_ib_send_destroy(struct rds_ib_link *link)
{
	rds_ib_sendq_destroy(&link->sender.queue);
	if (link->sender.out.msg)
		rds_message_put(link->sender.out.msg);
	net_zcopy_put(link->sender.out.zerocopy);
	if (link->sender.reply)
		rds_message_put(link->sender.reply);
	if (!link->failed_msg)
		return;
	rds_link_transfer_done(&link->core, link->failed_msg, link->failed_status);
	rds_message_put(link->failed_msg);
}

/* Releases the slots before position @end, whose work requests have all succeeded, and reports
 * their transfers. Returns false if it stopped early, at a transfer whose pages cannot be unpinned
 * in softirq.
 */
static bool rds_ib_send_retire(struct rds_ib_link *link, u32 end)
{
	struct rds_ib_sendq *sq = &link->sender.queue;
	struct rds_ib_mark tail = sq->tail;
	unsigned int signaled = 0;

	while (tail.slot != end) {
		struct rds_ib_slot *slot = &sq->slots[tail.slot % RDS_IB_SLOTS];

		rds_ib_sendq_unmap(sq, &tail, &slot->end);
		if (slot->ends_transfer && rds_link_is_nowait(&link->core)) {
			if (!rds_link_unpin_nowait(slot->msg)) {
				/* The worker resumes at this slot, but must not unmap it again. */
				tail.slot--;
				break;
			}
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
	if (signaled)
		link->sender.ack_in_flight = false;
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

/* If exactly one transfer is outstanding, returns its first slot. Otherwise returns NULL. */
static struct rds_ib_slot *rds_ib_only_transfer(struct rds_ib_sendq *sq)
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

/* Handles the first completion with an error, which the adapter has reported on @slot.
 *
 * Only a NAK from the other end proves that the work requests before @slot were carried out. If the
 * failed transfer cannot be identified, all outstanding transfers have an unknown outcome, as on
 * any broken link.
 */
static void rds_ib_send_failed(struct rds_ib_link *link, struct rds_ib_slot *slot,
			       enum ib_wc_status error)
{
	struct rds_ib_sendq *sq = &link->sender.queue;
	int status = rds_ib_transfer_status(error);

	link->tx_failed = true;
	rds_ib_send_stop(link);
	rds_link_fail(&link->core, rds_ib_send_cause(error));
	if (status == RDS_RDMA_DROPPED)
		return;

	if (status == RDS_RDMA_REMOTE_ERROR)
		rds_link_refused(&link->core);
	if (rds_ib_reports_failed_wr(sq->ib)) {
		if (status == RDS_RDMA_REMOTE_ERROR)
			rds_ib_send_retire(link, slot->end.slot - 1);
	} else if (error == IB_WC_REM_ACCESS_ERR) {
		/* @slot means nothing here, but only a transfer can cause an access error. */
		slot = rds_ib_only_transfer(sq);
	} else {
		slot = NULL;
	}
	if (slot && slot->msg) {
		link->failed_msg = rds_message_get(slot->msg);
		link->failed_status = status;
	}
}

/* The completion handler of every send work request, run by the link's receiver. Errors are always
 * left to the worker, because reporting transfers may sleep.
 */
void rds_ib_send_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rds_ib_slot *slot = container_of(wc->wr_cqe, struct rds_ib_slot, cqe);
	struct rds_ib_link *link = cq->cq_context;

	if (link->tx_failed)
		return;
	if (wc->status == IB_WC_SUCCESS)
		link->poller.unfinished = !rds_ib_send_retire(link, slot->end.slot);
	else if (rds_link_is_nowait(&link->core))
		link->poller.unfinished = true;
	else
		rds_ib_send_failed(link, slot, wc->status);
	if (!link->poller.unfinished)
		rds_link_count(&link->core, ib_tx_cq_event);
}

void rds_ib_tick_soon(struct rds_ib_link *link)
{
	if (!delayed_work_pending(&link->tick))
		queue_delayed_work(rds_ib_wq, &link->tick, RDS_IB_TICK);
}

/* After packet loss among fenced READs, Soft-RoCE's send queue can stop for good, with no timer
 * running and no error. Such a link is failed here. A base link is left alone, because breaking it
 * would fail its transfers.
 */
static void rds_ib_check_stuck(struct rds_ib_link *link)
{
	struct rds_ib_sender *sender = &link->sender;
	struct rds_ib_sendq *sq = &sender->queue;

	if (!rds_ib_is_soft_roce(sq->ib) || !link->core.extended)
		return;
	if (!sq->in_flight || sq->tail.slot != sender->tail_at_tick) {
		sender->stuck_ticks = 0;
	} else {
		sender->stuck_ticks++;
		if (sender->stuck_ticks > RDS_IB_STUCK_TIME / RDS_IB_TICK)
			rds_link_fail(&link->core, RDS_CAUSE_SILENCE);
	}
	sender->tail_at_tick = sq->tail.slot;
}

/* Sends the acks that are still owed, and checks that the other host is alive. The tick stops when
 * the link is idle, and traffic in either direction starts it again.
 *
 * An adapter notices a dead host only when a work request runs out of retries. So while anything
 * waits for the other end, each tick sends a signaled frame as a keepalive. It does not do so while
 * a signaled request is outstanding, because Soft-RoCE restarts its retry timer at every request.
 */
void rds_ib_tick(struct work_struct *work)
{
	struct rds_ib_link *link = container_of(work, struct rds_ib_link, tick.work);
	struct rds_ib_sender *sender = &link->sender;
	struct rds_link *core = &link->core;
	bool waiting, keepalive;

	spin_lock_bh(&sender->lock);
	if (!sender->running)
		goto unlock;

	waiting = rds_link_is_waiting(core);
	keepalive = waiting && !sender->queue.in_flight;
	if (keepalive || rds_link_owes_ack(core))
		rds_link_schedule_ack(core);
	sender->ack_request_due = keepalive && !core->extended && sender->last_framed &&
				  rds_link_has_unacked(core);
	rds_ib_send(link, false, keepalive);

	rds_link_check_silence(core, sender->queue.in_flight);
	rds_ib_check_stuck(link);
	if (waiting || sender->queue.in_flight)
		rds_ib_tick_soon(link);
unlock:
	rds_ib_sender_unlock(link);
}
