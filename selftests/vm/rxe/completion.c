// SPDX-License-Identifier: GPL-2.0
/* Imitates how an adapter reports send errors, and what its driver does with the completions that
 * are still queued when their queue pair is destroyed.
 */
#include "profile.h"
#include "rxe_queue.h"

static void profile_fail_send(struct rxe_qp *qp, u64 wr_id, enum ib_wc_status status)
{
	struct rxe_cqe cqe = { .ibwc = { .wr_id = wr_id, .status = status, .qp = &qp->ibqp } };

	rxe_cq_post(qp->scq, &cqe, 0);
}

/* Flushes the unsignaled requests that no completion has retired yet. An adapter reports these as
 * flushed even if they have already run.
 */
void profile_flush_sends(struct rxe_qp *rxe_qp)
{
	struct profile_qp *qp = to_profile_qp(&rxe_qp->ibqp);
	u64 wr_id;

	while (kfifo_get(&qp->unretired, &wr_id))
		profile_fail_send(rxe_qp, wr_id, IB_WC_WR_FLUSH_ERR);
}

/* Returns the event that goes with @status, following irdma_ae_to_qp_err_code() in irdma/user.h. */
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

/* Reports a failure as irdma does: the oldest unretired request gets the error, and the request
 * that really failed is flushed with the rest. The requester also gets an asynchronous event, which
 * makes it look like the end that refused a transfer.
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

/* Called when Soft-RoCE has finished @wqe. @cqe is NULL for an unsignaled request that succeeded.
 */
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

/* If a duplicate ack arrives among a READ's data, Soft-RoCE completes the READ too early. Under a
 * profile, such an ack is ignored.
 */
bool profile_ignores_old_ack(struct rxe_pkt_info *pkt)
{
	return profile && profile_is_positive_ack(pkt);
}

/* Removes the completions of a destroyed queue pair, as mlx5/qp.c and bnxt_re/qplib_fp.c do. If the
 * imitated driver would have left them, the next poll warns instead of using freed memory.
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
