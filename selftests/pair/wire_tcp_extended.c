// SPDX-License-Identifier: GPL-2.0
/*
 * The extended protocol on TCP, byte for byte: the opening, acks and carried
 * operations, and what a does with records that break the rules.
 */
#include "lib/atomic.h"
#include "lib/record.h"
#include "lib/report.h"
#include "lib/tcp_rig.h"

#define RUNS_BOTH (RUNS_ATOMICS | RUNS_TRANSFERS)
#define OPENING_LEN (4 + RECORD_HEAD + OLD_GREETING_LEN + 4)

/* An old value that reads as text, the way it travels. */
#define OLD_TEXT "01234567"
#define OLD_VALUE 0x3031323334353637

static struct frame *opening_with(uint64_t incarnation, uint32_t runs)
{
	struct header header = { .len = OPENING_LEN, .flags = FLAG_MAP };
	struct frame *frame = tcp_header_encode(header);

	frame_add_number(frame, EXTENDED, 4);
	add_greeting(frame, incarnation, FRAME_MAX, runs);
	return frame;
}

static struct frame *opening(uint64_t incarnation)
{
	return opening_with(incarnation, RUNS_BOTH);
}

static void put(struct tcp_mock *mock, const struct frame *bytes)
{
	tcp_write(mock->fd, bytes->bytes, bytes->len);
}

static void skip_on_stock(void)
{
	skip_if_stock(A, "has only the base protocol");
}

/* The mock is a new incarnation each time. Returns to b the payload of a's opening. */
static struct frame *link_up_with(struct tcp_mock *mock, uint32_t runs)
{
	static uint64_t incarnation = INCARNATION;
	struct frame *theirs = frame_new();
	struct base_message first;

	skip_on_stock();
	if (on(B)) {
		tcp_mock_connect(mock);
		put(mock, opening_with(incarnation++, runs));
		first = tcp_mock_read(mock);
		if (first.header.flags != FLAG_MAP || first.header.len != OPENING_LEN + MISSED_LEN)
			fail("the first frame is not an opening");
		frame_add(theirs, first.payload, first.header.len);
	}
	meet();
	return theirs;
}

static struct frame *link_up(struct tcp_mock *mock)
{
	return link_up_with(mock, RUNS_BOTH);
}

/* Returns a's next record of that type, whole. Acks and maps may come before it. */
static struct frame *next_record(struct tcp_mock *mock, int type)
{
	struct frame *record = frame_new();

	do {
		record->len = RECORD_HEAD;
		tcp_read(mock->fd, record->bytes, RECORD_HEAD);
		record->len += frame_number(record, 2, 2);
		if (record->len > FRAME_MAX)
			fail("a record of %zu bytes", record->len);
		tcp_read(mock->fd, record->bytes + RECORD_HEAD,
			 record->len - RECORD_HEAD);
		if (record->bytes[0] == type)
			return record;
	} while (record->bytes[0] == ACK || record->bytes[0] == CONGESTION);
	fail("got a record of type %d instead of %d", record->bytes[0], type);
}

static uint64_t next_number(struct tcp_mock *mock, int type)
{
	return frame_number(next_record(mock, type), RECORD_HEAD, 8);
}

static void expect_reply(struct tcp_mock *mock, int flags, uint64_t sequence,
			 const char *data)
{
	struct frame *expected = frame_new();

	add_reply(expected, flags, sequence, data);
	frame_expect_start(next_record(mock, REPLY), expected, "a reply");
}

static uint64_t share_memory(const struct sock *sock, void *start, size_t len)
{
	skip_on_stock();
	return on(A) ? lend(sock, start, len, 0) : learn();
}

TEST_F(either, the_first_frame_is_an_opening)
{
	const struct frame *theirs = link_up(&self->mock);
	struct frame *expected = frame_new();

	if (on(A))
		return;
	frame_add_number(expected, EXTENDED, 4);
	add_greeting(expected, frame_number(theirs, 8, 8),
		     frame_number(theirs, 32, 4), RUNS_BOTH | RUNS_RECEIPTS | RUNS_GOODBYE);
	expected->bytes[4 + RECORD_HEAD - 1] += MISSED_LEN;
	frame_add_number(expected, 0, MISSED_LEN);
	frame_expect_start(theirs, expected, "the opening");
	EXPECT_NE(0, frame_number(theirs, 8, 8));
	EXPECT_GE(frame_number(theirs, 32, 4), 16 * KIB);
}

