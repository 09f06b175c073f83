// SPDX-License-Identifier: GPL-2.0
/* Checks when an operation starts, and what becomes of it when its link breaks. The test plays the
 * transport, so it can break the link at moments that are hard to hit with a real one.
 */
#include "settings.h"
#include "test/owner.h"
#include "test/sender.h"

#define NO_REPORT	(-1)
#define BUFFER_LEN	8

/* How far the operation has got when the first link breaks. */
enum how_far { QUEUED, SENT, ACKED, COMPLETED, REFUSED, BEHIND_REFUSED };

/* What the next link's greeting says. */
enum next_link {
	BASE,		/* no greeting, since the link is a base one */
	UNDELIVERED,
	DELIVERED,
	SAVED,		/* delivered, and its reply follows */
	OTHER_EPOCH,
	RESTARTED,
};

/* Whether the link transmits the message, and how its operation travels. */
enum then_sent { NOTHING, PLAIN, POSTED, CARRIED };

/* By default the operation is a WRITE, and the first link is an extended one that can post it. */
enum condition {
	READS		= BIT(0),
	ATOMIC		= BIT(1),
	INDIRECT	= BIT(2),	/* the first link cannot post it */
	ON_BASE		= BIT(3),	/* the first link is a base one */
	CANCELED	= BIT(4),
	BAD_KEY		= BIT(5),	/* the saved reply refuses the key */
	OTHER_BUFFER	= BIT(6),
};

/* A CASE ends with the given status. In an AGAIN, the next link sends the operation, and there is
 * no status yet.
 */
