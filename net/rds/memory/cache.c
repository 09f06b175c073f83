// SPDX-License-Identifier: GPL-2.0
/* The pin cache.
 *
 * Pinning takes time for every page, and programs use the same buffers again and again. So each
 * socket keeps a pin for RDS_CACHE_TIME after its last use, and reuses it for any range that lies
 * inside it.
 *
 * A cached pin is correct only while its addresses still lead to the same pages, with the same
 * rights. Each entry therefore has an MMU interval notifier on its range:
 *
 * 1. PINNING. The notifier is registered before the pages are pinned, so no change can be missed.
 * 2. FRESH. The entry is in the cache's interval tree, where look-ups find it.
 * 3. STALE. The notifier has fired, for any reason, or the entry is being freed. It is out of the
 *    tree. Those who use it keep their pages, but it gets no new users.
 *
 * An entry without users is on the unused list. The sweeper frees it from there: at once if it is
 * stale, and otherwise when it expires.
 *
 * Callers are charged for the ranges that they ask for, and an entry can hold more pages than that.
 * So every entry, in use or not, counts towards two further limits: one for the cache, and one for
 * all the caches of the socket's owner. These are separate from the allowance for pinned pages, so
 * that a page which nobody uses never makes a call fail. A range for which there is no room gets an
 * uncached entry, which has no notifier and is freed when its one user has finished.
 */
#include <linux/interval_tree.h>
#include <linux/mmu_notifier.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "memory/cache.h"
#include "memory/user.h"
#include "netns.h"
#include "settings.h"

/* How long an unused entry stays in the cache. */
#define RDS_CACHE_TIME		(2 * HZ)
/* One entry may take at most an eighth of the cache. */
#define RDS_CACHE_ENTRY_DIVISOR	8
/* A user's caches together may hold at most a quarter of what that user may pin. */
#define RDS_CACHE_USER_DIVISOR	4

/**
 * struct rds_pin_cache - the pins of one socket
 * @refs: one reference for the socket, and one for each cached entry. A shared region can keep its
 *	entry, and so the cache, after the socket has closed.
 * @rn: the namespace, for its counters; valid only until the cache is closed
 * @user: the socket's owner, to whose account the cache holds a reference
 * @sweeper: frees the unused entries that are stale or have expired
 * @lock: covers the members below. Memory reclaim takes it through the MMU notifier, so nothing may
 *	be allocated under it.
 * @fresh: the fresh entries, by address
 * @unused: the entries without users. Stale ones come first, then the rest in order of expiry.
 * @nr_pages: the pages of all cached entries, in any state
 * @closed: the socket has closed, so an entry is freed as soon as it has no users
 */
struct rds_pin_cache {
	struct kref refs;
	struct rds_net *rn;
	struct rds_user *user;
	struct delayed_work sweeper;

	spinlock_t lock;	/* disables softirqs */
	struct rb_root_cached fresh;
	struct list_head unused;
	unsigned long nr_pages;
	bool closed;
};

enum rds_entry_state {
	RDS_ENTRY_PINNING,
	RDS_ENTRY_FRESH,
	RDS_ENTRY_STALE,
};

/**
 * struct rds_entry - a pin, with what the cache knows about it
 * @pin: the part that callers see
 * @cache: the cache, to which the entry holds a reference. It is NULL in an uncached entry, which
 *	has exactly one user and needs none of the members below.
 * @charged: the pages are counted in &rds_user.cached
 * @notifier: reports changes to the pin's part of the address space
 * @state: see the top of this file
 * @fresh_node: links the entry into &rds_pin_cache.fresh while it is fresh
 * @users: the number of regions and operation ranges that hold the pin
 * @unused_node: links the entry into &rds_pin_cache.unused; otherwise empty
 * @expires: when the sweeper may free the entry if it is fresh and unused, in jiffies
 *
 * The cache's lock covers @state and the members after it.
 */
struct rds_entry {
	struct rds_pin pin;
	struct rds_pin_cache *cache;
	bool charged;
	struct mmu_interval_notifier notifier;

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
		mmu_interval_notifier_remove(&entry->notifier);
		rds_pin_cache_unreserve(cache, entry);
		kref_put(&cache->refs, rds_pin_cache_free);
	}
	kfree(entry);
}

