// SPDX-License-Identifier: GPL-2.0
/* Polling a link's completion queue.
 *
 * A message should reach its socket without waiting for the scheduler, so polling starts in
 * softirq. But some completions need work that sleeps. So a link has two pollers, and one runs at a
 * time:
 *
 * 1. A completion event schedules the softirq poller, through irq_poll.
 * 2. The poller handles completions in batches. After each batch it reposts the receive buffers,
 *    sends what is due and wakes the readers. When the queue is empty, it arms the queue again.
 * 3. A handler that would have to sleep marks its completion as unfinished. The softirq poller then
 *    hands over to the worker, which runs that handler again.
 * 4. The worker polls until the queue is empty, and hands back unless the next step may sleep too.
 *
 * A new link starts with the worker. When the link closes, the channel's owner takes over from
 * both.
 *
 * ib_alloc_cq() would poll for us, but it offers neither the hand-over nor a hook at the end of a
 * batch. Closing must also empty the queue at exact points, with no other poller running, to get
 * the shared receive buffers back.
 */
#include "ib/link.h"
#include "ib/pool.h"

/* How many completions a link handles before it lets other links run. */
#define RDS_IB_POLL_BUDGET	(8 * RDS_IB_POLL_BATCH)

/* Polls and handles one batch, or resumes an unfinished one. Returns RDS_IB_POLL_BATCH if the queue
 * may hold more, and otherwise the number of completions polled.
 */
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

/* Returns how many completions it polled. If that is the whole budget, the queue may hold more. */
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
	/* On PREEMPT_RT, softirqs can preempt each other on a CPU, which breaks irq_poll. */
	if (IS_ENABLED(CONFIG_PREEMPT_RT))
		return true;
	return link->poller.unfinished || rds_link_needs_worker(&link->core) ||
	       rds_ib_pool_is_overfull(link->pool);
}

/* Arms the queue. Returns true if it already holds a completion, which will cause no event. */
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
		rds_link_begin_nowait(&link->core);
		done = rds_ib_poll(link);
		rds_link_end_nowait(&link->core);
		WRITE_ONCE(poller->in_worker, rds_ib_needs_worker(link));
	}

	if (poller->in_worker) {
		queue_work(rds_ib_wq, &poller->worker);
		irq_poll_complete(softirq);
		/* irq_poll would requeue a poller that has used its whole budget. */
		done = min(done, budget - 1);
	} else if (done < budget) {
		irq_poll_complete(softirq);
		if (rds_ib_arm(link))
			irq_poll_sched(softirq);
	}
	spin_unlock(&poller->lock);
	return done;
}

/* The softirq poller holds the lock while it polls, so after setting @in_worker it has stopped. */
static void rds_ib_set_in_worker(struct rds_ib_poller *poller, bool in_worker)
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
	rds_ib_set_in_worker(&link->poller, true);
	if (READ_ONCE(link->connected))
		rds_ib_send_start(link);
	rds_link_catch_up(&link->core);

	if (rds_ib_poll(link) >= RDS_IB_POLL_BUDGET) {
		queue_work(rds_ib_wq, work);
		return;
	}
	rds_ib_set_in_worker(&link->poller, rds_ib_needs_worker(link));
	if (rds_ib_arm(link))
		queue_work(rds_ib_wq, work);
}

static void rds_ib_poll_interrupt(struct irq_work *work)
{
	irq_poll_sched(&container_of(work, struct rds_ib_poller, interrupt)->softirq);
}

/* Handles a completion event. Soft-RoCE calls this from a task, where a softirq that we raised
 * would have to wait for ksoftirqd. An irq_work raises it from an interrupt instead.
 */
void rds_ib_comp_handler(struct ib_cq *cq, void *context)
{
	struct rds_ib_link *link = context;

	rds_link_count(&link->core, ib_evt_handler_call);
	if (READ_ONCE(link->poller.in_worker))
		queue_work(rds_ib_wq, &link->poller.worker);
	else if (!in_interrupt())
		irq_work_queue(&link->poller.interrupt);
	else
		irq_poll_sched(&link->poller.softirq);
}

/* Polls ahead of the interrupt. local_bh_enable() runs the scheduled softirq at once. */
void rds_ib_busy_poll(struct rds_link *core)
{
	struct rds_ib_poller *poller = &rds_ib_link(core)->poller;

	local_bh_disable();
	if (!READ_ONCE(poller->in_worker))
		irq_poll_sched(&poller->softirq);
	local_bh_enable();
}

/* Starts the worker once rdma_cm has established the connection. For a link that we dialled, this
 * is the first poll. Frames may have arrived earlier, but only the accept says which protocol they
 * are in.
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

/* Stops both pollers, which makes the channel's owner the link's receiver. */
void rds_ib_poller_stop(struct rds_ib_link *link)
{
	WRITE_ONCE(link->closing, true);
	cancel_work_sync(&link->poller.worker);
	rds_ib_set_in_worker(&link->poller, true);
}

/* Empties the completion queue. The channel's owner calls this after rds_ib_poller_stop(). */
void rds_ib_link_drain(struct rds_ib_link *link)
{
	rds_link_catch_up(&link->core);
	while (rds_ib_poll_batch(link) == RDS_IB_POLL_BATCH)
		;
	rds_link_end_batch(&link->core);
}

/* Waits for the pollers to finish. The completion queue and the id have been destroyed, so nothing
 * can schedule them again.
 */
void rds_ib_poller_exit(struct rds_ib_link *link)
{
	irq_work_sync(&link->poller.interrupt);
	irq_poll_disable(&link->poller.softirq);
	cancel_work_sync(&link->poller.worker);
}
