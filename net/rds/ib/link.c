// SPDX-License-Identifier: GPL-2.0
/* A link's verbs objects: building them, and taking them down. */
#include <linux/jhash.h>

#include "ib/driver.h"
#include "ib/link.h"
#include "ib/srq.h"

/* Not every adapter says when a queue pair has taken its last shared buffer. */
#define RDS_IB_LAST_RECEIVE_TIME (HZ / 20)
#define RDS_IB_VERDICT_TIME	(HZ / 10)
#define RDS_IB_REFUSAL_TIME	HZ

static void rds_ib_async_event(struct ib_event *event, void *context)
{
	struct rds_ib_link *link = context;

	switch (event->event) {
	case IB_EVENT_COMM_EST:
		rdma_notify(link->id, event->event);
		break;
	case IB_EVENT_PATH_MIG:
		break;
	case IB_EVENT_QP_LAST_WQE_REACHED:
		complete(&link->last_receive);
		rds_link_fail(&link->core, RDS_CAUSE_UNKNOWN);
		break;
	case IB_EVENT_QP_ACCESS_ERR:
		WRITE_ONCE(link->refusing, true);
		rds_link_fail(&link->core, RDS_CAUSE_PEER_BAD_KEY);
		break;
	case IB_EVENT_QP_REQ_ERR:
		rds_link_fail(&link->core, RDS_CAUSE_PROTOCOL);
		break;
	default:
		rds_link_fail(&link->core, RDS_CAUSE_FAULT);
	}
}

struct rds_link *rds_ib_link_create(void)
{
	struct rds_ib_link *link = kzalloc_obj(*link);

	if (!link)
		return NULL;
	init_completion(&link->last_receive);
	rds_ib_poller_init(link);
	INIT_DELAYED_WORK(&link->tick, rds_ib_tick);
	spin_lock_init(&link->sender.lock);
	return &link->core;
}

void rds_ib_link_free(struct rds_link *core)
{
	struct rds_ib_link *link = rds_ib_link(core);

	kfree_rcu(link, rcu);
}

/* From here on, removing the adapter or the zone fails the link and waits for it to close. So
 * does the namespace, without waiting, when it stops listening.
 */
int rds_ib_link_join_domain(struct rds_ib_link *link)
{
	struct net *net = link->core.rn->net;
	struct rds_ib_domain *domain;

	domain = rds_ib_domain_get_by_lane(net, link->id->device, link->core.id->tos);
	if (!domain)
		return -ENODEV;
	mutex_lock(&domain->lock);
	if (!domain->removed && READ_ONCE(rds_ib_net(net)->listening)) {
		list_add(&link->domain_node, &domain->links);
		link->domain = domain;
		link->core.zone = domain->zone;
	}
	mutex_unlock(&domain->lock);

	if (link->domain)
		return 0;
	rds_ib_domain_put(domain);
	return -ENODEV;
}

static void rds_ib_link_leave_domain(struct rds_ib_link *link)
{
	struct rds_ib_domain *domain = link->domain;

	mutex_lock(&domain->lock);
	list_del(&link->domain_node);
	wake_up(&domain->link_gone);
	mutex_unlock(&domain->lock);
	rds_ib_domain_put(domain);
}

/* Each of a peer's channels gets another interrupt vector, and keeps it across reconnects. */
static int rds_ib_link_join_pool(struct rds_ib_link *link)
{
	const struct rds_link *core = &link->core;
	struct rds_ib_domain *domain = link->domain;
	u32 first = jhash(core->id, sizeof(*core->id), 0) % rds_ib_nr_vectors(domain->ib);

	link->vector = (first + core->extra_channel) % rds_ib_nr_vectors(domain->ib);
	mutex_lock(&domain->lock);
	link->pool = rds_ib_pool_join(domain, link->vector, core->extra_channel);
	mutex_unlock(&domain->lock);
	return link->pool ? 0 : -ENOMEM;
}

