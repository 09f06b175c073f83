// SPDX-License-Identifier: GPL-2.0
/* A window is live until it is released: by the application, by close, or, if it is for
 * one use, by the message that follows a transfer. From then on the CPU refuses its key,
 * and memory/reaper.c sees to it that the adapter does.
 */
#include <linux/random.h>
#include <linux/slab.h>

#include "memory/window.h"
#include "trace.h"

/* How long the reaper leaves a window to the task that reads its message. */
#define RDS_REAPER_DELAY	(HZ / 100)
/* Through handles. Unlike classic ones, these cost their user no pinned pages. */
#define RDS_MAX_WINDOWS		65536
#define RDS_KEY_ATTEMPTS	4

static int rds_window_cmp_key(const void *key, const struct rb_node *node)
{
	const struct rds_window *win = rb_entry(node, struct rds_window, live_node);
	u32 wanted = *(const u32 *)key, found = rds_cookie_key(win->cookie);

	return (wanted > found) - (wanted < found);
}

static int rds_window_cmp(struct rb_node *new, const struct rb_node *node)
{
	u32 key = rds_cookie_key(rb_entry(new, struct rds_window, live_node)->cookie);

	return rds_window_cmp_key(&key, node);
}

/* A key can recur, so a stale cookie is told by its address. But a message names only a key, and
 * a program written for stock may pass one with any offset into a page.
 */
bool rds_window_has_cookie(const struct rds_window *win, u64 cookie)
{
	u32 base = rds_cookie_base(cookie);

	return rds_cookie_key(cookie) == rds_cookie_key(win->cookie) &&
	       (base < PAGE_SIZE || (u32)(base - rds_cookie_base(win->cookie)) < win->span.len);
}

struct rds_window *rds_window_find(struct rds_window_set *set, u64 cookie)
{
	u32 key = rds_cookie_key(cookie);
	struct rds_window *win;

	lockdep_assert_held(&set->lock);
	win = rb_entry_safe(rb_find(&key, &set->live, rds_window_cmp_key), struct rds_window,
			    live_node);
	return win && rds_window_has_cookie(win, cookie) ? win : NULL;
}

bool rds_window_is_live(struct rds_window_set *set, u32 key)
{
	bool live;

	spin_lock_bh(&set->lock);
	live = rds_window_find(set, key);
	spin_unlock_bh(&set->lock);
	return live;
}

/* A wrong guess costs a local user next to nothing, so every bit that can be is
 * random.
 */
static u64 rds_window_random_cookie(const struct rds_span *span)
{
	return rds_cookie(get_random_u32(), (get_random_u32() & PAGE_MASK) | span->offset);
}

/* Returns NULL if the window has to do without. */
static struct rds_key *rds_window_get_key(const struct rds_window_spec *spec)
{
	struct rds_key *key;

	if (!rds_user_charge_key(spec->region->key_payer, spec->key.span.len))
		return ERR_PTR(-EAGAIN);
	key = spec->adapter->bind(&spec->key);
	if (!IS_ERR(key))
		return key;
	rds_user_uncharge_key(spec->region->key_payer, spec->key.span.len);
	return key == ERR_PTR(-ENODEV) && spec->survives_adapter ? NULL : key;
}

static struct rds_window *rds_window_create(const struct rds_window_spec *spec)
{
	struct rds_window *win = kzalloc_obj(*win, GFP_KERNEL_ACCOUNT);
	struct rds_key *key;

	if (!win)
		return ERR_PTR(-ENOMEM);
	key = spec->adapter ? rds_window_get_key(spec) : NULL;
	if (IS_ERR(key)) {
		kfree(win);
		return ERR_CAST(key);
	}

	kref_init(&win->refs);
	init_rwsem(&win->use);
	win->key = key;
	win->span = spec->key.span;
	win->access = spec->key.access;
	win->cookie = key ? key->cookie : rds_window_random_cookie(&win->span);
	win->use_once = spec->flags & RDS_RDMA_USE_ONCE;
	win->handle = spec->handle;
	win->region = rds_region_get(spec->region);
	trace_rds_key_bind(rds_cookie_key(win->cookie), win->span.len, win->access);
	return win;
}

static void rds_windows_count(struct rds_window_set *set, const struct rds_window *win, int change)
{
	lockdep_assert_held(&set->lock);
	if (win->handle) {
		WRITE_ONCE(set->nr_bound, set->nr_bound + change);
		return;
	}
	set->nr_classic += change;
	set->classic_bytes += (s64)change * win->span.len;
}

/* Key 0 means "none" on the wire. A key can also clash with a random one, or
 * with one left from an adapter that has since been removed.
 */
static bool rds_window_publish(struct rds_window_set *set, struct rds_window *win)
{
	bool added;

	spin_lock_bh(&set->lock);
	added = rds_cookie_key(win->cookie) &&
		!rb_find_add(&win->live_node, &set->live, rds_window_cmp);
	if (added)
		rds_windows_count(set, win, 1);
	spin_unlock_bh(&set->lock);
	return added;
}

