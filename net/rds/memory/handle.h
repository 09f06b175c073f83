/* SPDX-License-Identifier: GPL-2.0 */
/* Handles: the names by which a socket knows its regions. */
#ifndef RDS_MEMORY_HANDLE_H
#define RDS_MEMORY_HANDLE_H

#include <linux/rbtree.h>
#include <linux/spinlock.h>

#include "memory/region.h"

struct rds_handle_set {
	atomic64_t last_id;
	spinlock_t lock;		/* covers these two */
	struct rb_root tree;		/* by id */
	u64 bytes;			/* of their regions */
};

/* It cannot leave its set while it has @windows, which only rises under the set's lock. */
struct rds_handle {
	struct rb_node node;
	u64 id;
	struct rds_region *region;	/* held */
	atomic_t windows;		/* live, or being bound */
};

void rds_handles_init(struct rds_handle_set *set);
void rds_handles_destroy(struct rds_handle_set *set);

int rds_handle_add(struct rds_handle_set *set, struct rds_region *region, u64 __user *id);
struct rds_region *rds_handle_remove(struct rds_handle_set *set, u64 id);
struct rds_region *rds_handle_get_region(struct rds_handle_set *set, u64 id);
struct rds_handle *rds_handle_use(struct rds_handle_set *set, u64 id);
struct rds_handle *rds_handle_from(struct rds_handle_set *set, u64 id);

static inline void rds_handle_unuse(struct rds_handle *handle)
{
	/* Pairs with the acquire in rds_handle_remove(). */
	atomic_dec_return_release(&handle->windows);
}

#endif
