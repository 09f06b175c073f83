/* SPDX-License-Identifier: GPL-2.0 */
/* Pools of receive buffers. */
#ifndef RDS_IB_POOL_H
#define RDS_IB_POOL_H

#include <rdma/ib_verbs.h>

#include "ib/frame.h"

/* One receive buffer of RDS_IB_FRAME_LIMIT bytes, which stays mapped until it is freed. */
struct rds_ib_buffer {
	struct ib_cqe cqe;
	struct list_head node;
	void *data;
	struct ib_sge sge;
	struct ib_recv_wr wr;
};

/**
 * struct rds_ib_pool - the buffers of one receive queue
 * @pd: the protection domain
 * @srq: the shared receive queue, or NULL for a private pool, which serves one link's queue pair
 * @size: how many work requests the adapter's queue can hold
 * @posted: how many buffers are posted, for the administrator to see
 * @lock: protects the members from @buffers to @dying
 * @buffers: all the pool's buffers, whether posted or not
 * @nr_buffers: the length of @buffers
 * @max_buffers: how many buffers the pool may have; at least 1
 * @limit: the SRQ limit, below which the adapter raises an event; or 0 for none
 * @dying: @srq is being destroyed, so @grow must not use it
 * @domain_node: the entry in the domain's list of pools
 * @nr_links: how many links use the pool
 * @links_closed: how many links have closed in a way that may have lost a buffer
 * @retired: new links get another pool, and this one is freed when its last link closes
 * @vector: the completion vector of all the pool's links, or RDS_ANY_VECTOR for a common pool
 * @counters: the namespace's counters
 * @grow: adds buffers after a limit event, and arms the limit again
 * @limit_reached: there has been a limit event that @grow has not yet handled
 * @events: how many limit events there have been
 * @srq_error: the adapter has reported IB_EVENT_SRQ_ERR, so new links must not use @srq
 *
 * The pool owns its buffers wherever they are, so it can free even those that an adapter has lost.
 *
 * The members from @domain_node on are only for shared pools, and belong to ib/srq.c. The domain's
 * lock protects @domain_node to @retired.
 */
struct rds_ib_pool {
	struct ib_pd *pd;
	struct ib_srq *srq;
	unsigned int size;
	atomic_t posted;

	struct mutex lock;		/* protects this group */
	struct list_head buffers;
	unsigned int nr_buffers;
	unsigned int max_buffers;
	unsigned int limit;
	bool dying;

	struct list_head domain_node;
	unsigned int nr_links;
	unsigned int links_closed;
	bool retired;
	int vector;
	struct rds_counters __percpu *counters;
	struct delayed_work grow;
	atomic_t limit_reached;
	atomic64_t events;
	bool srq_error;
};

static inline bool rds_ib_pool_is_overfull(const struct rds_ib_pool *pool)
{
	return READ_ONCE(pool->nr_buffers) > READ_ONCE(pool->max_buffers);
}

struct rds_ib_pool *rds_ib_pool_alloc(struct ib_pd *pd, unsigned int size);
void rds_ib_pool_free(struct rds_ib_pool *pool);
int rds_ib_pool_add(struct rds_ib_pool *pool, struct ib_qp *qp, unsigned int count);
int rds_ib_pool_fill_qp(struct rds_ib_pool *pool, struct ib_qp *qp);
int rds_ib_pool_return(struct rds_ib_pool *pool, struct ib_qp *qp, struct ib_recv_wr *chain,
		       bool may_sleep);

#endif