static void rds_ib_link_leave_pool(struct rds_ib_link *link, bool may_have_lost)
{
	mutex_lock(&link->domain->lock);
	rds_ib_pool_leave(link->domain, link->pool, may_have_lost);
	mutex_unlock(&link->domain->lock);
}

/* One link can get every buffer of its pool, so there is room for them all. */
static int rds_ib_link_create_cq(struct rds_ib_link *link)
{
	struct ib_device *ib = link->domain->ib;
	struct ib_cq_init_attr attr = {
		.cqe = link->pool->size + RDS_IB_SEND_DEPTH,
		.comp_vector = link->vector,
	};
	struct ib_cq *cq;

	cq = ib_create_cq(ib, rds_ib_cq_ready, rds_ib_async_event, link, &attr);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	link->cq = cq;
	if (!link->dialed)
		ib_req_notify_cq(cq, IB_CQ_NEXT_COMP);
	return 0;
}

static int rds_ib_link_try_qp(struct rds_ib_link *link, u32 max_inline)
{
	struct rds_ib_sendq *sq = &link->sender.queue;
	struct rds_ib_pool *pool = link->pool;
	struct ib_qp_init_attr init = {
		.qp_type = IB_QPT_RC,
		.event_handler = rds_ib_async_event,
		.qp_context = link,
		.send_cq = link->cq,
		.recv_cq = link->cq,
		.srq = pool->srq,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.cap.max_send_wr = RDS_IB_SEND_DEPTH,
		.cap.max_send_sge = sq->max_sge,
		.cap.max_inline_data = max_inline,
		.cap.max_recv_wr = pool->srq ? 0 : pool->size,
		.cap.max_recv_sge = pool->srq ? 0 : 1,
	};
	int err = rdma_create_qp(link->id, link->domain->pd, &init);

	if (err)
		return err;
	sq->qp = link->id->qp;
	sq->max_inline = min(max_inline, init.cap.max_inline_data);
	return 0;
}

/* No attribute gives the inline limit; an adapter just refuses too much. */
static int rds_ib_link_create_qp(struct rds_ib_link *link)
{
	if (rds_ib_can_inline(link->domain->ib) && !rds_ib_link_try_qp(link, RDS_IB_INLINE))
		return 0;
	return rds_ib_link_try_qp(link, 0);
}

/* Noted now, since whoever asks later cannot keep the id or the pool from going. */
static void rds_ib_link_note_info(struct rds_ib_link *link)
{
	struct rds6_info_rdma_connection *info = &link->info;
	union ib_gid source, destination;

	rdma_read_gids(link->id, &source, &destination);
	memcpy(info->src_gid, source.raw, sizeof(info->src_gid));
	memcpy(info->dst_gid, destination.raw, sizeof(info->dst_gid));
	info->max_send_wr = RDS_IB_SEND_DEPTH;
	info->max_recv_wr = link->pool->size;
	info->max_send_sge = link->sender.queue.max_sge;
	info->rdma_mr_max = link->domain->ib->attrs.max_mr;
	info->rdma_mr_size = min_t(u32, RDS_IB_LARGE_PAGES, rds_ib_mr_max_pages(link->domain->ib));
}

bool rds_ib_link_allows(struct rds_link *core, const struct rds_operation *op)
{
	return rds_ib_keys_allow(&rds_ib_link(core)->domain->keys, op);
}

void rds_ib_link_describe(struct rds_link *core, union rds_link_info *info)
{
	memcpy(&info->ib, &rds_ib_link(core)->info, sizeof(info->ib));
}

/* The link has joined its domain. Whatever this leaves half-built, closing takes down. */
int rds_ib_link_build(struct rds_ib_link *link)
{
	int err = rds_ib_domain_admit(link->domain, link->id, link->core.id) ?:
		  rds_ib_link_join_pool(link) ?:
		  rds_ib_sendq_init(&link->sender.queue, link->domain->pd, link->core.rn,
				    rds_ib_send_done) ?:
		  rds_ib_link_create_cq(link) ?:
		  rds_ib_link_create_qp(link) ?:
		  rds_ib_pool_fill_qp(link->pool, link->id->qp);

	if (!err)
		rds_ib_link_note_info(link);
	return err;
}

