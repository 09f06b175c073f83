// SPDX-License-Identifier: GPL-2.0
/* Revoking released windows. A window's pages may be unpinned only after its key has been revoked.
 *
 * Usually the call that releases a window also revokes it, before it returns. In three cases the
 * window stays on one of its set's lists for longer:
 *
 * - The application asked for a report instead of waiting. The reaper, a work item, revokes the
 *   window and delivers the report.
 * - A message released the window. Delivery must not sleep on an adapter, so the task that reads
 *   the message revokes the window first. If no task reads it soon, the reaper does.
 * - A stock peer's message released the window. Such a message can overtake its READ, and packet
 *   loss can make the peer's adapter repeat the READ. Refusing that would break the link. So a
 *   readable window gets a grace time, for as long as that adapter may retry. The grace time ends
 *   early if the application releases the key, or if keys or memory run short.
 */
#include <linux/slab.h>

#include "memory/window.h"
#include "trace.h"

/* If a socket has more released windows than this, those nearest the end of their grace time are
 * revoked early.
 */
#define RDS_MAX_RELEASED	256

static void rds_window_free(struct kref *refs)
{
	struct rds_window *win = container_of(refs, struct rds_window, refs);

	kfree_rcu(win, rcu);
}

void rds_window_put(struct rds_window *win)
{
	kref_put(&win->refs, rds_window_free);
}

/* Revokes a window that is in neither the tree nor the lists of its set, and drops the set's
 * reference to it. This waits for operations that the CPU is running in it, and for the adapter.
 */
void rds_window_revoke(struct rds_window *win)
{
	struct rds_region *region = win->region;

	rds_key_index_remove(win);
	down_write(&win->use);
	win->region = NULL;
	up_write(&win->use);
	if (win->key) {
		win->key->ops->revoke(win->key);
		rds_user_uncharge_key(region->key_payer, win->span.len);
	}
	trace_rds_key_revoke(rds_cookie_key(win->cookie), win->span.len, win->access);

	rds_region_put(region);
	rds_window_put(win);
	cond_resched();
}

static unsigned long rds_window_grace_left(const struct rds_window *win)
{
	u64 now = get_jiffies_64();

	return win->grace_end > now ? win->grace_end - now : 0;
}

/* Returns the window that is next to be revoked, or NULL if none has been released. */
static struct rds_window *rds_windows_first_released(struct rds_window_set *set)
{
	if (!list_empty(&set->due))
		return list_first_entry(&set->due, struct rds_window, released_node);
	return list_first_entry_or_null(&set->in_grace, struct rds_window, released_node);
}

/* Queues a window that has just been released. Returns true if it is the next to be revoked. */
bool rds_windows_add_released(struct rds_window_set *set, struct rds_window *win)
{
	struct rds_window *other;

	lockdep_assert_held(&set->lock);
	if (rds_window_grace_left(win)) {
		list_for_each_entry_reverse(other, &set->in_grace, released_node)
			if (other->grace_end <= win->grace_end)
				break;
		list_add(&win->released_node, &other->released_node);
	} else {
		list_add_tail(&win->released_node, &set->due);
	}
	WRITE_ONCE(set->nr_released, set->nr_released + 1);
	return win == rds_windows_first_released(set);
}

static void rds_window_make_due(struct rds_window_set *set, struct rds_window *win)
{
	lockdep_assert_held(&set->lock);
	win->grace_end = 0;
	list_move_tail(&win->released_node, &set->due);
}

/* Ends the grace time of any released window that @cookie names. The caller holds the set's lock,
 * and calls rds_windows_reap() after dropping it.
 */
void rds_windows_end_grace(struct rds_window_set *set, u64 cookie)
{
	struct rds_window *win, *next;

	list_for_each_entry_safe(win, next, &set->in_grace, released_node)
		if (rds_window_has_cookie(win, cookie))
			rds_window_make_due(set, win);
}

/* Takes the next window to be revoked off its list. Up to @max_in_grace windows may stay in their
 * grace time. If only those are left, this schedules the reaper for the first and returns NULL.
 */
static struct rds_window *rds_windows_next_due(struct rds_window_set *set,
					       unsigned int max_in_grace)
{
	struct rds_window *win;
	unsigned long grace;

	spin_lock_bh(&set->lock);
	win = rds_windows_first_released(set);
	if (!win)
		goto unlock;

	grace = rds_window_grace_left(win);
	if (grace && set->nr_released <= max_in_grace) {
		mod_delayed_work(system_dfl_wq, &set->reaper, grace);
		win = NULL;
	} else {
		list_del(&win->released_node);
		WRITE_ONCE(set->nr_released, set->nr_released - 1);
	}
unlock:
	spin_unlock_bh(&set->lock);
	return win;
}

static void rds_windows_revoke_due(struct rds_window_set *set, unsigned int max_in_grace)
{
	struct rds_window *win;

	mutex_lock(&set->reap_lock);
	while ((win = rds_windows_next_due(set, max_in_grace))) {
		struct rds_report *report = win->report;

		rds_window_revoke(win);
		if (report)
			set->report_revoked(set, report);
	}
	mutex_unlock(&set->reap_lock);
}

/* On return, every key released so far has been revoked or is in its grace time. May sleep. */
void rds_windows_reap(struct rds_window_set *set)
{
	rds_windows_revoke_due(set, RDS_MAX_RELEASED);
}

/* Keeps an application from binding windows faster than the reaper revokes them. May sleep. */
void rds_windows_make_room(struct rds_window_set *set)
{
	if (READ_ONCE(set->nr_released) > RDS_MAX_RELEASED)
		rds_windows_reap(set);
}

/* Revokes at least the older half of the released keys, for a caller that is short of pinned
 * memory. The newer ones are more likely to have a READ running. Returns false if there were none.
 */
bool rds_windows_shrink(struct rds_window_set *set)
{
	unsigned int count = READ_ONCE(set->nr_released);

	rds_windows_revoke_due(set, count / 2);
	return count;
}

/* Revokes every released key, even those in their grace time. May sleep. */
void rds_windows_flush(struct rds_window_set *set)
{
	rds_windows_revoke_due(set, 0);
}

/* Revokes every released key to @region, even those in their grace time. May sleep. */
void rds_windows_flush_region(struct rds_window_set *set, const struct rds_region *region)
{
	struct rds_window *win, *next;

	spin_lock_bh(&set->lock);
	list_for_each_entry_safe(win, next, &set->in_grace, released_node)
		if (win->region == region)
			rds_window_make_due(set, win);
	spin_unlock_bh(&set->lock);
	rds_windows_reap(set);
}

void rds_windows_reaper(struct work_struct *work)
{
	rds_windows_reap(container_of(work, struct rds_window_set, reaper.work));
}
