// SPDX-License-Identifier: GPL-2.0
/* Registering a key is a work request, so it needs a connected queue pair. This
 * one is connected to itself and never sends a packet. Thus a key needs no peer,
 * outlives every link, and never holds up data.
 *
 * A failed request, or its port going down, ends the queue pair and flushes what
 * was behind. Each caller learns that its request failed, and must deregister
 * its MR: it cannot know whether the key is live.
 */
#include <rdma/ib_cache.h>

#include "ib/control.h"
#include "ib/device.h"

#define RDS_IB_CONTROL_DEPTH	31
#define RDS_IB_CONTROL_TIMEOUT	(10 * HZ)

struct rds_ib_request {
	struct ib_cqe cqe;
	struct completion done;
	enum ib_wc_status status;
};

/* The address of the port that @id is bound to. */
static int rds_ib_own_address(struct rdma_cm_id *id, struct rdma_ah_attr *ah)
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

static int rds_ib_connect_to_self(struct ib_qp *qp, struct rdma_cm_id *id)
{
	struct ib_qp_attr attr = {
		.qp_state = IB_QPS_INIT,
		.port_num = id->port_num,
		.path_mtu = IB_MTU_256,
		.dest_qp_num = qp->qp_num,
	};
	int err;

	err = rds_ib_own_address(id, &attr.ah_attr) ?:
	      ib_modify_qp(qp, &attr, IB_QP_STATE | IB_QP_PORT |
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

static struct ib_qp *rds_ib_control_qp(struct ib_pd *pd, struct ib_cq *cq,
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
	err = rds_ib_connect_to_self(qp, id);
	if (err) {
		ib_destroy_qp(qp);
		return ERR_PTR(err);
	}
	return qp;
}

static int rds_ib_control_create(struct rds_ib_control *control, struct ib_pd *pd,
				 struct rdma_cm_id *id)
{
	struct ib_cq *cq;
	struct ib_qp *qp;

	lockdep_assert_held_write(&control->lock);
	if (id->device != pd->device)
		return -ENODEV;
	cq = ib_alloc_cq_any(pd->device, NULL, RDS_IB_CONTROL_DEPTH, IB_POLL_SOFTIRQ);
	if (IS_ERR(cq))
		return PTR_ERR(cq);
	qp = rds_ib_control_qp(pd, cq, id);
	if (IS_ERR(qp)) {
		ib_free_cq(cq);
		return PTR_ERR(qp);
	}
	control->cq = cq;
	WRITE_ONCE(control->qp, qp);
	return 0;
}

/* Makes the queue pair if there is none, on the port under @addr. */
int rds_ib_control_open(struct rds_ib_control *control, struct ib_pd *pd,
			const struct rds_addr *addr)
{
	struct rdma_cm_id *id;
	int err = 0;

	if (READ_ONCE(control->qp))
		return 0;
	id = rds_ib_bind_id(addr);
	if (IS_ERR(id))
		return PTR_ERR(id);

	down_write(&control->lock);
	if (!control->qp)
		err = rds_ib_control_create(control, pd, id);
	up_write(&control->lock);
	rdma_destroy_id(id);
	return err;
}

/* On return that queue pair is gone, and none of its requests will complete. */
static void rds_ib_control_close(struct rds_ib_control *control,
				 unsigned long generation)
{
	down_write(&control->lock);
	if (control->qp && control->generation == generation) {
		ib_destroy_qp(control->qp);
		ib_free_cq(control->cq);
		WRITE_ONCE(control->qp, NULL);
		control->generation++;
	}
	up_write(&control->lock);
}

static void rds_ib_request_done(struct ib_cq *cq, struct ib_wc *wc)
{
	struct rds_ib_request *request;

	request = container_of(wc->wr_cqe, struct rds_ib_request, cqe);
	request->status = wc->status;
	complete(&request->done);
}

/* Posts @wr and waits for it. Returns 0, or -EIO if it may not have run. */
int rds_ib_control_run(struct rds_ib_control *control, struct ib_send_wr *wr)
{
	struct rds_ib_request request = { .cqe.done = rds_ib_request_done };
	unsigned long generation;
	bool posted, done;

	init_completion(&request.done);
	wr->wr_cqe = &request.cqe;
	wr->send_flags = IB_SEND_SIGNALED;

	down(&control->slots);
	down_read(&control->lock);
	generation = control->generation;
	posted = control->qp;
	done = posted && !ib_post_send(control->qp, wr, NULL) &&
	       wait_for_completion_timeout(&request.done, RDS_IB_CONTROL_TIMEOUT) &&
	       request.status == IB_WC_SUCCESS;
	up_read(&control->lock);

	if (posted && !done)
		rds_ib_control_close(control, generation);
	up(&control->slots);
	return done ? 0 : -EIO;
}

void rds_ib_control_init(struct rds_ib_control *control)
{
	sema_init(&control->slots, RDS_IB_CONTROL_DEPTH);
	init_rwsem(&control->lock);
}

void rds_ib_control_exit(struct rds_ib_control *control)
{
	rds_ib_control_close(control, control->generation);
}
