/* SPDX-License-Identifier: GPL-2.0 */
/* Registered memory. A region by itself lets no one in; a window over it does. */
#ifndef RDS_MEMORY_REGION_H
#define RDS_MEMORY_REGION_H

#include <linux/kref.h>

#include "memory/pin.h"

/* Never changes. Whoever creates it and each window over it hold a reference;
 * dropping the last one sleeps.
 */
struct rds_region {
	struct kref refs;
	struct rds_pin pin;
	struct user_struct *payer;	/* NULL if exempt from RLIMIT_MEMLOCK */
};

struct rds_region *rds_region_create(const struct rds_iovec *range);
void rds_region_put(struct rds_region *region);

#endif
