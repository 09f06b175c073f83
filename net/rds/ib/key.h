/* SPDX-License-Identifier: GPL-2.0 */
/* A domain's keys, and the spare MRs that it keeps for them. */
#ifndef RDS_IB_KEY_H
#define RDS_IB_KEY_H

#include <linux/list.h>
#include <linux/rbtree.h>
#include <linux/sizes.h>
#include <linux/spinlock.h>

#include "ib/control.h"
#include "transport.h"

struct rds_ib_domain;

/* MRs are reused in two sizes, each with a page to spare for an unaligned start. A key that is
 * larger still gets an MR of its own size, which is not reused.
 */
#define RDS_IB_SMALL_PAGES	(PFN_UP(SZ_32K) + 1)
#define RDS_IB_LARGE_PAGES	(PFN_UP(SZ_1M) + 1)

enum rds_ib_key_class {
	RDS_IB_KEY_SMALL,
	RDS_IB_KEY_LARGE,
	RDS_IB_KEY_CLASSES,
	RDS_IB_KEY_OVERSIZE = RDS_IB_KEY_CLASSES
};

/**
 * struct rds_ib_key_shard - one CPU's part of a domain's keys
 * @control: the queue pair that registers and invalidates this shard's MRs
 * @lock: protects the members below
 * @live: live keys, sorted by rkey
 * @spare: for each size, the keys whose MRs are invalidated and can be reused, oldest first
 * @nr_spare: the lengths of those lists
 *
 * A domain has a shard for each CPU, up to a limit, so that CPUs share neither a lock nor a queue
 * pair. An MR stays with the shard of the CPU that allocated it. A lookup knows only the rkey,
 * however, so a hash of the rkey chooses the shard whose @live tree holds the key.
 */
struct rds_ib_key_shard {
	struct rds_ib_control control;
	spinlock_t lock;		/* protects all that follows */
	struct rb_root live;
	struct list_head spare[RDS_IB_KEY_CLASSES];
	unsigned int nr_spare[RDS_IB_KEY_CLASSES];
} ____cacheline_aligned;

struct rds_ib_keys {
	atomic_t next_byte;		/* gives each new MR the low byte of its rkey */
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
