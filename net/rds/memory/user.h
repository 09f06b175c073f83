/* SPDX-License-Identifier: GPL-2.0 */
/* What each user holds, over all sockets and namespaces, of what every user needs. */
#ifndef RDS_MEMORY_USER_H
#define RDS_MEMORY_USER_H

#include <linux/atomic.h>
#include <linux/mutex.h>
#include <linux/refcount.h>
#include <linux/uidgid.h>
#include <linux/wait.h>

/* Each of the user's sockets, pin caches and shareable regions holds a reference. The last
 * one may be dropped by an RCU callback. The counts need no lock.
 */
struct rds_user {
	struct hlist_node node;		/* under rds_users_lock */
	refcount_t refs;
	kuid_t uid;

	atomic_long_t keys;		/* of windows over shareable regions */
	atomic_long_t pinned;		/* pages, of classic registrations and of transfers */
	atomic_long_t registered;	/* of those, the registrations' */
	atomic_long_t cached;		/* pages, of pin caches */
	atomic_long_t lingering;	/* bytes, of closed sockets and their messages */
	wait_queue_head_t unpinned;	/* woken whenever @pinned falls */

	struct mutex sockets_lock;	/* covers @sockets; comes before any lock of a socket */
	struct list_head sockets;	/* the open ones */
};

struct rds_user *rds_user_get(void);
void rds_user_put(struct rds_user *user);

bool rds_user_charge_key(struct rds_user *user, size_t window_len);
void rds_user_uncharge_key(struct rds_user *user, size_t window_len);

/* The caller's limit, in pages. One who has no limit is not charged either. */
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