static const struct break_case {
	const char *name;
	enum how_far how_far;
	enum next_link next_link;
	int report;
	enum then_sent then_sent;
	unsigned int given;
} break_cases[] = {
#define CASE(name, how_far, next_link, report, ...) \
	{ name, how_far, next_link, RDS_RDMA_##report, __VA_ARGS__ }
#define AGAIN(name, how_far, next_link, ...) \
	{ name, how_far, next_link, NO_REPORT, __VA_ARGS__ }
	AGAIN("queued", QUEUED, UNDELIVERED, POSTED),
	AGAIN("queued, other epoch", QUEUED, OTHER_EPOCH, POSTED),
	AGAIN("queued, base peer", QUEUED, BASE, POSTED),
	CASE("queued, peer restarted", QUEUED, RESTARTED, DROPPED, NOTHING),

	AGAIN("WRITE undelivered", SENT, UNDELIVERED, CARRIED),
	AGAIN("READ undelivered", SENT, UNDELIVERED, CARRIED, READS),
	CASE("WRITE delivered", SENT, DELIVERED, SUCCESS, NOTHING),
	CASE("READ delivered", SENT, DELIVERED, SUCCESS, NOTHING, READS),
	CASE("WRITE acked", ACKED, BASE, SUCCESS, NOTHING),
	CASE("READ acked", ACKED, BASE, SUCCESS, NOTHING, READS),
	CASE("posted, other epoch", SENT, OTHER_EPOCH, DROPPED, NOTHING),
	CASE("posted, base peer", SENT, BASE, DROPPED, NOTHING),
	CASE("posted, peer restarted", SENT, RESTARTED, DROPPED, NOTHING),
	CASE("posted, canceled", SENT, UNDELIVERED, CANCELED, NOTHING, CANCELED),

	CASE("completed, undelivered", COMPLETED, UNDELIVERED, SUCCESS, PLAIN),
	CASE("completed, delivered", COMPLETED, DELIVERED, SUCCESS, NOTHING),
	CASE("completed, other epoch", COMPLETED, OTHER_EPOCH, SUCCESS, PLAIN),
	CASE("completed, base peer", COMPLETED, BASE, SUCCESS, PLAIN),
	CASE("completed, peer restarted", COMPLETED, RESTARTED, SUCCESS, NOTHING),

	AGAIN("refused", REFUSED, UNDELIVERED, CARRIED),
	CASE("blamed, but delivered", REFUSED, DELIVERED, SUCCESS, NOTHING),
	AGAIN("behind, undelivered", BEHIND_REFUSED, UNDELIVERED, CARRIED),
	CASE("behind, delivered", BEHIND_REFUSED, DELIVERED, SUCCESS, NOTHING),
	CASE("behind, base peer", BEHIND_REFUSED, BASE, DROPPED, NOTHING),
	CASE("behind, peer restarted", BEHIND_REFUSED, RESTARTED, DROPPED, NOTHING),
	CASE("behind, canceled", BEHIND_REFUSED, UNDELIVERED, CANCELED, NOTHING, CANCELED),

	AGAIN("carried, undelivered", SENT, UNDELIVERED, CARRIED, INDIRECT),
	CASE("carried, reply saved", SENT, SAVED, SUCCESS, NOTHING, INDIRECT),
	CASE("carried, acked, reply saved", ACKED, SAVED, SUCCESS, NOTHING, INDIRECT),
	CASE("carried, refusal saved", SENT, SAVED, REMOTE_ERROR, NOTHING, INDIRECT | BAD_KEY),
	CASE("carried, reply lost", SENT, DELIVERED, DROPPED, NOTHING, INDIRECT),
	CASE("carried, acked, other epoch", ACKED, OTHER_EPOCH, DROPPED, NOTHING, INDIRECT),
	CASE("carried, base peer", SENT, BASE, DROPPED, NOTHING, INDIRECT),
	CASE("carried, peer restarted", SENT, RESTARTED, DROPPED, NOTHING, INDIRECT),
	CASE("carried, canceled", SENT, UNDELIVERED, CANCELED, NOTHING, INDIRECT | CANCELED),

	AGAIN("atomic undelivered", SENT, UNDELIVERED, CARRIED, ATOMIC),
	CASE("atomic, reply saved", SENT, SAVED, SUCCESS, NOTHING, ATOMIC),
	CASE("atomic, refusal saved", SENT, SAVED, REMOTE_ERROR, NOTHING, ATOMIC | BAD_KEY),
	CASE("atomic, other epoch", SENT, OTHER_EPOCH, DROPPED, NOTHING, ATOMIC),
	CASE("atomic queued, base peer", QUEUED, BASE, UNSUPPORTED, NOTHING, ATOMIC),

	CASE("base link, posted", SENT, BASE, DROPPED, NOTHING, ON_BASE),
	CASE("base link, then a greeting", SENT, UNDELIVERED, DROPPED, NOTHING, ON_BASE),
	CASE("base link, canceled", SENT, BASE, CANCELED, NOTHING, ON_BASE | CANCELED),
	CASE("base link, WRITE acked", ACKED, BASE, SUCCESS, NOTHING, ON_BASE),
	CASE("base link, READ acked", ACKED, BASE, DROPPED, NOTHING, ON_BASE | READS),
	CASE("base link, completed", COMPLETED, BASE, SUCCESS, PLAIN, ON_BASE),
	CASE("base link, refused", REFUSED, BASE, REMOTE_ERROR, NOTHING, ON_BASE),
	CASE("base link, behind", BEHIND_REFUSED, BASE, DROPPED, NOTHING, ON_BASE),
};

KUNIT_ARRAY_PARAM_DESC(break, break_cases, name);

/* Whether a socket's second operation starts while its first is incomplete. */
static const struct pair_case {
	const char *name;
	unsigned int first;
	unsigned int second;
	enum then_sent then_sent;
} pair_cases[] = {
	{ "two WRITEs", 0, 0, POSTED },
	{ "two READs", READS, READS, POSTED },
	{ "a WRITE behind a READ", READS, OTHER_BUFFER, NOTHING },
	{ "a READ behind a WRITE", 0, READS | OTHER_BUFFER, POSTED },
	{ "a READ into a WRITE's buffer", 0, READS, NOTHING },
	{ "a WRITE behind an atomic", ATOMIC, OTHER_BUFFER, NOTHING },
	{ "an atomic behind a READ", READS, ATOMIC | OTHER_BUFFER, CARRIED },
	{ "a carried WRITE behind a READ", INDIRECT | READS, OTHER_BUFFER, CARRIED },
	{ "a carried WRITE from a READ's buffer", INDIRECT | READS, 0, NOTHING },
	{ "a WRITE behind a READ on a base link", ON_BASE | READS, OTHER_BUFFER, POSTED },
};

KUNIT_ARRAY_PARAM_DESC(pair, pair_cases, name);

struct rig {
	struct socket *socks[2];
	struct rds_peer *peer;
	struct rds_link links[2];
	struct rds_link *link;		/* the link that was opened last */
	struct rds_greeting greeting;
	u8 *buffers;
};

static void keep_link(struct rds_link *link)
{
}

static const struct rds_key_ops no_keys;
static const struct rds_transport idle_transport = {
	.type = RDS_TRANS_IB,
	.keys = &no_keys,
	.free = keep_link,
};

static int rig_init(struct kunit *test)
{
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);
	struct rds_peer_id id = rds_test_peer_id(true, RDS_TRANS_IB);
	struct rds_route_id route = rds_primary_route(&id);
	unsigned int i;
	int err;

	if (!rig)
		return -ENOMEM;
	rig->buffers = kunit_kzalloc(test, 2 * BUFFER_LEN, GFP_KERNEL);
	rig->peer = rig->buffers ? rds_test_peer(&id, &idle_transport) : NULL;
	if (!rig->peer)
		return -ENOMEM;
	for (i = 0; i < ARRAY_SIZE(rig->links); i++)
		rds_link_attach(&rig->links[i], &rig->peer->first, &idle_transport, &route);
	rig->greeting = (struct rds_greeting) {
		.your_incarnation = rig->peer->incarnation,
		.epoch = 1,
	};

	test->priv = rig;
	err = sock_create_kern(&init_net, PF_RDS, SOCK_SEQPACKET, 0, &rig->socks[0]);
	if (err)
		return err;
	return sock_create_kern(&init_net, PF_RDS, SOCK_SEQPACKET, 0, &rig->socks[1]);
}

