/* SPDX-License-Identifier: GPL-2.0 */
/* Handles: the ids by which a socket refers to its regions. A region that has been shared has a
 * handle on each socket that uses it.
 */
#ifndef RDS_MEMORY_HANDLE_H
#define RDS_MEMORY_HANDLE_H

#include <linux/rbtree.h>
#include <linux/spinlock.h>

#include "memory/region.h"

/**
 * struct rds_handle_set - the handles of one socket
 * @last_id: the latest id given out. Ids start at 1 and are never reused.
 * @lock: covers @tree and @bytes
 * @tree: the handles, by id
 * @bytes: the total length of their regions. It may be read without the lock.
 */
struct rds_handle_set {
	atomic64_t last_id;
	spinlock_t lock;	/* never taken in softirq */
	struct rb_root tree;
	u64 bytes;
};

/**
 * struct rds_handle - one socket's reference to a region
 * @node: links the handle into its set
 * @id: what the application calls the handle
 * @region: the region, to which the handle holds a reference
 * @windows: the windows through this handle that are live or are being bound
 *
 * A handle cannot be removed while @windows is nonzero, and @windows rises only under the set's
 * lock. So whoever has raised it may use the handle without the lock.
 */
struct rds_handle {
	struct rb_node node;
	u64 id;
	struct rds_region *region;
	atomic_t windows;
};

void rds_handles_init(struct rds_handle_set *set);
void rds_handles_destroy(struct rds_handle_set *set);

int rds_handle_add(struct rds_handle_set *set, struct rds_region *region, u64 __user *id);
struct rds_region *rds_handle_remove(struct rds_handle_set *set, u64 id);
struct rds_region *rds_handle_get_region(struct rds_handle_set *set, u64 id);
struct rds_handle *rds_handle_use(struct rds_handle_set *set, u64 id);
struct rds_handle *rds_handle_find_from(struct rds_handle_set *set, u64 id);

/* Undoes rds_handle_use(). The handle may be freed as soon as this returns. */
static inline void rds_handle_unuse(struct rds_handle *handle)
{
	/* Pairs with the acquire in rds_handle_remove(). */
	atomic_dec_return_release(&handle->windows);
}

#endif
