// SPDX-License-Identifier: GPL-2.0
/* What becomes of a transfer when its link breaks. The test plays the transport,
 * so it can break the link at moments that a real one is hard to catch at.
 */
#include <kunit/test.h>
#include <linux/rds_ext.h>

#include "memory/transfer.h"
#include "peer/peer.h"
#include "socket/sock.h"

#define NO_REPORT	(-1)

enum how_far { NOT_POSTED, POSTED, ACKED, COMPLETED, REFUSED, BEHIND_REFUSED };
/* The middle three count up: the greeting has neither message, the first, both. */
enum next_link { BASE, NOT_DELIVERED, AHEAD_DELIVERED, DELIVERED, RESTARTED };
enum then_sent { NOTHING, PLAIN, WITH_TRANSFER };

static const struct break_case {
	const char *name;
	enum how_far how_far;
	enum next_link next_link;
	int report;
	enum then_sent then_sent;
	bool read;
	bool canceled;
	bool carried;
} break_cases[] = {
	{ "not posted", NOT_POSTED, NOT_DELIVERED, NO_REPORT, WITH_TRANSFER },
	{ "not posted, peer restarted", NOT_POSTED, RESTARTED, RDS_RDMA_DROPPED, NOTHING },
	{ "posted", POSTED, NOT_DELIVERED, RDS_RDMA_DROPPED, NOTHING },
	{ "posted, canceled", POSTED, BASE, RDS_RDMA_CANCELED, NOTHING, .canceled = true },
	{ "WRITE acked", ACKED, BASE, RDS_RDMA_SUCCESS, NOTHING },
	{ "READ acked", ACKED, BASE, RDS_RDMA_DROPPED, NOTHING, .read = true },
	{ "completed, base peer", COMPLETED, BASE, RDS_RDMA_SUCCESS, PLAIN },
	{ "completed, undelivered", COMPLETED, NOT_DELIVERED, RDS_RDMA_SUCCESS, PLAIN },
	{ "completed, delivered", COMPLETED, DELIVERED, RDS_RDMA_SUCCESS, NOTHING },
	{ "completed, peer restarted", COMPLETED, RESTARTED, RDS_RDMA_SUCCESS, NOTHING },
	{ "refused", REFUSED, NOT_DELIVERED, RDS_RDMA_REMOTE_ERROR, NOTHING },
	{ "behind, undelivered", BEHIND_REFUSED, NOT_DELIVERED, NO_REPORT, WITH_TRANSFER },
	{ "behind a repeated READ", BEHIND_REFUSED, AHEAD_DELIVERED, RDS_RDMA_DROPPED, NOTHING },
	{ "behind, delivered", BEHIND_REFUSED, DELIVERED, RDS_RDMA_DROPPED, NOTHING },
	{ "behind, base peer", BEHIND_REFUSED, BASE, RDS_RDMA_DROPPED, NOTHING },
	{ "behind, peer restarted", BEHIND_REFUSED, RESTARTED, RDS_RDMA_DROPPED, NOTHING },
	{ "behind, canceled", BEHIND_REFUSED, NOT_DELIVERED, RDS_RDMA_CANCELED, NOTHING,
	  .canceled = true },
	{ "carried, undelivered", POSTED, AHEAD_DELIVERED, NO_REPORT, WITH_TRANSFER,
	  .carried = true },
	{ "carried, delivered", POSTED, DELIVERED, RDS_RDMA_DROPPED, NOTHING, .carried = true },
	{ "carried, acked", ACKED, NOT_DELIVERED, RDS_RDMA_DROPPED, NOTHING, .carried = true },
	{ "carried, peer restarted", POSTED, RESTARTED, RDS_RDMA_DROPPED, NOTHING,
	  .carried = true },
	{ "carried, base peer", POSTED, BASE, RDS_RDMA_DROPPED, NOTHING, .carried = true },
	{ "carried, never sent, base peer", NOT_POSTED, BASE, RDS_RDMA_UNSUPPORTED, NOTHING,
	  .carried = true },
};

KUNIT_ARRAY_PARAM_DESC(break, break_cases, name);

struct rig {
	struct socket *sock;
	struct rds_peer peer;
	struct rds_link links[2];
	struct rds_greeting greeting;
};

static void ignore_kick(struct rds_link *link, bool push)
{
}

static const struct rds_transport idle_transport = { .kick = ignore_kick };

