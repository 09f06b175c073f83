/* SPDX-License-Identifier: GPL-2.0 */
/* Windows: the keys through which others reach a socket's regions. */
#ifndef RDS_MEMORY_WINDOW_H
#define RDS_MEMORY_WINDOW_H

#include <linux/mutex.h>
#include <linux/rbtree.h>
#include <linux/uio.h>
#include <linux/workqueue.h>

#include "memory/key.h"
#include "memory/region.h"
#include "operation.h"

/* The windows of one socket. Lock order: @reap_lock, then @lock. */
struct rds_window_set {
	spinlock_t lock;		/* covers @live, @dying and @nr_dying */
	struct rb_root live;		/* by key */
	struct list_head dying;		/* released but not revoked; soonest first */
	unsigned int nr_dying;
	struct mutex reap_lock;		/* held from leaving @dying until revoked */
	struct delayed_work reaper;
};

void rds_windows_init(struct rds_window_set *set);
void rds_windows_destroy(struct rds_window_set *set);
void rds_windows_reap(struct rds_window_set *set);
void rds_windows_flush(struct rds_window_set *set);

int rds_window_bind(struct rds_window_set *set, struct rds_region *region,
		    const struct rds_key_ops *adapter,
		    const struct rds_addr *addr, u64 flags, u64 *cookie);
int rds_window_release(struct rds_window_set *set, u32 key, bool invalidate);
int rds_window_offer(struct rds_window_set *set, u32 key);
void rds_window_sync_for_cpu(struct rds_window_set *set, u32 key);
bool rds_window_used(struct rds_window_set *set, u32 key, bool finished);
int rds_window_access(struct rds_window_set *set, const struct rds_operation *op,
		      struct iov_iter *data);

#endif
