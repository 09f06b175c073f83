// SPDX-License-Identifier: GPL-2.0
/* What becomes of a socket's unacknowledged messages when it is closed.
 *
 * As on TCP, close does not wait unless SO_LINGER asks for that, and delivery goes on in the
 * background. The socket lingers, with no port and no memory of the application's, until its
 * messages are acknowledged or net.rds.linger_ms has passed.
 */
#include "counters.h"
#include "peer/upcall.h"
#include "settings.h"
#include "socket/sock.h"

#define RDS_LINGER_ROUND	(HZ / 10)

/* Every socket comes here once, when it has no more use for links. */
static void rds_linger_give_up(struct rds_sock *rs)
{
	rds_count_add(rs->rn, send_drop_linger, READ_ONCE(rs->outbox.count));
	rds_outbox_cancel(rs, NULL);
	rds_deadlines_exit(rs);
	if (rs->home)
		rds_sock_leave_transport(rs);
}

/* The socket's last message has been settled. */
void rds_linger_uncharge(struct rds_sock *rs)
{
	lockdep_assert_held(&rs->lock);
	atomic_long_sub(rs->linger.charge, &rs->user->lingering);
	rs->linger.charge = 0;
}

/* A closed socket counts against no limit on files, so its user has a limit for it here. */
static bool rds_linger_charge(struct rds_sock *rs)
{
	u64 limit = (u64)READ_ONCE(rds_settings.max_user_linger_kib) * SZ_1K;
	unsigned long bytes;
	bool charged;

	spin_lock_bh(&rs->lock);
	bytes = sizeof(*rs) + rs->sndbuf.total.memory;
	charged = rs->outbox.count &&
		  rds_add_within(&rs->user->lingering, bytes, min_t(u64, limit, LONG_MAX));
	if (charged)
		rs->linger.charge = bytes;
	spin_unlock_bh(&rs->lock);
	return charged;
}

/* A round can be long, and close must not wait for it. So newcomers have a list with no lock. */
static void rds_linger_begin(struct rds_sock *rs)
{
	rs->linger.deadline = jiffies + msecs_to_jiffies(READ_ONCE(rds_settings.linger_ms));
	sock_hold(&rs->sk);
	llist_add(&rs->linger.new_node, &rs->rn->newly_lingering);
	queue_delayed_work(system_dfl_wq, &rs->rn->linger_round, RDS_LINGER_ROUND);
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
	rds_linger_give_up(rs);
	list_del(&rs->linger.node);
	sock_put(&rs->sk);
}

static void rds_linger_round(struct work_struct *work)
{
	struct rds_net *rn = container_of(work, struct rds_net, linger_round.work);
	struct rds_sock *rs, *next;

	mutex_lock(&rn->linger_lock);
	rds_linger_gather(rn);
	list_for_each_entry_safe(rs, next, &rn->lingering, linger.node) {
		if (!READ_ONCE(rs->outbox.count) || time_is_before_eq_jiffies(rs->linger.deadline))
			rds_linger_end(rs);
		cond_resched();
	}
	if (!list_empty(&rn->lingering))
		queue_delayed_work(system_dfl_wq, &rn->linger_round, RDS_LINGER_ROUND);
	mutex_unlock(&rn->linger_lock);
}

/* As on TCP, a process that exits waits for no peer. */
static void rds_linger_wait(struct rds_sock *rs, unsigned long timeout)
{
	if (!(current->flags & PF_EXITING))
		wait_event_interruptible_timeout(rs->outbox.released, !READ_ONCE(rs->outbox.count),
						 timeout);
}

/* On return, no link uses the application's memory any more. */
void rds_linger_close(struct rds_sock *rs)
{
	bool asked = sock_flag(&rs->sk, SOCK_LINGER);

	if (asked && !rs->sk.sk_lingertime)
		rds_outbox_cancel(rs, NULL);
	rds_outbox_push(rs);
	if (asked)
		rds_linger_wait(rs, rs->sk.sk_lingertime);

	/* A zero-copy message cannot linger, but a live host need not miss it for that. */
	wait_event_timeout(rs->outbox.released, !atomic_read(&rs->outbox.zerocopy_unsettled),
			   RDS_CANCEL_PATIENCE);
	rds_outbox_keep_plain(rs);
	rds_zerocopy_wait(rs);
	rds_outbox_drop_reports(rs);

	if (rds_linger_charge(rs)) {
		rds_linger_begin(rs);
		return;
	}
	rds_linger_wait(rs, RDS_CANCEL_PATIENCE);
	rds_linger_give_up(rs);
}

/* A lingering socket does not hold its transport, so that it cannot keep that from unloading. */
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
	/* Until they are freed they hold this module, which may be the next to be unloaded. */
	if (found)
		rcu_barrier();
}

void rds_linger_net_init(struct rds_net *rn)
{
	mutex_init(&rn->linger_lock);
	INIT_LIST_HEAD(&rn->lingering);
	init_llist_head(&rn->newly_lingering);
	INIT_DELAYED_WORK(&rn->linger_round, rds_linger_round);
}

void rds_linger_net_exit(struct rds_net *rn)
{
	cancel_delayed_work_sync(&rn->linger_round);
}
