// SPDX-License-Identifier: GPL-2.0
/* A domain's shared receive queues (SRQs).
 *
 * The links of a domain share receive queues, so that memory follows the traffic and not the number
 * of peers. A queue starts with few buffers. Whenever the adapter reports that fewer than the
 * queue's limit are posted, it gains more, up to its depth. If the adapter has no SRQs, each link
 * gets a private pool instead.
 *
 * A quiet host needs only one queue, the common one. But the driver has a lock for each queue,
 * which busy CPUs would contend for. So under load, or with many links, each completion vector gets
 * a queue of its own.
 *
 * On some adapters, a queue pair that dies in the middle of a frame never completes that receive,
 * and nothing says which buffer it had taken. So a queue gets one extra buffer for each link that
 * may have lost one, and after RDS_IB_SRQ_MAX_LOST such links it is retired. New links then get a
 * new queue. The old one is freed, with its lost buffers, when its last link closes.
 *
 * A queue is also retired if the adapter reports an error on it, or if it is too small for a new
 * depth, since neither it nor its links' completion queues can be resized.
 */
#include <linux/module.h>

#include "ib/link.h"
#include "ib/srq.h"

/* The default depth and limit, and the buffers that are added at each limit event. */
#define RDS_IB_SRQ_DEPTH	768U
#define RDS_IB_SRQ_LIMIT	16
#define RDS_IB_SRQ_STEP		64
/* With this many links for each queue, a vector gets its own queue even without load. */
#define RDS_IB_SRQ_LINKS	32
/* A queue is retired once this many links may each have lost one of its buffers. */
#define RDS_IB_SRQ_MAX_LOST	32
/* The limit events of a queue that cannot grow are only counted, so they are spaced out. */
#define RDS_IB_SRQ_REARM_DELAY	(HZ / 10)
/* The buffers in a private pool. */
#define RDS_IB_RQ_DEPTH	32

static bool rds_ib_use_srq = true;
module_param_named(use_srq, rds_ib_use_srq, bool, 0444);
MODULE_PARM_DESC(use_srq,
		 "Share receive queues among a zone's links, if the adapter can (default: 1)");

static unsigned int rds_ib_srq_buffers = RDS_IB_SRQ_STEP;
module_param_named(srq_buffers, rds_ib_srq_buffers, uint, 0444);
MODULE_PARM_DESC(srq_buffers, "Buffers of 32 KiB that a shared queue starts with (default: 64)");

/* A link's completion queue must have room for every buffer. */
static unsigned int rds_ib_srq_max_depth(const struct ib_device *ib)
{
	return max(min(ib->attrs.max_srq_wr, ib->attrs.max_cqe - RDS_IB_SEND_DEPTH), 0);
}

static bool rds_ib_can_share(const struct rds_ib_domain *domain)
{
	const struct ib_device *ib = domain->ib;

	return rds_ib_use_srq && !READ_ONCE(domain->srq_unsupported) && ib->ops.create_srq &&
	       ib->attrs.max_srq > 0 && rds_ib_srq_max_depth(ib) >= RDS_IB_SRQ_STEP;
}

/* Each arming gives one event, at the next arrival that finds too few buffers. Buffers are always
 * reposted, so there will be such an arrival even if the queue is empty at present.
 */
static void rds_ib_srq_arm(struct rds_ib_pool *pool)
{
	struct ib_srq_attr attr = { .srq_limit = pool->limit };

	lockdep_assert_held(&pool->lock);
	if (pool->limit)
		ib_modify_srq(pool->srq, &attr, IB_SRQ_LIMIT);
}

/* Grows the queue after a limit event. If memory is short the queue makes do with the buffers that
 * it has, and RNR NAKs make the senders wait.
 */
static void rds_ib_srq_work(struct work_struct *work)
{
	struct rds_ib_pool *pool = container_of(work, struct rds_ib_pool, grow.work);
	unsigned int before;
	bool limit_reached;

	mutex_lock(&pool->lock);
	if (pool->dying)
		goto unlock;

	before = pool->nr_buffers;
	limit_reached = atomic_xchg(&pool->limit_reached, 0);
	if (limit_reached && pool->limit) {
		rds_ib_pool_add(pool, NULL, RDS_IB_SRQ_STEP);
		if (pool->nr_buffers == before) {
			queue_delayed_work(rds_ib_wq, &pool->grow, RDS_IB_SRQ_REARM_DELAY);
			goto unlock;
		}
	}
	rds_ib_srq_arm(pool);
unlock:
	mutex_unlock(&pool->lock);
}

