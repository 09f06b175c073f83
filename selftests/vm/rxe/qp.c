// SPDX-License-Identifier: GPL-2.0
/* Wraps the queue pair verbs. Tests use the module parameters here to break chosen queue pairs. */
#include <linux/module.h>

#include "profile.h"

static int refuse_loopback;
module_param(refuse_loopback, bint, 0644);
MODULE_PARM_DESC(refuse_loopback, "Refuse to connect a queue pair to itself");

static int stall_loopback;
module_param(stall_loopback, bint, 0644);
MODULE_PARM_DESC(stall_loopback,
		 "A queue pair connected to itself stops for good at its next request");

static unsigned int stalls;
module_param(stalls, uint, 0444);
MODULE_PARM_DESC(stalls, "How many queue pairs have stopped so");

static int fragile_management;
module_param(fragile_management, bint, 0644);
MODULE_PARM_DESC(fragile_management,
		 "A packet that cannot be sent puts the management queue pair in error");

/* Drops a management packet that cannot be sent, and returns true if it has done so.
 *
 * An adapter sends such a packet even if its source address has been removed. Soft-RoCE finds no
 * route, puts the management queue pair in error, and never connects again. One test that removes
 * an address could then fail all the later ones.
 */
bool profile_drops_datagram(struct rxe_qp *qp, struct rxe_send_wqe *wqe)
{
	if (qp_type(qp) != IB_QPT_GSI || READ_ONCE(fragile_management))
		return false;
	wqe->state = wqe_state_done;
	wqe->status = IB_WC_SUCCESS;
	return true;
}

/* Replaces Soft-RoCE's send task. A stalled queue pair still flushes when it is put in error. */
static int profile_sender(struct rxe_qp *rxe_qp)
{
	struct profile_qp *qp = to_profile_qp(&rxe_qp->ibqp);

	if (qp->connected_to_self && !qp->stalled && READ_ONCE(stall_loopback)) {
		qp->stalled = true;
		WRITE_ONCE(stalls, stalls + 1);
	}
	if (qp->stalled && READ_ONCE(rxe_qp->attr.qp_state) == IB_QPS_RTS)
		return -EAGAIN;
	return rxe_sender(rxe_qp);
}

/* Soft-RoCE stores SGEs and inline data in the same bytes of a request, and so raises each limit to
 * match the other. Lower both to the profile's limits again.
 */
static void profile_limit_requests(struct rxe_sq *sq, struct ib_qp_cap *cap)
{
	cap->max_send_sge = min(cap->max_send_sge, profile->max_sge);
	cap->max_inline_data = min(cap->max_inline_data, profile->max_inline);
	sq->max_sge = cap->max_send_sge;
	sq->max_inline = cap->max_inline_data;
}

int profile_create_qp(struct ib_qp *ibqp, struct ib_qp_init_attr *init, struct ib_udata *udata)
{
	struct profile_qp *qp = to_profile_qp(ibqp);
	int err = soft_ops->create_qp(ibqp, init, udata);

	if (err)
		return err;
	qp->rxe.send_task.func = profile_sender;
	if (!profile)
		return 0;

	if (profile->blames_oldest &&
	    kfifo_alloc(&qp->unretired, init->cap.max_send_wr + 1, GFP_KERNEL)) {
		soft_ops->destroy_qp(ibqp, udata);
		return -ENOMEM;
	}
	qp->rxe.recv_task.func = profile_receiver;
	profile_limit_requests(&qp->rxe.sq, &init->cap);
	profile_divert_qp_events(qp);
	return 0;
}

/* The GIDs are compared too, because the other host's queue pair may have the same number. */
static bool profile_connects_to_self(struct ib_qp *ibqp, const struct ib_qp_attr *attr, int mask)
{
	const struct ib_global_route *route = rdma_ah_read_grh(&attr->ah_attr);

	if (!(mask & IB_QP_DEST_QPN) || !(mask & IB_QP_AV) || !route->sgid_attr)
		return false;
	return attr->dest_qp_num == ibqp->qp_num &&
	       !memcmp(&route->dgid, &route->sgid_attr->gid, sizeof(route->dgid));
}

int profile_modify_qp(struct ib_qp *ibqp, struct ib_qp_attr *attr, int mask,
		      struct ib_udata *udata)
{
	if (profile_connects_to_self(ibqp, attr, mask)) {
		if (READ_ONCE(refuse_loopback))
			return -EINVAL;
		to_profile_qp(ibqp)->connected_to_self = true;
	}
	return soft_ops->modify_qp(ibqp, attr, mask, udata);
}

int profile_destroy_qp(struct ib_qp *ibqp, struct ib_udata *udata)
{
	struct profile_qp *qp = to_profile_qp(ibqp);
	int err = soft_ops->destroy_qp(ibqp, udata);

	if (err)
		return err;
	/* Soft-RoCE leaves this set, and so cannot connect after the device has changed namespace.
	 */
	if (ibqp->qp_type == IB_QPT_GSI)
		to_rdev(ibqp->device)->port.qp_gsi_index = 0;
	irq_work_sync(&qp->events.irq);
	kfifo_free(&qp->unretired);
	/* The RDMA core's management queue pair is not under test. */
	if (ibqp->qp_type == IB_QPT_RC) {
		profile_clean_cq(ibqp->send_cq, ibqp);
		profile_clean_cq(ibqp->recv_cq, ibqp);
	}
	return 0;
}

int profile_post_send(struct ib_qp *ibqp, const struct ib_send_wr *wr,
		      const struct ib_send_wr **bad_wr)
{
	for (const struct ib_send_wr *each = wr; each; each = each->next)
		WARN_ONCE(profile->loses_inline_data && (each->send_flags & IB_SEND_INLINE),
			  "%s would not send this inline data\n", profile->name);
	return soft_ops->post_send(ibqp, wr, bad_wr);
}
