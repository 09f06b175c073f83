// SPDX-License-Identifier: GPL-2.0
/* A socket whose user has pinned all that is allowed. A transfer then waits as it does for the
 * send buffer, but what it waits for can be a transfer of any of that user's sockets.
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

/* A transfer has found no room, and none has appeared since. The socket is not writable then. */
bool rds_allowance_is_awaited(const struct rds_sock *rs)
{
	return !list_empty_careful(&rs->allowance_wait.entry);
}

/* Returns 0 when it is worth trying a transfer of @pages again. */
static int rds_allowance_wait(struct rds_sock *rs, unsigned long pages, unsigned long limit,
			      long *timeout)
{
	wait_queue_head_t *unpinned = &rs->user->unpinned;

	spin_lock_irq(&unpinned->lock);
	if (list_empty(&rs->allowance_wait.entry))
		__add_wait_queue(unpinned, &rs->allowance_wait);
	spin_unlock_irq(&unpinned->lock);

	/* The last transfer may have ended just before. Pairs with wq_has_sleeper() there. */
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

/* Keys that have been released, and are only in their grace time, must not count against their
 * user. This revokes some, on all of that user's sockets. Returns false if there were none.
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

/* Charges a send's transfer and atomic together, or one could wait for the other's pages. */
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