static void rds_ib_srq_event(struct ib_event *event, void *context)
{
	struct rds_ib_pool *pool = context;

	if (event->event == IB_EVENT_SRQ_ERR)
		WRITE_ONCE(pool->srq_error, true);
	/* Not every adapter can disarm a queue, so an event can follow a change to limit 0. */
	if (event->event != IB_EVENT_SRQ_LIMIT_REACHED || !READ_ONCE(pool->limit))
		return;
	rds_counters_inc(pool->counters, ib_srq_limit_event);
	atomic64_inc(&pool->events);
	atomic_set(&pool->limit_reached, 1);
	mod_delayed_work(rds_ib_wq, &pool->grow, 0);
}

/* Brings @pool into line with the domain's settings, and adds up to @count buffers. */
static void rds_ib_srq_adjust(struct rds_ib_domain *domain, struct rds_ib_pool *pool,
			      unsigned int count)
{
	lockdep_assert_held(&domain->lock);
	mutex_lock(&pool->lock);
	WRITE_ONCE(pool->max_buffers, min(domain->srq_depth + pool->links_closed, pool->size));
	WRITE_ONCE(pool->limit, min(domain->srq_limit, pool->size - 1));
	rds_ib_pool_add(pool, NULL, count);
	rds_ib_srq_arm(pool);
	mutex_unlock(&pool->lock);
}

static void rds_ib_srq_destroy(struct rds_ib_pool *pool)
{
	mutex_lock(&pool->lock);
	pool->dying = true;
	mutex_unlock(&pool->lock);

	/* A late event can queue the work for as long as the queue exists. */
	ib_destroy_srq(pool->srq);
	cancel_delayed_work_sync(&pool->grow);
	list_del(&pool->domain_node);
	rds_ib_pool_free(pool);
}

/* vmw_pvrdma advertises SRQs, but creates none for kernel users. So a domain gives up on SRQs if it
 * cannot create its first, unless the error is -ENOMEM, which may be temporary.
 */
static void rds_ib_srq_create_failed(struct rds_ib_domain *domain, int err)
{
	if (err == -ENOMEM || !list_empty(&domain->pools))
		return;
	WRITE_ONCE(domain->srq_unsupported, true);
	ibdev_info(domain->ib,
		   "no shared receive queue for RDS: error %d. Each link gets its own\n", err);
}

static struct rds_ib_pool *rds_ib_srq_create(struct rds_ib_domain *domain, int vector)
{
	unsigned int size = min(max(domain->srq_depth, RDS_IB_SRQ_DEPTH),
				rds_ib_srq_max_depth(domain->ib));
	struct rds_ib_pool *pool = rds_ib_pool_alloc(domain->pd, size);
	struct ib_srq_init_attr init = {
		.event_handler = rds_ib_srq_event,
		.srq_context = pool,
		.srq_type = IB_SRQT_BASIC,
		.attr.max_wr = size,
		.attr.max_sge = 1,
	};

	if (!pool)
		return NULL;
	pool->vector = vector;
	pool->counters = rds_net_counters(domain->net);
	INIT_DELAYED_WORK(&pool->grow, rds_ib_srq_work);
	pool->srq = ib_create_srq(domain->pd, &init);
	if (IS_ERR(pool->srq)) {
		rds_ib_srq_create_failed(domain, PTR_ERR(pool->srq));
		rds_ib_pool_free(pool);
		return NULL;
	}
	list_add(&pool->domain_node, &domain->pools);
	rds_ib_srq_adjust(domain, pool, max(rds_ib_srq_buffers, 1U));
	if (READ_ONCE(pool->nr_buffers))
		return pool;
	rds_ib_srq_destroy(pool);
	return NULL;
}

static void rds_ib_srq_retire(struct rds_ib_domain *domain, struct rds_ib_pool *pool)
{
	lockdep_assert_held(&domain->lock);
	pool->retired = true;
	if (!domain->removed)
		rds_counters_inc(pool->counters, ib_srq_replaced);
	if (!pool->nr_links)
		rds_ib_srq_destroy(pool);
}

