/* SPDX-License-Identifier: GPL-2.0 */
#ifndef RDS_IB_KEY_H
#define RDS_IB_KEY_H

#include <linux/list.h>
#include <linux/rbtree.h>
#include <linux/sizes.h>
#include <linux/spinlock.h>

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

struct rds_ib_keys {
	atomic_t next_byte;		/* for the key of a new MR */
	spinlock_t lock;		/* covers the rest */
	struct rb_root live;		/* by number */
	struct list_head spare[RDS_IB_KEY_CLASSES];	/* longest unused first */
	unsigned int nr_spare[RDS_IB_KEY_CLASSES];
};

extern const struct rds_key_ops rds_ib_key_ops;

void rds_ib_keys_init(struct rds_ib_keys *keys);
void rds_ib_keys_exit(struct rds_ib_domain *domain);
bool rds_ib_keys_allow(struct rds_ib_keys *keys, const struct rds_operation *op);
struct rds_key *rds_ib_key_bind_in(struct rds_ib_domain *domain, const struct rds_key_spec *spec);

#endif
