// SPDX-License-Identifier: GPL-2.0
/* Each user's account of pinned pages and of adapters' keys.
 *
 * Programs written for stock register and transfer memory with no regard for RLIMIT_MEMLOCK, which
 * is usually a few megabytes. So classic regions and operations are charged to a separate limit,
 * the allowance. They stay out of the user's locked_vm, where they would starve io_uring and
 * zero-copy sends. The allowance is net.rds.max_user_pin_kib, or RLIMIT_MEMLOCK if that is larger.
 *
 * A registration that exceeds the allowance fails. A transfer can wait instead, provided that the
 * pages in its way belong to other transfers, because those end without the application's help.
 */
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/hashtable.h>
#include <linux/sched/signal.h>
#include <linux/sizes.h>
#include <linux/slab.h>
#include <linux/user_namespace.h>

#include "memory/user.h"
#include "settings.h"

static DEFINE_SPINLOCK(rds_users_lock);
static DEFINE_HASHTABLE(rds_users, 6);

/* Returns the account of @uid, with a reference. If there is none, this inserts and returns @fresh,
 * which may be NULL.
 */
static struct rds_user *rds_user_find(kuid_t uid, struct rds_user *fresh)
{
	struct rds_user *user;

	spin_lock_bh(&rds_users_lock);
	hash_for_each_possible(rds_users, user, node, __kuid_val(uid))
		if (uid_eq(user->uid, uid) && refcount_inc_not_zero(&user->refs))
			goto unlock;
	user = fresh;
	if (user)
		hash_add(rds_users, &user->node, __kuid_val(uid));
unlock:
	spin_unlock_bh(&rds_users_lock);
	return user;
}

/* Returns the user to charge for the current task. An ordinary user can make a user namespace with
 * thousands of ids, and must not gain an account for each. So the owner of the outermost namespace
 * that root did not make is charged for everyone inside it.
 */
static kuid_t rds_responsible_uid(void)
{
	const struct user_namespace *ns;
	kuid_t uid = current_uid();

	for (ns = current_user_ns(); ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			uid = ns->owner;
	return uid;
}

/* Returns the current task's account with a reference, or NULL if there is no memory. May sleep. */
struct rds_user *rds_user_get(void)
{
	kuid_t uid = rds_responsible_uid();
	struct rds_user *fresh, *user = rds_user_find(uid, NULL);

	if (user)
		return user;
	fresh = kzalloc_obj(*fresh);
	if (!fresh)
		return NULL;
	refcount_set(&fresh->refs, 1);
	fresh->uid = uid;
	init_waitqueue_head(&fresh->unpinned);
	mutex_init(&fresh->sockets_lock);
	INIT_LIST_HEAD(&fresh->sockets);

	user = rds_user_find(uid, fresh);
	if (user != fresh)
		kfree(fresh);
	return user;
}

/* Drops a reference to @user, which may be NULL. Does not sleep. */
void rds_user_put(struct rds_user *user)
{
	if (!user || !refcount_dec_and_test(&user->refs))
		return;
	spin_lock_bh(&rds_users_lock);
	hash_del(&user->node);
	spin_unlock_bh(&rds_users_lock);

	WARN_ON_ONCE(atomic_long_read(&user->keys) || atomic_long_read(&user->pinned) ||
		     atomic_long_read(&user->cached) || atomic_long_read(&user->lingering));
	kfree(user);
}

/* A key counts once for each MiB that it covers, because its driver keeps a list of the pages. */
static long rds_key_cost(size_t window_len)
{
	return DIV_ROUND_UP(window_len, SZ_1M);
}

/* Charges a key to @user, and returns false if that would exceed net.rds.max_user_keys. @user is
 * NULL for a key that is free of charge.
 *
 * All users share an adapter's keys. The allowance already limits classic keys, since each one pins
 * pages. But any number of windows fit over one page of a shareable region, so those need a limit.
 */
bool rds_user_charge_key(struct rds_user *user, size_t window_len)
{
	if (!user)
		return true;
	return rds_add_within(&user->keys, rds_key_cost(window_len),
			      READ_ONCE(rds_settings.max_user_keys));
}

void rds_user_uncharge_key(struct rds_user *user, size_t window_len)
{
	if (user)
		atomic_long_sub(rds_key_cost(window_len), &user->keys);
}

/* Returns the current task's allowance in pages, or RDS_NO_PIN_LIMIT. */
unsigned long rds_pin_limit(void)
{
	unsigned long allowance = READ_ONCE(rds_settings.max_user_pin_kib) / (PAGE_SIZE / SZ_1K);
	unsigned long memlock = rlimit(RLIMIT_MEMLOCK);

	if (memlock == RLIM_INFINITY || ns_capable_noaudit(&init_user_ns, CAP_IPC_LOCK))
		return RDS_NO_PIN_LIMIT;
	return max(allowance, memlock >> PAGE_SHIFT);
}

static void rds_user_unpin(struct rds_user *user, unsigned long pages)
{
	atomic_long_sub(pages, &user->pinned);
	if (wq_has_sleeper(&user->unpinned))
		wake_up_all(&user->unpinned);
}

int rds_user_charge_registration(struct rds_user *user, unsigned long pages, unsigned long limit)
{
	if (!rds_add_within(&user->pinned, pages, limit))
		return -ENOMEM;
	atomic_long_add(pages, &user->registered);
	/* Between the two additions, a sender may have mistaken these pages for a transfer's, and
	 * begun to wait for that transfer to end. Make it check again.
	 */
	if (wq_has_sleeper(&user->unpinned))
		wake_up_all(&user->unpinned);
	return 0;
}

void rds_user_uncharge_registration(struct rds_user *user, unsigned long pages)
{
	atomic_long_sub(pages, &user->registered);
	rds_user_unpin(user, pages);
}

/* Returns 0 if a transfer of @pages fits under @limit now, -EAGAIN if it will once other transfers
 * have ended, or -ENOMEM if registrations alone leave no room for it.
 */
int rds_user_check_transfer(struct rds_user *user, unsigned long pages, unsigned long limit)
{
	if (atomic_long_read(&user->pinned) + pages <= limit)
		return 0;
	if (atomic_long_read(&user->registered) + pages <= limit)
		return -EAGAIN;
	return -ENOMEM;
}

/* Charges @pages to the allowance. Returns 0, or an error from rds_user_check_transfer(). */
int rds_user_charge_transfer(struct rds_user *user, unsigned long pages, unsigned long limit)
{
	int err;

	/* If the check finds room, some was freed after the attempt, so try again. */
	while (!rds_add_within(&user->pinned, pages, limit)) {
		err = rds_user_check_transfer(user, pages, limit);
		if (err)
			return err;
	}
	return 0;
}

void rds_user_uncharge_transfer(struct rds_user *user, unsigned long pages)
{
	rds_user_unpin(user, pages);
}
