// SPDX-License-Identifier: GPL-2.0
/* The CPU's access to live windows: running operations in them, and syncing them.
 *
 * Where DMA is not coherent, or goes through bounce buffers, the CPU and the adapter each have
 * their own view of a window. A sync copies one view over the other, and so destroys anything newer
 * in the view that it overwrites. Each sync here therefore covers only the bytes that it must, and
 * &rds_key.cpu_is_current records whether revoking the key still has to sync for the CPU.
 */
#include <linux/slab.h>

#include "memory/cpu.h"
#include "memory/window.h"

/* Returns the live window that @cookie names, with a reference, or NULL. */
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
	if (!(win->access & rds_operation_access(op)))
		return false;
	if (!data)
		return rds_cpu_fits(op, &win->span, offset);
	if (!rds_cpu_run(op, &win->span, offset, data))
		return false;
	/* A later message may sync the window for the CPU, so the adapter's view needs these bytes
	 * too. Syncing any more would overwrite what the adapter is writing elsewhere in the
	 * window.
	 */
	if (win->key && op->opcode != RDS_OP_READ)
		win->key->ops->sync(win->key, offset, op->len, RDS_FOR_DEVICE);
	return true;
}

/**
 * rds_window_access() - run an operation on the CPU, with the checks that an adapter would make
 * @set: the windows in which to look for the operation's key
 * @op: the operation
 * @data: as for rds_cpu_run(), or NULL only to check the key, the rights and the range
 *
 * Context: Process context. May sleep.
 * Return: RDS_RDMA_SUCCESS, or RDS_RDMA_REMOTE_ERROR if no live window allows the operation.
 */
int rds_window_access(struct rds_window_set *set, const struct rds_operation *op,
		      struct iov_iter *data)
{
	struct rds_window *win = rds_window_get(set, op->key);
	bool done = false;

	if (!win)
		return RDS_RDMA_REMOTE_ERROR;
	down_read(&win->use);
	if (win->region)
		done = rds_window_run(win, op, data);
	up_read(&win->use);
	rds_window_put(win);
	return done ? RDS_RDMA_SUCCESS : RDS_RDMA_REMOTE_ERROR;
}

/* Syncs part of a window, unless it has been revoked since it was found. Any sync for the device
 * means that the adapter may write again. Only a sync of the whole window makes the CPU current.
 */
static void rds_window_sync_range(struct rds_window *win, size_t offset, size_t len,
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

/* Syncs the whole of a window. Returns false if it is not live. May sleep. */
bool rds_window_sync(struct rds_window_set *set, u64 cookie, enum rds_side side)
{
	struct rds_window *win = rds_window_get(set, cookie);

	if (!win)
		return false;
	rds_window_sync_range(win, 0, win->span.len, side);
	rds_window_put(win);
	return true;
}

/* Does now the sync for the CPU that revoking the key would do later. A rebind needs this, because
 * by then the new window may have brought newer bytes to the same place. Returns false if the
 * window is not live. May sleep.
 */
bool rds_window_sync_if_stale(struct rds_window_set *set, u64 cookie)
{
	struct rds_window *win = rds_window_get(set, cookie);
	bool current_already;

	if (!win)
		return false;
	down_read(&win->use);
	current_already = !win->region || !win->key || READ_ONCE(win->key->cpu_is_current);
	up_read(&win->use);
	if (!current_already)
		rds_window_sync_range(win, 0, win->span.len, RDS_FOR_CPU);
	rds_window_put(win);
	return true;
}

/* Looks up and checks each range's window. Even on failure, the caller must put the windows that
 * have been stored in @windows.
 */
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

/**
 * rds_windows_sync() - sync several ranges of windows, or none if any of them is invalid
 * @set: the socket's windows
 * @ranges: the ranges, in kernel memory
 * @count: the number of ranges
 * @side: whose view to bring up to date
 *
 * Context: Process context. May sleep.
 * Return: 0, -ENOENT if a cookie names no live window, -ERANGE if a range is not inside its window,
 * or -ENOMEM.
 */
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
			rds_window_sync_range(windows[i], ranges[i].offset, ranges[i].length, side);
		rds_window_put(windows[i]);
	}
	kfree(windows);
	/* Where DMA is coherent, ordering the application's accesses is all there is to do. */
	mb();
	return err;
}