TEST_F(either, only_an_ack_record_frees_the_send_buffer)
{
	struct frame *ack = frame_new();

	link_up(&self->mock);
	if (on(A)) {
		set_send_limit(&self->sock, 4 * KIB);
		send_numbered(&self->sock, 1, 4 * KIB);
		/* Longer than TCP delays its own ack. */
		sleep_ms(60);
		meet();
		EXPECT_FALSE(is_ready(&self->sock, POLLOUT));
		meet();
		wait_ready(&self->sock, POLLOUT);
	} else {
		add_ack(ack, next_number(&self->mock, MESSAGE));
		meet();
		meet();
		put(&self->mock, ack);
	}
}

TEST_F(either, records_may_be_split_at_every_byte)
{
	const struct sock *sock = &self->sock;
	struct frame *bytes = opening(INCARNATION);
	struct tcp_mock *mock = &self->mock;
	uint64_t *word = words(2), cookie = share_memory(sock, word, 16);

	if (on(A)) {
		hear(sock, "in two parts");
		hear(sock, "");
		EXPECT_STREQ("written", (char *)word);
		EXPECT_EQ(OLD_VALUE, word[1]);
		return;
	}
	add_bytes(bytes, OPTIONAL + 9, "from a later version");
	add_transfer(bytes, OP_WRITE, cookie, 7, "wri");
	add_bytes(bytes, MORE, "tten");
	add_fetch_add(bytes, cookie + (8ULL << 32), OLD_VALUE);
	add_message(bytes, sock, 1, 12, "in two");
	add_ack(bytes, 0);
	add_bytes(bytes, MORE, " parts");
	add_empty_message(bytes, sock, 2, FLAG_ACK_REQUIRED);
	tcp_mock_connect(mock);
	tcp_trickle(mock->fd, bytes->bytes, bytes->len);
}

TEST_F(called, each_operation_gets_its_reply_in_order)
{
	const struct sock *sock = &self->sock;
	struct tcp_mock *mock = &self->mock;
	struct frame *bytes = frame_new();
	uint64_t *word = words(1), cookie;

	*word = OLD_VALUE;
	cookie = share_memory(sock, word, 8);
	link_up(mock);
	if (on(A)) {
		hear(sock, "");
		EXPECT_TRUE(has_nothing(sock));
		return;
	}
	add_fetch_add(bytes, cookie, 1);
	add_empty_message(bytes, sock, 1, FLAG_SILENT);
	add_transfer(bytes, OP_WRITE, cookie, 3, "new");
	add_empty_message(bytes, sock, 2, FLAG_SILENT);
	add_transfer(bytes, OP_READ, cookie, 9, "");
	add_fetch_add(bytes, cookie, 1);
	add_empty_message(bytes, sock, 3, 0);
	add_transfer(bytes, OP_READ, cookie, 3, "");
	add_empty_message(bytes, sock, 4, FLAG_ACK_REQUIRED);
	put(mock, bytes);
	expect_reply(mock, REPLY_TO_ATOMIC, 1, OLD_TEXT);
	expect_reply(mock, 0, 2, "");
	expect_reply(mock, REPLY_REFUSED, 3, "");
	expect_reply(mock, 0, 4, "new");
}

TEST_F(called, an_operation_runs_only_with_its_whole_message)
{
	struct frame *bytes = frame_new();
	uint64_t *word = words(2), cookie = share_memory(&self->sock, word, 16);

	link_up(&self->mock);
	if (on(B)) {
		add_transfer(bytes, OP_WRITE, cookie, 3, "new");
		add_fetch_add(bytes, cookie, 1);
		add_message(bytes, &self->sock, 1, 5, "torn");
		put(&self->mock, bytes);
		must(shutdown(self->mock.fd, SHUT_WR));
		tcp_wait_closed(self->mock.fd);
	}
	meet();
	EXPECT_TRUE(is_zero(word, 16));
}

/* a starts an atomic, as token 0. Returns to b the number of its message. */
static uint64_t await_an_atomic(struct tcp_mock *mock, uint64_t *old)
{
	const uint64_t cookie = 0x1238abcdef01;
	struct atomic add = atomic_add(cookie, old, 77);
	struct frame *expected = frame_new();

	if (on(A)) {
		add.args.flags = RDS_RDMA_NOTIFY_ME;
		must(atomic_start(mock->sock, add));
		return 0;
	}
	add_fetch_add(expected, cookie, 77);
	frame_expect_start(next_record(mock, OPERATION), expected, "the atomic");
	return next_number(mock, MESSAGE);
}

TEST_F(called, an_atomic_goes_ahead_of_its_message_and_ends_with_its_reply)
{
	uint64_t *old = words(1), sequence;
	struct frame *reply = frame_new();

	link_up(&self->mock);
	sequence = await_an_atomic(&self->mock, old);
	if (on(A)) {
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->sock, 0));
		EXPECT_EQ(OLD_VALUE, *old);
	} else {
		add_reply(reply, REPLY_TO_ATOMIC, sequence, OLD_TEXT);
		put(&self->mock, reply);
	}
}

