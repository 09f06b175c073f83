// SPDX-License-Identifier: GPL-2.0
/* Programs use the same buffers again and again, so a pin outlives its last user by a
 * moment, and serves any range that lies inside it.
 *
 * That is right only while the addresses still lead to the same pages, with the same
 * rights. So each entry watches its part of the address space, from before it is pinned,
 * and any event there spoils it: its users keep their pages, but it gets no new ones.
 *
 * An entry can hold more pages than its users pay for. So all entries count towards the
 * cache's limit, in use or not, and towards a limit for all the caches of the socket's user.
 * A range that finds no room is pinned by itself.
 */
#include <linux/interval_tree.h>
#include <linux/mmu_notifier.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "counters.h"
#include "memory/cache.h"
#include "memory/user.h"
#include "settings.h"

#define RDS_CACHE_TIME		(2 * HZ)
/* No entry may take more than this part of the cache. */
#define RDS_CACHE_SHARES	8
/* A user's caches together hold this part of what that user may pin. */
#define RDS_CACHE_USER_SHARES	4

/* Its socket holds a reference, and so does each entry, since a shared region can outlive
 * the socket. Memory reclaim takes @lock, so nothing is allocated under it.
 */
struct rds_pin_cache {
	struct kref refs;
	struct rds_net *rn;		/* only until it is closed */
	struct rds_user *user;		/* held */
	struct delayed_work sweeper;

	spinlock_t lock;		/* covers the rest */
	struct rb_root_cached fresh;	/* by address */
	struct list_head unused;	/* the spoilt, and then the longest unused */
	unsigned long nr_pages;
	bool closed;
};

enum rds_entry_state {
	RDS_ENTRY_PINNING,
	RDS_ENTRY_FRESH,
	RDS_ENTRY_SPOILT,
};

struct rds_entry {
	struct rds_pin pin;
	struct rds_pin_cache *cache;	/* NULL if it has one user and nothing below */
	bool charged;			/* to the cache's user */
	struct mmu_interval_notifier watch;

	/* Under the cache's lock. */
	enum rds_entry_state state;
	struct interval_tree_node fresh_node;
	unsigned int users;
	struct list_head unused_node;
	unsigned long expires;
};

static void rds_pin_cache_free(struct kref *refs)
{
	struct rds_pin_cache *cache = container_of(refs, struct rds_pin_cache, refs);

	rds_user_put(cache->user);
	kfree(cache);
}

static void rds_pin_cache_unreserve(struct rds_pin_cache *cache, const struct rds_entry *entry)
{
	if (entry->charged)
		atomic_long_sub(entry->pin.nr_pages, &cache->user->cached);
	spin_lock_bh(&cache->lock);
	cache->nr_pages -= entry->pin.nr_pages;
	spin_unlock_bh(&cache->lock);
}

static void rds_entry_free(struct rds_entry *entry)
{
	struct rds_pin_cache *cache = entry->cache;

	rds_unpin(&entry->pin);
	if (cache) {
		mmu_interval_notifier_remove(&entry->watch);
		rds_pin_cache_unreserve(cache, entry);
		kref_put(&cache->refs, rds_pin_cache_free);
	}
	kfree(entry);
}

static void rds_entry_spoil(struct rds_entry *entry)
{
	lockdep_assert_held(&entry->cache->lock);
	if (entry->state == RDS_ENTRY_FRESH)
		interval_tree_remove(&entry->fresh_node, &entry->cache->fresh);
	WRITE_ONCE(entry->state, RDS_ENTRY_SPOILT);
}

/* Even a spoilt entry is left to the sweeper. Freeing it waits for whatever its process is
 * doing to its address space, and that must not hold up a link.
 */
static void rds_entry_shelve(struct rds_entry *entry)
{
	struct rds_pin_cache *cache = entry->cache;

	lockdep_assert_held(&cache->lock);
	if (entry->state == RDS_ENTRY_SPOILT) {
		list_move(&entry->unused_node, &cache->unused);
		mod_delayed_work(system_dfl_wq, &cache->sweeper, 0);
		return;
	}
	entry->expires = jiffies + RDS_CACHE_TIME;
	list_move_tail(&entry->unused_node, &cache->unused);
	if (!delayed_work_pending(&cache->sweeper))
		queue_delayed_work(system_dfl_wq, &cache->sweeper, RDS_CACHE_TIME);
}

/* This comes before the change, and perhaps from reclaim. */
static bool rds_entry_invalidate(struct mmu_interval_notifier *watch,
				 const struct mmu_notifier_range *range, unsigned long seq)
{
	struct rds_entry *entry = container_of(watch, struct rds_entry, watch);
	struct rds_pin_cache *cache = entry->cache;

	spin_lock_bh(&cache->lock);
	mmu_interval_set_seq(watch, seq);
	rds_entry_spoil(entry);
	if (!list_empty(&entry->unused_node) && !cache->closed)
		rds_entry_shelve(entry);
	spin_unlock_bh(&cache->lock);
	return true;
}

