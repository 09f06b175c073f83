// SPDX-License-Identifier: GPL-2.0
/* Creating and destroying a link's verbs objects.
 *
 * A link is built once rdma_cm has chosen its adapter and path. It joins a domain and one of the
 * domain's pools of receive buffers, and then gets a send queue, a completion queue and a queue
 * pair.
 *
 * A link is never repaired. After any error the channel's owner closes it, in these steps:
 *
 * 1. Stop the poller, the senders and the tick. From here on the owner polls.
 * 2. If an adapter has refused a transfer, give its NAK time to reach the requester.
 * 3. Move the queue pair to the error state, and disconnect.
 * 4. Wait until the queue pair takes no more buffers from the shared receive queue.
 * 5. Empty the completion queue. This delivers what had arrived, and returns the buffers.
 * 6. Destroy the queue pair, and only then release the memory that its work requests used.
 *
 * ib_drain_qp() cannot replace steps 3 to 5. With a shared receive queue, Linux 6.1 drains only the
 * sends, and Linux 6.12 may wait in it for a minute.
 */
#include <linux/jhash.h>

#include "ib/driver.h"
#include "ib/link.h"
#include "ib/srq.h"

/* Not every adapter reports IB_EVENT_QP_LAST_WQE_REACHED. */
#define RDS_IB_LAST_WQE_TIMEOUT	(HZ / 20)
/* How long closing waits for the other adapter's NAK to arrive, and for our own to be sent. */
#define RDS_IB_NAK_RECV_TIMEOUT	(HZ / 10)
#define RDS_IB_NAK_SEND_TIMEOUT	HZ

