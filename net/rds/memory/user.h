/* SPDX-License-Identifier: GPL-2.0 */
/* Per-user accounting of the resources that all users compete for. An account covers all of a
 * user's sockets, in every network namespace.
 */
#ifndef RDS_MEMORY_USER_H
#define RDS_MEMORY_USER_H

#include <linux/atomic.h>
#include <linux/mutex.h>
#include <linux/refcount.h>
#include <linux/uidgid.h>
#include <linux/wait.h>

/**
 * struct rds_user - one user's account
 * @node: links the account into the table of users, under rds_users_lock
 * @refs: one reference for each of the user's sockets and pin caches, and for each region that is
 *	charged to the account. The last one may be dropped in an RCU callback.
 * @uid: the user; see rds_responsible_uid()
 * @keys: the cost of the adapters' keys for windows over shareable regions; see rds_key_cost()
 * @pinned: the pages that count against the allowance: those of classic regions and of operations
 * @registered: the part of @pinned that belongs to classic regions
 * @cached: the pages in pin caches
 * @lingering: the bytes held by closed sockets that still have messages to deliver
 * @unpinned: where senders wait for room in the allowance. It is woken whenever @pinned falls or
 *	@registered rises.
 * @sockets_lock: covers @sockets
 * @sockets: the user's open sockets
 *
 * The counts are atomic, and need no lock.
 */
struct rds_user {
	struct hlist_node node;
	refcount_t refs;
	kuid_t uid;

	atomic_long_t keys;
	atomic_long_t pinned;
	atomic_long_t registered;
	atomic_long_t cached;
	atomic_long_t lingering;
	wait_queue_head_t unpinned;

	struct mutex sockets_lock;	/* taken before any lock of a socket */
	struct list_head sockets;
};

struct rds_user *rds_user_get(void);
void rds_user_put(struct rds_user *user);

bool rds_user_charge_key(struct rds_user *user, size_t window_len);
void rds_user_uncharge_key(struct rds_user *user, size_t window_len);

/* What rds_pin_limit() returns for a task that has no limit. Such a task is not charged either. */
#define RDS_NO_PIN_LIMIT	ULONG_MAX
unsigned long rds_pin_limit(void);

int rds_user_charge_registration(struct rds_user *user, unsigned long pages, unsigned long limit);
void rds_user_uncharge_registration(struct rds_user *user, unsigned long pages);
int rds_user_check_transfer(struct rds_user *user, unsigned long pages, unsigned long limit);
int rds_user_charge_transfer(struct rds_user *user, unsigned long pages, unsigned long limit);
void rds_user_uncharge_transfer(struct rds_user *user, unsigned long pages);

static inline struct rds_user *rds_user_hold(struct rds_user *user)
{
	refcount_inc(&user->refs);
	return user;
}

/* Atomically adds @more to @used, unless the sum would exceed @limit. Returns true if it did. */
static inline bool rds_add_within(atomic_long_t *used, unsigned long more, unsigned long limit)
{
	long old = atomic_long_read(used);

	do {
		if (old + more > limit)
			return false;
	} while (!atomic_long_try_cmpxchg(used, &old, old + more));
	return true;
}

#endif