static const struct mmu_interval_notifier_ops rds_entry_watcher __maybe_unused = {
	.invalidate = rds_entry_invalidate,
};

/* Frees the first unused entry, if it is due or we are @pressed, and says whether it did. */
static bool rds_pin_cache_evict(struct rds_pin_cache *cache, bool pressed)
{
	struct rds_entry *entry;
	long left;

	spin_lock_bh(&cache->lock);
	entry = list_first_entry_or_null(&cache->unused, struct rds_entry, unused_node);
	left = entry && entry->state == RDS_ENTRY_FRESH ? entry->expires - jiffies : 0;
	if (left > 0 && !pressed) {
		queue_delayed_work(system_dfl_wq, &cache->sweeper, left);
		entry = NULL;
	} else if (entry) {
		rds_entry_spoil(entry);
		list_del_init(&entry->unused_node);
	}
	spin_unlock_bh(&cache->lock);

	if (entry)
		rds_entry_free(entry);
	return entry;
}

static void rds_pin_cache_sweep(struct work_struct *work)
{
	while (rds_pin_cache_evict(container_of(work, struct rds_pin_cache, sweeper.work), false))
		cond_resched();
}

void rds_pin_cache_flush(struct rds_pin_cache *cache)
{
	while (rds_pin_cache_evict(cache, true))
		cond_resched();
	/* It may have taken one off the list, and not yet have unpinned it. */
	flush_work(&cache->sweeper.work);
}

static bool rds_pin_cache_reserve(struct rds_pin_cache *cache, struct rds_entry *entry,
				  unsigned long limit)
{
	unsigned long nr_pages = entry->pin.nr_pages;
	unsigned long user_limit = rds_pin_limit();
	bool fits;

	entry->charged = user_limit != RDS_NO_PIN_LIMIT;
	do {
		spin_lock_bh(&cache->lock);
		fits = cache->nr_pages + nr_pages <= limit;
		if (fits && entry->charged)
			fits = rds_add_within(&cache->user->cached, nr_pages,
					      user_limit / RDS_CACHE_USER_SHARES);
		if (fits)
			cache->nr_pages += nr_pages;
		spin_unlock_bh(&cache->lock);
	} while (!fits && rds_pin_cache_evict(cache, true));
	return fits;
}

static struct rds_entry *rds_entry_of(struct interval_tree_node *node)
{
	return container_of(node, struct rds_entry, fresh_node);
}

static bool rds_entry_serves(const struct rds_entry *entry, const struct rds_pin *wanted,
			     bool exact)
{
	const struct rds_pin *pin = &entry->pin;

	if (exact && pin->nr_pages != wanted->nr_pages)
		return false;
	return entry->watch.mm == current->mm && pin->writable >= wanted->writable &&
	       PFN_DOWN(wanted->start - pin->start) + wanted->nr_pages <= pin->nr_pages;
}

static struct rds_entry *rds_pin_cache_find(struct rds_pin_cache *cache,
					    const struct rds_pin *wanted, bool exact)
{
	struct interval_tree_node *node;
	struct rds_entry *entry = NULL;

	spin_lock_bh(&cache->lock);
	node = interval_tree_iter_first(&cache->fresh, wanted->start, wanted->start);
	while (node && !rds_entry_serves(rds_entry_of(node), wanted, exact))
		node = interval_tree_iter_next(node, wanted->start, wanted->start);
	if (node) {
		entry = rds_entry_of(node);
		entry->users++;
		list_del_init(&entry->unused_node);
	}
	spin_unlock_bh(&cache->lock);
	return entry;
}

/* Takes over the room that was reserved for it. If this fails, it just stays outside. */
static void rds_entry_watch(struct rds_entry *entry, struct rds_pin_cache *cache)
{
	entry->cache = cache;
	if (!mmu_interval_notifier_insert(&entry->watch, current->mm, entry->pin.start,
					  entry->pin.nr_pages * PAGE_SIZE, &rds_entry_watcher)) {
		kref_get(&cache->refs);
		return;
	}
	entry->cache = NULL;
	rds_pin_cache_unreserve(cache, entry);
}

/* Pinning can itself spoil it, by copying on write. Then the next one will last. */
static int rds_entry_pin_watched(struct rds_entry *entry)
{
	unsigned long seq __maybe_unused = mmu_interval_read_begin(&entry->watch);
	struct rds_pin_cache *cache = entry->cache;
	int err = rds_pin_user(&entry->pin);

	if (err)
		return err;
	entry->fresh_node.start = entry->pin.start;
	entry->fresh_node.last = entry->pin.start + entry->pin.nr_pages * PAGE_SIZE - 1;

	spin_lock_bh(&cache->lock);
	if (mmu_interval_read_retry(&entry->watch, seq)) {
		entry->state = RDS_ENTRY_SPOILT;
	} else {
		entry->state = RDS_ENTRY_FRESH;
		interval_tree_insert(&entry->fresh_node, &cache->fresh);
	}
	spin_unlock_bh(&cache->lock);
	return 0;
}

