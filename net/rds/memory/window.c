// SPDX-License-Identifier: GPL-2.0
/* Binding and releasing windows.
 *
 * A window's pages may be unpinned only when nothing can reach them any more. The CPU can be made
 * to refuse a key under a spinlock, but taking the key from an adapter sleeps. So a window ends in
 * two steps:
 *
 *   rds_window_bind()
 *        |
 *        v
 *      LIVE       It is in its set's tree. The CPU and the adapter accept its key.
 *        |
 *        |  The application releases it, or the message after a single-use key's transfer does.
 *        v
 *    RELEASED     It is on one of its set's lists. The CPU refuses the key; the adapter does not.
 *        |
 *        |  rds_window_revoke(), in reaper.c
 *        v
 *     REVOKED     No access is running, and none can start. It has let go of its region.
 *
 * Closing a socket revokes its live windows directly. A window on a transport without adapters
 * takes the same steps, with a random key that only the CPU knows.
 */
#include <linux/random.h>
#include <linux/slab.h>

#include "memory/window.h"
#include "trace.h"

/* After a message releases a window, the reaper gives the reading task this long to revoke it. */
#define RDS_REAPER_DELAY	(HZ / 100)
/* The limit on a socket's windows through handles. Unlike classic windows they pin no pages of
 * their own, so the limit on pinned pages does not bound them.
 */
#define RDS_MAX_WINDOWS		65536
/* How often a bind tries to get a key that is nonzero and is not in its set already. */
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

/* Tests whether @cookie names @win. Keys recur, so the address must also lie in the window, or a
 * stale cookie could name a later one. An address below PAGE_SIZE matches any window, however. A
 * message names only a key, and a program written for stock may pass a key with any offset into a
 * page.
 */
bool rds_window_has_cookie(const struct rds_window *win, u64 cookie)
{
	u32 base = rds_cookie_base(cookie);

	return rds_cookie_key(cookie) == rds_cookie_key(win->cookie) &&
	       (base < PAGE_SIZE || (u32)(base - rds_cookie_base(win->cookie)) < win->span.len);
}

/* Returns the live window that @cookie names, without a reference, or NULL. */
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

/* Makes a cookie for a window that has no adapter's key. A wrong guess costs a local user almost
 * nothing, so every bit is random except for the offset into the first page.
 */
static u64 rds_window_random_cookie(const struct rds_span *span)
{
	return rds_cookie(get_random_u32(), (get_random_u32() & PAGE_MASK) | span->offset);
}

/* Charges for a key and gets it from the adapter. Returns the key, an ERR_PTR(), or NULL if the
 * adapter has gone and the CPU alone is to serve the window.
 */
static struct rds_key *rds_window_get_key(const struct rds_window_spec *spec)
{
	struct rds_key *key;

	if (!rds_user_charge_key(spec->region->key_payer, spec->key.span.len))
		return ERR_PTR(-EAGAIN);
	key = spec->adapter->bind(&spec->key);
	if (!IS_ERR(key))
		return key;

	rds_user_uncharge_key(spec->region->key_payer, spec->key.span.len);
	if (key == ERR_PTR(-ENODEV) && spec->cpu_fallback)
		return NULL;
	return key;
}

static struct rds_window *rds_window_create(const struct rds_window_spec *spec)
{
	struct rds_window *win = kzalloc_obj(*win, GFP_KERNEL_ACCOUNT);
	struct rds_key *key = NULL;

