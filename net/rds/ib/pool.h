/* SPDX-License-Identifier: GPL-2.0 */
/* Receive buffers. */
#ifndef RDS_IB_POOL_H
#define RDS_IB_POOL_H

#include <rdma/ib_verbs.h>

#include "ib/frame.h"

struct rds_ib_buffer {
	struct ib_cqe cqe;
	struct list_head node;
	void *data;
	struct ib_sge sge;
	struct ib_recv_wr wr;
};

/* Buffers for the links of a domain, on a shared receive queue; or, where there is none,
 * for one link, on its queue pair. The pool owns every buffer for life, wherever it is.
 */
struct rds_ib_pool {
	struct ib_pd *pd;
	struct ib_srq *srq;		/* NULL if the pool is one link's own */
	unsigned int size;		/* what the adapter's queue can take */
	atomic_t posted;

	struct mutex lock;		/* covers this group */
	struct list_head buffers;
	unsigned int nr_buffers;
	unsigned int most;		/* that it is to have; at least 1 */
	unsigned int limit;		/* of the shared queue */
	bool dying;

	/* The rest is for ib/srq.c. The domain's lock covers the first four. */
	struct list_head domain_node;
	unsigned int nr_links;
	unsigned int links_closed;	/* that may each have taken a buffer along */
	bool retired;			/* new links get another */
	int vector;			/* of all its links; or RDS_ANY_VECTOR */
	struct rds_net *rn;
	struct delayed_work grow;
	atomic_t low;			/* an event that @grow has yet to see */
	atomic64_t events;
	bool broken;			/* says the adapter */
};

static inline bool rds_ib_pool_is_overfull(const struct rds_ib_pool *pool)
{
	return READ_ONCE(pool->nr_buffers) > READ_ONCE(pool->most);
}

struct rds_ib_pool *rds_ib_pool_alloc(struct ib_pd *pd, unsigned int size);
void rds_ib_pool_free(struct rds_ib_pool *pool);
int rds_ib_pool_add(struct rds_ib_pool *pool, struct ib_qp *qp, unsigned int count);
int rds_ib_pool_fill_qp(struct rds_ib_pool *pool, struct ib_qp *qp);
int rds_ib_pool_return(struct rds_ib_pool *pool, struct ib_qp *qp, struct ib_recv_wr *chain,
		       bool may_sleep);

#endif
