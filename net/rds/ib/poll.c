// SPDX-License-Identifier: GPL-2.0
/* Polling a link's completion queue: in softirq, so that no arrival waits for the scheduler, and
 * in a worker from the first completion that has to sleep until the queue is empty.
 *
 * It is polled here rather than by the RDMA core for that hand-over, and for two more reasons.
 * Waking readers, posting buffers and sending acks are done once for a batch of completions. And
 * closing must empty the queue at moments of its own choosing, with no other poller beside it, to
 * get shared buffers back.
 */
#include "counters.h"
#include "ib/link.h"
#include "ib/pool.h"

/* Completions, before other links get a turn. */
#define RDS_IB_POLL_BUDGET	(8 * RDS_IB_POLL_BATCH)

/* Returns how many completions the batch has. Fewer than a full one have emptied the queue. */
static unsigned int rds_ib_poll_batch(struct rds_ib_link *link)
{
	struct rds_ib_poller *poller = &link->poller;
	unsigned int count = RDS_IB_POLL_BATCH;

	if (!poller->unfinished) {
		count = max(ib_poll_cq(link->cq, RDS_IB_POLL_BATCH, poller->wcs), 0);
		if (count)
			rds_link_heard(&link->core);
		poller->nr_wcs = count;
		poller->next_wc = 0;
	}

	poller->unfinished = false;
	for (; poller->next_wc < poller->nr_wcs; poller->next_wc++) {
		struct ib_wc *wc = &poller->wcs[poller->next_wc];

		wc->wr_cqe->done(link->cq, wc);
		if (poller->unfinished)
			break;
	}
	rds_ib_recv_end_batch(link);
	return count;
}

/* Returns how many completions it took. There may be more if that is the whole budget. */
static unsigned int rds_ib_poll(struct rds_ib_link *link)
{
	unsigned int count, done = 0;

	do {
		count = rds_ib_poll_batch(link);
		done += count;
		rds_ib_kick(&link->core, false);
		rds_link_end_batch(&link->core);
	} while (count == RDS_IB_POLL_BATCH && done < RDS_IB_POLL_BUDGET &&
		 !link->poller.unfinished);
	return done;
}

static bool rds_ib_needs_worker(struct rds_ib_link *link)
{
	/* There, softirqs can preempt each other on a CPU, which irq_poll does not survive. */
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		return true;
	return link->poller.unfinished || rds_link_needs_worker(&link->core) ||
	       rds_ib_pool_is_overfull(link->pool);
}

/* Returns true if a completion has come that will cause no event. */
static bool rds_ib_arm(struct rds_ib_link *link)
{
	return ib_req_notify_cq(link->cq, IB_CQ_NEXT_COMP | IB_CQ_REPORT_MISSED_EVENTS) > 0;
}

static int rds_ib_poll_in_softirq(struct irq_poll *softirq, int budget)
{
	struct rds_ib_link *link = container_of(softirq, struct rds_ib_link, poller.softirq);
	struct rds_ib_poller *poller = &link->poller;
	int done = 0;

	spin_lock(&poller->lock);
	if (!poller->in_worker) {
		link->core.delivery.nowait = true;
		done = rds_ib_poll(link);
		link->core.delivery.nowait = false;
		WRITE_ONCE(poller->in_worker, rds_ib_needs_worker(link));
	}

	if (poller->in_worker) {
		queue_work(rds_ib_wq, &poller->worker);
		irq_poll_complete(softirq);
		done = min(done, budget - 1);
	} else if (done < budget) {
		irq_poll_complete(softirq);
		if (rds_ib_arm(link))
			irq_poll_sched(softirq);
	}
	spin_unlock(&poller->lock);
	return done;
}

/* On return with @in_worker set, the softirq is not receiving. */
static void rds_ib_choose_receiver(struct rds_ib_poller *poller, bool in_worker)
{
	spin_lock_bh(&poller->lock);
	WRITE_ONCE(poller->in_worker, in_worker);
	spin_unlock_bh(&poller->lock);
}

static void rds_ib_poll_in_worker(struct work_struct *work)
{
	struct rds_ib_link *link = container_of(work, struct rds_ib_link, poller.worker);

	if (READ_ONCE(link->closing))
		return;
	rds_ib_choose_receiver(&link->poller, true);
	if (READ_ONCE(link->connected))
		rds_ib_send_start(link);
	rds_link_catch_up(&link->core);

	if (rds_ib_poll(link) >= RDS_IB_POLL_BUDGET) {
		queue_work(rds_ib_wq, work);
		return;
	}
	rds_ib_choose_receiver(&link->poller, rds_ib_needs_worker(link));
	if (rds_ib_arm(link))
		queue_work(rds_ib_wq, work);
}

static void rds_ib_poll_interrupt(struct irq_work *work)
{
	irq_poll_sched(&container_of(work, struct rds_ib_poller, interrupt)->softirq);
}

/* Soft-RoCE calls this in a task. A softirq that was raised there would wait for ksoftirqd. */
void rds_ib_cq_ready(struct ib_cq *cq, void *context)
{
	struct rds_ib_link *link = context;

	rds_count(link->core.rn, ib_evt_handler_call);
	if (READ_ONCE(link->poller.in_worker))
		queue_work(rds_ib_wq, &link->poller.worker);
	else if (!in_interrupt())
		irq_work_queue(&link->poller.interrupt);
	else
		irq_poll_sched(&link->poller.softirq);
}

/* Enabling softirqs again runs this one at once. */
void rds_ib_busy_poll(struct rds_link *core)
{
	struct rds_ib_poller *poller = &rds_ib_link(core)->poller;

	local_bh_disable();
	if (!READ_ONCE(poller->in_worker))
		irq_poll_sched(&poller->softirq);
	local_bh_enable();
}

/* A link that dialled is first polled now. Frames may have come earlier, but only
 * the accept says which protocol they are in.
 */
void rds_ib_link_connected(struct rds_ib_link *link)
{
	WRITE_ONCE(link->connected, true);
	queue_work(rds_ib_wq, &link->poller.worker);
}

void rds_ib_poller_init(struct rds_ib_link *link)
{
	struct rds_ib_poller *poller = &link->poller;

	irq_poll_init(&poller->softirq, RDS_IB_POLL_BUDGET, rds_ib_poll_in_softirq);
	init_irq_work(&poller->interrupt, rds_ib_poll_interrupt);
	INIT_WORK(&poller->worker, rds_ib_poll_in_worker);
	spin_lock_init(&poller->lock);
	poller->in_worker = true;
}

/* Makes the channel's owner the receiver. */
void rds_ib_poller_stop(struct rds_ib_link *link)
{
	WRITE_ONCE(link->closing, true);
	cancel_work_sync(&link->poller.worker);
	rds_ib_choose_receiver(&link->poller, true);
}

/* By the owner, after that. */
void rds_ib_link_drain(struct rds_ib_link *link)
{
	rds_link_catch_up(&link->core);
	while (rds_ib_poll_batch(link) == RDS_IB_POLL_BATCH)
		;
	rds_link_end_batch(&link->core);
}

/* The completion queue and the connection manager's id have gone. */
void rds_ib_poller_exit(struct rds_ib_link *link)
{
	irq_work_sync(&link->poller.interrupt);
	irq_poll_disable(&link->poller.softirq);
	cancel_work_sync(&link->poller.worker);
}