static void rds_ib_async_event(struct ib_event *event, void *context)
{
	struct rds_ib_link *link = context;

	switch (event->event) {
	case IB_EVENT_COMM_EST:
		/* A packet has arrived ahead of the other end's ready-to-use message. */
		rdma_notify(link->id, event->event);
		break;
	case IB_EVENT_PATH_MIG:
		break;
	case IB_EVENT_QP_LAST_WQE_REACHED:
		complete(&link->last_wqe);
		rds_link_fail(&link->core, RDS_CAUSE_UNKNOWN);
		break;
	case IB_EVENT_QP_ACCESS_ERR:
		WRITE_ONCE(link->access_error, true);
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
	init_completion(&link->last_wqe);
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

/**
 * rds_ib_link_join_domain() - add a link to the domain of its lane on its adapter
 * @link: a link whose id is bound to an adapter
 *
 * From here on, removing the adapter or the zone fails the link and waits until it has closed. A
 * namespace that stops listening also fails the link, but does not wait.
 *
 * Context: The channel's owner. May sleep.
 * Return: 0, or -ENODEV if there is no such domain or the namespace is not listening.
 */
int rds_ib_link_join_domain(struct rds_ib_link *link)
{
	struct net *net = link->core.net;
	struct rds_ib_domain *domain;

	domain = rds_ib_domain_get_by_lane(net, link->id->device, link->core.id->tos);
	if (!domain)
		return -ENODEV;
	mutex_lock(&domain->lock);
	if (!domain->removed && READ_ONCE(rds_ib_net(net)->listening)) {
		list_add(&link->domain_node, &domain->links);
		link->domain = domain;
		link->props.zone = domain->zone;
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

/* A peer's channels get consecutive completion vectors, so that they run on different CPUs. The
 * first comes from a hash of the peer, so a channel keeps its vector across reconnects.
 */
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

/* A single link can receive into every buffer of its pool, so the queue has room for them all. */
static int rds_ib_link_create_cq(struct rds_ib_link *link)
{
	struct ib_device *ib = link->domain->ib;
	struct ib_cq_init_attr attr = {
		.cqe = link->pool->size + RDS_IB_SEND_DEPTH,
		.comp_vector = link->vector,
	};
	struct ib_cq *cq;

	cq = ib_create_cq(ib, rds_ib_comp_handler, rds_ib_async_event, link, &attr);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	link->cq = cq;
	/* A link that we dial is not polled before the accept: see rds_ib_link_connected(). */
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
	int err;

	err = rdma_create_qp(link->id, link->domain->pd, &init);
	if (err)
		return err;
	sq->qp = link->id->qp;
	sq->max_inline = min(max_inline, init.cap.max_inline_data);
	return 0;
}

/* No device attribute gives the limit on inline data, and an adapter refuses to create a queue pair
 * that asks for too much. So ask for RDS_IB_INLINE first, and then for none.
 */
static int rds_ib_link_create_qp(struct rds_ib_link *link)
{
	int err;

	if (rds_ib_can_inline(link->domain->ib)) {
		err = rds_ib_link_try_qp(link, RDS_IB_INLINE);
		if (!err)
			return 0;
	}
	return rds_ib_link_try_qp(link, 0);
}

/* rds_ib_link_describe() may run on a closed link, whose id and pool are gone, so it needs a copy.
 */
static void rds_ib_link_save_info(struct rds_ib_link *link)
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

/**
 * rds_ib_link_build() - create a link's receive buffers, send queue, CQ and queue pair
 * @link: a link that has joined its domain, and whose route is resolved
 *
 * Nothing is undone on failure, because rds_ib_link_close() takes down a partly built link.
 *
 * Context: The channel's owner. May sleep.
 * Return: 0, -EACCES if the zone does not admit the other host, -ENOMEM, or the driver's error.
 */
int rds_ib_link_build(struct rds_ib_link *link)
{
	int err;

	err = rds_ib_domain_admit(link->domain, link->id, link->core.id);
	if (err)
		return err;
	err = rds_ib_link_join_pool(link);
	if (err)
		return err;
	err = rds_ib_sendq_init(&link->sender.queue, link->domain->pd, link->core.net,
				rds_ib_send_done);
	if (err)
		return err;
	err = rds_ib_link_create_cq(link);
	if (err)
		return err;
	err = rds_ib_link_create_qp(link);
	if (err)
		return err;
	err = rds_ib_pool_fill_qp(link->pool, link->id->qp);
	if (err)
		return err;

	rds_ib_link_save_info(link);
	return 0;
}

/* An adapter that refuses a transfer sends a NAK to the requester, and its host then disconnects.
 * If either host closes its queue pair too early, the NAK is lost, and the requester cannot tell a
 * refused transfer from a broken link.
 */
static bool rds_ib_link_nak_is_pending(struct rds_ib_link *link, unsigned long waited)
{
	/* An error completion has already told us what there is to know. */
	if (link->tx_failed)
		return false;

	/* As the requester, we may see the disconnect before the completion for the NAK. */
	if (READ_ONCE(link->disconnected))
		return link->sender.queue.in_flight && waited < RDS_IB_NAK_RECV_TIMEOUT;

	/* As the responder, we may see the access error before the NAK has left, as on Soft-RoCE.
	 * So wait until a flushed receive or the last WQE event shows that the queue pair has
	 * stopped.
	 */
	return READ_ONCE(link->access_error) && !link->rx_failed &&
	       !completion_done(&link->last_wqe) && waited < RDS_IB_NAK_SEND_TIMEOUT;
}

static void rds_ib_link_wait_for_nak(struct rds_ib_link *link)
{
	unsigned long since = jiffies;

	while (rds_ib_link_nak_is_pending(link, jiffies - since)) {
		usleep_range(500, 1000);
		rds_ib_link_drain(link);
	}
}

/* Stops and destroys the queue pair. Frames that had arrived are still delivered.
 *
 * Returns true if the queue pair may have taken a buffer from the shared receive queue without
 * completing it. An adapter that reports the last WQE has completed them all, except that Soft-RoCE
 * can lose one even then.
 */
static bool rds_ib_link_destroy_qp(struct rds_ib_link *link)
{
	bool soft_roce = rds_ib_is_soft_roce(link->domain->ib);
	struct ib_qp_attr error = { .qp_state = IB_QPS_ERR };
	bool was_ready, drained = false;

	rds_ib_link_wait_for_nak(link);
	/* The lock keeps rdma_cm from handling an accept, which would ready the queue pair, while
	 * we move it to the error state.
	 */
	rdma_lock_handler(link->id);
	was_ready = link->connected || !link->dialed;
	ib_modify_qp(link->id->qp, &error, IB_QP_STATE);
	rdma_disconnect(link->id);
	rdma_unlock_handler(link->id);

	if (was_ready && link->pool->srq)
		drained = wait_for_completion_timeout(&link->last_wqe, RDS_IB_LAST_WQE_TIMEOUT);

	/* The completions of irdma and qedr point to their queue pair, so they must be polled while
	 * it exists. Only Soft-RoCE, which is still adding completions, is polled afterwards too.
	 */
	rds_ib_link_drain(link);
	rdma_destroy_qp(link->id);
	if (soft_roce)
		rds_ib_link_drain(link);
	return was_ready && (soft_roce || !drained);
}

/* Destroying the id also rejects a connect request that was never accepted.
 *
 * The RDMA core identifies an address query by the address of its id, and keeps the query listed
 * until just after its event. If our next id were allocated at the same address, destroying that id
 * could cancel the old query instead of its own. So the query is cancelled here first.
 */
static void rds_ib_link_destroy_id(struct rds_ib_link *link)
{
	if (link->dialed)
		rdma_addr_cancel(&link->id->route.addr.dev_addr);
	rdma_destroy_id(link->id);
}

/**
 * rds_ib_link_close() - close a link in any state, even a partly built one
 * @core: the link
 *
 * On return the adapter is done with the link's memory, the link holds no message, and it makes no
 * more calls to the core.
 *
 * Context: The channel's owner. Sleeps, for up to about a second after a refused transfer.
 */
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
	/* The link must stay in its domain until the id is gone: see rds_ib_resolve_route(). */
	if (link->domain)
		rds_ib_link_leave_domain(link);

	/* The steps above and late callbacks may have queued these again. They would do nothing. */
	rds_ib_poller_exit(link);
	cancel_delayed_work_sync(&link->tick);
}