static void rig_exit(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rds_channel *channel;
	unsigned int i;

	if (!rig)
		return;
	channel = &rig->peer->first;
	if (rig->link)
		rds_link_rewind(rig->link);
	for (i = 0; i < ARRAY_SIZE(rig->socks) && rig->socks[i]; i++) {
		sock_no_linger(rig->socks[i]->sk);
		sock_release(rig->socks[i]);
	}
	KUNIT_EXPECT_EQ(test, channel->nr_messages, 0);
	KUNIT_EXPECT_EQ(test, channel->backlog + channel->load + channel->in_flight, 0);
	for (i = 0; i < ARRAY_SIZE(rig->links); i++)
		rds_link_put(&rig->links[i]);
	rds_test_stop_peer(rig->peer);
}

/* Closes the previous link, if any, and opens the next. Of @given, ON_BASE and INDIRECT apply. */
static struct rds_link *open_link(struct rig *rig, unsigned int given)
{
	if (rig->link)
		rds_link_rewind(rig->link);
	rig->link = &rig->links[!!rig->link];
	rig->link->extended = !(given & ON_BASE);
	rig->greeting.direct = !(given & INDIRECT);
	rds_link_open(rig->link, rig->link->extended ? &rig->greeting : NULL);
	return rig->link;
}

static void put_message(void *msg)
{
	rds_message_put(msg);
}

/* Returns @msg, which lasts until the case has ended. */
static struct rds_message *send_from(struct kunit *test, unsigned int sock, struct rds_message *msg)
{
	struct rig *rig = test->priv;

	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, put_message, msg), 0);
	rds_test_send(test, rig->socks[sock], rig->peer, rds_message_get(msg));
	return msg;
}

static struct rds_message *send_plain(struct kunit *test)
{
	return send_from(test, 0, rds_test_message(test, 0));
}

static struct rds_message *make_operation(struct kunit *test, unsigned int given, bool reported)
{
	struct rds_operation op = { .opcode = RDS_OP_WRITE, .len = BUFFER_LEN };
	struct rds_message *msg = rds_test_message(test, 0);
	struct rig *rig = test->priv;
	struct rds_transfer *transfer;

	if (given & (READS | ATOMIC))
		op.opcode = given & ATOMIC ? RDS_OP_ADD : RDS_OP_READ;
	transfer = rds_test_transfer(test, &op,
				     rig->buffers + (given & OTHER_BUFFER ? BUFFER_LEN : 0));
	transfer->report = reported ? rds_test_report(test, 0) : NULL;
	*(given & ATOMIC ? &msg->atomic : &msg->transfer) = transfer;
	return msg;
}

