/* SPDX-License-Identifier: GPL-2.0 */
/* Receive buffers. */
#ifndef RDS_IB_POOL_H
#define RDS_IB_POOL_H

#include <rdma/ib_verbs.h>

#include "ib/frame.h"

struct rds_ib_device;

struct rds_ib_buffer {
	struct ib_cqe cqe;
	struct list_head node;
	void *data;
	struct ib_sge sge;
	struct ib_recv_wr wr;
};

/* Buffers for the links of an adapter, on a shared receive queue; or, where there
 * is none, for one link, on its queue pair. The pool owns every buffer for life,
 * wherever it is. The device's lock covers @users and @links_closed.
 */
struct rds_ib_pool {
	struct rds_ib_device *dev;
	struct ib_srq *srq;		/* NULL if the pool is one link's own */
	unsigned int depth;		/* the most buffers it may ever have */
	unsigned int users;		/* links, and the device while it offers it */
	unsigned int links_closed;	/* each may have taken a buffer with it */
	bool broken;			/* says the adapter */

	struct work_struct grow;	/* after creation, it alone changes these */
	struct list_head buffers;
	unsigned int nr_buffers;
	bool dying;
};

struct rds_ib_pool *rds_ib_pool_join(struct rds_ib_device *dev);
void rds_ib_pool_leave(struct rds_ib_pool *pool, bool may_have_received);
void rds_ib_pool_retire(struct rds_ib_device *dev);
int rds_ib_pool_fill_qp(struct rds_ib_pool *pool, struct ib_qp *qp);
int rds_ib_pool_post(struct rds_ib_pool *pool, struct ib_qp *qp,
		     struct ib_recv_wr *chain);

#endif
