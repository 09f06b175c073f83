// SPDX-License-Identifier: GPL-2.0
/* Telling a sender whether its message found a socket, which an ack does not.
 *
 * Such a message is flagged, and gets a reply of its own. As with an operation, an ack
 * that overtakes the reply waits for it. Replies go with their link, so the greeting
 * names the last flagged message that found no socket. Any later one that arrived found
 * its socket; of an earlier one, nothing can be said.
 *
 * Until the message is retired, its receipt has the status that a success would give it.
 */
#include <linux/rds_ext.h>

#include "peer/peer.h"
#include "report.h"

/* @msg is about to go out on @link, with @header. */
void rds_link_ask_receipt(struct rds_link *link, struct rds_message *msg,
			  struct rds_header *header)
{
	lockdep_assert_held(&link->peer->lock);
	msg->asked = msg->receipt->of_port && (msg->knock || !msg->silent) &&
		     !(link->peer->declines & RDS_RUNS_RECEIPTS);
	msg->receipt->status = msg->asked ? RDS_RDMA_DROPPED : RDS_RDMA_SUCCESS;
	if (!msg->asked)
		return;
	header->flags |= RDS_FLAG_RECEIPT;
	link->receipts_due++;
}

static void rds_message_answer(struct rds_message *msg, int status)
{
	if (msg->asked)
		msg->receipt->status = status;
	msg->asked = false;
}

/* @msg arrived over an earlier link, and @missed is from the greeting on this one. */
void rds_message_infer_receipt(struct rds_message *msg, u64 missed)
{
	if (msg->header.seq >= missed)
		rds_message_answer(msg, msg->header.seq > missed ? RDS_RDMA_SUCCESS :
								   RDS_RDMA_NO_PORT);
}

static int rds_receipt_status(const struct rds_header *reply)
{
	if (reply->flags & RDS_REPLY_REFUSED)
		return RDS_RDMA_DROPPED;
	return reply->flags & RDS_REPLY_NO_PORT ? RDS_RDMA_NO_PORT : RDS_RDMA_SUCCESS;
}

/* It is also an ack. Its message may be gone: cancelled, or dropped with its operation. */
int rds_link_take_receipt(struct rds_link *link, const struct rds_header *reply)
{
	struct rds_peer *peer = link->peer;
	struct rds_message *msg;
	LIST_HEAD(retired);

	spin_lock(&peer->lock);
	if (!link->receipts_due || reply->len || reply->seq > link->last_sent) {
		spin_unlock(&peer->lock);
		return -EPROTO;
	}
	link->receipts_due--;
	list_for_each_entry(msg, &peer->unacked, node) {
		if (msg->header.seq > reply->seq)
			break;
		/* Receipts come in order, so none will for an earlier message. */
		rds_message_answer(msg, msg->header.seq == reply->seq ?
					rds_receipt_status(reply) : RDS_RDMA_DROPPED);
	}
	rds_link_retire_acked(link, &retired);
	rds_peer_unlock_and_settle(peer, &retired);
	return rds_link_acked(link, reply->seq);
}