	if (!win)
		return ERR_PTR(-ENOMEM);
	if (spec->adapter)
		key = rds_window_get_key(spec);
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

/* Makes @win live. Returns false if its key cannot be used. Key 0 means "none" on the wire. A key
 * can also clash with a random one in the set, or with one from an adapter that has been removed.
 */
static bool rds_window_publish(struct rds_window_set *set, struct rds_window *win)
{
	bool added = false;

	spin_lock_bh(&set->lock);
	if (rds_cookie_key(win->cookie))
		added = !rb_find_add(&win->live_node, &set->live, rds_window_cmp);
	if (added)
		rds_windows_count(set, win, 1);
	spin_unlock_bh(&set->lock);
	return added;
}

/* Keeps revocation from syncing a window whose key no peer was given. The adapter has written
 * nothing through it, and a sync could overwrite what has come through another window meanwhile.
 */
static void rds_window_mark_unused(struct rds_window *win)
{
	if (win->key)
		WRITE_ONCE(win->key->cpu_is_current, true);
}

/**
 * rds_window_bind() - make a live window
 * @set: the socket's windows
 * @spec: the window to make
 * @cookie: set to the window's cookie, which works as soon as this returns 0
 *
 * Context: Process context. May sleep, and may take @set->reap_lock.
 * Return: 0; -EAGAIN if the socket, the user or the adapter has no key left; -ENOMEM; or another
 * error from &rds_key_ops.bind.
 */
int rds_window_bind(struct rds_window_set *set, const struct rds_window_spec *spec, u64 *cookie)
{
	unsigned int attempt;

	if (spec->handle && READ_ONCE(set->nr_bound) >= RDS_MAX_WINDOWS)
		return -EAGAIN;
	rds_windows_make_room(set);

	for (attempt = 0; attempt < RDS_KEY_ATTEMPTS; attempt++) {
		struct rds_window *win = rds_window_create(spec);
		int err = 0;

		/* Keys that have been released must not keep the application from getting one. */
		if (win == ERR_PTR(-EAGAIN) && !attempt) {
			rds_windows_flush(set);
			continue;
		}
		if (IS_ERR(win))
			return PTR_ERR(win);
		*cookie = win->cookie;
		if (spec->index)
			err = rds_key_index_add(spec->index, set, win);
		if (!err && rds_window_publish(set, win))
			return 0;
		rds_window_mark_unused(win);
		rds_window_revoke(win);
		if (err)
			return err;
	}
	return -EAGAIN;
}

/* Releases a live window, under the set's lock. Returns true if it is the next to be revoked. */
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

/**
 * rds_window_release() - release a window, and wait until its key has been revoked
 * @set: the socket's windows
 * @cookie: the window's cookie
 *
 * If the window has been released already and is in its grace time, that ends now.
 *
 * Context: Process context. Sleeps, and takes @set->reap_lock.
 * Return: true if the window was live.
 */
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

/* Takes back a bind whose system call has failed, so that no peer was given the key. May sleep. */
void rds_window_undo_bind(struct rds_window_set *set, u64 cookie)
{
	struct rds_window *win;

	spin_lock_bh(&set->lock);
	win = rds_window_find(set, cookie);
	if (win)
		rds_window_mark_unused(win);
	spin_unlock_bh(&set->lock);
	rds_window_release(set, cookie);
}

/* Releases a window without sleeping, and leaves it to the reaper, which delivers @report once the
 * key has been revoked. Returns false if the window is not live. Then nothing has been done, and
 * the caller still owns @report.
 */
bool rds_window_release_async(struct rds_window_set *set, u64 cookie, struct rds_report *report)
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

/**
 * rds_window_used() - handle the message that follows a transfer through a window
 * @set: the socket's windows
 * @key: the key that the message names
 * @grace: for how many jiffies the transfer may still be running if it was a READ, or 0
 *
 * The message hands the window's data to the application, and releases a single-use window.
 *
 * Context: Process context or softirq. Does not sleep.
 * Return: true if the window was released. The socket must then call rds_windows_reap() before the
 * application gets the message.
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
	if (released) {
		if (grace && (win->access & RDS_ACCESS_READ))
			win->grace_end = get_jiffies_64() + grace;
		if (rds_window_unpublish(set, win))
			mod_delayed_work(system_dfl_wq, &set->reaper, RDS_REAPER_DELAY);
	}
	spin_unlock_bh(&set->lock);
	return released;
}

void rds_windows_init(struct rds_window_set *set,
		      void (*report_revoked)(struct rds_window_set *set, struct rds_report *report))
{
	spin_lock_init(&set->lock);
	set->live = RB_ROOT;
	INIT_LIST_HEAD(&set->due);
	INIT_LIST_HEAD(&set->in_grace);
	mutex_init(&set->reap_lock);
	INIT_DELAYED_WORK(&set->reaper, rds_windows_reaper);
	set->report_revoked = report_revoked;
}

/* Revokes every key of a socket that is closing. Deliveries may still be running, and will find the
 * set empty. May sleep.
 */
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
