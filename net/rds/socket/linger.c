// SPDX-License-Identifier: GPL-2.0
/* What happens to a socket's unacknowledged messages when the socket is closed.
 *
 * A program may send a message and exit at once, and the message should still arrive. So, as on
 * TCP, delivery goes on in the background, and close() waits for it only if SO_LINGER asks. But the
 * application's memory must be free when close() returns. The steps are:
 *
 * 1. Push out the messages that were held back for batching, and wait as SO_LINGER asks.
 * 2. Cancel the messages that use or offer the application's memory (socket/cancel.c).
 * 3. If any messages remain, charge them to the socket's user, and put the socket on the
 *    namespace's list. The socket is then lingering: it has no file and no port.
 * 4. A work item scans that list, and releases each socket whose messages have all completed. When
 *    net.rds.linger_ms has passed, it cancels the rest.
 *
 * If the user's limit does not allow step 3, close() waits briefly for the acks and then cancels.
 */
#include "counters.h"
#include "peer/upcall.h"
#include "settings.h"
#include "socket/sock.h"

/* The time between two scans of the lingering sockets. */
#define RDS_LINGER_INTERVAL	(HZ / 10)

/* Cancels any remaining messages, and detaches the socket from its transport. This runs exactly
 * once for every closed socket, whether or not it has lingered.
 */
static void rds_linger_cancel_rest(struct rds_sock *rs)
{
	rds_count_add(rs->rn, send_drop_linger, READ_ONCE(rs->outbox.count));
	rds_outbox_cancel(rs, NULL);
	rds_deadlines_exit(rs);
	if (rs->laddr)
		rds_sock_leave_transport(rs);
}

/* Returns a closed socket's charge to its user, as soon as its last message has completed. */
void rds_linger_uncharge(struct rds_sock *rs)
{
	lockdep_assert_held(&rs->lock);
	atomic_long_sub(rs->linger.charge, &rs->user->lingering);
	rs->linger.charge = 0;
}

/* A closed socket no longer counts against the limit on open files, so the memory of lingering
 * sockets has a limit of its own for each user. Returns false if the socket has no messages, or if
 * it would exceed that limit.
 */
static bool rds_linger_charge(struct rds_sock *rs)
{
	u64 limit = (u64)READ_ONCE(rds_settings.max_user_linger_kib) * SZ_1K;
	bool charged = false;
	unsigned long bytes;

	spin_lock_bh(&rs->lock);
	bytes = sizeof(*rs) + rs->sndbuf.total.memory;
	if (rs->outbox.count)
		charged = rds_add_within(&rs->user->lingering, bytes, min_t(u64, limit, LONG_MAX));
	if (charged)
		rs->linger.charge = bytes;
	spin_unlock_bh(&rs->lock);
	return charged;
}

/* A scan can hold the namespace's linger_lock for a long time, and close() must not wait for that.
 * So a socket first joins a lockless list, from which rds_linger_gather() moves it to the main one.
 */
static void rds_linger_begin(struct rds_sock *rs)
{
	rs->linger.deadline = jiffies + msecs_to_jiffies(READ_ONCE(rds_settings.linger_ms));
	sock_hold(&rs->sk);
	llist_add(&rs->linger.new_node, &rs->rn->newly_lingering);
	queue_delayed_work(system_dfl_wq, &rs->rn->linger_work, RDS_LINGER_INTERVAL);
}

static void rds_linger_gather(struct rds_net *rn)
{
	struct rds_sock *rs;

	lockdep_assert_held(&rn->linger_lock);
	llist_for_each_entry(rs, llist_del_all(&rn->newly_lingering), linger.new_node)
		list_add(&rs->linger.node, &rn->lingering);
}

static void rds_linger_end(struct rds_sock *rs)
{
	lockdep_assert_held(&rs->rn->linger_lock);
	rds_linger_cancel_rest(rs);
	list_del(&rs->linger.node);
	sock_put(&rs->sk);
}

static void rds_linger_scan(struct work_struct *work)
{
	struct rds_net *rn = container_of(work, struct rds_net, linger_work.work);
	struct rds_sock *rs, *next;

	mutex_lock(&rn->linger_lock);
	rds_linger_gather(rn);
	list_for_each_entry_safe(rs, next, &rn->lingering, linger.node) {
		if (!READ_ONCE(rs->outbox.count) || time_is_before_eq_jiffies(rs->linger.deadline))
			rds_linger_end(rs);
		cond_resched();
	}
	if (!list_empty(&rn->lingering))
		queue_delayed_work(system_dfl_wq, &rn->linger_work, RDS_LINGER_INTERVAL);
	mutex_unlock(&rn->linger_lock);
}

/* Waits for the socket's messages to complete. As on TCP, a process that exits does not wait. */
static void rds_linger_wait(struct rds_sock *rs, unsigned long timeout)
{
	if (!(current->flags & PF_EXITING))
		wait_event_interruptible_timeout(rs->outbox.released, !READ_ONCE(rs->outbox.count),
						 timeout);
}

/* Called at close, for steps 1 to 3 above. On return, no link uses the application's memory. */
void rds_linger_close(struct rds_sock *rs)
{
	bool so_linger = sock_flag(&rs->sk, SOCK_LINGER);

	if (so_linger && !rs->sk.sk_lingertime)
		rds_outbox_cancel(rs, NULL);
	rds_outbox_push(rs);
	if (so_linger)
		rds_linger_wait(rs, rs->sk.sk_lingertime);

	/* A zero-copy message cannot linger, so give a live host time to acknowledge it first. */
	wait_event_timeout(rs->outbox.released, !atomic_read(&rs->outbox.zerocopy_incomplete),
			   RDS_CANCEL_TIMEOUT);
	rds_outbox_keep_plain(rs);
	rds_zerocopy_wait(rs);
	rds_outbox_drop_reports(rs);

	if (rds_linger_charge(rs)) {
		rds_linger_begin(rs);
		return;
	}
	rds_linger_wait(rs, RDS_CANCEL_TIMEOUT);
	rds_linger_cancel_rest(rs);
}

/**
 * rds_sock_stop_lingering() - release the lingering sockets of a transport
 * @rn: the namespace
 * @transport: the transport whose peers are about to be stopped; no open socket uses it
 *
 * A lingering socket holds no reference to its transport, so that it cannot prevent an unload.
 * Instead, the transport's shutdown calls this function, which cancels those sockets' messages.
 *
 * Context: Process context. May sleep.
 */
void rds_sock_stop_lingering(struct rds_net *rn, const struct rds_transport *transport)
{
	struct rds_sock *rs, *next;
	bool found = false;

	mutex_lock(&rn->linger_lock);
	rds_linger_gather(rn);
	list_for_each_entry_safe(rs, next, &rn->lingering, linger.node) {
		if (rs->transport != transport)
			continue;
		rds_linger_end(rs);
		found = true;
	}
	mutex_unlock(&rn->linger_lock);

	/* The sockets are freed through RCU, and hold this module until then. Wait for that, since
	 * this module may be the next to be unloaded.
	 */
	if (found)
		rcu_barrier();
}

void rds_linger_net_init(struct rds_net *rn)
{
	mutex_init(&rn->linger_lock);
	INIT_LIST_HEAD(&rn->lingering);
	init_llist_head(&rn->newly_lingering);
	INIT_DELAYED_WORK(&rn->linger_work, rds_linger_scan);
}

void rds_linger_net_exit(struct rds_net *rn)
{
	cancel_delayed_work_sync(&rn->linger_work);
}
