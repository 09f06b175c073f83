// SPDX-License-Identifier: GPL-2.0
/* Waiting for the user's allowance of pinned memory.
 *
 * The local memory of a transfer is pinned until the transfer ends, and counts against an allowance
 * that all of a user's sockets share (memory/user.c). When other transfers have used it up, a send
 * waits as it does for the send buffer, and the socket is not writable.
 *
 * But the pages that it waits for may be released by any socket of that user, whereas senders and
 * poll() sleep on their own socket's wait queue. So each socket has a wait queue entry that it adds
 * to the user's queue. The entry's callback removes it again, and passes the wake-up on to the
 * socket.
 */
#include "counters.h"
#include "socket/sock.h"

static int rds_allowance_wake(wait_queue_entry_t *wait, unsigned int mode, int sync, void *key)
{
	struct rds_sock *rs = container_of(wait, struct rds_sock, allowance_wait);

	list_del_init_careful(&wait->entry);
	rds_sock_wake(rs, EPOLLOUT | EPOLLWRNORM);
	return 0;
}

void rds_allowance_init(struct rds_sock *rs)
{
	init_waitqueue_func_entry(&rs->allowance_wait, rds_allowance_wake);
	INIT_LIST_HEAD(&rs->allowance_wait.entry);

	mutex_lock(&rs->user->sockets_lock);
	list_add(&rs->user_node, &rs->user->sockets);
	mutex_unlock(&rs->user->sockets_lock);
}

void rds_allowance_exit(struct rds_sock *rs)
{
	mutex_lock(&rs->user->sockets_lock);
	list_del(&rs->user_node);
	mutex_unlock(&rs->user->sockets_lock);

	spin_lock_irq(&rs->user->unpinned.lock);
	list_del_init(&rs->allowance_wait.entry);
	spin_unlock_irq(&rs->user->unpinned.lock);
}

/* Returns true if a transfer has found the allowance used up, and the user's queue has not been
 * woken since. The socket is not writable during that time.
 */
bool rds_allowance_is_awaited(const struct rds_sock *rs)
{
	return !list_empty_careful(&rs->allowance_wait.entry);
}

/* Waits for the user's pinned pages to change. Returns 0 when it is worth trying again to charge
 * @pages, or else the error for the send.
 */
static int rds_allowance_wait(struct rds_sock *rs, unsigned long pages, unsigned long limit,
			      long *timeout)
{
	wait_queue_head_t *unpinned = &rs->user->unpinned;

	spin_lock_irq(&unpinned->lock);
	if (list_empty(&rs->allowance_wait.entry))
		__add_wait_queue(unpinned, &rs->allowance_wait);
	spin_unlock_irq(&unpinned->lock);

	/* Check again, since the last transfer may have ended just before the entry was added. The
	 * barrier pairs with wq_has_sleeper() in memory/user.c.
	 */
	smp_mb();
	if (rds_user_check_transfer(rs->user, pages, limit) != -EAGAIN) {
		wake_up_all(unpinned);
		return 0;
	}
	rds_count(rs->rn, send_queue_full);
	if (!*timeout)
		return -EAGAIN;
	return rds_wait_to_send(rs, *sk_sleep(&rs->sk), !rds_allowance_is_awaited(rs), timeout);
}

/* Revokes some of the keys that @user's sockets have released, but that are still in their grace
 * time. Such keys still count against the user's limits, and must not be the reason why a call
 * fails. Returns false if there were none. May sleep.
 */
bool rds_allowance_reclaim(struct rds_user *user)
{
	struct rds_sock *rs;
	bool found = false;

	mutex_lock(&user->sockets_lock);
	list_for_each_entry(rs, &user->sockets, user_node)
		found |= rds_windows_shrink(&rs->windows);
	mutex_unlock(&user->sockets_lock);
	return found;
}

/**
 * rds_allowance_charge() - charge the pages of a send's operations to the socket's user
 * @rs: the sending socket
 * @pages: the pages of the transfer and the atomic together
 * @limit: the user's allowance, in pages
 * @timeout: the jiffies that the call may wait for other transfers to end; updated
 *
 * Context: Process context. May sleep.
 * Return: 0; -ENOMEM if the pages would not fit even with no other transfer; -EAGAIN if they do not
 * fit yet and *@timeout is 0; or -ETIMEDOUT, -ERESTARTSYS or -EPIPE if the wait was cut short.
 */
int rds_allowance_charge(struct rds_sock *rs, unsigned long pages, unsigned long limit,
			 long *timeout)
{
	for (;;) {
		int err = rds_user_charge_transfer(rs->user, pages, limit);

		if (!err)
			return 0;
		if (rds_allowance_reclaim(rs->user))
			continue;
		if (err == -EAGAIN)
			err = rds_allowance_wait(rs, pages, limit, timeout);
		if (err)
			return err;
	}
}
