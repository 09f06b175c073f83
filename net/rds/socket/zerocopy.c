// SPDX-License-Identifier: GPL-2.0
/* MSG_ZEROCOPY: deciding when the application may change its buffer again.
 *
 * An ack or a cancel is not enough. Packets that point into the buffer can still be in a qdisc, or
 * with a reader in another namespace, who would then see the buffer's later contents. So TCP is
 * given the pages with a ubuf_info, as for its own zero-copy sends. The network stack then copies
 * any packet that stays on this host, and drops a reference as it frees each of the others.
 *
 * 1. sendmsg() calls rds_zerocopy_begin(), which charges the pages to RLIMIT_MEMLOCK.
 * 2. When the message completes, rds_zerocopy_complete() appends the send to the socket's pending
 *    list, and drops the message's reference.
 * 3. When the last reference has gone, the pages are uncharged and the send is marked as unused.
 * 4. Unused sends are reported from the head of the pending list, so the application gets its
 *    completions in the order of step 2.
 */
#include <linux/llist.h>

#include "socket/sock.h"

/**
 * struct rds_zerocopy - the state of one zero-copy send
 * @ubuf: counts the references: one for the message until it completes, one for a link that is
 *	sending it, and one for each packet
 * @rs: the sending socket, held until the references have gone
 * @completion: the report that returns the send's cookie to the application
 * @charge: the pages that are charged to RLIMIT_MEMLOCK
 * @unused_node: in the namespace's list of sends that wait for rds_zerocopy_finish_all()
 * @completed_node: in the socket's pending list, once the message has completed
 * @unused: no reference is left, so the application may have its buffer back
 *
 * The last reference may be dropped in any context. The struct is freed when its completion is
 * queued, or by rds_zerocopy_abort(). @completed_node and @unused are under the socket's lock.
 */
struct rds_zerocopy {
	struct ubuf_info ubuf;
	struct rds_sock *rs;
	struct rds_report *completion;
	struct mmpin charge;
	struct llist_node unused_node;
	struct list_head completed_node;
	bool unused;
};

static struct rds_zerocopy *rds_zerocopy(struct ubuf_info *ubuf)
{
	return container_of(ubuf, struct rds_zerocopy, ubuf);
}

/* Reports and frees the pending sends, up to the first whose buffer is still in use. */
static void rds_zerocopy_report_unused(struct rds_sock *rs)
{
	struct rds_zerocopy *zc, *next;

	lockdep_assert_held(&rs->lock);
	list_for_each_entry_safe(zc, next, &rs->outbox.zerocopy_pending, completed_node) {
		if (!zc->unused)
			break;
		rds_outbox_add_report_locked(rs, &rs->outbox.zerocopy_reports, zc->completion);
		list_del(&zc->completed_node);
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

/* The callback that drops a link's or a packet's reference. It can run in any context, even one
 * that may not take the socket's lock, so it leaves the rest to a work item.
 */
static void rds_zerocopy_put(struct sk_buff *skb, struct ubuf_info *ubuf, bool success)
{
	struct rds_zerocopy *zc = rds_zerocopy(ubuf);
	struct rds_net *rn = zc->rs->rn;

	if (!refcount_dec_and_test(&ubuf->refcnt))
		return;

	/* Once @zc is on the list, the work may drop the socket, which is what holds @rn and this
	 * module. But a socket is freed only after an RCU grace period, so both outlast this call.
	 */
	rcu_read_lock();
	llist_add(&zc->unused_node, &rn->zerocopy_unused);
	queue_work(system_dfl_wq, &rn->zerocopy_work);
	rcu_read_unlock();
}

/* Returns the length to charge. mm_account_pinned_pages() charges for the length plus two pages,
 * which is too little for a buffer of many small pieces, since each piece holds a whole page.
 */
static size_t rds_zerocopy_size(const struct iov_iter *from, size_t len)
{
	size_t pages = iov_iter_npages(from, INT_MAX);

	if (pages > PFN_DOWN(len) + 2)
		return (pages - 2) * PAGE_SIZE;
	return len;
}

/**
 * rds_zerocopy_begin() - set up a zero-copy send
 * @rs: the sending socket
 * @from: the application's buffer
 * @len: the length of the payload
 * @cookie: the value that the completion will return to the application
 *
 * Context: The sending process. May sleep.
 * Return: A ubuf_info with one reference, which the caller passes to rds_zerocopy_abort() or
 * rds_zerocopy_complete(); or NULL if there is no memory or RLIMIT_MEMLOCK would be exceeded.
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
	atomic_inc(&rs->outbox.zerocopy_incomplete);
	return &zc->ubuf;

free_completion:
	kfree(zc->completion);
free:
	kfree(zc);
	return NULL;
}

/* Undoes rds_zerocopy_begin() for a send that has failed. The application gets no completion. */
void rds_zerocopy_abort(struct ubuf_info *ubuf)
{
	struct rds_zerocopy *zc = rds_zerocopy(ubuf);

	mm_unaccount_pinned_pages(&zc->charge);
	atomic_dec(&zc->rs->outbox.zerocopy_incomplete);
	sock_put(&zc->rs->sk);
	kfree(zc->completion);
	kfree(zc);
}

/* Drops the reference of a message that will not be transmitted again. Usually no packet is left
 * either, and the completion is queued at once.
 */
void rds_zerocopy_complete(struct ubuf_info *ubuf)
{
	struct rds_zerocopy *zc = rds_zerocopy(ubuf);
	struct rds_sock *rs = zc->rs;

	spin_lock_bh(&rs->lock);
	list_add_tail(&zc->completed_node, &rs->outbox.zerocopy_pending);
	rs->outbox.zerocopy_completed++;
	atomic_dec(&rs->outbox.zerocopy_incomplete);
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

/* Waits until the buffers of all messages that have completed so far are unused, as a cancel and
 * close() promise. The wait depends only on this host's own packet queues. It has a timeout only
 * for a caller that no signal could kill: an exiting process or a kernel thread.
 */
void rds_zerocopy_wait(struct rds_sock *rs)
{
	bool killable = !(current->flags & (PF_EXITING | PF_KTHREAD));
	u64 completed;

	spin_lock_bh(&rs->lock);
	completed = rs->outbox.zerocopy_completed;
	spin_unlock_bh(&rs->lock);
	wait_event_killable_timeout(rs->outbox.released, rds_zerocopy_has_reported(rs, completed),
				    killable ? MAX_SCHEDULE_TIMEOUT : RDS_CANCEL_TIMEOUT);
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
