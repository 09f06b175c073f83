// SPDX-License-Identifier: GPL-2.0
/* MSG_ZEROCOPY: when the application may change its buffer again.
 *
 * An ack or a cancel does not settle that. Packets that point into the buffer can still be in
 * a qdisc, or with a reader in another namespace, who would get its later contents. So TCP is
 * given the pages with a ubuf_info, as for its own zero-copy sends. The network stack then
 * copies a packet that stays in this host, and tells us when it has freed all the others.
 */
#include <linux/llist.h>

#include "socket/sock.h"

/* @ubuf counts the references: the message's until it is settled, the link's, and one for each
 * packet. The last may be dropped in any context. The socket is held until then.
 */
struct rds_zerocopy {
	struct ubuf_info ubuf;
	struct rds_sock *rs;
	struct rds_report *completion;
	struct mmpin charge;
	struct llist_node unused_node;

	/* Under the socket's lock. */
	struct list_head settled_node;
	bool unused;
};

static struct rds_zerocopy *rds_zerocopy(struct ubuf_info *ubuf)
{
	return container_of(ubuf, struct rds_zerocopy, ubuf);
}

/* Completions keep the order in which their messages were settled. */
static void rds_zerocopy_report_unused(struct rds_sock *rs)
{
	struct rds_zerocopy *zc, *next;

	lockdep_assert_held(&rs->lock);
	list_for_each_entry_safe(zc, next, &rs->outbox.lent, settled_node) {
		if (!zc->unused)
			break;
		rds_outbox_tell_locked(rs, &rs->outbox.returns, zc->completion);
		list_del(&zc->settled_node);
		kfree(zc);
		rs->outbox.zerocopy_reported++;
	}
	wake_up_all(&rs->outbox.released);
}

static void rds_zerocopy_finish(struct rds_zerocopy *zc)
{
	struct rds_sock *rs = zc->rs;

	mm_unaccount_pinned_pages(&zc->charge);
	spin_lock_bh(&rs->lock);
	zc->unused = true;
	rds_zerocopy_report_unused(rs);
	spin_unlock_bh(&rs->lock);
	rds_sock_wake(rs, EPOLLIN | EPOLLRDNORM);
	sock_put(&rs->sk);
}

static void rds_zerocopy_finish_all(struct work_struct *work)
{
	struct rds_net *rn = container_of(work, struct rds_net, zerocopy_work);
	struct llist_node *unused = llist_reverse_order(llist_del_all(&rn->zerocopy_unused));
	struct rds_zerocopy *zc, *next;

	llist_for_each_entry_safe(zc, next, unused, unused_node)
		rds_zerocopy_finish(zc);
}

static void rds_zerocopy_put(struct sk_buff *skb, struct ubuf_info *ubuf, bool success)
{
	struct rds_zerocopy *zc = rds_zerocopy(ubuf);
	struct rds_net *rn = zc->rs->rn;

	if (!refcount_dec_and_test(&ubuf->refcnt))
		return;
	/* The socket holds @rn and this module, and is freed only after a grace period. */
	rcu_read_lock();
	llist_add(&zc->unused_node, &rn->zerocopy_unused);
	queue_work(system_dfl_wq, &rn->zerocopy_work);
	rcu_read_unlock();
}

/* The kernel charges for the length and two pages, but each segment holds a page. */
static size_t rds_zerocopy_size(const struct iov_iter *from, size_t len)
{
	size_t pages = iov_iter_npages(from, INT_MAX);

	return pages > PFN_DOWN(len) + 2 ? (pages - 2) * PAGE_SIZE : len;
}

/* Returns NULL if there is no memory, or RLIMIT_MEMLOCK forbids it. The reference that comes
 * with it ends in rds_zerocopy_abort() or rds_zerocopy_settle().
 */
struct ubuf_info *rds_zerocopy_begin(struct rds_sock *rs, const struct iov_iter *from, size_t len,
				     u32 cookie)
{
	struct rds_zerocopy *zc = kzalloc_obj(*zc, GFP_KERNEL_ACCOUNT);

	if (!zc)
		return NULL;
	zc->completion = rds_report_alloc(cookie, RDS_KIND_OTHER);
	if (!zc->completion)
		goto free;
	if (mm_account_pinned_pages(&zc->charge, rds_zerocopy_size(from, len)))
		goto free_completion;

	rds_ubuf_set_callback(&zc->ubuf, rds_zerocopy_put);
	refcount_set(&zc->ubuf.refcnt, 1);
	zc->ubuf.flags = SKBFL_ZEROCOPY_FRAG | SKBFL_DONT_ORPHAN;
	sock_hold(&rs->sk);
	zc->rs = rs;
	atomic_inc(&rs->outbox.zerocopy_unsettled);
	return &zc->ubuf;

free_completion:
	kfree(zc->completion);
free:
	kfree(zc);
	return NULL;
}

/* The send has failed, and gets no completion. */
void rds_zerocopy_abort(struct ubuf_info *ubuf)
{
	struct rds_zerocopy *zc = rds_zerocopy(ubuf);

	mm_unaccount_pinned_pages(&zc->charge);
	atomic_dec(&zc->rs->outbox.zerocopy_unsettled);
	sock_put(&zc->rs->sk);
	kfree(zc->completion);
	kfree(zc);
}

/* The message will not be transmitted again. Usually no packet is left either. */
void rds_zerocopy_settle(struct ubuf_info *ubuf)
{
	struct rds_zerocopy *zc = rds_zerocopy(ubuf);
	struct rds_sock *rs = zc->rs;

	spin_lock_bh(&rs->lock);
	list_add_tail(&zc->settled_node, &rs->outbox.lent);
	rs->outbox.zerocopy_settled++;
	atomic_dec(&rs->outbox.zerocopy_unsettled);
	spin_unlock_bh(&rs->lock);
	if (refcount_dec_and_test(&ubuf->refcnt))
		rds_zerocopy_finish(zc);
}

static bool rds_zerocopy_has_reported(struct rds_sock *rs, u64 count)
{
	bool reported;

	spin_lock_bh(&rs->lock);
	reported = rs->outbox.zerocopy_reported >= count;
	spin_unlock_bh(&rs->lock);
	return reported;
}

/* For cancel and close, after which the buffers of all settled messages must be free. This waits
 * only for this host's own queues, and not for long if no signal could end it.
 */
void rds_zerocopy_wait(struct rds_sock *rs)
{
	bool killable = !(current->flags & (PF_EXITING | PF_KTHREAD));
	u64 settled;

	spin_lock_bh(&rs->lock);
	settled = rs->outbox.zerocopy_settled;
	spin_unlock_bh(&rs->lock);
	wait_event_killable_timeout(rs->outbox.released, rds_zerocopy_has_reported(rs, settled),
				    killable ? MAX_SCHEDULE_TIMEOUT : RDS_CANCEL_PATIENCE);
}

void rds_zerocopy_net_init(struct rds_net *rn)
{
	init_llist_head(&rn->zerocopy_unused);
	INIT_WORK(&rn->zerocopy_work, rds_zerocopy_finish_all);
}

void rds_zerocopy_net_exit(struct rds_net *rn)
{
	cancel_work_sync(&rn->zerocopy_work);
}
