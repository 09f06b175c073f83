// SPDX-License-Identifier: GPL-2.0
/* A window is live until it is released: by RDS_FREE_MR, by close, or, if it is
 * for one use, by the message that follows a transfer. Then its key is revoked,
 * and only after that may the pages go.
 *
 * In between it is on the dying list. Usually the releasing call takes it straight
 * off again and revokes it. There are two cases where it waits there:
 *
 * - A message released it. Delivery must not sleep on an adapter, so the task
 *   that reads the message revokes it first, or the reaper if no one reads.
 * - A message said that the key was used, but not that the transfer was over. It
 *   may be a READ that the network makes the peer repeat, and refusing that
 *   would break the link. The key gets a grace time, unless the application
 *   asked for RDS_RDMA_INVALIDATE.
 */
#include <linux/random.h>
#include <linux/rwsem.h>
#include <linux/slab.h>

#include "memory/cpu.h"
#include "memory/window.h"

/* Covers one retransmission at the usual ack time-out of 0.54 s. */
#define RDS_WINDOW_GRACE	(3 * HZ / 4)
/* How long the reaper leaves a window to the task that reads its message. */
#define RDS_REAPER_DELAY	(HZ / 100)
/* Beyond this many, the oldest lose the rest of their grace. */
#define RDS_MAX_DYING		256
#define RDS_KEY_ATTEMPTS	4

/* The set holds a reference until the window is revoked, and an operation by
 * the CPU holds one while it runs. The set's lock covers the nodes and @grace_end.
 */
struct rds_window {
	struct rb_node live_node;
	struct list_head dying_node;
	struct kref refs;
	u64 cookie;
	bool use_once;
	bool invalidate;
	u64 grace_end;			/* in jiffies; 0 if there is no grace */
	struct rds_key *key;		/* NULL if only the CPU serves it */
	struct rw_semaphore access;	/* the CPU copies under it; covers @region */
	struct rds_region *region;	/* NULL once revoked */
};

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

static struct rds_window *rds_window_find(struct rds_window_set *set, u32 key)
{
	struct rb_node *node;

	lockdep_assert_held(&set->lock);
	node = rb_find(&key, &set->live, rds_window_cmp_key);
	return rb_entry_safe(node, struct rds_window, live_node);
}

static void rds_window_free(struct kref *refs)
{
	kfree(container_of(refs, struct rds_window, refs));
}

/* Takes over the set's reference to a window that is on neither of its lists. */
static void rds_window_revoke(struct rds_window *win)
{
	struct rds_region *region = win->region;

	down_write(&win->access);
	win->region = NULL;
	up_write(&win->access);
	if (win->key)
		win->key->ops->revoke(win->key);

	rds_region_put(region);
	kref_put(&win->refs, rds_window_free);
}

/* A wrong guess costs a local user next to nothing, so every bit that can be is
 * random.
 */
static u64 rds_window_random_cookie(const struct rds_region *region)
{
	return rds_cookie(get_random_u32(),
			  (get_random_u32() & PAGE_MASK) | region->pin.runs[0].bv_offset);
}

static struct rds_window *rds_window_create(struct rds_region *region,
					    const struct rds_key_ops *adapter,
					    const struct rds_addr *addr, u64 flags)
{
	struct rds_window *win = kzalloc(sizeof(*win), GFP_KERNEL_ACCOUNT);
	struct rds_key *key;

	if (!win)
		return ERR_PTR(-ENOMEM);
	key = adapter ? adapter->bind(addr, &region->pin) : NULL;
	if (IS_ERR(key)) {
		kfree(win);
		return ERR_CAST(key);
	}

	kref_init(&win->refs);
	init_rwsem(&win->access);
	win->key = key;
	win->cookie = key ? key->cookie : rds_window_random_cookie(region);
	win->use_once = flags & RDS_RDMA_USE_ONCE;
	win->invalidate = flags & RDS_RDMA_INVALIDATE;
	win->region = region;
	kref_get(&region->refs);
	return win;
}

/* Key 0 means "none" on the wire. A key can also clash with a random one, or
 * with one left from an adapter that has since been removed.
 */