/* No peer has had its key. So there is nothing to fetch, and fetching could undo what came
 * through another window meanwhile.
 */
static void rds_window_mark_unused(struct rds_window *win)
{
	if (win->key)
		WRITE_ONCE(win->key->cpu_is_current, true);
}

/* The key is live on return. */
int rds_window_bind(struct rds_window_set *set, const struct rds_window_spec *spec, u64 *cookie)
{
	unsigned int attempt;

	if (spec->handle && READ_ONCE(set->nr_bound) >= RDS_MAX_WINDOWS)
		return -EAGAIN;
	rds_windows_make_room(set);

	for (attempt = 0; attempt < RDS_KEY_ATTEMPTS; attempt++) {
		struct rds_window *win = rds_window_create(spec);
		int err;

		/* Keys that the application has released must not keep it from a new one. */
		if (win == ERR_PTR(-EAGAIN) && !attempt) {
			rds_windows_flush(set);
			continue;
		}
		if (IS_ERR(win))
			return PTR_ERR(win);
		*cookie = win->cookie;
		err = spec->index ? rds_key_index_add(spec->index, set, win) : 0;
		if (!err && rds_window_publish(set, win))
			return 0;
		rds_window_mark_unused(win);
		rds_window_revoke(win);
		if (err)
			return err;
	}
	return -EAGAIN;
}

/* Returns true if it is the next to be revoked. */
static bool rds_window_unpublish(struct rds_window_set *set, struct rds_window *win)
{
	trace_rds_key_release(rds_cookie_key(win->cookie), win->span.len, win->access);
	rb_erase(&win->live_node, &set->live);
	rds_windows_count(set, win, -1);
	if (win->handle)
		rds_handle_unuse(win->handle);
	win->handle = NULL;
	return rds_windows_add_released(set, win);
}

/* The key is dead on return, even if it was in its grace time. Returns whether it was live. */
bool rds_window_release(struct rds_window_set *set, u64 cookie)
{
	struct rds_window *win;

	spin_lock_bh(&set->lock);
	win = rds_window_find(set, cookie);
	if (win)
		rds_window_unpublish(set, win);
	else
		rds_windows_end_grace(set, cookie);
	spin_unlock_bh(&set->lock);

	rds_windows_reap(set);
	return win;
}

/* Takes back a bind whose call has failed. */
void rds_window_withdraw(struct rds_window_set *set, u64 cookie)
{
	struct rds_window *win;

	spin_lock_bh(&set->lock);
	win = rds_window_find(set, cookie);
	if (win)
		rds_window_mark_unused(win);
	spin_unlock_bh(&set->lock);
	rds_window_release(set, cookie);
}

/* Does not wait: takes over @report, and tells it once the key is dead. Returns false, and
 * does nothing, if the key is not live.
 */
bool rds_window_release_and_tell(struct rds_window_set *set, u64 cookie, struct rds_report *report)
{
	struct rds_window *win;

	spin_lock_bh(&set->lock);
	win = rds_window_find(set, cookie);
	if (win) {
		win->report = report;
		rds_window_unpublish(set, win);
		mod_delayed_work(system_dfl_wq, &set->reaper, 0);
	}
	spin_unlock_bh(&set->lock);
	return win;
}

/* A message has arrived behind a transfer on @key, which if it is a READ may go on for @grace
 * jiffies. Returns true if that released the window, so that rds_windows_reap() is due before
 * the message is read.
 */
bool rds_window_used(struct rds_window_set *set, u32 key, unsigned long grace)
{
	struct rds_window *win;
	bool released;

	spin_lock_bh(&set->lock);
	win = rds_window_find(set, key);
	if (win && win->key)
		WRITE_ONCE(win->key->cpu_is_current, true);
	released = win && win->use_once;
	if (released && grace && (win->access & RDS_ACCESS_READ))
		win->grace_end = get_jiffies_64() + grace;
	if (released && rds_window_unpublish(set, win))
		mod_delayed_work(system_dfl_wq, &set->reaper, RDS_REAPER_DELAY);
	spin_unlock_bh(&set->lock);
	return released;
}

void rds_windows_init(struct rds_window_set *set,
		      void (*tell)(struct rds_window_set *set, struct rds_report *report))
{
	spin_lock_init(&set->lock);
	set->live = RB_ROOT;
	INIT_LIST_HEAD(&set->due);
	INIT_LIST_HEAD(&set->graced);
	mutex_init(&set->reap_lock);
	INIT_DELAYED_WORK(&set->reaper, rds_windows_reaper);
	set->tell = tell;
}

/* Revokes every key. Deliveries may go on, and will find the set empty. */
void rds_windows_destroy(struct rds_window_set *set)
{
	struct rds_window *win, *next;
	struct rb_root live;

	spin_lock_bh(&set->lock);
	live = set->live;
	set->live = RB_ROOT;
	spin_unlock_bh(&set->lock);

	rbtree_postorder_for_each_entry_safe(win, next, &live, live_node)
		rds_window_revoke(win);
	rds_windows_flush(set);
	cancel_delayed_work_sync(&set->reaper);
}
