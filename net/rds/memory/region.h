/* SPDX-License-Identifier: GPL-2.0 */
/* A region is a range of a process's memory, pinned and charged to its user. By itself it gives
 * remote hosts no access; that takes a window over it.
 *
 * There are two kinds. A classic region comes from RDS_GET_MR or another of stock's registration
 * calls, and has one window and no handle. A shareable region comes from RDS_REGION_ADD, and has
 * any number of windows, through handles on any number of sockets.
 */
#ifndef RDS_MEMORY_REGION_H
#define RDS_MEMORY_REGION_H

#include <linux/kref.h>
#include <linux/rds_ext.h>

#include "memory/cache.h"
#include "memory/user.h"
#include "memory/zone.h"

/**
 * struct rds_region - registered memory
 * @refs: one reference for each handle and each window. Dropping the last one may sleep.
 * @pin: the pinned pages
 * @span: exactly the registered bytes of @pin
 * @access: the most that a window may grant, as RDS_ACCESS_* flags
 * @zone: the zone whose budget is charged. The region holds no reference to it. Every socket that
 *	uses the region is in this zone, and keeps it alive.
 * @pin_payer: the user whose allowance is charged for a classic region
 * @memlock_payer: the user whose locked_vm is charged for a shareable region
 * @key_payer: the user who is charged for the keys of a shareable region's windows
 * @id: identifies a shareable region in listings, where it can appear under several sockets
 * @owner: the user who added a shareable region, for listings
 * @pid: the process that added a shareable region, for listings
 *
 * The region holds a reference to each payer. A payer is NULL if it does not apply to this kind of
 * region, or if the caller was exempt. Only @refs changes after creation, so there is no lock.
 */
struct rds_region {
	struct kref refs;
	struct rds_pin *pin;
	struct rds_span span;
	u32 access;
	struct rds_zone *zone;

	struct rds_user *pin_payer;

	struct user_struct *memlock_payer;
	struct rds_user *key_payer;
	u64 id;
	kuid_t owner;
	struct pid *pid;
};

/**
 * struct rds_region_spec - the region that a caller asks for
 * @range: a range of the current process's memory, which has passed rds_range_is_sane()
 * @access: the most that a window may grant, as RDS_ACCESS_* flags
 * @classic: for a classic region, the user whose allowance pays for it; NULL for a shareable one
 */
struct rds_region_spec {
	struct rds_iovec range;
	u32 access;
	struct rds_user *classic;
};

struct rds_region *rds_region_create(struct rds_pin_cache *cache, struct rds_zone *zone,
				     const struct rds_region_spec *spec);
void rds_region_put(struct rds_region *region);

static inline struct rds_region *rds_region_get(struct rds_region *region)
{
	kref_get(&region->refs);
	return region;
}

#endif