/* Makes @new_pool, which may be NULL, the domain's common queue, and retires the previous one. */
static void rds_ib_srq_replace(struct rds_ib_domain *domain, struct rds_ib_pool *new_pool)
{
	if (domain->pool)
		rds_ib_srq_retire(domain, domain->pool);
	domain->pool = new_pool;
}

/* Returns the queue of @vector, creating it if the load or the number of links justifies that.
 * Returns NULL if the link is to use the common queue. A vector's queue is freed with its last
 * link.
 */
static struct rds_ib_pool *rds_ib_srq_of_vector(struct rds_ib_domain *domain, int vector, bool busy)
{
	unsigned int nr_queues = 0, nr_links = 0;
	struct rds_ib_pool *pool;

	list_for_each_entry(pool, &domain->pools, domain_node) {
		if (pool->vector == vector && !pool->retired) {
			if (!READ_ONCE(pool->srq_error) && pool->size >= domain->srq_depth)
				return pool;
			rds_ib_srq_retire(domain, pool);
			return rds_ib_srq_create(domain, vector);
		}
		nr_queues++;
		nr_links += pool->nr_links;
	}
	if (busy || nr_links >= nr_queues * RDS_IB_SRQ_LINKS)
		return rds_ib_srq_create(domain, vector);
	return NULL;
}

/**
 * rds_ib_pool_join() - choose the pool of receive buffers for a new link
 * @domain: the link's domain
 * @vector: the link's completion vector
 * @busy: the link's channel was opened to take load off another
 *
 * Context: May sleep. The caller holds the domain's lock.
 * Return: a shared pool, a new private pool if there is no SRQ, or NULL if memory is short.
 */
struct rds_ib_pool *rds_ib_pool_join(struct rds_ib_domain *domain, u32 vector, bool busy)
{
	struct rds_ib_pool *pool = NULL;

	lockdep_assert_held(&domain->lock);
	if (rds_ib_can_share(domain) && (!domain->pool || READ_ONCE(domain->pool->srq_error)))
		rds_ib_srq_replace(domain, rds_ib_srq_create(domain, RDS_ANY_VECTOR));
	if (!domain->pool)
		return rds_ib_pool_alloc(domain->pd, RDS_IB_RQ_DEPTH);

	if (rds_ib_nr_vectors(domain->ib) > 1)
		pool = rds_ib_srq_of_vector(domain, vector, busy);
	if (!pool)
		pool = domain->pool;
	pool->nr_links++;
	return pool;
}

/**
 * rds_ib_pool_leave() - give up a link's pool, after its queue pair has been destroyed
 * @domain: the link's domain
 * @pool: the pool from rds_ib_pool_join(), which this may free
 * @may_have_lost: the queue pair may have taken a buffer without completing it
 *
 * Context: May sleep. The caller holds the domain's lock.
 */
void rds_ib_pool_leave(struct rds_ib_domain *domain, struct rds_ib_pool *pool,
		       bool may_have_lost)
{
	lockdep_assert_held(&domain->lock);
	if (!pool->srq) {
		rds_ib_pool_free(pool);
		return;
	}
	pool->nr_links--;
	if (!pool->nr_links && pool != domain->pool) {
		rds_ib_srq_destroy(pool);
		return;
	}
	if (!may_have_lost || domain->removed)
		return;

	pool->links_closed++;
	rds_ib_srq_adjust(domain, pool, 1);
	if (pool->retired || pool->links_closed < RDS_IB_SRQ_MAX_LOST)
		return;
	if (pool == domain->pool)
		rds_ib_srq_replace(domain, rds_ib_srq_create(domain, RDS_ANY_VECTOR));
	else
		rds_ib_srq_retire(domain, pool);
}

/* In the initial namespace the common queue is created at once. A container may never use most of
 * the adapters that it sees, so there the first link creates the queue. That link also tries again
 * if creating it fails here.
 */
