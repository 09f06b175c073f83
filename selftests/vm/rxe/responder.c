// SPDX-License-Identifier: GPL-2.0
/* Imitates the timing of an adapter's memory accesses on behalf of a remote host.
 *
 * Soft-RoCE answers a READ before it looks at the next request. An adapter only checks the key at
 * that point. It may fetch the data after a later SEND has been delivered, unless the requester
 * fenced that SEND. We get the same effect from Soft-RoCE's handling of duplicate packets:
 *
 * 1. The READs and the SENDs behind them run, but their responses are withheld.
 * 2. The host gets a moment to act on what the SENDs have delivered.
 * 3. The same packets are queued again. Soft-RoCE answers a repeated READ from the memory's current
 *    contents, and only acknowledges a repeated SEND.
 */
#include <linux/delay.h>

#include "profile.h"

#define PROFILE_MAX_OVERTAKEN	64	/* packets */
#define PROFILE_SEND_WAIT_US	1000	/* how long to wait for a SEND behind a READ */
#define PROFILE_READ_DELAY_MS	20	/* the length of step 2 */

/* Held for reading while a packet is handled, from the check of its key to its last byte. */
static DECLARE_RWSEM(profile_responders);

/* Waits for the packets in progress, so that none still uses a key that was just invalidated. */
void profile_wait_for_responders(void)
{
	down_write(&profile_responders);
	up_write(&profile_responders);
}

static int profile_respond(struct rxe_qp *rxe_qp)
{
	struct profile_qp *qp = to_profile_qp(&rxe_qp->ibqp);
	int ret;

	down_read(&profile_responders);
	ret = rxe_receiver(rxe_qp);
	up_read(&profile_responders);
	if (qp->access_error_due)
		profile_raise(&qp->events, IB_EVENT_QP_ACCESS_ERR);
	qp->access_error_due = false;
	return ret;
}

/* Returns whether to drop the response @pkt, in step 1. A NAK is never withheld. */
bool profile_withholds(struct rxe_qp *qp, struct rxe_pkt_info *pkt)
{
	return (pkt->mask & RXE_ACK_MASK) && to_profile_qp(&qp->ibqp)->withholding &&
	       (pkt->opcode != IB_OPCODE_RC_ACKNOWLEDGE || profile_is_positive_ack(pkt));
}

static bool profile_new_read_is_next(struct rxe_qp *qp)
{
	struct sk_buff *skb = skb_peek(&qp->req_pkts);

	return skb && !qp->resp.res && (SKB_TO_PKT(skb)->mask & RXE_READ_MASK) &&
	       SKB_TO_PKT(skb)->psn == qp->resp.psn;
}

/* Fills @packets with the READs and SENDs at the head of the queue. Returns how many there are up
 * to the end of the last whole SEND.
 */
static unsigned int profile_find_overtaking(struct rxe_qp *qp, struct sk_buff **packets)
{
	unsigned int seen = 0, count = 0;
	struct sk_buff *skb;
	unsigned long flags;

	spin_lock_irqsave(&qp->req_pkts.lock, flags);
	skb_queue_walk(&qp->req_pkts, skb) {
		u32 mask = SKB_TO_PKT(skb)->mask;

		if (seen == PROFILE_MAX_OVERTAKEN || !(mask & (RXE_READ_MASK | RXE_SEND_MASK)))
			break;
		packets[seen++] = skb;
		if ((mask & RXE_SEND_MASK) && (mask & RXE_END_MASK))
			count = seen;
	}
	spin_unlock_irqrestore(&qp->req_pkts.lock, flags);
	return count;
}

/* Takes the three references that Soft-RoCE drops after a packet, so that it can be queued again.
 */
static void profile_hold_packet(struct rxe_qp *qp, struct sk_buff *skb)
{
	skb_get(skb);
	rxe_get(qp);
	refcount_inc(&qp->ibqp.device->refcount);
}

static void profile_let_sends_overtake(struct rxe_qp *rxe_qp)
{
	struct profile_qp *qp = to_profile_qp(&rxe_qp->ibqp);
	struct sk_buff *packets[PROFILE_MAX_OVERTAKEN];
	unsigned int count, done;

	fsleep(PROFILE_SEND_WAIT_US);
	count = profile_find_overtaking(rxe_qp, packets);
	if (!count)
		return;

	qp->withholding = true;
	for (done = 0; done < count && skb_peek(&rxe_qp->req_pkts) == packets[done]; done++) {
		profile_hold_packet(rxe_qp, packets[done]);
		/* A long READ needs one call for each packet of its response. */
		while (skb_peek(&rxe_qp->req_pkts) == packets[done])
			profile_respond(rxe_qp);
	}
	qp->withholding = false;

	msleep(PROFILE_READ_DELAY_MS);
	while (done--)
		skb_queue_head(&rxe_qp->req_pkts, packets[done]);
}

/* Replaces Soft-RoCE's receive task. */
int profile_receiver(struct rxe_qp *qp)
{
	if (profile_new_read_is_next(qp))
		profile_let_sends_overtake(qp);
	return profile_respond(qp);
}

/* An adapter flushes the shared buffer that a failed queue pair was filling. Soft-RoCE loses it. */
void profile_flush_shared_receive(struct rxe_qp *qp)
{
	struct rxe_cqe cqe = { .ibwc = { .status = IB_WC_WR_FLUSH_ERR, .qp = &qp->ibqp } };

	if (!qp->resp.wqe)
		return;
	cqe.ibwc.wr_id = qp->resp.wqe->wr_id;
	qp->resp.wqe = NULL;
	rxe_cq_post(qp->rcq, &cqe, 0);
}