TEST_F(called, drops_a_reply_that_is_not_the_one_due)
{
	static const struct {
		int flags, ahead;
		const char *data;
	} replies[] = {
		{ REPLY_TO_ATOMIC, 1, OLD_TEXT },
		{ REPLY_TO_ATOMIC, 0, OLD_TEXT "8" },
		{ REPLY_TO_ATOMIC, 0, "" },
		{ REPLY_TO_ATOMIC | REPLY_REFUSED, 0, OLD_TEXT },
		{ REPLY_TO_ATOMIC | 0x04, 0, OLD_TEXT },
		{ 0, 0, OLD_TEXT },
	};
	uint64_t *old = words(2);

	link_up(&self->mock);
	for (size_t i = 0; i < ARRAY_SIZE(replies); i++) {
		uint64_t sequence = await_an_atomic(&self->mock, old);
		struct frame *reply = frame_new();

		add_reply(reply, replies[i].flags, sequence + replies[i].ahead,
			  replies[i].data);
		expect_stream_drop(&self->mock, reply);
		link_up(&self->mock);
		if (on(A))
			EXPECT_EQ(RDS_RDMA_DROPPED, transfer_status(&self->sock, 0));
		EXPECT_TRUE(is_zero(old, 16));
	}
}

/* a sends a message with a report, as token 1. Returns its number to b. */
static uint64_t await_tracked(struct tcp_mock *mock, int receipt_flag)
{
	const struct frame *record;

	if (on(A)) {
		send_tracked(mock->sock, "tracked", 1);
		return 0;
	}
	record = next_record(mock, MESSAGE);
	if (record->bytes[1] != (FLAG_ACK_REQUIRED | receipt_flag))
		fail("a message with a report has the flags %#x", record->bytes[1]);
	return frame_number(record, RECORD_HEAD, 8);
}

TEST_F(called, a_peer_that_gives_no_receipts_is_asked_for_none)
{
	struct frame *ack = frame_new();

	link_up(&self->mock);
	add_ack(ack, await_tracked(&self->mock, 0));
	if (on(B))
		put(&self->mock, ack);
	else
		EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->sock, 1));
}

TEST_F(called, an_ack_that_overtakes_a_receipt_waits_for_it)
{
	struct frame *bytes = frame_new();
	uint64_t sequence;

	link_up_with(&self->mock, RUNS_RECEIPTS);
	sequence = await_tracked(&self->mock, FLAG_RECEIPT);
	add_ack(bytes, sequence);
	add_reply(bytes, REPLY_TO_MESSAGE | REPLY_NO_PORT, sequence, "");
	if (on(B))
		put(&self->mock, bytes);
	else
		EXPECT_EQ(RDS_RDMA_NO_PORT, transfer_status(&self->sock, 1));
}

TEST_F(called, each_flagged_message_gets_its_receipt)
{
	struct sock astray = sock_toward(&self->sock, PROBE_PORT);
	struct frame *bytes = frame_new();

	link_up(&self->mock);
	if (on(A)) {
		discard(&self->sock, 2);
		return;
	}
	add_empty_message(bytes, &self->sock, 1, FLAG_RECEIPT);
	add_empty_message(bytes, &self->sock, 2, 0);
	add_empty_message(bytes, &astray, 3, FLAG_RECEIPT);
	add_empty_message(bytes, &self->sock, 1, FLAG_RECEIPT | FLAG_RETRANSMITTED);
	put(&self->mock, bytes);
	expect_reply(&self->mock, REPLY_TO_MESSAGE, 1, "");
	expect_reply(&self->mock, REPLY_TO_MESSAGE | REPLY_NO_PORT, 3, "");
	expect_reply(&self->mock, REPLY_TO_MESSAGE | REPLY_REFUSED, 1, "");
}

TEST_F(called, drops_a_receipt_that_is_wrong)
{
	static const struct {
		int flags, ahead;
		const char *data;
	} replies[] = {
		{ REPLY_TO_MESSAGE, 1, "" },
		{ REPLY_TO_MESSAGE, 0, "data" },
		{ REPLY_TO_MESSAGE | REPLY_NO_PORT | REPLY_REFUSED, 0, "" },
		{ REPLY_NO_PORT, 0, "" },
	};

	link_up_with(&self->mock, RUNS_RECEIPTS);
	for (size_t i = 0; i < ARRAY_SIZE(replies); i++) {
		uint64_t sequence = await_tracked(&self->mock, FLAG_RECEIPT);
		struct frame *reply = frame_new();

		add_reply(reply, replies[i].flags, sequence + replies[i].ahead, replies[i].data);
		expect_stream_drop(&self->mock, reply);
		link_up_with(&self->mock, RUNS_RECEIPTS);
		if (on(A))
			EXPECT_EQ(RDS_RDMA_DROPPED, transfer_status(&self->sock, 1));
	}
}

