/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RDS_IB_KEY_H
#define RDS_IB_KEY_H

#include <linux/list.h>
#include <linux/rbtree.h>
#include <linux/sizes.h>
#include <linux/spinlock.h>

#include "ib/control.h"
#include "memory/key.h"
#include "operation.h"

struct rds_ib_domain;

/* A small or a large key takes an MR of that size, which can be used again. */
#define RDS_IB_SMALL_PAGES	(PFN_UP(SZ_32K) + 1)
#define RDS_IB_LARGE_PAGES	(PFN_UP(SZ_1M) + 1)

enum rds_ib_key_class {
	RDS_IB_KEY_SMALL,
	RDS_IB_KEY_LARGE,
	RDS_IB_KEY_CLASSES,
	RDS_IB_KEY_OVERSIZE = RDS_IB_KEY_CLASSES
};

/* A domain has one for each CPU, so that keys share no lock and no queue pair. A key's MR stays
 * with the shard of the CPU that made it. But a look-up knows only its number, which therefore
 * chooses the shard that lists it while it is live.
 */
struct rds_ib_key_shard {
	struct rds_ib_control control;
	spinlock_t lock;		/* covers the rest */
	struct rb_root live;		/* by number */
	struct list_head spare[RDS_IB_KEY_CLASSES];	/* longest unused first */
	unsigned int nr_spare[RDS_IB_KEY_CLASSES];
} ____cacheline_aligned;

struct rds_ib_keys {
	atomic_t next_byte;		/* for the key of a new MR */
	unsigned int nr_shards;
	struct rds_ib_key_shard *shards;
};

extern const struct rds_key_ops rds_ib_key_ops;

int rds_ib_keys_init(struct rds_ib_keys *keys);
void rds_ib_keys_close_controls(struct rds_ib_keys *keys);
void rds_ib_keys_exit(struct rds_ib_domain *domain);
bool rds_ib_keys_allow(struct rds_ib_keys *keys, const struct rds_operation *op);
struct rds_key *rds_ib_key_bind_in(struct rds_ib_domain *domain, const struct rds_key_spec *spec);

#endif
