// SPDX-License-Identifier: GPL-2.0
#include <linux/kref.h>
#include <linux/mutex.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "memory/quota.h"
#include "settings.h"

/* Each region that its user pays for holds a reference, and outlives its windows. */
struct rds_quota {
	struct kref refs;
	struct list_head node;		/* under rds_quotas_lock */
	kuid_t user;
	atomic_long_t used;
};

static DEFINE_MUTEX(rds_quotas_lock);
static LIST_HEAD(rds_quotas);

static struct rds_quota *rds_quota_obtain(kuid_t user)
{
	struct rds_quota *quota;

	lockdep_assert_held(&rds_quotas_lock);
	list_for_each_entry(quota, &rds_quotas, node) {
		if (uid_eq(quota->user, user)) {
			kref_get(&quota->refs);
			return quota;
		}
	}
	quota = kzalloc(sizeof(*quota), GFP_KERNEL);
	if (!quota)
		return ERR_PTR(-ENOMEM);
	kref_init(&quota->refs);
	quota->user = user;
	list_add(&quota->node, &rds_quotas);
	return quota;
}

struct rds_quota *rds_quota_get(kuid_t user)
{
	struct rds_quota *quota;

	mutex_lock(&rds_quotas_lock);
	quota = rds_quota_obtain(user);
	mutex_unlock(&rds_quotas_lock);
	return quota;
}

static void rds_quota_free(struct kref *refs)
{
	struct rds_quota *quota = container_of(refs, struct rds_quota, refs);

	WARN_ON_ONCE(atomic_long_read(&quota->used));
	list_del(&quota->node);
	kfree(quota);
}

void rds_quota_put(struct rds_quota *quota)
{
	if (!quota)
		return;
	mutex_lock(&rds_quotas_lock);
	kref_put(&quota->refs, rds_quota_free);
	mutex_unlock(&rds_quotas_lock);
}

/* A long key counts as several, for the list of pages that its driver keeps. */
static long rds_quota_cost(size_t window_len)
{
	return DIV_ROUND_UP(window_len, SZ_1M);
}

bool rds_quota_charge(struct rds_quota *quota, size_t window_len)
{
	return !quota || rds_add_within(&quota->used, rds_quota_cost(window_len),
					READ_ONCE(rds_settings.max_user_keys));
}

void rds_quota_uncharge(struct rds_quota *quota, size_t window_len)
{
	if (quota)
		atomic_long_sub(rds_quota_cost(window_len), &quota->used);
}