/* Each writes one kind of bad input, and returns its name, or NULL after the last. */
static const char *add_bad_record(struct frame *bytes, const struct sock *sock,
				  int kind)
{
	switch (kind) {
	case 0:
		add_bytes(bytes, OPTIONAL - 1, "");
		return "an unknown record";
	case 1:
		add_greeting(bytes, INCARNATION, FRAME_MAX, RUNS_BOTH);
		return "a second greeting";
	case 2:
		add_ack(bytes, UINT64_MAX);
		return "an ack of what was never sent";
	case 3:
		add_bytes(bytes, ACK, "");
		return "an ack without its number";
	case 4:
		add_bytes(bytes, MORE, "stray");
		return "more of nothing";
	case 5:
		add_message(bytes, sock, 1, MIB + 1, "");
		return "a message above 1 MiB";
	case 6:
		add_empty_message(bytes, sock, 1, FLAG_SILENT);
		return "a silent message without an operation";
	case 7:
		add_reply(bytes, 0, 1, "");
		return "a reply that was not asked for";
	case 8:
		add_reply(bytes, REPLY_TO_MESSAGE, 0, "");
		return "a receipt that was not asked for";
	}
	return NULL;
}

static const char *add_bad_operation(struct frame *bytes, const struct sock *sock,
				     int kind)
{
	switch (kind) {
	case 0:
		add_transfer(bytes, OP_SWAP + 1, 1, 8, "");
		return "an unknown operation";
	case 1:
		add_transfer(bytes, OP_ADD, 1, 8, "");
		return "an atomic without operands";
	case 2:
		add_transfer(bytes, OP_READ, 1, MIB + 1, "");
		return "a transfer above 1 MiB";
	case 3:
		add_transfer(bytes, OP_WRITE, 1, 2, "long");
		return "a write with more than its length";
	case 4:
		add_transfer(bytes, OP_WRITE, 1, 9, "short");
		return "a message inside a write";
	case 5:
		add_fetch_add(bytes, 1, 1);
		add_transfer(bytes, OP_READ, 1, 1, "");
		return "a transfer behind an atomic";
	case 6:
		add_fetch_add(bytes, 1, 1);
		add_fetch_add(bytes, 1, 1);
		return "two atomics";
	case 7:
		add_message(bytes, sock, 1, 4, "");
		add_fetch_add(bytes, 1, 1);
		add_bytes(bytes, MORE, "rest");
		return "an operation inside a message";
	}
	return NULL;
}

/* A good message follows each, and must not be delivered either. */
static void expect_each_dropped(struct tcp_mock *mock,
				const char *(*add_bad)(struct frame *bytes,
						       const struct sock *sock,
						       int kind))
{
	for (int kind = 0;; kind++) {
		struct frame *bytes = frame_new();
		const char *name = add_bad(bytes, mock->sock, kind);

		if (!name)
			return;
		ksft_print_msg("%s\n", name);
		fflush(stdout);
		add_empty_message(bytes, mock->sock, 2, 0);
		link_up(mock);
		expect_stream_drop(mock, bytes);
		if (on(A) && !has_nothing(mock->sock))
			fail("a message was delivered");
	}
}

TEST_F(called, drops_records_that_are_malformed_or_out_of_place)
{
	expect_each_dropped(&self->mock, add_bad_record);
}

TEST_F(called, drops_operations_that_are_malformed_or_out_of_place)
{
	expect_each_dropped(&self->mock, add_bad_operation);
}

TEST_F(called, drops_a_peer_that_asks_for_too_many_replies_at_once)
{
	uint64_t cookie = share_memory(&self->sock, pages(MIB), MIB);
	struct frame *bytes = frame_new();

	for (int i = 1; i <= 32; i++) {
		add_transfer(bytes, OP_READ, cookie, MIB, "");
		add_empty_message(bytes, &self->sock, i, FLAG_SILENT);
	}
	link_up(&self->mock);
	expect_stream_drop(&self->mock, bytes);
}

TEST_F(either, drops_an_opening_without_an_incarnation)
{
	skip_on_stock();
	if (on(B))
		tcp_mock_connect(&self->mock);
	expect_stream_drop(&self->mock, opening(0));
}

TEST_HARNESS_MAIN
