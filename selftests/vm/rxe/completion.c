// SPDX-License-Identifier: GPL-2.0
/* Which completions an adapter gives, and what becomes of those that outlive their queue pair. */
#include "profile.h"
#include "rxe_queue.h"

static void profile_fail_send(struct rxe_qp *qp, u64 wr_id, enum ib_wc_status status)
{
	struct rxe_cqe cqe = { .ibwc = { .wr_id = wr_id, .status = status, .qp = &qp->ibqp } };

	rxe_cq_post(qp->scq, &cqe, 0);
}

/* A request is retired only by a completion. Until then a flush covers it, even if it has run. */
void profile_flush_sends(struct rxe_qp *rxe_qp)
{
	struct profile_qp *qp = to_profile_qp(&rxe_qp->ibqp);
	u64 wr_id;

	while (kfifo_get(&qp->unretired, &wr_id))
		profile_fail_send(rxe_qp, wr_id, IB_WC_WR_FLUSH_ERR);
}

/* As irdma_ae_to_qp_err_code() in irdma/user.h pairs them. */
static enum ib_event_type profile_event_for(enum ib_wc_status status)
{
	switch (status) {
	case IB_WC_REM_ACCESS_ERR:
	case IB_WC_LOC_PROT_ERR:
		return IB_EVENT_QP_ACCESS_ERR;
	case IB_WC_REM_INV_REQ_ERR:
		return IB_EVENT_QP_REQ_ERR;
	default:
		return IB_EVENT_QP_FATAL;
	}
}

/* The oldest unretired request gets the status, and the one that failed is flushed with the rest.
 * The requester has an asynchronous event as well, so it looks as if it had refused a transfer.
 */
static void profile_blame_oldest(struct profile_qp *qp, const struct ib_wc *failed)
{
	u64 oldest;

	if (kfifo_get(&qp->unretired, &oldest)) {
		profile_fail_send(&qp->rxe, oldest, failed->status);
		profile_flush_sends(&qp->rxe);
		profile_fail_send(&qp->rxe, failed->wr_id, IB_WC_WR_FLUSH_ERR);
	} else {
		profile_fail_send(&qp->rxe, failed->wr_id, failed->status);
	}
	profile_raise(&qp->events, profile_event_for(failed->status));
}

/* Soft-RoCE is done with @wqe. @cqe is NULL if it succeeded and was not signaled. */
void profile_complete_send(struct rxe_qp *rxe_qp, const struct rxe_send_wqe *wqe,
			   struct rxe_cqe *cqe)
{
	struct profile_qp *qp = to_profile_qp(&rxe_qp->ibqp);

	if (profile && wqe->wr.opcode == IB_WR_LOCAL_INV)
		profile_wait_for_responders();

	if (!profile || !profile->blames_oldest) {
		if (cqe)
			rxe_cq_post(rxe_qp->scq, cqe, 0);
	} else if (!cqe) {
		WARN_ONCE(!kfifo_put(&qp->unretired, wqe->wr.wr_id),
			  "the send queue is full of unsignaled requests\n");
	} else if (cqe->ibwc.status == IB_WC_SUCCESS) {
		kfifo_reset(&qp->unretired);
		rxe_cq_post(rxe_qp->scq, cqe, 0);
	} else {
		profile_blame_oldest(qp, &cqe->ibwc);
	}
}

/* Amid a READ's data, Soft-RoCE takes a repeated ack for the end of that READ. */
bool profile_ignores_old_ack(struct rxe_pkt_info *pkt)
{
	return profile && profile_is_positive_ack(pkt);
}

/* Removes the completions of a destroyed queue pair, as mlx5/qp.c and bnxt_re/qplib_fp.c do.
 * Where the driver would have left them, the next poll warns instead of using freed memory.
 */
void profile_clean_cq(struct ib_cq *ibcq, const struct ib_qp *ibqp)
{
	struct profile_cq *cq = to_profile_cq(ibcq);
	struct rxe_queue *queue = cq->rxe.queue;
	unsigned long flags;

	spin_lock_irqsave(&cq->rxe.cq_lock, flags);
	for (u32 left = queue_count(queue, QUEUE_TYPE_TO_ULP); left; left--) {
		struct rxe_cqe *head = queue_consumer_addr(queue, QUEUE_TYPE_TO_ULP);

		queue_advance_consumer(queue, QUEUE_TYPE_TO_ULP);
		if (head->ibwc.qp == ibqp) {
			WRITE_ONCE(cq->has_stale_cqes, profile->keeps_stale_cqes);
		} else {
			struct rxe_cqe *tail = queue_producer_addr(queue, QUEUE_TYPE_TO_CLIENT);

			*tail = *head;
			queue_advance_producer(queue, QUEUE_TYPE_TO_CLIENT);
		}
	}
	spin_unlock_irqrestore(&cq->rxe.cq_lock, flags);
}

int profile_poll_cq(struct ib_cq *ibcq, int count, struct ib_wc *wc)
{
	WARN_ONCE(READ_ONCE(to_profile_cq(ibcq)->has_stale_cqes),
		  "%s would follow a completion to its destroyed queue pair\n", profile->name);
	return soft_ops->poll_cq(ibcq, count, wc);
}