static struct rds_message *send_operation(struct kunit *test, unsigned int given, bool reported)
{
	return send_from(test, 0, make_operation(test, given, reported));
}

static struct rds_message *send_for_receipt(struct kunit *test)
{
	struct rds_message *msg = rds_test_message(test, 0);

	msg->receipt = rds_test_report(test, 0);
	msg->receipt->reports_no_port = true;
	return send_from(test, 0, msg);
}

/* Takes all messages that the link has to send, and returns how @msg was sent. */
static enum then_sent transmit(struct rds_link *link, const struct rds_message *msg)
{
	enum then_sent sent = NOTHING;
	struct rds_outgoing out;
	u8 data[BUFFER_LEN];

	while (rds_link_next(link, U32_MAX, &out)) {
		if (out.written)
			rds_outgoing_copy_written(&out, data, sizeof(data));
		if (out.msg == msg && out.carried.count)
			sent = CARRIED;
		else if (out.msg == msg)
			sent = out.transfer ? POSTED : PLAIN;
		rds_message_put(out.msg);
	}
	return sent;
}

static void reply(struct kunit *test, const struct rds_message *msg, u8 flags)
{
	struct rds_message *answer = rds_message_alloc(0, GFP_KERNEL);
	struct rig *rig = test->priv;

	KUNIT_ASSERT_NOT_NULL(test, answer);
	answer->header.seq = msg->header.seq;
	answer->header.flags = flags;
	KUNIT_EXPECT_EQ(test, rds_link_take_reply(rig->link, answer), 0);
}

static int take_report(struct rig *rig)
{
	struct rds_rdma_notify report;

	return rds_test_take_status(rig->socks[0], &report) ? report.status : NO_REPORT;
}

static bool cancel_must_wait(struct rds_message *msg)
{
	struct rds_channel *channel = rds_flow_lock(msg->flow);
	LIST_HEAD(withdrawn);
	bool in_use = rds_message_cancel(msg, channel, &withdrawn);

	rds_channel_unlock_and_complete(channel, &withdrawn);
	return in_use;
}

/* Returns the message under test. */
static struct rds_message *run_first_link(struct kunit *test, const struct break_case *c)
{
	struct rds_link *link = open_link(test->priv, c->given);
	struct rds_message *blamed = NULL, *msg;

	if (c->how_far == BEHIND_REFUSED)
		blamed = send_operation(test, 0, false);
	msg = send_operation(test, c->given, true);
	if (c->how_far == REFUSED)
		blamed = msg;
	if (c->how_far != QUEUED)
		KUNIT_ASSERT_EQ(test, transmit(link, msg),
				c->given & (INDIRECT | ATOMIC) ? CARRIED : POSTED);

	if (c->how_far == ACKED)
		KUNIT_EXPECT_EQ(test, rds_link_acked(link, msg->header.seq), 0);
	if (c->given & CANCELED)
		KUNIT_EXPECT_TRUE(test, cancel_must_wait(msg));
	if (c->how_far == COMPLETED)
		rds_link_transfer_done(link, msg, RDS_RDMA_SUCCESS);
	if (blamed) {
		rds_link_refused(link);
		rds_link_transfer_done(link, blamed, RDS_RDMA_REMOTE_ERROR);
	}
	return msg;
}

static struct rds_link *open_next_link(struct rig *rig, enum next_link next, u64 seq)
{
	if (next == DELIVERED || next == SAVED)
		rig->greeting.delivered = seq;
	if (next == SAVED)
		rig->greeting.last_reply = seq;
	if (next == OTHER_EPOCH)
		rig->greeting.epoch += 2;
	if (next == RESTARTED) {
		rig->greeting = (struct rds_greeting) {};
		rig->peer->restarts++;
	}
	return open_link(rig, next == BASE ? ON_BASE : 0);
}