static int rig_init(struct kunit *test)
{
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);
	struct rds_net *rn = rds_net(&init_net);
	unsigned int i;

	if (!rig)
		return -ENOMEM;
	rig->peer.rn = rn;
	rig->peer.transport = &idle_transport;
	rig->peer.next_seq = 100;
	refcount_set(&rig->peer.refs, 1);
	spin_lock_init(&rig->peer.lock);
	INIT_LIST_HEAD(&rig->peer.unsent);
	INIT_LIST_HEAD(&rig->peer.unacked);
	for (i = 0; i < ARRAY_SIZE(rig->links); i++) {
		rig->links[i].peer = &rig->peer;
		rig->links[i].rn = rn;
		rig->links[i].extended = true;
		INIT_LIST_HEAD(&rig->links[i].kept);
	}
	rig->greeting.runs = RDS_RUNS_TRANSFERS | RDS_RUNS_RECEIPTS;
	RCU_INIT_POINTER(rig->peer.link, &rig->links[0]);
	rds_peer_open(&rig->peer, &rig->links[0], &rig->greeting, false);

	test->priv = rig;
	return sock_create_kern(&init_net, PF_RDS, SOCK_SEQPACKET, 0, &rig->sock);
}

static void rig_exit(struct kunit *test)
{
	struct rig *rig = test->priv;

	if (!rig || !rig->sock)
		return;
	rds_peer_rewind(&rig->peer, &rig->links[1]);
	sock_no_linger(rig->sock->sk);
	sock_release(rig->sock);
	KUNIT_EXPECT_EQ(test, rig->peer.nr_messages, 0);
	KUNIT_EXPECT_EQ(test, rig->peer.backlog, 0);
}

/* Returns the message, with a reference. */
static struct rds_message *send_message(struct kunit *test, struct rds_transfer *transfer)
{
	struct rds_message *msg = rds_message_alloc(0, GFP_KERNEL);
	struct rig *rig = test->priv;
	long timeout = 0;

	KUNIT_ASSERT_NOT_NULL(test, msg);
	msg->outgoing = true;
	msg->peer = &rig->peer;
	msg->transfer = transfer;
	KUNIT_ASSERT_EQ(test, rds_outbox_add(rds_sk(rig->sock->sk), msg, &timeout), 0);
	rds_peer_queue(&rig->peer, rds_message_get(msg));
	return msg;
}

static struct rds_message *send_transfer(struct kunit *test, bool write, bool carried,
					 bool reported)
{
	struct rds_transfer *transfer = kzalloc_obj(*transfer);

	KUNIT_ASSERT_NOT_NULL(test, transfer);
	transfer->op.opcode = write ? RDS_OP_WRITE : RDS_OP_READ;
	transfer->carried = carried;
	transfer->report = reported ? rds_report_alloc(0) : NULL;
	return send_message(test, transfer);
}

static enum then_sent take_next(struct rds_link *link)
{
	struct rds_parcel parcel;

	if (!rds_link_next(link, U32_MAX, &parcel))
		return NOTHING;
	rds_message_put(parcel.msg);
	return parcel.transfer || parcel.carried.count ? WITH_TRANSFER : PLAIN;
}

/* A READ goes ahead of the transfer under test. Returns the latter's number. */
static u64 run_first_link(struct kunit *test, const struct break_case *c)
{
	struct rds_message *ahead = send_transfer(test, false, false, false);
	struct rds_message *msg = send_transfer(test, !c->read, c->carried, true);
	struct rig *rig = test->priv;
	struct rds_link *link = &rig->links[0];
	u64 seq = msg->header.seq;
	LIST_HEAD(withdrawn);

	take_next(link);
	if (c->how_far != NOT_POSTED)
		take_next(link);
	rds_link_transfer_done(link, ahead, c->how_far == BEHIND_REFUSED ?
			       RDS_RDMA_REMOTE_ERROR : RDS_RDMA_SUCCESS);
	if (c->how_far != BEHIND_REFUSED)
		KUNIT_EXPECT_EQ(test, rds_link_acked(link, seq - (c->how_far != ACKED)), 0);

	if (c->canceled)
		KUNIT_EXPECT_TRUE(test, rds_peer_cancel(&rig->peer, msg, &withdrawn));
	if (c->how_far == COMPLETED)
		rds_link_transfer_done(link, msg, RDS_RDMA_SUCCESS);
	if (c->how_far == REFUSED)
		rds_link_transfer_done(link, msg, RDS_RDMA_REMOTE_ERROR);

	rds_peer_rewind(&rig->peer, link);
	rds_message_put(ahead);
	rds_message_put(msg);
	return seq;
}

static void a_transfer_is_reported_once_or_runs_once(struct kunit *test)
{
	const struct break_case *c = test->param_value;
	struct rig *rig = test->priv;
	struct rds_sock *rs = rds_sk(rig->sock->sk);
	struct rds_rdma_notify reports[2];
	unsigned int count;

	rig->greeting.delivered = run_first_link(test, c) - (DELIVERED - c->next_link);
	rds_peer_open(&rig->peer, &rig->links[1], c->next_link == BASE ? NULL : &rig->greeting,
		      c->next_link == RESTARTED);
	KUNIT_EXPECT_EQ(test, take_next(&rig->links[1]), c->then_sent);

	count = rds_outbox_peek_reports(rs, &rs->outbox.statuses, reports, 2);
	KUNIT_EXPECT_LE(test, count, 1);
	KUNIT_EXPECT_EQ(test, count ? reports[0].status : NO_REPORT, c->report);
}

