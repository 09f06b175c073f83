// SPDX-License-Identifier: GPL-2.0
/* Each user's account of pinned pages and of adapters' keys.
 *
 * Programs written for stock register memory and transfer it with no thought for
 * RLIMIT_MEMLOCK, which is usually a few megabytes. So those pins have an allowance of their
 * own, and stay out of the user's locked_vm, where they would starve io_uring and zero-copy
 * sends. A larger RLIMIT_MEMLOCK raises the allowance.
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

/* Returns the account of @uid, held. If there is none, @fresh becomes it. */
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

/* An ordinary user can make a user namespace with thousands of ids, and answers for them all. */
static kuid_t rds_responsible_uid(void)
{
	const struct user_namespace *ns;
	kuid_t uid = current_uid();

	for (ns = current_user_ns(); ns->parent; ns = ns->parent)
		if (!uid_eq(ns->owner, GLOBAL_ROOT_UID))
			uid = ns->owner;
	return uid;
}

/* The caller's account. Returns NULL if there is no memory. */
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

/* A long key counts as several, for the list of pages that its driver keeps. */
static long rds_key_cost(size_t window_len)
{
	return DIV_ROUND_UP(window_len, SZ_1M);
}

/* A classic key costs pinned pages, but any number of windows fit over one page of a region,
 * and an adapter's keys are everyone's. @user is NULL for a key that is free of charge.
 */
bool rds_user_charge_key(struct rds_user *user, size_t window_len)
{
	return !user || rds_add_within(&user->keys, rds_key_cost(window_len),
				       READ_ONCE(rds_settings.max_user_keys));
}

void rds_user_uncharge_key(struct rds_user *user, size_t window_len)
{
	if (user)
		atomic_long_sub(rds_key_cost(window_len), &user->keys);
}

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
	/* A transfer may have begun to wait just now, taking these pages for a transfer's. */
	if (wq_has_sleeper(&user->unpinned))
		wake_up_all(&user->unpinned);
	return 0;
}

void rds_user_uncharge_registration(struct rds_user *user, unsigned long pages)
{
	atomic_long_sub(pages, &user->registered);
	rds_user_unpin(user, pages);
}

/* Returns 0 if a transfer of @pages fits now, -EAGAIN if it will once other transfers have
 * ended, and -ENOMEM if it is registrations that leave no room.
 */
int rds_user_check_transfer(struct rds_user *user, unsigned long pages, unsigned long limit)
{
	if (atomic_long_read(&user->pinned) + pages <= limit)
		return 0;
	return atomic_long_read(&user->registered) + pages <= limit ? -EAGAIN : -ENOMEM;
}

/* Fails as rds_user_check_transfer() does. */
int rds_user_charge_transfer(struct rds_user *user, unsigned long pages, unsigned long limit)
{
	int err = 0;

	while (!err && !rds_add_within(&user->pinned, pages, limit))
		err = rds_user_check_transfer(user, pages, limit);
	return err;
}

void rds_user_uncharge_transfer(struct rds_user *user, unsigned long pages)
{
	rds_user_unpin(user, pages);
}
