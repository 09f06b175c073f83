// SPDX-License-Identifier: GPL-2.0
/* The control queue pair, which registers and invalidates keys.
 *
 * A fast registration is a work request, so it needs a connected queue pair. A link's would tie
 * keys to a peer and queue them behind its data. The control queue pair is connected to itself
 * instead, and never sends a packet. So a key needs no peer, outlives every link, and never delays
 * data.
 *
 * A caller posts one signaled request, and polls the completion queue itself: in a short spin at
 * first, and then whenever a completion event wakes it. There is no other poller, so nothing can
 * poll after the queue pair has been destroyed, which on some drivers is a use after free.
 *
 * A failed request, or the port going down, puts the queue pair in the error state and flushes the
 * requests behind. The first caller to notice destroys the queue pair, and the next registration
 * creates another. Every caller whose request failed must deregister its MR, because it cannot know
 * whether the key is live.
 */
#include <linux/sched/clock.h>
#include <rdma/ib_cache.h>

#include "ib/control.h"
#include "ib/driver.h"
#include "ib/request.h"

#define RDS_IB_CONTROL_DEPTH	31
#define RDS_IB_CONTROL_SPIN_NS	(10 * NSEC_PER_USEC)

/* Fills in @ah with the address of the port that @id is bound to. */
static int rds_ib_loopback_ah_attr(struct rdma_cm_id *id, struct rdma_ah_attr *ah)
{
	const struct ib_gid_attr *gid = id->route.addr.dev_addr.sgid_attr;
	struct ib_port_attr port;
	union ib_gid own;
	int err;

	ah->type = rdma_ah_find_type(id->device, id->port_num);
	rdma_ah_set_port_num(ah, id->port_num);
	if (ah->type != RDMA_AH_ATTR_TYPE_ROCE) {
		err = ib_query_port(id->device, id->port_num, &port);
		if (err)
			return err;
		rdma_ah_set_dlid(ah, port.lid);
		if (!rdma_is_grh_required(id->device, id->port_num))
			return 0;
	}

	own = gid->gid;
	rdma_ah_set_grh(ah, &own, 0, gid->index, 1, 0);
	if (ah->type != RDMA_AH_ATTR_TYPE_ROCE)
		return 0;
	return rdma_read_gid_l2_fields(gid, NULL, ah->roce.dmac);
}

static int rds_ib_connect_loopback(struct ib_qp *qp, struct rdma_cm_id *id)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = id->port_num,
		.path_mtu = IB_MTU_256,
		.dest_qp_num = qp->qp_num,
	};
	int err;

	err = rds_ib_loopback_ah_attr(id, &attr.ah_attr);
	if (err)
		return err;

	err = ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PORT |
			   IB_QP_PKEY_INDEX | IB_QP_ACCESS_FLAGS);
	if (err)
		return err;

	attr.qp_state = IB_QPS_RTR;
	err = ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_AV | IB_QP_PATH_MTU |
			   IB_QP_DEST_QPN | IB_QP_RQ_PSN |
			   IB_QP_MAX_DEST_RD_ATOMIC | IB_QP_MIN_RNR_TIMER);
	if (err)
		return err;

	attr.qp_state = IB_QPS_RTS;
	return ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_TIMEOUT |
			    IB_QP_RETRY_CNT | IB_QP_RNR_RETRY | IB_QP_SQ_PSN |
			    IB_QP_MAX_QP_RD_ATOMIC);
}

static struct ib_qp *rds_ib_control_create_qp(struct ib_pd *pd, struct ib_cq *cq,
					      struct rdma_cm_id *id)
{
	struct ib_qp_init_attr init = {
		.qp_type = IB_QPT_RC,
		.send_cq = cq,
		.recv_cq = cq,
		.sq_sig_type = IB_SIGNAL_REQ_WR,
		.port_num = id->port_num,
		.cap.max_send_wr = RDS_IB_CONTROL_DEPTH,
		.cap.max_send_sge = 1,
		.cap.max_recv_wr = 1,
		.cap.max_recv_sge = 1,
	};
	struct ib_qp *qp = ib_create_qp(pd, &init);
	int err;