static void rds_entry_mark_stale(struct rds_entry *entry)
{
	lockdep_assert_held(&entry->cache->lock);
	if (entry->state == RDS_ENTRY_FRESH)
		interval_tree_remove(&entry->fresh_node, &entry->cache->fresh);
	WRITE_ONCE(entry->state, RDS_ENTRY_STALE);
}

/* Puts an entry without users in its place on the unused list, and schedules the sweeper. Even a
 * stale entry is left to the sweeper. Removing its notifier waits for any change that the process
 * is making to its address space, and a link that completes a transfer must not wait for that.
 */
static void rds_entry_queue_unused(struct rds_entry *entry)
{
	struct rds_pin_cache *cache = entry->cache;

	lockdep_assert_held(&cache->lock);
	if (entry->state == RDS_ENTRY_STALE) {
		list_move(&entry->unused_node, &cache->unused);
		mod_delayed_work(system_dfl_wq, &cache->sweeper, 0);
		return;
	}
	entry->expires = jiffies + RDS_CACHE_TIME;
	list_move_tail(&entry->unused_node, &cache->unused);
	if (!delayed_work_pending(&cache->sweeper))
		queue_delayed_work(system_dfl_wq, &cache->sweeper, RDS_CACHE_TIME);
}

/* The MMU notifier calls this before the mapping changes, possibly from memory reclaim. */
static bool rds_entry_invalidate(struct mmu_interval_notifier *notifier,
				 const struct mmu_notifier_range *range, unsigned long seq)
{
	struct rds_entry *entry = container_of(notifier, struct rds_entry, notifier);
	struct rds_pin_cache *cache = entry->cache;

	spin_lock_bh(&cache->lock);
	mmu_interval_set_seq(notifier, seq);
	rds_entry_mark_stale(entry);
	if (!list_empty(&entry->unused_node) && !cache->closed)
		rds_entry_queue_unused(entry);
	spin_unlock_bh(&cache->lock);
	return true;
}

static const struct mmu_interval_notifier_ops rds_entry_notifier_ops __maybe_unused = {
	.invalidate = rds_entry_invalidate,
};

/* Frees the first unused entry, and returns true if it did. Without @force, an entry that is fresh
 * and has not expired stays, and the sweeper is scheduled for its expiry.
 */
static bool rds_pin_cache_evict(struct rds_pin_cache *cache, bool force)
{
	struct rds_entry *entry;
	long left = 0;

	spin_lock_bh(&cache->lock);
	entry = list_first_entry_or_null(&cache->unused, struct rds_entry, unused_node);
	if (!entry)
		goto unlock;
	if (entry->state == RDS_ENTRY_FRESH)
		left = entry->expires - jiffies;
	if (left > 0 && !force) {
		queue_delayed_work(system_dfl_wq, &cache->sweeper, left);
		goto unlock;
	}
	rds_entry_mark_stale(entry);
	list_del_init(&entry->unused_node);
	spin_unlock_bh(&cache->lock);

	rds_entry_free(entry);
	return true;

unlock:
	spin_unlock_bh(&cache->lock);
	return false;
}

static void rds_pin_cache_sweep(struct work_struct *work)
{
	struct rds_pin_cache *cache = container_of(work, struct rds_pin_cache, sweeper.work);

	while (rds_pin_cache_evict(cache, false))
		cond_resched();
}

/* Frees every unused entry. Their pages have been unpinned when this returns. */
void rds_pin_cache_flush(struct rds_pin_cache *cache)
{
	while (rds_pin_cache_evict(cache, true))
		cond_resched();
	/* The sweeper may have taken an entry off the list, and not yet have unpinned it. */
	flush_work(&cache->sweeper.work);
}

/* Counts @entry against the cache's @limit and against the user's, evicting unused entries until it
 * fits. Returns false if there is still no room when they have all gone.
 */
