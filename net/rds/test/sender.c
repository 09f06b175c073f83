// SPDX-License-Identifier: GPL-2.0
/* Builds and queues messages as socket/compose.c and socket/send.c do, without their checks. */
#include "peer/peer.h"
#include "test/sender.h"

struct rds_report *rds_test_report(struct kunit *test, u64 token)
{
	struct rds_report *report = rds_report_alloc(token, RDS_KIND_OTHER);

	KUNIT_ASSERT_NOT_NULL(test, report);
	return report;
}

/* @buffer is the operation's local memory, and must lie within one page. */
struct rds_transfer *rds_test_transfer(struct kunit *test, const struct rds_operation *op,
				       void *buffer)
{
	struct rds_transfer *transfer = kzalloc_obj(*transfer);
	struct bio_vec *run = kzalloc_obj(*run);

	KUNIT_ASSERT_TRUE(test, transfer && run);
	bvec_set_virt(run, buffer, op->len);
	transfer->op = *op;
	transfer->local = (struct rds_scatter) {
		.runs = run,
		.nr_runs = 1,
		.nr_pages = 1,
		.len = op->len,
	};
	INIT_LIST_HEAD(&transfer->flow_node);
	return transfer;
}

struct rds_message *rds_test_message(struct kunit *test, u32 len)
{
	struct rds_message *msg = rds_message_alloc(len, GFP_KERNEL);

	KUNIT_ASSERT_NOT_NULL(test, msg);
	msg->outgoing = true;
	return msg;
}

/* Takes over the reference to @msg. */
void rds_test_send(struct kunit *test, struct socket *sock, struct rds_peer *peer,
		   struct rds_message *msg)
{
	struct rds_sock *rs = rds_sk(sock->sk);
	long timeout = 0;

	msg->peer = peer;
	msg->header.sport = rs->name.port;
	if (msg->transfer) {
		msg->header.used_key = msg->transfer->op.key;
		msg->header.flags |= RDS_FLAG_FINISHED;
	}
	KUNIT_ASSERT_EQ(test, rds_outbox_add(rs, msg, &timeout), 0);
	rds_channel_transmit(rds_flow_queue(msg->flow, msg), false);
}

/* Takes the socket's next status, or returns false if there is none. It bypasses recvmsg(), which
 * writes statuses only to user space.
 */
bool rds_test_take_status(struct socket *sock, struct rds_rdma_notify *status)
{
	struct rds_sock *rs = rds_sk(sock->sk);

	if (!rs->outbox.statuses.count ||
	    !rds_outbox_peek_reports(rs, &rs->outbox.statuses, status, NULL, 1))
		return false;
	rds_outbox_consume_reports(rs, &rs->outbox.statuses, 1);
	return true;
}
