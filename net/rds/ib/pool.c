// SPDX-License-Identifier: GPL-2.0
/* The links of an adapter share one receive queue, so that memory follows the
 * traffic and not the number of peers. Frames are copied out and their buffers
 * posted again at once. The queue starts with few buffers, and gains more
 * whenever the adapter reports that it is running low.
 *
 * A queue pair that dies halfway through a frame may never give its buffer back,
 * and nothing says whether it did or which one that was. So after many links have
 * closed, the device stops offering the pool and makes a new one. The old one is
 * freed, lost buffers and all, when its last link goes.
 */
#include <linux/module.h>

#include "admin/counters.h"
#include "ib/device.h"
#include "ib/link.h"
#include "ib/pool.h"

#define RDS_IB_SHARED_DEPTH	768
#define RDS_IB_SHARED_STEP	64	/* buffers added for each event */
#define RDS_IB_SHARED_LOW	16
#define RDS_IB_SHARED_LIFE	32	/* in closed links */
#define RDS_IB_OWN_DEPTH	32

static bool rds_ib_use_srq = true;
module_param_named(use_srq, rds_ib_use_srq, bool, 0444);
MODULE_PARM_DESC(use_srq, "Share one receive queue among an adapter's links, if it can (default: 1)");

static unsigned int rds_ib_srq_buffers = RDS_IB_SHARED_STEP;
module_param_named(srq_buffers, rds_ib_srq_buffers, uint, 0444);
MODULE_PARM_DESC(srq_buffers, "Buffers of 32 KiB that a shared queue starts with (default: 64)");

static struct rds_ib_buffer *rds_ib_buffer_alloc(struct rds_ib_device *dev)
{
	struct rds_ib_buffer *buffer = kzalloc(sizeof(*buffer), GFP_KERNEL);

	if (!buffer)
		return NULL;
	buffer->data = kmalloc(RDS_IB_FRAME_LIMIT, GFP_KERNEL | __GFP_NOWARN);
	if (!buffer->data)
		goto free_buffer;
	buffer->sge.addr = ib_dma_map_single(dev->ib, buffer->data,
					     RDS_IB_FRAME_LIMIT, DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(dev->ib, buffer->sge.addr))
		goto free_data;

	buffer->sge.length = RDS_IB_FRAME_LIMIT;
	buffer->sge.lkey = dev->pd->local_dma_lkey;
	buffer->cqe.done = rds_ib_recv_done;
	buffer->wr.wr_cqe = &buffer->cqe;
	buffer->wr.sg_list = &buffer->sge;
	buffer->wr.num_sge = 1;
	return buffer;

free_data:
	kfree(buffer->data);
free_buffer:
	kfree(buffer);
	return NULL;
}

static void rds_ib_buffer_free(struct rds_ib_device *dev, struct rds_ib_buffer *buffer)
{
	ib_dma_unmap_single(dev->ib, buffer->sge.addr, RDS_IB_FRAME_LIMIT,
			    DMA_FROM_DEVICE);
	kfree(buffer->data);
	kfree(buffer);
}

/* @qp matters only to a pool that is one link's own. */
int rds_ib_pool_post(struct rds_ib_pool *pool, struct ib_qp *qp,
		     struct ib_recv_wr *chain)
{
	return pool->srq ? ib_post_srq_recv(pool->srq, chain, NULL) :
			   ib_post_recv(qp, chain, NULL);
}

static int rds_ib_pool_add(struct rds_ib_pool *pool, struct ib_qp *qp,
			   unsigned int count)
{
	int err = 0;

	while (count-- && pool->nr_buffers < pool->depth && !err) {
		struct rds_ib_buffer *buffer = rds_ib_buffer_alloc(pool->dev);

		if (!buffer)
			return -ENOMEM;
		list_add(&buffer->node, &pool->buffers);
		pool->nr_buffers++;
		err = rds_ib_pool_post(pool, qp, &buffer->wr);
	}
	return err;
}

/* Gives a new queue pair its buffers, unless it uses the shared queue. */
int rds_ib_pool_fill_qp(struct rds_ib_pool *pool, struct ib_qp *qp)
{
	return pool->srq ? 0 : rds_ib_pool_add(pool, qp, pool->depth);
}

/* The event comes once for each arming, at the next arrival that finds too few
 * buffers. Buffers keep coming back, so even an empty queue gets there.
 */
static void rds_ib_pool_arm(struct rds_ib_pool *pool)
{
	struct ib_srq_attr attr = { .srq_limit = RDS_IB_SHARED_LOW };

	if (pool->nr_buffers < pool->depth)
		ib_modify_srq(pool->srq, &attr, IB_SRQ_LIMIT);
}

