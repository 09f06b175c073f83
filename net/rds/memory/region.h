/* SPDX-License-Identifier: GPL-2.0 */
/* Registered memory. A region by itself lets no one in; a window over it does. */
#ifndef RDS_MEMORY_REGION_H
#define RDS_MEMORY_REGION_H

#include <linux/kref.h>
#include <linux/rds_ext.h>

#include "memory/cache.h"
#include "memory/quota.h"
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
	struct user_struct *payer;	/* NULL if exempt from RLIMIT_MEMLOCK */

	/* Zero in a classic one. */
	struct rds_quota *quota;	/* the payer's, for its windows' keys */
	u64 id;
	kuid_t owner;
	struct pid *pid;
};

struct rds_region_spec {
	struct rds_iovec range;		/* sane */
	u32 access;
	bool classic;			/* it is to have one window, and no handle */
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