static bool rds_window_publish(struct rds_window_set *set, struct rds_window *win)
{
	bool added;

	spin_lock(&set->lock);
	added = rds_cookie_key(win->cookie) &&
		!rb_find_add(&win->live_node, &set->live, rds_window_cmp);
	spin_unlock(&set->lock);
	return added;
}

/* Opens all of @region for reading and writing. The key is live on return. */
int rds_window_bind(struct rds_window_set *set, struct rds_region *region,
		    const struct rds_key_ops *adapter,
		    const struct rds_addr *addr, u64 flags, u64 *cookie)
{
	unsigned int attempt;

	if (READ_ONCE(set->nr_dying) > RDS_MAX_DYING)
		rds_windows_reap(set);

	for (attempt = 0; attempt < RDS_KEY_ATTEMPTS; attempt++) {
		struct rds_window *win;

		win = rds_window_create(region, adapter, addr, flags);
		if (IS_ERR(win))
			return PTR_ERR(win);
		*cookie = win->cookie;
		if (rds_window_publish(set, win))
			return 0;
		rds_window_revoke(win);
	}
	return -EAGAIN;
}

static unsigned long rds_window_grace_left(const struct rds_window *win)
{
	u64 now = get_jiffies_64();

	return !win->invalidate && win->grace_end > now ? win->grace_end - now : 0;
}

/* Keeps the list in order. Those with no grace go first, and most others last. */
static void rds_window_add_dying(struct rds_window_set *set, struct rds_window *win)
{
	struct list_head *after = &set->dying;
	struct rds_window *other;

	if (rds_window_grace_left(win)) {
		list_for_each_entry_reverse(other, &set->dying, dying_node)
			if (other->invalidate || other->grace_end <= win->grace_end)
				break;
		after = &other->dying_node;
	}
	list_add(&win->dying_node, after);
}

static void rds_window_unpublish(struct rds_window_set *set, struct rds_window *win)
{
	lockdep_assert_held(&set->lock);
	rb_erase(&win->live_node, &set->live);
	rds_window_add_dying(set, win);
	WRITE_ONCE(set->nr_dying, set->nr_dying + 1);
}

static void rds_window_end_grace(struct rds_window_set *set, u32 key)
{
	struct rds_window *win, *next;

	lockdep_assert_held(&set->lock);
	list_for_each_entry_safe(win, next, &set->dying, dying_node) {
		if (rds_cookie_key(win->cookie) == key) {
			win->invalidate = true;
			list_move(&win->dying_node, &set->dying);
		}
	}
}

/* RDS_FREE_MR. The key is dead on return, unless it is in its grace time. With
 * @invalidate that holds even for a key that had been released already.
 */
int rds_window_release(struct rds_window_set *set, u32 key, bool invalidate)
{
	struct rds_window *win;

	spin_lock(&set->lock);
	win = rds_window_find(set, key);
	if (win) {
		win->invalidate |= invalidate;
		rds_window_unpublish(set, win);
	} else if (invalidate) {
		rds_window_end_grace(set, key);
	}
	spin_unlock(&set->lock);

	rds_windows_reap(set);
	return win ? 0 : -EINVAL;
}

/* The application is about to send the cookie of an existing window. */
int rds_window_offer(struct rds_window_set *set, u32 key)
{
	struct rds_window *win;

	spin_lock(&set->lock);
	win = rds_window_find(set, key);
	if (win && win->key)
		win->key->ops->sync_for_device(win->key);
	spin_unlock(&set->lock);
	return win ? 0 : -EINVAL;
}

void rds_window_sync_for_cpu(struct rds_window_set *set, u32 key)
{
	struct rds_window *win;

	spin_lock(&set->lock);
	win = rds_window_find(set, key);
	if (win && win->key)
		win->key->ops->sync_for_cpu(win->key);
	spin_unlock(&set->lock);
}

/* A message has arrived behind a transfer on @key. Returns true if that released
 * the window, so that rds_windows_reap() is due before the message is read.
 */
