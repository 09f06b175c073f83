// SPDX-License-Identifier: GPL-2.0
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/sched/signal.h>
#include <linux/sched/user.h>
#include <linux/slab.h>

#include "memory/region.h"

/* The next three note in @region what they have charged, even if they then fail. */
static int rds_region_charge_allowance(struct rds_region *region, struct rds_user *user,
				       unsigned long pages)
{
	unsigned long limit = rds_pin_limit();
	int err;

	if (limit == RDS_NO_PIN_LIMIT)
		return 0;
	err = rds_user_charge_registration(user, pages, limit);
	if (!err)
		region->pin_payer = rds_user_hold(user);
	return err;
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
	return region->key_payer ? 0 : -ENOMEM;
}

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

static void rds_region_identify(struct rds_region *region)
{
	static atomic64_t last_id;

	region->id = atomic64_inc_return(&last_id);
	region->owner = current_uid();
	region->pid = get_pid(task_tgid(current));
}

/* It has no pin, and was charged for @pages if at all. */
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

/* Even to be read, the pages must be the ones that the application goes on writing to. */
static int rds_region_pin(struct rds_region *region, struct rds_pin_cache *cache,
			  const struct rds_iovec *range, unsigned int flags)
{
	bool written = region->access != RDS_ACCESS_READ;
	unsigned int writable = written || !RDS_READ_PIN_UNSHARES ? RDS_PIN_WRITABLE : 0;

	region->pin = rds_pin_get(cache, range, flags | writable, &region->span);
	if (region->pin == ERR_PTR(-EFAULT) && writable && !written)
		region->pin = rds_pin_get(cache, range, flags, &region->span);
	return PTR_ERR_OR_ZERO(region->pin);
}

/* The range is paid for before any of it is pinned. A region that may be shared can outlive
 * the cache, and with it the cache's limit, so it must hold no more than it pays for.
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

	err = rds_region_charge(region, zone, spec) ?:
	      rds_region_pin(region, cache, &spec->range, spec->classic ? 0 : RDS_PIN_EXACT);
	if (err) {
		rds_region_discard(region, pages);
		return ERR_PTR(err);
	}
	return region;
}

static void rds_region_free(struct kref *refs)
{
	struct rds_region *region = container_of(refs, struct rds_region, refs);

	rds_pin_put(region->pin);
	rds_region_discard(region, rds_span_pages(&region->span));
}

void rds_region_put(struct rds_region *region)
{
	kref_put(&region->refs, rds_region_free);
}