static void an_ack_frees_only_what_this_link_sent(struct kunit *test)
{
	struct rds_message *msg = send_transfer(test, true, false, false);
	struct rig *rig = test->priv;

	KUNIT_EXPECT_EQ(test, rds_link_acked(&rig->links[0], msg->header.seq), -EPROTO);
	KUNIT_EXPECT_EQ(test, rig->peer.nr_messages, 1);
	rds_message_put(msg);
}

static void what_was_acked_behind_an_unfinished_read_is_not_resent(struct kunit *test)
{
	struct rds_message *read = send_transfer(test, false, false, false);
	struct rds_message *plain = send_message(test, NULL);
	struct rig *rig = test->priv;

	take_next(&rig->links[0]);
	take_next(&rig->links[0]);
	KUNIT_EXPECT_EQ(test, rds_link_acked(&rig->links[0], plain->header.seq), 0);
	rds_peer_rewind(&rig->peer, &rig->links[0]);
	rds_peer_open(&rig->peer, &rig->links[1], NULL, false);
	KUNIT_EXPECT_EQ(test, take_next(&rig->links[1]), NOTHING);
	rds_message_put(read);
	rds_message_put(plain);
}

/* Returns its number. */
static u64 send_for_receipt(struct kunit *test)
{
	struct rds_message *msg = send_message(test, NULL);
	u64 seq = msg->header.seq;

	msg->receipt = rds_report_alloc(0);
	KUNIT_ASSERT_NOT_NULL(test, msg->receipt);
	msg->receipt->of_port = true;
	rds_message_put(msg);
	return seq;
}

static void what_was_acked_without_its_receipt_is_not_resent(struct kunit *test)
{
	u64 seq = send_for_receipt(test);
	struct rig *rig = test->priv;
	struct rds_sock *rs = rds_sk(rig->sock->sk);
	struct rds_rdma_notify report;

	take_next(&rig->links[0]);
	KUNIT_EXPECT_EQ(test, rds_link_acked(&rig->links[0], seq), 0);
	rds_peer_rewind(&rig->peer, &rig->links[0]);
	KUNIT_EXPECT_EQ(test, rs->outbox.statuses.count, 0);

	rig->greeting.your_incarnation = rig->peer.incarnation + 1;
	rds_peer_open(&rig->peer, &rig->links[1], &rig->greeting, false);
	KUNIT_EXPECT_EQ(test, take_next(&rig->links[1]), NOTHING);
	KUNIT_ASSERT_EQ(test, rds_outbox_peek_reports(rs, &rs->outbox.statuses, &report, 1), 1);
	KUNIT_EXPECT_EQ(test, report.status, RDS_RDMA_DROPPED);
}

static void a_full_window_of_receipts_holds_back_the_next(struct kunit *test)
{
	struct rds_header receipt = { send_for_receipt(test), .flags = RDS_REPLY_TO_MESSAGE };
	struct rig *rig = test->priv;
	struct rds_link *link = &rig->links[1];

	rds_peer_open(&rig->peer, link, &rig->greeting, false);
	link->receipts_due = RDS_REPLY_WINDOW / RDS_RECEIPT_WEIGHT - 1;
	send_for_receipt(test);
	KUNIT_EXPECT_EQ(test, take_next(link), PLAIN);
	KUNIT_EXPECT_EQ(test, take_next(link), NOTHING);
	KUNIT_EXPECT_EQ(test, rds_link_take_receipt(link, &receipt), 0);
	KUNIT_EXPECT_EQ(test, take_next(link), PLAIN);
}

static struct kunit_case rds_queue_cases[] = {
	KUNIT_CASE_PARAM(a_transfer_is_reported_once_or_runs_once, break_gen_params),
	KUNIT_CASE(an_ack_frees_only_what_this_link_sent),
	KUNIT_CASE(what_was_acked_behind_an_unfinished_read_is_not_resent),
	KUNIT_CASE(what_was_acked_without_its_receipt_is_not_resent),
	KUNIT_CASE(a_full_window_of_receipts_holds_back_the_next),
	{}
};

static struct kunit_suite rds_queue_suite = {
	.name = "rds-queue",
	.init = rig_init,
	.exit = rig_exit,
	.test_cases = rds_queue_cases,
};

kunit_test_suite(rds_queue_suite);