/* An adapter that refuses a transfer says so to the other end, and its host then disconnects.
 * Either host could lose that answer by closing too early, and the outcome would be unknown.
 * The one that refuses may hear of it first: Soft-RoCE answers only afterwards.
 */
static bool rds_ib_link_verdict_is_due(struct rds_ib_link *link, unsigned long waited)
{
	if (link->broken)
		return false;
	if (READ_ONCE(link->hung_up))
		return link->sender.queue.in_flight && waited < RDS_IB_VERDICT_TIME;
	return READ_ONCE(link->refusing) && !link->deaf && !completion_done(&link->last_receive) &&
	       waited < RDS_IB_REFUSAL_TIME;
}

static void rds_ib_link_await_verdict(struct rds_ib_link *link)
{
	unsigned long since = jiffies;

	while (rds_ib_link_verdict_is_due(link, jiffies - since)) {
		usleep_range(500, 1000);
		rds_ib_link_drain(link);
	}
}

/* What had arrived is still delivered, and its buffers go back. The completion queue is emptied
 * while the queue pair exists, since irdma and qedr leave pointers to it there. Only Soft-RoCE,
 * which is still adding completions, is polled once more.
 *
 * Returns whether the queue pair may have taken a shared buffer with it. An adapter that reports
 * its last receive has completed them all, but Soft-RoCE can swallow one even so.
 */
static bool rds_ib_link_destroy_qp(struct rds_ib_link *link)
{
	bool soft_roce = rds_ib_is_soft_roce(link->domain->ib);
	struct ib_qp_attr error = { .qp_state = IB_QPS_ERR };
	bool was_ready, drained = false;

	rds_ib_link_await_verdict(link);
	/* An accept that arrives now must not bring it back to life. */
	rdma_lock_handler(link->id);
	was_ready = link->connected || !link->dialed;
	ib_modify_qp(link->id->qp, &error, IB_QP_STATE);
	rdma_disconnect(link->id);
	rdma_unlock_handler(link->id);

	if (was_ready && link->pool->srq)
		drained = wait_for_completion_timeout(&link->last_receive,
						      RDS_IB_LAST_RECEIVE_TIME);
	rds_ib_link_drain(link);
	rdma_destroy_qp(link->id);
	if (soft_roce)
		rds_ib_link_drain(link);
	return was_ready && (soft_roce || !drained);
}

/* If a request was never accepted, this rejects it.
 *
 * An address query stays listed, by its id's place in memory, until just after its event. Were
 * our next id to get that place, destroying it could cancel the old query and not its own.
 */
static void rds_ib_link_destroy_id(struct rds_ib_link *link)
{
	if (link->dialed)
		rdma_addr_cancel(&link->id->route.addr.dev_addr);
	rdma_destroy_id(link->id);
}

void rds_ib_link_close(struct rds_link *core)
{
	struct rds_ib_link *link = rds_ib_link(core);
	bool may_have_lost = false;

	rds_ib_poller_stop(link);
	rds_ib_send_stop(link);
	cancel_delayed_work_sync(&link->tick);

	if (link->id && link->id->qp)
		may_have_lost = rds_ib_link_destroy_qp(link);
	if (link->cq)
		ib_destroy_cq(link->cq);
	rds_ib_send_destroy(link);
	if (link->pool)
		rds_ib_link_leave_pool(link, may_have_lost);
	if (link->id)
		rds_ib_link_destroy_id(link);
	/* Only now: see rds_ib_ask_route(). */
	if (link->domain)
		rds_ib_link_leave_domain(link);

	/* These could be queued, to no effect, until just now. */
	rds_ib_poller_exit(link);
	cancel_delayed_work_sync(&link->tick);
}