bool rds_window_used(struct rds_window_set *set, u32 key, bool finished)
{
	struct rds_window *win;
	bool released;

	spin_lock(&set->lock);
	win = rds_window_find(set, key);
	released = win && win->use_once;
	if (win && !finished)
		win->grace_end = get_jiffies_64() + RDS_WINDOW_GRACE;
	if (released) {
		rds_window_unpublish(set, win);
		if (list_is_first(&win->dying_node, &set->dying))
			mod_delayed_work(system_unbound_wq, &set->reaper, RDS_REAPER_DELAY);
	}
	spin_unlock(&set->lock);
	return released;
}

static bool rds_window_run(struct rds_window *win, const struct rds_operation *op,
			   struct iov_iter *data)
{
	/* An address below the base wraps to an offset that is far too large. */
	u64 offset = op->addr - rds_cookie_base(win->cookie);

	lockdep_assert_held(&win->access);
	if (!data)
		return rds_cpu_fits(op, &win->region->pin, offset);
	if (!rds_cpu_run(op, &win->region->pin, offset, data))
		return false;
	/* A message that follows syncs the other way, and must find this there. */
	if (win->key && op->opcode != RDS_OP_READ)
		win->key->ops->sync_range_for_device(win->key, offset, op->len);
	return true;
}

/* Has the CPU do what an adapter would; see rds_cpu_run(). With no @data, it only
 * checks. Returns the status.
 */
int rds_window_access(struct rds_window_set *set, const struct rds_operation *op,
		      struct iov_iter *data)
{
	struct rds_window *win;
	bool done;

	spin_lock(&set->lock);
	win = rds_window_find(set, op->key);
	if (win)
		kref_get(&win->refs);
	spin_unlock(&set->lock);
	if (!win)
		return RDS_RDMA_REMOTE_ERROR;

	down_read(&win->access);
	done = win->region && rds_window_run(win, op, data);
	up_read(&win->access);
	kref_put(&win->refs, rds_window_free);
	return done ? RDS_RDMA_SUCCESS : RDS_RDMA_REMOTE_ERROR;
}

/* The next window to revoke if at most @spare may stay in their grace time. */
static struct rds_window *rds_windows_next_due(struct rds_window_set *set,
					       unsigned int spare)
{
	struct rds_window *win;
	unsigned long grace;

	spin_lock(&set->lock);
	win = list_first_entry_or_null(&set->dying, struct rds_window, dying_node);
	grace = win ? rds_window_grace_left(win) : 0;
	if (grace && set->nr_dying <= spare) {
		mod_delayed_work(system_unbound_wq, &set->reaper, grace);
		win = NULL;
	} else if (win) {
		list_del(&win->dying_node);
		WRITE_ONCE(set->nr_dying, set->nr_dying - 1);
	}
	spin_unlock(&set->lock);
	return win;
}

static void rds_windows_revoke_due(struct rds_window_set *set, unsigned int spare)
{
	struct rds_window *win;

	mutex_lock(&set->reap_lock);
	while ((win = rds_windows_next_due(set, spare)))
		rds_window_revoke(win);
	mutex_unlock(&set->reap_lock);
}

/* On return, every released key is dead or in its grace time. */
void rds_windows_reap(struct rds_window_set *set)
{
	rds_windows_revoke_due(set, RDS_MAX_DYING);
}

/* On return, every released key is dead. */
void rds_windows_flush(struct rds_window_set *set)
{
	rds_windows_revoke_due(set, 0);
}

static void rds_windows_reaper(struct work_struct *work)
{
	rds_windows_reap(container_of(work, struct rds_window_set, reaper.work));
}

void rds_windows_init(struct rds_window_set *set)
{
	spin_lock_init(&set->lock);
	set->live = RB_ROOT;
	INIT_LIST_HEAD(&set->dying);
	mutex_init(&set->reap_lock);
	INIT_DELAYED_WORK(&set->reaper, rds_windows_reaper);
}

/* Revokes every key. Deliveries may go on, and will find the set empty. */
void rds_windows_destroy(struct rds_window_set *set)
{
	struct rds_window *win, *next;
	struct rb_root live;

	spin_lock(&set->lock);
	live = set->live;
	set->live = RB_ROOT;
	spin_unlock(&set->lock);

	rbtree_postorder_for_each_entry_safe(win, next, &live, live_node)
		rds_window_revoke(win);
	rds_windows_flush(set);
	cancel_delayed_work_sync(&set->reaper);
}
