/* SPDX-License-Identifier: GPL-2.0 */
/* A user's share of the adapters' keys. A classic key costs locked memory, but any number
 * of windows fit over one page, and an adapter's keys are everyone's.
 */
#ifndef RDS_MEMORY_QUOTA_H
#define RDS_MEMORY_QUOTA_H

#include <linux/uidgid.h>

/* Throughout, NULL stands for no limit. */
struct rds_quota;

struct rds_quota *rds_quota_get(kuid_t user);
void rds_quota_put(struct rds_quota *quota);
bool rds_quota_charge(struct rds_quota *quota, size_t window_len);
void rds_quota_uncharge(struct rds_quota *quota, size_t window_len);

#endif
