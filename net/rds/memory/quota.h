/* SPDX-License-Identifier: GPL-2.0 */
/* A user's share of the adapters' keys. A classic key costs locked memory, but any number
 * of windows fit over one page, and an adapter's keys are everyone's.
 */
#ifndef RDS_MEMORY_QUOTA_H
#define RDS_MEMORY_QUOTA_H

#include <linux/atomic.h>
#include <linux/uidgid.h>

/* Throughout, NULL stands for no limit. */
struct rds_quota;

struct rds_quota *rds_quota_get(kuid_t user);
void rds_quota_put(struct rds_quota *quota);
bool rds_quota_charge(struct rds_quota *quota, size_t window_len);
void rds_quota_uncharge(struct rds_quota *quota, size_t window_len);

static inline bool rds_add_within(atomic_long_t *used, unsigned long more, unsigned long limit)
{
	long old = atomic_long_read(used);

	do {
		if (old + more > limit)
			return false;
	} while (!atomic_long_try_cmpxchg(used, &old, old + more));
	return true;
}

#endif
