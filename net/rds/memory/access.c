// SPDX-License-Identifier: GPL-2.0
/* The CPU's part in a live window: running operations in it, and agreeing with the adapter
 * on what it holds.
 */
#include <linux/slab.h>

#include "memory/cpu.h"
#include "memory/window.h"

static struct rds_window *rds_window_get(struct rds_window_set *set, u64 cookie)
{
	struct rds_window *win;

	spin_lock_bh(&set->lock);
	win = rds_window_find(set, cookie);
	if (win)
		kref_get(&win->refs);
	spin_unlock_bh(&set->lock);
	return win;
}

static bool rds_window_run(struct rds_window *win, const struct rds_operation *op,
			   struct iov_iter *data)
{
	/* An address below the base wraps to an offset that is far too large. */
	u64 offset = op->addr - rds_cookie_base(win->cookie);

	lockdep_assert_held(&win->use);
	if (!(win->access & rds_operation_right(op)))
		return false;
	if (!data)
		return rds_cpu_fits(op, &win->span, offset);
	if (!rds_cpu_run(op, &win->span, offset, data))
		return false;
	/* A message that follows syncs the other way, and must find this there. But no more
	 * than this, or it would undo what the adapter is writing elsewhere.
	 */
	if (win->key && op->opcode != RDS_OP_READ)
		win->key->ops->sync(win->key, offset, op->len, RDS_FOR_DEVICE);
	return true;
}

/* Has the CPU do what an adapter would; see rds_cpu_run(). With no @data, it only
 * checks. Returns the status.
 */
int rds_window_access(struct rds_window_set *set, const struct rds_operation *op,
		      struct iov_iter *data)
{
	struct rds_window *win = rds_window_get(set, op->key);
	bool done;

	if (!win)
		return RDS_RDMA_REMOTE_ERROR;
	down_read(&win->use);
	done = win->region && rds_window_run(win, op, data);
	up_read(&win->use);
	rds_window_put(win);
	return done ? RDS_RDMA_SUCCESS : RDS_RDMA_REMOTE_ERROR;
}

/* A window that has been revoked since it was found has no second view any more. */
static void rds_window_hand_over(struct rds_window *win, size_t offset, size_t len,
				 enum rds_side side)
{
	if (!win->key || !len)
		return;
	down_write(&win->use);
	if (win->region) {
		win->key->ops->sync(win->key, offset, len, side);
		if (side == RDS_FOR_DEVICE || len == win->span.len)
			WRITE_ONCE(win->key->cpu_is_current, side == RDS_FOR_CPU);
	}
	up_write(&win->use);
}

/* Syncs all of a window. Returns false if it is not live. */
bool rds_window_sync(struct rds_window_set *set, u64 cookie, enum rds_side side)
{
	struct rds_window *win = rds_window_get(set, cookie);

	if (!win)
		return false;
	rds_window_hand_over(win, 0, win->span.len, side);
	rds_window_put(win);
	return true;
}

/* Fetches now what revoking the key would, since by then another window may have brought newer
 * bytes to the same place. Returns false if it is not live.
 */
bool rds_window_settle(struct rds_window_set *set, u64 cookie)
{
	struct rds_window *win = rds_window_get(set, cookie);
	bool current_already;

	if (!win)
		return false;
	down_read(&win->use);
	current_already = !win->region || !win->key || READ_ONCE(win->key->cpu_is_current);
	up_read(&win->use);
	if (!current_already)
		rds_window_hand_over(win, 0, win->span.len, RDS_FOR_CPU);
	rds_window_put(win);
	return true;
}

/* Holds in @windows each that it finds, even if it then fails. */
static int rds_windows_get_ranges(struct rds_window_set *set, const struct rds_sync_range *ranges,
				  unsigned int count, struct rds_window **windows)
{
	unsigned int i;

	for (i = 0; i < count; i++) {
		windows[i] = rds_window_get(set, ranges[i].cookie);
		if (!windows[i])
			return -ENOENT;
		if (!rds_span_holds(&windows[i]->span, ranges[i].offset, ranges[i].length))
			return -ERANGE;
	}
	return 0;
}

/* Syncs all of @ranges, or none. */
int rds_windows_sync(struct rds_window_set *set, const struct rds_sync_range *ranges,
		     unsigned int count, enum rds_side side)
{
	struct rds_window **windows = kzalloc_objs(*windows, count);
	unsigned int i;
	int err;

	if (!windows)
		return -ENOMEM;
	err = rds_windows_get_ranges(set, ranges, count, windows);
	for (i = 0; i < count && windows[i]; i++) {
		if (!err)
			rds_window_hand_over(windows[i], ranges[i].offset, ranges[i].length, side);
		rds_window_put(windows[i]);
	}
	kfree(windows);
	/* Where DMA is coherent, ordering the application's accesses is all there is to do. */
	mb();
	return err;
}