static struct rds_entry *rds_entry_create(struct rds_pin_cache *cache,
					  const struct rds_pin *wanted, unsigned long limit)
{
	struct rds_entry *entry = kzalloc_obj(*entry, GFP_KERNEL_ACCOUNT);
	int err;

	if (!entry)
		return ERR_PTR(-ENOMEM);
	entry->pin = *wanted;
	entry->users = 1;
	INIT_LIST_HEAD(&entry->unused_node);
	if (limit && rds_pin_cache_reserve(cache, entry, limit))
		rds_entry_watch(entry, cache);

	err = entry->cache ? rds_entry_pin_watched(entry) : rds_pin_user(&entry->pin);
	if (err) {
		rds_entry_free(entry);
		return ERR_PTR(err);
	}
	return entry;
}

/* The most pages that a cache may hold; or 0, if @wanted is not for one. */
static unsigned long rds_pin_cache_limit(const struct rds_pin *wanted)
{
	unsigned long limit = READ_ONCE(rds_settings.pin_cache_kib) / (PAGE_SIZE / SZ_1K);

	return wanted->nr_pages <= limit / RDS_CACHE_SHARES ? limit : 0;
}

/* A pin over a sane @range of the caller's memory. @span gets just that range of it. */
struct rds_pin *rds_pin_get(struct rds_pin_cache *cache, const struct rds_iovec *range,
			    unsigned int flags, struct rds_span *span)
{
	bool writable = flags & RDS_PIN_WRITABLE, exact = flags & RDS_PIN_EXACT;
	unsigned long addr = untagged_addr((unsigned long)range->addr);
	struct rds_pin wanted = { addr & PAGE_MASK, rds_range_pages(range), writable };
	unsigned long limit = rds_pin_cache_limit(&wanted);
	struct rds_entry *entry = limit ? rds_pin_cache_find(cache, &wanted, exact) : NULL;

	if (entry) {
		rds_count(cache->rn, pin_cache_hit);
	} else {
		rds_count(cache->rn, pin_cache_miss);
		entry = rds_entry_create(cache, &wanted, limit);
		if (IS_ERR(entry))
			return ERR_CAST(entry);
	}
	*span = rds_span_part(&(struct rds_span) { .pages = entry->pin.pages },
			      addr - entry->pin.start, range->bytes);
	return &entry->pin;
}

/* Returns false if nobody wants @entry any more, not even the cache. */
static bool rds_entry_leave(struct rds_entry *entry)
{
	struct rds_pin_cache *cache = entry->cache;
	bool kept;

	spin_lock_bh(&cache->lock);
	kept = --entry->users || !cache->closed;
	if (!kept)
		rds_entry_spoil(entry);
	else if (!entry->users)
		rds_entry_shelve(entry);
	spin_unlock_bh(&cache->lock);
	return kept;
}

/* No device may still be able to reach the pages for this user. */
void rds_pin_put(struct rds_pin *pin)
{
	struct rds_entry *entry = container_of(pin, struct rds_entry, pin);

	/* Writeback spoils an entry as it cleans a page, and the unpinning may be far off. */
	if (entry->cache && READ_ONCE(entry->state) == RDS_ENTRY_SPOILT)
		rds_pin_dirty(pin);
	if (!entry->cache || !rds_entry_leave(entry))
		rds_entry_free(entry);
}

/* The same for a transfer's pin, in softirq. Returns false, having done nothing, if the pages
 * would have to be marked dirty or the address space's notifier removed.
 */
bool rds_pin_put_nowait(struct rds_pin *pin)
{
	struct rds_entry *entry = container_of(pin, struct rds_entry, pin);
	struct rds_pin_cache *cache = entry->cache;
	bool done;

	if (!cache) {
		if (pin->writable)
			return false;
		rds_entry_free(entry);
		return true;
	}

	spin_lock_bh(&cache->lock);
	done = !cache->closed && !(pin->writable && entry->state == RDS_ENTRY_SPOILT);
	if (done && !--entry->users)
		rds_entry_shelve(entry);
	spin_unlock_bh(&cache->lock);
	return done;
}

struct rds_pin_cache *rds_pin_cache_create(struct rds_net *rn, struct rds_user *user)
{
	struct rds_pin_cache *cache = kzalloc_obj(*cache, GFP_KERNEL_ACCOUNT);

	if (!cache)
		return NULL;
	kref_init(&cache->refs);
	cache->rn = rn;
	cache->user = rds_user_hold(user);
	INIT_DELAYED_WORK(&cache->sweeper, rds_pin_cache_sweep);
	spin_lock_init(&cache->lock);
	cache->fresh = RB_ROOT_CACHED;
	INIT_LIST_HEAD(&cache->unused);
	return cache;
}

/* Entries that are still in use go with their last user. */
void rds_pin_cache_close(struct rds_pin_cache *cache)
{
	spin_lock_bh(&cache->lock);
	cache->closed = true;
	spin_unlock_bh(&cache->lock);

	cancel_delayed_work_sync(&cache->sweeper);
	rds_pin_cache_flush(cache);
	kref_put(&cache->refs, rds_pin_cache_free);
}