	if (IS_ERR(qp))
		return qp;
	err = rds_ib_connect_loopback(qp, id);
	if (err) {
		ib_destroy_qp(qp);
		return ERR_PTR(err);
	}
	return qp;
}

static void rds_ib_control_comp_handler(struct ib_cq *cq, void *context)
{
	struct rds_ib_control *control = context;

	wake_up_all(&control->completions);
}

static int rds_ib_control_create(struct rds_ib_control *control, struct ib_pd *pd,
				 struct rdma_cm_id *id)
{
	struct ib_cq_init_attr attr = {
		.cqe = RDS_IB_CONTROL_DEPTH,
		.comp_vector = control->cpu % pd->device->num_comp_vectors,
	};
	struct ib_cq *cq;
	struct ib_qp *qp;

	lockdep_assert_held(&control->setup);
	cq = ib_create_cq(pd->device, rds_ib_control_comp_handler, NULL, control, &attr);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	qp = rds_ib_control_create_qp(pd, cq, id);
	if (IS_ERR(qp)) {
		ib_destroy_cq(cq);
		return PTR_ERR(qp);
	}
	spin_lock(&control->lock);
	control->cq = cq;
	control->qp = qp;
	control->port = id->port_num;
	spin_unlock(&control->lock);
	return 0;
}

/* Pending requests are failed only after ib_destroy_qp(), when the adapter is done with them. */
static void rds_ib_control_destroy(struct rds_ib_control *control)
{
	struct rds_ib_request *request, *next;
	struct ib_qp *qp = control->qp;

	lockdep_assert_held(&control->setup);
	if (!qp)
		return;
	spin_lock(&control->lock);
	control->qp = NULL;
	spin_unlock(&control->lock);

	ib_destroy_qp(qp);
	ib_destroy_cq(control->cq);

	spin_lock(&control->lock);
	list_for_each_entry_safe(request, next, &control->pending, node)
		rds_ib_request_finish(request, -ECONNABORTED);
	INIT_LIST_HEAD(&control->pending);
	spin_unlock(&control->lock);
	wake_up_all(&control->completions);
}

/* Tests whether the queue pair exists, and its port is up. */
bool rds_ib_control_is_ready(struct rds_ib_control *control)
{
	enum ib_port_state state = IB_PORT_DOWN;

	spin_lock(&control->lock);
	if (control->qp)
		ib_get_cached_port_state(control->qp->device, control->port, &state);
	spin_unlock(&control->lock);
	return state == IB_PORT_ACTIVE;
}

/* Creates the queue pair on the port of @id, if there is none. One that is on another port is
 * replaced if that port is down.
 */
int rds_ib_control_open(struct rds_ib_control *control, struct ib_pd *pd, struct rdma_cm_id *id)
{
	int err = 0;

	mutex_lock(&control->setup);
	if (control->port != id->port_num && !rds_ib_control_is_ready(control))
		rds_ib_control_destroy(control);
	if (!control->qp)
		err = rds_ib_control_create(control, pd, id);
	mutex_unlock(&control->setup);
	return err;
}

static void rds_ib_request_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rds_ib_request *request = container_of(wc->wr_cqe, struct rds_ib_request, cqe);

	list_del(&request->node);
	rds_ib_request_finish(request, wc->status == IB_WC_SUCCESS ? 0 : -EIO);
}

/* Handles the completions of all callers, and returns true if @request is done.
 *
 * A caller that is about to sleep passes @arm, and every completion event wakes all sleepers. So a
 * sleeper is woken even if another caller polls its completion. A poll without @arm may take a
 * completion before it has caused an event, and so has to wake the sleepers itself.
 */
static bool rds_ib_control_poll(struct rds_ib_control *control, struct rds_ib_request *request,
				bool arm)
{
	bool done, polled = false;
	struct ib_wc wc;

	spin_lock(&control->lock);
	if (control->qp && !completion_done(&request->done)) {
		if (arm)
			ib_req_notify_cq(control->cq, IB_CQ_NEXT_COMP);
		while (ib_poll_cq(control->cq, 1, &wc) > 0) {
			wc.wr_cqe->done(control->cq, &wc);
			polled = true;
		}
	}
	done = completion_done(&request->done);
	spin_unlock(&control->lock);
	if (polled && !arm && wq_has_sleeper(&control->completions))
		wake_up_all(&control->completions);
	return done;
}

