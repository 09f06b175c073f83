// SPDX-License-Identifier: GPL-2.0
/* The links of a domain share receive queues, so that memory follows the traffic and
 * not the number of peers. A queue starts with few buffers, and gains more whenever the adapter
 * reports that it is running low.
 *
 * A quiet host needs only the common queue. But the driver has a lock for each queue, on which
 * busy CPUs would meet. So under load, or with many peers, each interrupt vector gets its own.
 *
 * On some adapters a queue pair that dies halfway through a frame may never give its buffer
 * back, and nothing says which one that was. So the queue gets another for each link that
 * closes in that way, and after many it is retired: new links get a new queue. The old one is
 * freed, lost buffers and all, when its last link goes. A queue that is too small for a new
 * depth is retired too, since neither it nor its links' completion queues can be resized.
 */
#include <linux/module.h>

#include "counters.h"
#include "ib/link.h"
#include "ib/srq.h"

#define RDS_IB_SRQ_DEPTH	768U
#define RDS_IB_SRQ_LIMIT	16
#define RDS_IB_SRQ_STEP		64	/* buffers added for each event */
#define RDS_IB_SRQ_LINKS	32	/* for each queue, before idle links justify another */
#define RDS_IB_SRQ_LIFE		32	/* in closed links */
/* Between the events of a queue that cannot grow. They then only inform the operator. */
#define RDS_IB_SRQ_PAUSE	(HZ / 10)
#define RDS_IB_OWN_DEPTH	32

static bool rds_ib_use_srq = true;
module_param_named(use_srq, rds_ib_use_srq, bool, 0444);
MODULE_PARM_DESC(use_srq, "Share receive queues among a zone's links, if the adapter can (default: 1)");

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

	return rds_ib_use_srq && !READ_ONCE(domain->srq_refused) && ib->ops.create_srq &&
	       ib->attrs.max_srq > 0 && rds_ib_srq_max_depth(ib) >= RDS_IB_SRQ_STEP;
}

/* The event comes once for each arming, at the next arrival that finds too few
 * buffers. Buffers keep coming back, so even an empty queue gets there.
 */
static void rds_ib_srq_arm(struct rds_ib_pool *pool)
{
	struct ib_srq_attr attr = { .srq_limit = pool->limit };

	lockdep_assert_held(&pool->lock);
	if (pool->limit)
		ib_modify_srq(pool->srq, &attr, IB_SRQ_LIMIT);
}

/* Short of memory, it does with fewer: senders are then made to wait. */
static void rds_ib_srq_grow(struct rds_ib_pool *pool)
{
	unsigned int before = pool->nr_buffers;

	if (atomic_xchg(&pool->low, 0) && pool->limit) {
		rds_ib_pool_add(pool, NULL, RDS_IB_SRQ_STEP);
		if (pool->nr_buffers == before) {
			queue_delayed_work(rds_ib_wq, &pool->grow, RDS_IB_SRQ_PAUSE);
			return;
		}
	}
	rds_ib_srq_arm(pool);
}

static void rds_ib_srq_work(struct work_struct *work)
{
	struct rds_ib_pool *pool = container_of(work, struct rds_ib_pool, grow.work);

	mutex_lock(&pool->lock);
	if (!pool->dying)
		rds_ib_srq_grow(pool);
	mutex_unlock(&pool->lock);
}

static void rds_ib_srq_event(struct ib_event *event, void *context)
{
	struct rds_ib_pool *pool = context;

	if (event->event == IB_EVENT_SRQ_ERR)
		WRITE_ONCE(pool->broken, true);
	/* Not every adapter can be disarmed. */
	if (event->event != IB_EVENT_SRQ_LIMIT_REACHED || !READ_ONCE(pool->limit))
		return;
	rds_count(pool->rn, ib_srq_limit_event);
	atomic64_inc(&pool->events);
	atomic_set(&pool->low, 1);
	mod_delayed_work(rds_ib_wq, &pool->grow, 0);
}

