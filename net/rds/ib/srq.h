/* SPDX-License-Identifier: GPL-2.0 */
/* Choosing the pool that a link receives into, and managing a domain's shared receive queues. */
#ifndef RDS_IB_SRQ_H
#define RDS_IB_SRQ_H

#include "ib/domain.h"
#include "ib/pool.h"

static inline u32 rds_ib_nr_vectors(const struct ib_device *ib)
{
	return min_t(u32, ib->num_comp_vectors, num_online_cpus());
}

void rds_ib_srqs_init(struct rds_ib_domain *domain);
void rds_ib_srqs_exit(struct rds_ib_domain *domain);
bool rds_ib_srqs_describe(struct rds_ib_domain *domain, unsigned int *index,
			  struct rds_srq_info *info);
int rds_ib_srqs_change(struct rds_ib_domain *domain, const struct rds_srq_change *change,
		       struct netlink_ext_ack *extack);

struct rds_ib_pool *rds_ib_pool_join(struct rds_ib_domain *domain, u32 vector, bool busy);
void rds_ib_pool_leave(struct rds_ib_domain *domain, struct rds_ib_pool *pool,
		       bool may_have_lost);

#endif