/* An adapter completes a request in a few microseconds, and an interrupt and a wake-up would take
 * as long again. So poll briefly before sleeping. Returns true if @request is done.
 */
static bool rds_ib_control_spin(struct rds_ib_control *control, struct rds_ib_request *request)
{
	u64 end = local_clock() + RDS_IB_CONTROL_SPIN_NS;

	while (!rds_ib_control_poll(control, request, false)) {
		if (need_resched() || local_clock() > end)
			return false;
		cpu_relax();
	}
	return true;
}

static int rds_ib_control_wait(struct rds_ib_control *control, struct rds_ib_request *request)
{
	long left;

	left = wait_event_timeout(control->completions,
				  rds_ib_control_poll(control, request, true),
				  RDS_IB_KEY_KILLABLE_AFTER);
	if (left)
		return request->err;

	/* Giving up destroys the queue pair, so a fatal signal counts only from here on. */
	left = wait_event_killable_timeout(control->completions,
					   rds_ib_control_poll(control, request, true),
					   RDS_IB_KEY_TIMEOUT);
	if (left > 0)
		return request->err;
	return left ? -EINTR : -ETIMEDOUT;
}

/**
 * rds_ib_control_run() - post a work request on a control queue pair, and wait for it
 * @control: the control queue pair
 * @wr: a fast registration or a local invalidation
 *
 * After an error the request may or may not have run, but the adapter is done with it.
 *
 * Context: May sleep.
 * Return: 0 on success; -ENOTCONN if there is no queue pair; -ECONNABORTED if another caller has
 * destroyed it; -EIO if the request failed; -ETIMEDOUT if it did not complete; or -EINTR if the
 * caller was killed.
 */
int rds_ib_control_run(struct rds_ib_control *control, struct ib_send_wr *wr)
{
	struct rds_ib_request request = { .cqe.done = rds_ib_request_done };
	int err = -ENOTCONN;
	bool spin = false, done = false;
	struct ib_qp *qp;

	init_completion(&request.done);
	wr->wr_cqe = &request.cqe;
	wr->send_flags = IB_SEND_SIGNALED;
	if (down_killable(&control->slots))
		return -EINTR;

	spin_lock(&control->lock);
	qp = control->qp;
	if (qp) {
		list_add_tail(&request.node, &control->pending);
		err = ib_post_send(qp, wr, NULL) ? -EIO : 0;
		/* Soft-RoCE may need this CPU to run the request, so spinning would delay it. */
		spin = !err && !rds_ib_is_soft_roce(qp->device);
	}
	spin_unlock(&control->lock);

	if (spin)
		done = rds_ib_control_spin(control, &request);
	if (done)
		err = request.err;
	else if (!err)
		err = rds_ib_control_wait(control, &request);

	if (qp && err) {
		mutex_lock(&control->setup);
		/* One failure can flush several callers' requests. Only the first to get here
		 * returns -EIO, so that the failure is counted once.
		 */
		if (control->qp == qp && err != -ECONNABORTED)
			rds_ib_control_destroy(control);
		else if (err == -EIO)
			err = -ECONNABORTED;
		mutex_unlock(&control->setup);
	}
	up(&control->slots);
	return err;
}

void rds_ib_control_init(struct rds_ib_control *control, unsigned int cpu)
{
	control->cpu = cpu;
	sema_init(&control->slots, RDS_IB_CONTROL_DEPTH);
	init_waitqueue_head(&control->completions);
	mutex_init(&control->setup);
	spin_lock_init(&control->lock);
	INIT_LIST_HEAD(&control->pending);
}

void rds_ib_control_exit(struct rds_ib_control *control)
{
	mutex_lock(&control->setup);
	rds_ib_control_destroy(control);
	mutex_unlock(&control->setup);
}