static void an_operation_is_reported_once_or_sent_again(struct kunit *test)
{
	const struct break_case *c = test->param_value;
	struct rds_message *msg = run_first_link(test, c);
	u8 refusal = c->given & ATOMIC ? RDS_REPLY_ATOMIC_REFUSED : RDS_REPLY_TRANSFER_REFUSED;
	struct rig *rig = test->priv;

	open_next_link(rig, c->next_link, msg->header.seq);
	KUNIT_EXPECT_EQ(test, transmit(rig->link, msg), c->then_sent);
	if (c->next_link == SAVED) {
		KUNIT_EXPECT_EQ(test, take_report(rig), NO_REPORT);
		reply(test, msg, c->given & BAD_KEY ? refusal : 0);
	}
	KUNIT_EXPECT_EQ(test, take_report(rig), c->report);
	KUNIT_EXPECT_EQ(test, take_report(rig), NO_REPORT);
}

static void an_operation_waits_only_for_its_own_socket(struct kunit *test)
{
	const struct pair_case *c = test->param_value;
	struct rds_link *link = open_link(test->priv, c->first);
	struct rds_message *msg;

	send_operation(test, c->first, false);
	msg = send_operation(test, c->second, false);
	KUNIT_EXPECT_EQ(test, transmit(link, msg), c->then_sent);

	msg = send_from(test, 1, make_operation(test, c->second, false));
	KUNIT_EXPECT_NE(test, transmit(link, msg), NOTHING);
}

static void check_resent_seq(struct kunit *test, enum next_link next)
{
	struct rds_link *link = open_link(test->priv, 0);
	struct rds_message *msg = send_plain(test);
	struct rds_outgoing out;
	u64 seq;

	transmit(link, msg);
	seq = msg->header.seq;
	KUNIT_ASSERT_TRUE(test, rds_link_next(open_next_link(test->priv, next, seq), 0, &out));
	KUNIT_EXPECT_EQ(test, out.header.seq, seq + (next == UNDELIVERED));
	KUNIT_EXPECT_EQ(test, out.header.flags & RDS_FLAG_RESENT,
			next == UNDELIVERED ? 0 : RDS_FLAG_RESENT);
	rds_message_put(out.msg);
}

static void what_has_not_arrived_gets_a_new_seq(struct kunit *test)
{
	check_resent_seq(test, UNDELIVERED);
}

static void what_may_have_arrived_keeps_its_seq(struct kunit *test)
{
	check_resent_seq(test, OTHER_EPOCH);
}

static void transfers_are_carried_for_a_while_after_a_refusal(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rds_link *link = open_link(rig, 0);
	struct rds_message *msg = send_operation(test, 0, false);

	rds_link_refused(link);
	KUNIT_EXPECT_EQ(test, transmit(link, msg), CARRIED);
	reply(test, msg, 0);

	rig->peer->refused_at -= msecs_to_jiffies(READ_ONCE(rds_settings.key_inquiry_ms));
	msg = send_operation(test, 0, false);
	KUNIT_EXPECT_EQ(test, transmit(link, msg), POSTED);
}

static void an_ack_frees_only_what_this_link_sent(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rds_link *link = open_link(rig, 0);
	struct rds_message *msg = send_plain(test);

	KUNIT_EXPECT_EQ(test, rds_link_acked(link, msg->header.seq), -EPROTO);
	KUNIT_EXPECT_EQ(test, rig->peer->first.nr_messages, 1);
}

static void what_was_acked_behind_an_unfinished_read_is_not_resent(struct kunit *test)
{
	struct rds_link *link = open_link(test->priv, ON_BASE);
	struct rds_message *plain;

	send_operation(test, READS, false);
	plain = send_plain(test);
	KUNIT_EXPECT_EQ(test, transmit(link, plain), PLAIN);
	KUNIT_EXPECT_EQ(test, rds_link_acked(link, plain->header.seq), 0);
	KUNIT_EXPECT_EQ(test, transmit(open_link(test->priv, ON_BASE), plain), NOTHING);
}

static void check_acked_receipt(struct kunit *test, enum next_link next, int status)
{
	struct rig *rig = test->priv;
	struct rds_link *link = open_link(rig, 0);
	struct rds_message *msg = send_for_receipt(test);

	transmit(link, msg);
	KUNIT_EXPECT_EQ(test, rds_link_acked(link, msg->header.seq), 0);
	KUNIT_EXPECT_EQ(test, take_report(rig), NO_REPORT);
	KUNIT_EXPECT_EQ(test, transmit(open_next_link(rig, next, msg->header.seq), msg), NOTHING);
	if (next == SAVED)
		reply(test, msg, RDS_REPLY_NO_PORT);
	KUNIT_EXPECT_EQ(test, take_report(rig), status);
}

