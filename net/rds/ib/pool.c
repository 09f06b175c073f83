// SPDX-License-Identifier: GPL-2.0
/* Allocating, posting and freeing receive buffers.
 *
 * Frames are copied out of their buffers, so a buffer is reposted at the end of its batch, and a
 * socket that is not read holds none.
 *
 * The functions here use their @qp argument only for a private pool. A shared pool posts to its
 * SRQ.
 */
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

static int rds_ib_pool_post(struct rds_ib_pool *pool, struct ib_qp *qp, struct ib_recv_wr *chain)
{
	const struct ib_recv_wr *wr, *bad_wr = NULL;
	int err, count = 0;

	for (wr = chain; wr; wr = wr->next)
		count++;
	atomic_add(count, &pool->posted);
	if (pool->srq)
		err = ib_post_srq_recv(pool->srq, chain, &bad_wr);
	else
		err = ib_post_recv(qp, chain, &bad_wr);
	if (err) {
		for (wr = bad_wr; wr; wr = wr->next)
			atomic_dec(&pool->posted);
	}
	return err;
}

/* Allocates and posts @count more buffers, or fewer if the pool reaches its maximum. */
int rds_ib_pool_add(struct rds_ib_pool *pool, struct ib_qp *qp, unsigned int count)
{
	int err;

	lockdep_assert_held(&pool->lock);
	for (; count && pool->nr_buffers < pool->max_buffers; count--) {
		struct rds_ib_buffer *buffer = rds_ib_buffer_alloc(pool->pd);

		if (!buffer)
			return -ENOMEM;
		list_add(&buffer->node, &pool->buffers);
		WRITE_ONCE(pool->nr_buffers, pool->nr_buffers + 1);
		err = rds_ib_pool_post(pool, qp, &buffer->wr);
		if (err) {
			rds_ib_buffer_free(pool, buffer);
			return err;
		}
	}
	return 0;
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

/* Frees buffers from @chain while the pool has too many, and returns the rest of the chain. A
 * posted buffer cannot be taken back, so a pool shrinks only as frames arrive.
 */
static struct ib_recv_wr *rds_ib_pool_shrink(struct rds_ib_pool *pool, struct ib_recv_wr *chain)
{
	mutex_lock(&pool->lock);
	while (chain && pool->nr_buffers > pool->max_buffers) {
		struct rds_ib_buffer *buffer = container_of(chain, struct rds_ib_buffer, wr);

		chain = chain->next;
		rds_ib_buffer_free(pool, buffer);
	}
	mutex_unlock(&pool->lock);
	return chain;
}

/* Reposts a @chain of buffers whose frames have been read. With @may_sleep, it first frees any that
 * are above the pool's maximum.
 */
int rds_ib_pool_return(struct rds_ib_pool *pool, struct ib_qp *qp, struct ib_recv_wr *chain,
		       bool may_sleep)
{
	if (may_sleep && rds_ib_pool_is_overfull(pool))
		chain = rds_ib_pool_shrink(pool, chain);
	if (!chain)
		return 0;
	return rds_ib_pool_post(pool, qp, chain);
}

struct rds_ib_pool *rds_ib_pool_alloc(struct ib_pd *pd, unsigned int size)
{
	struct rds_ib_pool *pool = kzalloc_obj(*pool);

	if (!pool)
		return NULL;
	pool->pd = pd;
	pool->size = size;
	pool->max_buffers = size;
	mutex_init(&pool->lock);
	INIT_LIST_HEAD(&pool->buffers);
	return pool;
}

/* Frees the pool and its buffers. The queue that they were posted to must have been destroyed. */
void rds_ib_pool_free(struct rds_ib_pool *pool)
{
	struct rds_ib_buffer *buffer, *next;

	list_for_each_entry_safe(buffer, next, &pool->buffers, node)
		rds_ib_buffer_free(pool, buffer);
	kfree(pool);
}
