// SPDX-License-Identifier: GPL-2.0
#include <linux/capability.h>
#include <linux/cred.h>
#include <linux/sched/signal.h>
#include <linux/sched/user.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "memory/region.h"

/* So that 1 MiB fits at any alignment. */
#define RDS_REGION_MAX_PAGES	(PFN_UP(SZ_1M) + 1)

static int rds_region_charge(struct rds_region *region, unsigned int pages)
{
	unsigned long limit = rlimit(RLIMIT_MEMLOCK) >> PAGE_SHIFT;
	struct user_struct *user = current_user();
	long locked;

	if (capable(CAP_IPC_LOCK))
		return 0;

	locked = atomic_long_read(&user->locked_vm);
	do {
		if (locked + pages > limit)
			return -ENOMEM;
	} while (!atomic_long_try_cmpxchg(&user->locked_vm, &locked, locked + pages));
	region->payer = get_uid(user);
	return 0;
}

static void rds_region_uncharge(struct rds_region *region, unsigned int pages)
{
	if (!region->payer)
		return;
	atomic_long_sub(pages, &region->payer->locked_vm);
	free_uid(region->payer);
}

static int rds_region_check(const struct rds_iovec *range)
{
	if (range->addr + range->bytes < range->addr)
		return -EINVAL;
	if (!can_do_mlock())
		return -EPERM;
	if (!rds_range_is_sane(range))
		return -EINVAL;
	if (rds_range_pages(range) > RDS_REGION_MAX_PAGES)
		return -EMSGSIZE;
	return 0;
}

struct rds_region *rds_region_create(const struct rds_iovec *range)
{
	struct rds_region *region;
	int err;

	err = rds_region_check(range);
	if (err)
		return ERR_PTR(err);
	region = kzalloc(sizeof(*region), GFP_KERNEL_ACCOUNT);
	if (!region)
		return ERR_PTR(-ENOMEM);
	kref_init(&region->refs);

	err = rds_region_charge(region, rds_range_pages(range));
	if (err)
		goto free;
	err = rds_pin_user(&region->pin, range, 1, true);
	if (err)
		goto uncharge;
	return region;

uncharge:
	rds_region_uncharge(region, rds_range_pages(range));
free:
	kfree(region);
	return ERR_PTR(err);
}

static void rds_region_free(struct kref *refs)
{
	struct rds_region *region = container_of(refs, struct rds_region, refs);

	rds_unpin(&region->pin);
	rds_region_uncharge(region, region->pin.nr_pages);
	kfree(region);
}

void rds_region_put(struct rds_region *region)
{
	kref_put(&region->refs, rds_region_free);
}
