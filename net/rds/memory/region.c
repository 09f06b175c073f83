// SPDX-License-Identifier: GPL-2.0
/* Creating and freeing regions. A classic region is charged to its user's allowance (see user.c),
 * and a shareable one to RLIMIT_MEMLOCK. Both also count against their zone's budget. Each region
 * pays for every page that it touches, even where regions overlap.
 */
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/sched/signal.h>
#include <linux/sched/user.h>
#include <linux/slab.h>

#include "memory/region.h"

static int rds_region_charge_allowance(struct rds_region *region, struct rds_user *user,
				       unsigned long pages)
{
	unsigned long limit = rds_pin_limit();
	int err;

	if (limit == RDS_NO_PIN_LIMIT)
		return 0;
	err = rds_user_charge_registration(user, pages, limit);
	if (err)
		return err;
	region->pin_payer = rds_user_hold(user);
	return 0;
}

static int rds_region_charge_memlock(struct rds_region *region, unsigned long pages)
{
	struct user_struct *user = current_user();

	if (capable(CAP_IPC_LOCK))
		return 0;
	if (!rds_add_within(&user->locked_vm, pages, rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT))
		return -ENOMEM;
	region->memlock_payer = get_uid(user);
	region->key_payer = rds_user_get();
	if (!region->key_payer)
		return -ENOMEM;
	return 0;
}

/* Each charge is recorded in @region as it is made, so rds_region_discard() can undo a failure. */
static int rds_region_charge(struct rds_region *region, struct rds_zone *zone,
			     const struct rds_region_spec *spec)
{
	unsigned long pages = rds_range_pages(&spec->range);
	int err;

	if (spec->classic)
		err = rds_region_charge_allowance(region, spec->classic, pages);
	else
		err = rds_region_charge_memlock(region, pages);
	if (err)
		return err;
	if (zone && !rds_add_within(&zone->pinned, pages, zone->budget))
		return -EDQUOT;
	region->zone = zone;
	return 0;
}

/* Records what a listing shows of a shareable region's origin. */
static void rds_region_identify(struct rds_region *region)
{
	static atomic64_t last_id;

	region->id = atomic64_inc_return(&last_id);
	region->owner = current_uid();
	region->pid = get_pid(task_tgid(current));
}

/* Frees a region that holds no pin, and takes @pages off each account that it was charged to. */
static void rds_region_discard(struct rds_region *region, unsigned long pages)
{
	if (region->zone)
		atomic_long_sub(pages, &region->zone->pinned);
	if (region->pin_payer)
		rds_user_uncharge_registration(region->pin_payer, pages);
	if (region->memlock_payer) {
		atomic_long_sub(pages, &region->memlock_payer->locked_vm);
		free_uid(region->memlock_payer);
	}
	rds_user_put(region->pin_payer);
	rds_user_put(region->key_payer);
	put_pid(region->pid);
	kfree(region);
}

/* Even a read-only region must pin the very pages that the application goes on writing to, and not
 * ones that copy-on-write will replace. Where a pin for reading does not ensure that, the pages are
 * pinned for writing. That fails on a read-only mapping, which is then pinned for reading.
 */
static int rds_region_pin(struct rds_region *region, struct rds_pin_cache *cache,
			  const struct rds_iovec *range, unsigned int flags)
{
	bool read_only = region->access == RDS_ACCESS_READ;

	if (read_only && RDS_READ_PIN_UNSHARES) {
		region->pin = rds_pin_get(cache, range, flags, &region->span);
	} else {
		region->pin = rds_pin_get(cache, range, flags | RDS_PIN_WRITABLE, &region->span);
		if (read_only && region->pin == ERR_PTR(-EFAULT))
			region->pin = rds_pin_get(cache, range, flags, &region->span);
	}
	return PTR_ERR_OR_ZERO(region->pin);
}

/**
 * rds_region_create() - charge for a range of the current process's memory, and then pin it
 * @cache: the socket's pin cache
 * @zone: the socket's zone, or NULL for the default zone
 * @spec: the range, its rights and the kind of region
 *
 * Context: Process context. May sleep.
 * Return: The region, with one reference for the caller, or an ERR_PTR(): -ENOMEM if memory is
 * short or the user's limit is reached, -EDQUOT if the zone's budget is, or an error from
 * rds_pin_get().
 */
struct rds_region *rds_region_create(struct rds_pin_cache *cache, struct rds_zone *zone,
				     const struct rds_region_spec *spec)
{
	struct rds_region *region = kzalloc_obj(*region, GFP_KERNEL_ACCOUNT);
	unsigned long pages = rds_range_pages(&spec->range);
	int err;

	if (!region)
		return ERR_PTR(-ENOMEM);
	kref_init(&region->refs);
	region->access = spec->access;
	if (!spec->classic)
		rds_region_identify(region);

	err = rds_region_charge(region, zone, spec);
	if (err)
		goto discard;

	/* A shareable region can outlive its socket, and so escape the limit on that socket's
	 * cache. Its pin must therefore hold no more pages than the region pays for.
	 */
	err = rds_region_pin(region, cache, &spec->range, spec->classic ? 0 : RDS_PIN_EXACT);
	if (err)
		goto discard;
	return region;

discard:
	rds_region_discard(region, pages);
	return ERR_PTR(err);
}

static void rds_region_free(struct kref *refs)
{
	struct rds_region *region = container_of(refs, struct rds_region, refs);

	rds_pin_put(region->pin);
	rds_region_discard(region, rds_span_pages(&region->span));
}

/* Drops a reference. The last one releases the pin, so this may sleep. */
void rds_region_put(struct rds_region *region)
{
	kref_put(&region->refs, rds_region_free);
}
