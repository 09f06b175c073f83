// SPDX-License-Identifier: GPL-2.0
/* A pool's buffers. Frames are copied out of them, so each is posted again at once. */
#include "ib/link.h"
#include "ib/pool.h"

static struct rds_ib_buffer *rds_ib_buffer_alloc(struct ib_pd *pd)
{
	struct rds_ib_buffer *buffer = kzalloc_obj(*buffer);

	if (!buffer)
		return NULL;
	buffer->data = kmalloc(RDS_IB_FRAME_LIMIT, GFP_KERNEL | __GFP_NOWARN);
	if (!buffer->data)
		goto free_buffer;
	buffer->sge.addr = ib_dma_map_single(pd->device, buffer->data,
					     RDS_IB_FRAME_LIMIT, DMA_FROM_DEVICE);
	if (ib_dma_mapping_error(pd->device, buffer->sge.addr))
		goto free_data;

	buffer->sge.length = RDS_IB_FRAME_LIMIT;
	buffer->sge.lkey = pd->local_dma_lkey;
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

static void rds_ib_buffer_free(struct rds_ib_pool *pool, struct rds_ib_buffer *buffer)
{
	list_del(&buffer->node);
	WRITE_ONCE(pool->nr_buffers, pool->nr_buffers - 1);
	ib_dma_unmap_single(pool->pd->device, buffer->sge.addr, RDS_IB_FRAME_LIMIT,
			    DMA_FROM_DEVICE);
	kfree(buffer->data);
	kfree(buffer);
}

/* Here and below, @qp matters only to a pool that is one link's own. */
static int rds_ib_pool_post(struct rds_ib_pool *pool, struct ib_qp *qp, struct ib_recv_wr *chain)
{
	const struct ib_recv_wr *wr, *refused = NULL;
	int err, count = 0;

	for (wr = chain; wr; wr = wr->next)
		count++;
	atomic_add(count, &pool->posted);
	err = pool->srq ? ib_post_srq_recv(pool->srq, chain, &refused) :
			  ib_post_recv(qp, chain, &refused);
	for (wr = err ? refused : NULL; wr; wr = wr->next)
		atomic_dec(&pool->posted);
	return err;
}

/* Adds @count buffers, or as many as it is to have. */
int rds_ib_pool_add(struct rds_ib_pool *pool, struct ib_qp *qp, unsigned int count)
{
	int err = 0;

	lockdep_assert_held(&pool->lock);
	while (count-- && pool->nr_buffers < pool->most && !err) {
		struct rds_ib_buffer *buffer = rds_ib_buffer_alloc(pool->pd);

		if (!buffer)
			return -ENOMEM;
		list_add(&buffer->node, &pool->buffers);
		WRITE_ONCE(pool->nr_buffers, pool->nr_buffers + 1);
		err = rds_ib_pool_post(pool, qp, &buffer->wr);
		if (err)
			rds_ib_buffer_free(pool, buffer);
	}
	return err;
}

/* Gives a new queue pair its buffers, unless it uses the shared queue. */
int rds_ib_pool_fill_qp(struct rds_ib_pool *pool, struct ib_qp *qp)
{
	int err;

	if (pool->srq)
		return 0;
	mutex_lock(&pool->lock);
	err = rds_ib_pool_add(pool, qp, pool->size);
	mutex_unlock(&pool->lock);
	return err;
}

/* A posted buffer cannot be taken back, so this is the only way to shrink. */
static struct ib_recv_wr *rds_ib_pool_shed(struct rds_ib_pool *pool, struct ib_recv_wr *chain)
{
	mutex_lock(&pool->lock);
	while (chain && pool->nr_buffers > pool->most) {
		struct rds_ib_buffer *buffer = container_of(chain, struct rds_ib_buffer, wr);

		chain = chain->next;
		rds_ib_buffer_free(pool, buffer);
	}
	mutex_unlock(&pool->lock);
	return chain;
}

/* Takes back a @chain of buffers that have been read. */
int rds_ib_pool_return(struct rds_ib_pool *pool, struct ib_qp *qp, struct ib_recv_wr *chain,
		       bool may_sleep)
{
	if (may_sleep && rds_ib_pool_is_overfull(pool))
		chain = rds_ib_pool_shed(pool, chain);
	return chain ? rds_ib_pool_post(pool, qp, chain) : 0;
}

struct rds_ib_pool *rds_ib_pool_alloc(struct ib_pd *pd, unsigned int size)
{
	struct rds_ib_pool *pool = kzalloc_obj(*pool);

	if (!pool)
		return NULL;
	pool->pd = pd;
	pool->size = size;
	pool->most = size;
	mutex_init(&pool->lock);
	INIT_LIST_HEAD(&pool->buffers);
	return pool;
}

/* The queue that its buffers were posted to has gone. */
void rds_ib_pool_free(struct rds_ib_pool *pool)
{
	struct rds_ib_buffer *buffer, *next;

	list_for_each_entry_safe(buffer, next, &pool->buffers, node)
		rds_ib_buffer_free(pool, buffer);
	kfree(pool);
}