/* Brings @pool into line with the domain's settings, and adds up to @count buffers. */
static void rds_ib_srq_adjust(struct rds_ib_domain *domain, struct rds_ib_pool *pool,
			      unsigned int count)
{
	lockdep_assert_held(&domain->lock);
	mutex_lock(&pool->lock);
	WRITE_ONCE(pool->most, min(domain->srq_depth + pool->links_closed, pool->size));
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

/* vmw_pvrdma advertises shared queues, and has none for the kernel. Lack of memory may pass. */
static void rds_ib_srq_note_refusal(struct rds_ib_domain *domain, int err)
{
	if (err == -ENOMEM || !list_empty(&domain->pools))
		return;
	WRITE_ONCE(domain->srq_refused, true);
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
	pool->rn = rds_net(domain->net);
	INIT_DELAYED_WORK(&pool->grow, rds_ib_srq_work);
	pool->srq = ib_create_srq(domain->pd, &init);
	if (IS_ERR(pool->srq)) {
		rds_ib_srq_note_refusal(domain, PTR_ERR(pool->srq));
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
		rds_count(pool->rn, ib_srq_replaced);
	if (!pool->nr_links)
		rds_ib_srq_destroy(pool);
}

/* Retires the domain's common queue, if it has one, for @fresh or for none. */
static void rds_ib_srq_replace(struct rds_ib_domain *domain, struct rds_ib_pool *fresh)
{
	if (domain->pool)
		rds_ib_srq_retire(domain, domain->pool);
	domain->pool = fresh;
}

/* A vector's queue is made by a link, and goes with its last. Returns NULL for the common one. */
static struct rds_ib_pool *rds_ib_srq_of_vector(struct rds_ib_domain *domain, int vector, bool busy)
{
	unsigned int nr_queues = 0, nr_links = 0;
	struct rds_ib_pool *pool;

	list_for_each_entry(pool, &domain->pools, domain_node) {
		if (pool->vector == vector && !pool->retired) {
			if (!READ_ONCE(pool->broken) && pool->size >= domain->srq_depth)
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

/* The pool for a new link, or NULL. It is @busy if it is opened to take load off another. */
struct rds_ib_pool *rds_ib_pool_join(struct rds_ib_domain *domain, u32 vector, bool busy)
{
	struct rds_ib_pool *pool = NULL;

	lockdep_assert_held(&domain->lock);
	if (rds_ib_can_share(domain) && (!domain->pool || READ_ONCE(domain->pool->broken)))
		rds_ib_srq_replace(domain, rds_ib_srq_create(domain, RDS_ANY_VECTOR));
	if (!domain->pool)
		return rds_ib_pool_alloc(domain->pd, RDS_IB_OWN_DEPTH);

	if (rds_ib_nr_vectors(domain->ib) > 1)
		pool = rds_ib_srq_of_vector(domain, vector, busy);
	if (!pool)
		pool = domain->pool;
	pool->nr_links++;
	return pool;
}

/* The link's queue pair has been destroyed. */
void rds_ib_pool_leave(struct rds_ib_domain *domain, struct rds_ib_pool *pool,
		       bool may_have_lost)
{
	lockdep_assert_held(&domain->lock);
	if (!pool->srq) {
		rds_ib_pool_free(pool);
		return;
	}
	if (!--pool->nr_links && pool != domain->pool) {
		rds_ib_srq_destroy(pool);
		return;
	}
	if (!may_have_lost || domain->removed)
		return;

	pool->links_closed++;
	rds_ib_srq_adjust(domain, pool, 1);
	if (pool->retired || pool->links_closed < RDS_IB_SRQ_LIFE)
		return;
	if (pool == domain->pool)
		rds_ib_srq_replace(domain, rds_ib_srq_create(domain, RDS_ANY_VECTOR));
	else
		rds_ib_srq_retire(domain, pool);
}

/* A container may never use most of the adapters that it sees, so there the first link makes the
 * queue. It also does if that fails now.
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

/* The domain's links have gone, and all queues but the common one with them. */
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

/* A domain has an entry for each queue, or else one for itself. Fills in entry *@index; or,
 * if it has too few, takes their number off that and returns false.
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
		found = !(*index)--;
		list_for_each(link, &domain->links)
			info->links++;
	}
	list_for_each_entry(pool, &domain->pools, domain_node) {
		found = !(*index)--;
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
	int err;

	if (!rds_ib_can_share(domain))
		return rds_refuse(extack, -EOPNOTSUPP, "the device has no shared receive queue");
	mutex_lock(&domain->lock);
	err = rds_ib_srqs_set(domain, change->depth < 0 ? domain->srq_depth : change->depth,
			      change->limit < 0 ? domain->srq_limit : change->limit, extack);
	mutex_unlock(&domain->lock);
	return err;
}