static void what_was_acked_without_its_receipt_is_not_resent(struct kunit *test)
{
	check_acked_receipt(test, OTHER_EPOCH, RDS_RDMA_DROPPED);
}

static void a_receipt_outlives_its_link(struct kunit *test)
{
	check_acked_receipt(test, SAVED, RDS_RDMA_NO_PORT);
}

static void a_full_window_of_replies_holds_back_the_next(struct kunit *test)
{
	struct rds_link *link = open_link(test->priv, 0);
	struct rds_message *first = send_for_receipt(test);
	struct rds_message *second = send_for_receipt(test);

	link->locked.replies_due = RDS_REPLY_WINDOW - RDS_WEIGHT(0);
	KUNIT_EXPECT_EQ(test, transmit(link, second), NOTHING);
	reply(test, first, 0);
	KUNIT_EXPECT_EQ(test, transmit(link, second), PLAIN);
}

static void saved_replies_hold_back_the_next(struct kunit *test)
{
	struct rds_link *link = open_link(test->priv, 0);
	struct rds_message *first = send_for_receipt(test), *second;

	transmit(link, first);
	link = open_next_link(test->priv, SAVED, first->header.seq);
	second = send_for_receipt(test);
	KUNIT_EXPECT_EQ(test, transmit(link, second), NOTHING);
	reply(test, first, 0);
	KUNIT_EXPECT_EQ(test, transmit(link, second), PLAIN);
}

/* The ack announces a window of 0, which must count as RDS_MIN_WINDOW. */
static void the_message_that_closes_the_window_asks_for_an_ack(struct kunit *test)
{
	struct rds_link *link = open_link(test->priv, 0);
	struct rds_message *next;
	struct rds_outgoing out;
	struct rds_ack ack = {};

	KUNIT_EXPECT_EQ(test, rds_link_take_ack(link, &ack), 0);
	send_from(test, 0, rds_test_message(test, RDS_MIN_WINDOW - RDS_WEIGHT(0)));
	next = send_plain(test);
	KUNIT_ASSERT_TRUE(test, rds_link_next(link, U32_MAX, &out));
	KUNIT_EXPECT_TRUE(test, out.header.flags & RDS_FLAG_ACK_WANTED);
	rds_message_put(out.msg);
	KUNIT_EXPECT_EQ(test, transmit(link, next), NOTHING);

	ack.seq = out.header.seq;
	KUNIT_EXPECT_EQ(test, rds_link_take_ack(link, &ack), 0);
	KUNIT_EXPECT_EQ(test, transmit(link, next), PLAIN);
}

static struct kunit_case rds_queue_cases[] = {
	KUNIT_CASE_PARAM(an_operation_is_reported_once_or_sent_again, break_gen_params),
	KUNIT_CASE_PARAM(an_operation_waits_only_for_its_own_socket, pair_gen_params),
	KUNIT_CASE(what_has_not_arrived_gets_a_new_seq),
	KUNIT_CASE(what_may_have_arrived_keeps_its_seq),
	KUNIT_CASE(transfers_are_carried_for_a_while_after_a_refusal),
	KUNIT_CASE(an_ack_frees_only_what_this_link_sent),
	KUNIT_CASE(what_was_acked_behind_an_unfinished_read_is_not_resent),
	KUNIT_CASE(what_was_acked_without_its_receipt_is_not_resent),
	KUNIT_CASE(a_receipt_outlives_its_link),
	KUNIT_CASE(a_full_window_of_replies_holds_back_the_next),
	KUNIT_CASE(saved_replies_hold_back_the_next),
	KUNIT_CASE(the_message_that_closes_the_window_asks_for_an_ack),
	{}
};

static struct kunit_suite rds_queue_suite = {
	.name = "rds-queue",
	.init = rig_init,
	.exit = rig_exit,
	.test_cases = rds_queue_cases,
};

kunit_test_suite(rds_queue_suite);