/* Short of memory, it does with fewer: senders are then made to wait. */
static void rds_ib_pool_grow(struct work_struct *work)
{
	struct rds_ib_pool *pool = container_of(work, struct rds_ib_pool, grow);

	if (READ_ONCE(pool->dying))
		return;
	rds_count(rds_net(&init_net), ib_srq_limit_event);
	rds_ib_pool_add(pool, NULL, RDS_IB_SHARED_STEP);
	rds_ib_pool_arm(pool);
}

static void rds_ib_srq_event(struct ib_event *event, void *context)
{
	struct rds_ib_pool *pool = context;

	if (event->event == IB_EVENT_SRQ_LIMIT_REACHED)
		queue_work(rds_ib_wq, &pool->grow);
	else if (event->event == IB_EVENT_SRQ_ERR)
		WRITE_ONCE(pool->broken, true);
}

static struct rds_ib_pool *rds_ib_pool_alloc(struct rds_ib_device *dev,
					     unsigned int depth)
{
	struct rds_ib_pool *pool = kzalloc(sizeof(*pool), GFP_KERNEL);

	if (!pool)
		return NULL;
	pool->dev = dev;
	pool->depth = depth;
	pool->users = 1;
	INIT_WORK(&pool->grow, rds_ib_pool_grow);
	INIT_LIST_HEAD(&pool->buffers);
	return pool;
}

static void rds_ib_pool_put(struct rds_ib_pool *pool)
{
	struct rds_ib_buffer *buffer, *next;

	lockdep_assert_held(&pool->dev->lock);
	if (--pool->users)
		return;

	/* A late event can queue the work for as long as the queue exists. */
	WRITE_ONCE(pool->dying, true);
	cancel_work_sync(&pool->grow);
	if (pool->srq)
		ib_destroy_srq(pool->srq);
	cancel_work_sync(&pool->grow);

	list_for_each_entry_safe(buffer, next, &pool->buffers, node)
		rds_ib_buffer_free(pool->dev, buffer);
	kfree(pool);
}

/* The queue has its full depth from the start, since not all can be resized. */
static struct rds_ib_pool *rds_ib_pool_create_shared(struct rds_ib_device *dev)
{
	unsigned int depth = min(RDS_IB_SHARED_DEPTH, dev->ib->attrs.max_srq_wr);
	struct rds_ib_pool *pool = rds_ib_pool_alloc(dev, depth);
	struct ib_srq_init_attr init = {
		.event_handler = rds_ib_srq_event,
		.srq_context = pool,
		.srq_type = IB_SRQT_BASIC,
		.attr.max_wr = depth,
		.attr.max_sge = 1,
	};
	struct ib_srq *srq;

	if (!pool)
		return NULL;
	srq = ib_create_srq(dev->pd, &init);
	if (!IS_ERR(srq))
		pool->srq = srq;
	if (!pool->srq || rds_ib_pool_add(pool, NULL, max(rds_ib_srq_buffers, 1U))) {
		rds_ib_pool_put(pool);
		return NULL;
	}
	rds_ib_pool_arm(pool);
	return pool;
}

static bool rds_ib_can_share(const struct ib_device *ib)
{
	return rds_ib_use_srq && ib->ops.create_srq && ib->attrs.max_srq > 0 &&
	       ib->attrs.max_srq_wr >= RDS_IB_SHARED_STEP;
}

/* The pool for a new link, or NULL. */
struct rds_ib_pool *rds_ib_pool_join(struct rds_ib_device *dev)
{
	lockdep_assert_held(&dev->lock);
	if (!rds_ib_can_share(dev->ib))
		return rds_ib_pool_alloc(dev, RDS_IB_OWN_DEPTH);

	if (dev->pool && READ_ONCE(dev->pool->broken))
		rds_ib_pool_retire(dev);
	if (!dev->pool)
		dev->pool = rds_ib_pool_create_shared(dev);
	if (dev->pool)
		dev->pool->users++;
	return dev->pool;
}

/* No new link will get the device's present pool. */
void rds_ib_pool_retire(struct rds_ib_device *dev)
{
	lockdep_assert_held(&dev->lock);
	if (dev->pool)
		rds_ib_pool_put(dev->pool);
	dev->pool = NULL;
}

/* The link's queue pair has been destroyed. */
void rds_ib_pool_leave(struct rds_ib_pool *pool, bool may_have_received)
{
	struct rds_ib_device *dev = pool->dev;

	pool->links_closed += may_have_received;
	if (pool == dev->pool && pool->links_closed >= RDS_IB_SHARED_LIFE) {
		rds_count(rds_net(&init_net), ib_srq_replaced);
		rds_ib_pool_retire(dev);
	}
	rds_ib_pool_put(pool);
}
