/* SPDX-License-Identifier: GPL-2.0 */
/* Registered memory. A region by itself lets no one in; a window over it does. */
#ifndef RDS_MEMORY_REGION_H
#define RDS_MEMORY_REGION_H

#include <linux/kref.h>
#include <linux/rds_ext.h>

#include "memory/cache.h"
#include "memory/user.h"
#include "memory/zone.h"

/* Never changes. Each handle on it and each window over it holds a reference, and
 * dropping the last one sleeps. Their sockets are all in @zone, and keep that alive.
 */
struct rds_region {
	struct kref refs;
	struct rds_pin *pin;
	struct rds_span span;
	u32 access;			/* RDS_ACCESS_*: the most that a window may grant */
	struct rds_zone *zone;

	/* Only in a classic one. Each payer is held, and NULL if its caller was exempt. */
	struct rds_user *pin_payer;

	/* Only in the others. */
	struct user_struct *memlock_payer;
	struct rds_user *key_payer;	/* for its windows' keys */
	u64 id;
	kuid_t owner;
	struct pid *pid;
};

struct rds_region_spec {
	struct rds_iovec range;		/* sane */
	u32 access;
	/* For a classic one, which has one window and no handle: whose allowance it takes. */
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