void rds_ib_srqs_init(struct rds_ib_domain *domain)
{
	INIT_LIST_HEAD(&domain->pools);
	domain->srq_depth = min(RDS_IB_SRQ_DEPTH, rds_ib_srq_max_depth(domain->ib));
	domain->srq_limit = RDS_IB_SRQ_LIMIT;
	if (!rds_ib_can_share(domain) || !net_eq(domain->net, &init_net))
		return;
	mutex_lock(&domain->lock);
	domain->pool = rds_ib_srq_create(domain, RDS_ANY_VECTOR);
	mutex_unlock(&domain->lock);
}

/* Frees the common queue. The domain's links have closed, and the other queues went with them. */
void rds_ib_srqs_exit(struct rds_ib_domain *domain)
{
	mutex_lock(&domain->lock);
	rds_ib_srq_replace(domain, NULL);
	mutex_unlock(&domain->lock);
}

static void rds_ib_srq_describe(const struct rds_ib_domain *domain, const struct rds_ib_pool *pool,
				struct rds_srq_info *info)
{
	info->links = pool->nr_links;
	info->size = pool->size;
	info->depth = min(domain->srq_depth, pool->size);
	info->limit = pool->limit;
	info->buffers = READ_ONCE(pool->nr_buffers);
	info->posted = min_t(u32, atomic_read(&pool->posted), info->buffers);
	info->closed = pool->links_closed;
	info->events = atomic64_read(&pool->events);
	info->retired = pool->retired;
	info->vector = pool->vector;
}

/* A domain has one entry for each of its queues, or a single entry if it has no queue. This fills
 * in @info from entry *@index and returns true. If there is no such entry, it subtracts the number
 * of entries from *@index and returns false, so that the caller can go on to the next domain.
 */
bool rds_ib_srqs_describe(struct rds_ib_domain *domain, unsigned int *index,
			  struct rds_srq_info *info)
{
	struct rds_ib_pool *pool;
	struct list_head *link;
	bool found = false;

	memset(info, 0, sizeof(*info));
	strscpy(info->device, domain->ib->name, sizeof(info->device));
	strscpy(info->zone, domain->zone ? domain->zone->name : "", sizeof(info->zone));

	mutex_lock(&domain->lock);
	if (list_empty(&domain->pools)) {
		found = *index == 0;
		(*index)--;
		list_for_each(link, &domain->links)
			info->links++;
	}
	list_for_each_entry(pool, &domain->pools, domain_node) {
		found = *index == 0;
		(*index)--;
		if (found) {
			rds_ib_srq_describe(domain, pool, info);
			break;
		}
	}
	mutex_unlock(&domain->lock);
	return found;
}

static int rds_ib_srqs_set(struct rds_ib_domain *domain, unsigned int depth, unsigned int limit,
			   struct netlink_ext_ack *extack)
{
	unsigned int old_depth = domain->srq_depth;
	struct rds_ib_pool *pool;

	if (!depth || depth > rds_ib_srq_max_depth(domain->ib))
		return rds_refuse(extack, -ERANGE, "the depth is 0, or too large for the device");
	if (limit >= depth)
		return rds_refuse(extack, -ERANGE, "the limit must be below the depth");

	domain->srq_depth = depth;
	if (!domain->pool || domain->pool->size < depth) {
		pool = rds_ib_srq_create(domain, RDS_ANY_VECTOR);
		if (!pool) {
			domain->srq_depth = old_depth;
			return rds_refuse(extack, -ENOMEM, "a queue of that depth cannot be made");
		}
		rds_ib_srq_replace(domain, pool);
	}
	domain->srq_limit = limit;
	list_for_each_entry(pool, &domain->pools, domain_node)
		rds_ib_srq_adjust(domain, pool, 0);
	return 0;
}

int rds_ib_srqs_change(struct rds_ib_domain *domain, const struct rds_srq_change *change,
		       struct netlink_ext_ack *extack)
{
	unsigned int depth, limit;
	int err;

	if (!rds_ib_can_share(domain))
		return rds_refuse(extack, -EOPNOTSUPP, "the device has no shared receive queue");
	mutex_lock(&domain->lock);
	depth = change->depth < 0 ? domain->srq_depth : change->depth;
	limit = change->limit < 0 ? domain->srq_limit : change->limit;
	err = rds_ib_srqs_set(domain, depth, limit, extack);
	mutex_unlock(&domain->lock);
	return err;
}
