// SPDX-License-Identifier: GPL-2.0
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/sched/signal.h>
#include <linux/sched/user.h>
#include <linux/slab.h>

#include "compat.h"
#include "memory/region.h"

/* Notes in @region what it has charged, even if it then fails. */
static int rds_region_charge(struct rds_region *region, struct rds_zone *zone,
			     unsigned long pages)
{
	struct user_struct *user = current_user();

	if (!capable(CAP_IPC_LOCK)) {
		if (!rds_add_within(&user->locked_vm, pages, rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT))
			return -ENOMEM;
		region->payer = get_uid(user);
	}
	if (zone && !rds_add_within(&zone->pinned, pages, zone->budget))
		return -EDQUOT;
	region->zone = zone;
	return 0;
}

static int rds_region_identify(struct rds_region *region)
{
	static atomic64_t last_id;
	struct rds_quota *quota = region->payer ? rds_quota_get(current_uid()) : NULL;

	if (IS_ERR(quota))
		return PTR_ERR(quota);
	region->quota = quota;
	region->id = atomic64_inc_return(&last_id);
	region->owner = current_uid();
	region->pid = get_pid(task_tgid(current));
	return 0;
}

/* It has no pin, and was charged for @pages if at all. */
static void rds_region_discard(struct rds_region *region, unsigned long pages)
{
	if (region->zone)
		atomic_long_sub(pages, &region->zone->pinned);
	if (region->payer) {
		atomic_long_sub(pages, &region->payer->locked_vm);
		free_uid(region->payer);
	}
	rds_quota_put(region->quota);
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
	struct rds_region *region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);
	unsigned long pages = rds_range_pages(&spec->range);
	int err;

	if (!region)
		return ERR_PTR(-ENOMEM);
	kref_init(&region->refs);
	region->access = spec->access;

	err = rds_region_charge(region, zone, pages) ?:
	      (spec->classic ? 0 : rds_region_identify(region)) ?:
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