static bool rds_pin_cache_reserve(struct rds_pin_cache *cache, struct rds_entry *entry,
				  unsigned long limit)
{
	unsigned long nr_pages = entry->pin.nr_pages;
	unsigned long user_limit = rds_pin_limit();
	bool fits;

	entry->charged = user_limit != RDS_NO_PIN_LIMIT;
	for (;;) {
		spin_lock_bh(&cache->lock);
		fits = cache->nr_pages + nr_pages <= limit;
		if (fits && entry->charged)
			fits = rds_add_within(&cache->user->cached, nr_pages,
					      user_limit / RDS_CACHE_USER_DIVISOR);
		if (fits)
			cache->nr_pages += nr_pages;
		spin_unlock_bh(&cache->lock);

		if (fits)
			return true;
		if (!rds_pin_cache_evict(cache, true))
			return false;
	}
}

static struct rds_entry *rds_entry_of(struct interval_tree_node *node)
{
	return container_of(node, struct rds_entry, fresh_node);
}

/* Tests whether @entry, which holds the first page of @wanted, can stand in for it. Processes can
 * share a socket, so the entry may belong to another address space.
 */
static bool rds_entry_covers(const struct rds_entry *entry, const struct rds_pin *wanted,
			     bool exact)
{
	const struct rds_pin *pin = &entry->pin;

	if (exact && pin->nr_pages != wanted->nr_pages)
		return false;
	return entry->notifier.mm == current->mm && pin->writable >= wanted->writable &&
	       PFN_DOWN(wanted->start - pin->start) + wanted->nr_pages <= pin->nr_pages;
}

/* Returns a fresh entry that covers @wanted, with the caller counted as a user, or NULL. */
static struct rds_entry *rds_pin_cache_find(struct rds_pin_cache *cache,
					    const struct rds_pin *wanted, bool exact)
{
	struct interval_tree_node *node;
	struct rds_entry *entry = NULL;

	spin_lock_bh(&cache->lock);
	node = interval_tree_iter_first(&cache->fresh, wanted->start, wanted->start);
	while (node && !rds_entry_covers(rds_entry_of(node), wanted, exact))
		node = interval_tree_iter_next(node, wanted->start, wanted->start);
	if (node) {
		entry = rds_entry_of(node);
		entry->users++;
		list_del_init(&entry->unused_node);
	}
	spin_unlock_bh(&cache->lock);
	return entry;
}

/* Makes @entry a cached one, in the room that has been reserved for it. If the notifier cannot be
 * registered, the room is given back and the entry stays uncached.
 */
static void rds_entry_attach(struct rds_entry *entry, struct rds_pin_cache *cache)
{
	int err;

	/* The notifier can fire as soon as it is registered, and needs the cache's lock. */
	entry->cache = cache;
	err = mmu_interval_notifier_insert(&entry->notifier, current->mm, entry->pin.start,
					   entry->pin.nr_pages * PAGE_SIZE,
					   &rds_entry_notifier_ops);
	if (err) {
		entry->cache = NULL;
		rds_pin_cache_unreserve(cache, entry);
		return;
	}
	kref_get(&cache->refs);
}

/* Pins the pages of a cached entry, and makes it fresh unless the mapping changed meanwhile.
 * Pinning can itself change the mapping, by breaking copy-on-write. The entry then serves only this
 * caller, and the next entry for the range will last.
 */
static int rds_entry_pin_cached(struct rds_entry *entry)
{
	unsigned long seq __maybe_unused = mmu_interval_read_begin(&entry->notifier);
	struct rds_pin_cache *cache = entry->cache;
	int err;

	err = rds_pin_user(&entry->pin);
	if (err)
		return err;
	entry->fresh_node.start = entry->pin.start;
	entry->fresh_node.last = entry->pin.start + entry->pin.nr_pages * PAGE_SIZE - 1;

	spin_lock_bh(&cache->lock);
	if (mmu_interval_read_retry(&entry->notifier, seq)) {
		entry->state = RDS_ENTRY_STALE;
	} else {
		entry->state = RDS_ENTRY_FRESH;
		interval_tree_insert(&entry->fresh_node, &cache->fresh);
	}
	spin_unlock_bh(&cache->lock);
	return 0;
}

