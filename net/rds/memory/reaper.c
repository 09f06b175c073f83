// SPDX-License-Identifier: GPL-2.0
/* A released window's key is revoked, and only after that may its pages go.
 *
 * Usually the releasing call does that itself, at once. In three cases the window waits:
 *
 * - The application asked to be told rather than to wait. The reaper revokes it.
 * - A message released it. Delivery must not sleep on an adapter, so the task
 *   that reads the message revokes it first, or the reaper if no one reads.
 * - A stock peer's message released it. Such a message can overtake its READ, and the
 *   network can make the peer repeat that. Refusing it would break the link, so the key
 *   gets a grace time. Any call that releases the key ends that.
 */
#include <linux/slab.h>

#include "memory/window.h"
#include "trace.h"

/* Beyond this many, the oldest lose the rest of their grace. */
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

/* Takes over the set's reference to a window that is no longer in it. */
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

static struct rds_window *rds_windows_first_released(struct rds_window_set *set)
{
	return list_first_entry_or_null(list_empty(&set->due) ? &set->graced : &set->due,
					struct rds_window, released_node);
}

/* Returns true if @win is the next to be revoked. */
bool rds_windows_add_released(struct rds_window_set *set, struct rds_window *win)
{
	struct rds_window *other;

	lockdep_assert_held(&set->lock);
	if (rds_window_grace_left(win)) {
		list_for_each_entry_reverse(other, &set->graced, released_node)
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

/* Follow with rds_windows_reap(). */
void rds_windows_end_grace(struct rds_window_set *set, u64 cookie)
{
	struct rds_window *win, *next;

	list_for_each_entry_safe(win, next, &set->graced, released_node)
		if (rds_window_has_cookie(win, cookie))
			rds_window_make_due(set, win);
}

/* The next window to revoke if at most @spare may stay in their grace time. */
static struct rds_window *rds_windows_next_due(struct rds_window_set *set, unsigned int spare)
{
	struct rds_window *win;
	unsigned long grace;

	spin_lock_bh(&set->lock);
	win = rds_windows_first_released(set);
	grace = win ? rds_window_grace_left(win) : 0;
	if (grace && set->nr_released <= spare) {
		mod_delayed_work(system_dfl_wq, &set->reaper, grace);
		win = NULL;
	} else if (win) {
		list_del(&win->released_node);
		WRITE_ONCE(set->nr_released, set->nr_released - 1);
	}
	spin_unlock_bh(&set->lock);
	return win;
}

static void rds_windows_revoke_due(struct rds_window_set *set, unsigned int spare)
{
	struct rds_window *win;

	mutex_lock(&set->reap_lock);
	while ((win = rds_windows_next_due(set, spare))) {
		struct rds_report *report = win->report;

		rds_window_revoke(win);
		if (report)
			set->tell(set, report);
	}
	mutex_unlock(&set->reap_lock);
}

/* On return, every released key is dead or in its grace time. */
void rds_windows_reap(struct rds_window_set *set)
{
	rds_windows_revoke_due(set, RDS_MAX_RELEASED);
}

/* Keeps an application from binding faster than the reaper revokes. */
void rds_windows_make_room(struct rds_window_set *set)
{
	if (READ_ONCE(set->nr_released) > RDS_MAX_RELEASED)
		rds_windows_reap(set);
}

/* For a caller that is short of keys or memory: revokes the older half of the released keys.
 * The newer ones are likelier to have a READ running. Returns false if there were none.
 */
bool rds_windows_shrink(struct rds_window_set *set)
{
	unsigned int count = READ_ONCE(set->nr_released);

	rds_windows_revoke_due(set, count / 2);
	return count;
}

/* On return, every released key is dead. */
void rds_windows_flush(struct rds_window_set *set)
{
	rds_windows_revoke_due(set, 0);
}

/* On return, every released key to @region is dead. */
void rds_windows_flush_region(struct rds_window_set *set, const struct rds_region *region)
{
	struct rds_window *win, *next;

	spin_lock_bh(&set->lock);
	list_for_each_entry_safe(win, next, &set->graced, released_node)
		if (win->region == region)
			rds_window_make_due(set, win);
	spin_unlock_bh(&set->lock);
	rds_windows_reap(set);
}

void rds_windows_reaper(struct work_struct *work)
{
	rds_windows_reap(container_of(work, struct rds_window_set, reaper.work));
}