/* Pins @wanted in a new entry. It is cached if there is room under @limit; 0 means do not try. */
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
		rds_entry_attach(entry, cache);

	if (entry->cache)
		err = rds_entry_pin_cached(entry);
	else
		err = rds_pin_user(&entry->pin);
	if (err) {
		rds_entry_free(entry);
		return ERR_PTR(err);
	}
	return entry;
}

/* Returns the most pages that a cache may hold, or 0 if @wanted is too large to be cached. */
static unsigned long rds_pin_cache_limit(const struct rds_pin *wanted)
{
	unsigned long limit = READ_ONCE(rds_settings.pin_cache_kib) / (PAGE_SIZE / SZ_1K);

	return wanted->nr_pages <= limit / RDS_CACHE_ENTRY_DIVISOR ? limit : 0;
}

/**
 * rds_pin_get() - pin a range of the current process's memory, or reuse a cached pin
 * @cache: the socket's cache
 * @range: the range, which must have passed rds_range_is_sane()
 * @flags: RDS_PIN_* flags
 * @span: set to exactly the bytes of @range. The pin itself may hold more.
 *
 * The caller has charged the pages of @range to its user, and releases the pin with rds_pin_put().
 *
 * Context: Process context. May sleep.
 * Return: The pin, or an ERR_PTR(): -ENOMEM, -EINTR if the caller was killed, or an error from
 * pin_user_pages_fast(), such as -EFAULT.
 */
struct rds_pin *rds_pin_get(struct rds_pin_cache *cache, const struct rds_iovec *range,
			    unsigned int flags, struct rds_span *span)
{
	unsigned long addr = untagged_addr((unsigned long)range->addr);
	struct rds_pin wanted = {
		.start = addr & PAGE_MASK,
		.nr_pages = rds_range_pages(range),
		.writable = flags & RDS_PIN_WRITABLE,
	};
	unsigned long limit = rds_pin_cache_limit(&wanted);
	struct rds_entry *entry = NULL;

	if (limit)
		entry = rds_pin_cache_find(cache, &wanted, flags & RDS_PIN_EXACT);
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

/* Returns false if the caller was the last user and the cache is closed, so must free @entry. */
static bool rds_entry_drop_user(struct rds_entry *entry)
{
	struct rds_pin_cache *cache = entry->cache;
	bool retained;

	spin_lock_bh(&cache->lock);
	entry->users--;
	retained = entry->users || !cache->closed;
	if (!retained)
		rds_entry_mark_stale(entry);
	else if (!entry->users)
		rds_entry_queue_unused(entry);
	spin_unlock_bh(&cache->lock);
	return retained;
}

/* Releases a pin from rds_pin_get(). Any device to which the caller gave the pages must have lost
 * that access. May sleep.
 */
void rds_pin_put(struct rds_pin *pin)
{
	struct rds_entry *entry = container_of(pin, struct rds_entry, pin);

	if (entry->cache) {
		/* Writeback makes an entry stale when it cleans one of its pages, which may have
		 * been written again since. Unpinning would mark it dirty, but that may be far off.
		 */
		if (READ_ONCE(entry->state) == RDS_ENTRY_STALE)
			rds_pin_dirty(pin);
		if (rds_entry_drop_user(entry))
			return;
	}
	rds_entry_free(entry);
}

/* Releases a transfer's pin without sleeping, for use in softirq. Returns false, having done
 * nothing, if the pages would have to be marked dirty or the MMU notifier removed. The caller must
 * then use rds_pin_put(). A transfer is short enough to be unpinned in one batch.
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
	done = !cache->closed && !(pin->writable && entry->state == RDS_ENTRY_STALE);
	if (done) {
		entry->users--;
		if (!entry->users)
			rds_entry_queue_unused(entry);
	}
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

/* Frees the unused entries and drops the socket's reference. An entry that is still in use is freed
 * by its last user.
 */
void rds_pin_cache_close(struct rds_pin_cache *cache)
{
	spin_lock_bh(&cache->lock);
	cache->closed = true;
	spin_unlock_bh(&cache->lock);

	cancel_delayed_work_sync(&cache->sweeper);
	rds_pin_cache_flush(cache);
	kref_put(&cache->refs, rds_pin_cache_free);
}
