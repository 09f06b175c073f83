// SPDX-License-Identifier: GPL-2.0
/*
 * The extended protocol on TCP, byte for byte: the opening, acks and carried
 * operations, and what a does with records that break the rules.
 */
#include "lib/atomic.h"
#include "lib/ext_rig.h"
#include "lib/report.h"

/* A word that reads as the same text in either byte order. */
#define OLD_TEXT "01233210"
#define OLD_VALUE 0x3031323333323130

/* The mock is a new incarnation each time. */
static void link_up(struct ext_mock *mock)
{
	mock->ours = (struct greeting){ .incarnation = mock->ours.incarnation + 1 };
	ext_link_up(mock);
}

static uint64_t share_memory(const struct sock *sock, void *start, size_t len)
{
	return on(A) ? export_memory(sock, start, len, 0) : learn();
}

TEST_F(ext_either, an_opening_for_the_earlier_protocol_gets_the_base_one)
{
	struct frame *greeting = frame_new();

	if (on(A)) {
		hear(&self->sock, "in the base protocol");
		send_numbered(&self->sock, 1, 100);
		return;
	}
	add_greeting(greeting, self->mock.ours);
	ext_mock_connect(&self->mock);
	ext_mock_send(&self->mock, opening_encode(FEATURE_EARLIER, greeting));
	tcp_mock_receive_map(&self->tcp);
	tcp_mock_ctl_ping(&self->tcp, 1);
	tcp_mock_say(&self->tcp, "in the base protocol");
	tcp_mock_expect(&self->tcp, 1, 100);
}

TEST_F(ext_either, only_an_ack_record_frees_the_send_buffer)
{
	uint64_t sequence;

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
		sequence = ext_mock_receive(&self->mock).header.sequence;
		meet();
		meet();
		ext_mock_ack(&self->mock, sequence);
	}
}

/* The record lists the mock's address that many times. */
static void add_addresses(struct frame *bytes, const struct sock *sock, int count, int prefix_len)
{
	add_record(bytes, ADDRESSES, 0, count * ADDRESS_LEN);
	while (count--)
		add_address(bytes, sock->name, prefix_len, ADDRESS_TCP);
}

TEST_F(ext_either, records_may_be_split_at_every_byte)
{
	const struct sock *sock = &self->sock;
	struct frame *bytes = opening_of(self->mock.ours);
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
	add_ack(bytes, (struct ack){ .window = FIRST_WINDOW });
	add_map(bytes, MAP_OF_FULL, 0);
	add_addresses(bytes, sock, 1, 128);
	add_bytes(bytes, MORE, " parts");
	add_empty_message(bytes, sock, 2, FLAG_ACK_REQUIRED);
	ext_mock_connect(&self->mock);
	tcp_trickle(self->tcp.fd, bytes->bytes, bytes->len);
}

TEST_F(ext_accepting, each_message_with_operations_gets_one_reply_in_order)
{
	static const struct reply replies[] = {
		{ 0, 1, OLD_VALUE, NULL },
		{ 0, 2, 0, NULL },
		{ REPLY_TRANSFER_REFUSED, 3, 0, NULL },
		{ REPLY_ATOMIC_REFUSED, 4, 0, NULL },
		{ 0, 5, OLD_VALUE, OLD_TEXT },
	};
	const struct sock *sock = &self->sock;
	struct ext_mock *mock = &self->mock;
	struct frame *bytes = frame_new();
	uint64_t *word = words(1), cookie;

	*word = OLD_VALUE;
	cookie = share_memory(sock, word, 8);
	link_up(mock);
	if (on(A)) {
		hear(sock, "last");
		EXPECT_EQ(OLD_VALUE + 2, *word);
		return;
	}
	add_fetch_add(bytes, cookie, 1);
	add_empty_message(bytes, sock, 1, FLAG_SILENT);
	add_transfer(bytes, OP_WRITE, cookie, 8, OLD_TEXT);
	add_empty_message(bytes, sock, 2, FLAG_SILENT);
	add_transfer(bytes, OP_READ, cookie, 9, "");
	add_fetch_add(bytes, cookie, 1);
	add_empty_message(bytes, sock, 3, 0);
	add_fetch_add(bytes, cookie + (8ULL << 32), 1);
	add_empty_message(bytes, sock, 4, 0);
	add_transfer(bytes, OP_READ, cookie, 8, "");
	add_fetch_add(bytes, cookie, 2);
	add_message(bytes, sock, 5, 4, "last");
	ext_mock_send(mock, bytes);
	for (size_t i = 0; i < ARRAY_SIZE(replies); i++)
		ext_mock_expect_reply(mock, replies[i]);
}

TEST_F(ext_accepting, a_duplicate_runs_nothing)
{
	struct reply reply = { .flags = REPLY_DUPLICATE, .sequence = 1 };
	uint64_t *word = words(1), cookie = share_memory(&self->sock, word, 8);
	struct frame *bytes = frame_new();

	link_up(&self->mock);
	if (on(A)) {
		hear(&self->sock, "first");
		hear(&self->sock, "last");
		EXPECT_EQ(0, *word);
		return;
	}
	add_message(bytes, &self->sock, 1, 5, "first");
	add_transfer(bytes, OP_READ, cookie, 8, "");
	add_fetch_add(bytes, cookie, 1);
	add_empty_message(bytes, &self->sock, 1, FLAG_RETRANSMITTED);
	add_message(bytes, &self->sock, 2, 4, "last");
	ext_mock_send(&self->mock, bytes);
	ext_mock_expect_reply(&self->mock, reply);
}

TEST_F(ext_accepting, an_operation_runs_only_with_its_whole_message)
{
	struct frame *bytes = frame_new();
	uint64_t *word = words(2), cookie = share_memory(&self->sock, word, 16);

	link_up(&self->mock);
	if (on(B)) {
		add_transfer(bytes, OP_WRITE, cookie, 3, "new");
		add_fetch_add(bytes, cookie, 1);
		add_message(bytes, &self->sock, 1, 5, "torn");
		ext_mock_send(&self->mock, bytes);
		must(shutdown(self->tcp.fd, SHUT_WR));
		ext_mock_wait_dropped(&self->mock);
	}
	meet();
	EXPECT_TRUE(is_zero(word, 16));
}

/* a starts an atomic, as token 0. Returns to b its message's sequence number. */
static uint64_t await_an_atomic(struct ext_mock *mock, uint64_t *old)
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
	frame_expect_start(ext_mock_expect(mock, OPERATION), expected, "the atomic");
	return ext_mock_hear(mock, "done").sequence;
}

TEST_F(ext_accepting, an_atomic_goes_ahead_of_its_message_and_ends_with_its_reply)
{
	static const struct {
		struct reply reply;
		int status;
	} endings[] = {
		{ { .flags = REPLY_ATOMIC_REFUSED }, RDS_RDMA_REMOTE_ERROR },
		{ { .old = 0x0102030405060708 }, RDS_RDMA_SUCCESS },
	};
	uint64_t *old = words(1);

	link_up(&self->mock);
	for (size_t i = 0; i < ARRAY_SIZE(endings); i++) {
		struct reply reply = endings[i].reply;

		reply.sequence = await_an_atomic(&self->mock, old);
		if (on(A)) {
			EXPECT_EQ(endings[i].status, transfer_status(&self->sock, 0));
			EXPECT_EQ(reply.old, *old);
		} else {
			ext_mock_reply(&self->mock, reply);
		}
	}
}

/* The next link shows a restart, which completes what the bad reply did not. */
static void expect_bad_reply(struct ext_mock *mock, struct reply reply)
{
	struct frame *bytes = frame_new();

	add_reply(bytes, reply);
	ext_expect_drop(mock, bytes, ext_mock_send);
	link_up(mock);
}

TEST_F(ext_accepting, drops_a_reply_that_does_not_suit_its_atomic)
{
	/* The sequence numbers count from that of the atomic's message. */
	static const struct reply replies[] = {
		{ 0, 1, OLD_VALUE, NULL },
		{ 0, 0, OLD_VALUE, OLD_TEXT },
		{ REPLY_ATOMIC_REFUSED, 0, 0, OLD_TEXT },
		{ 0x20, 0, OLD_VALUE, NULL },
	};
	uint64_t *old = words(2);

	link_up(&self->mock);
	for (size_t i = 0; i < ARRAY_SIZE(replies); i++) {
		struct reply reply = replies[i];

		reply.sequence += await_an_atomic(&self->mock, old);
		expect_bad_reply(&self->mock, reply);
		if (on(A))
			EXPECT_EQ(RDS_RDMA_DROPPED, transfer_status(&self->sock, 0));
		EXPECT_TRUE(is_zero(old, 16));
	}
}

/* a starts a READ of 4 bytes, as token 0. Returns to b its message's sequence number. */
static uint64_t await_a_read(struct ext_mock *mock, void *local)
{
	if (on(A)) {
		must(transfer_start(mock->sock,
				    transfer_of(READ | RDS_RDMA_NOTIFY_ME, 1, local, 4)));
		return 0;
	}
	ext_mock_expect(mock, OPERATION);
	return ext_mock_hear(mock, "done").sequence;
}

TEST_F(ext_accepting, drops_a_reply_of_the_wrong_length_for_its_read)
{
	static const struct reply replies[] = {
		{ .data = "" },
		{ .data = "few" },
		{ .data = "extra" },
		{ .data = "four", .flags = REPLY_TRANSFER_REFUSED },
		{ .data = "four", .flags = REPLY_DUPLICATE },
	};
	char *local = pages(PAGE);

	link_up(&self->mock);
	for (size_t i = 0; i < ARRAY_SIZE(replies); i++) {
		struct reply reply = replies[i];

		reply.sequence = await_a_read(&self->mock, local);
		expect_bad_reply(&self->mock, reply);
		if (on(A))
			EXPECT_EQ(RDS_RDMA_DROPPED, transfer_status(&self->sock, 0));
		EXPECT_TRUE(is_zero(local, PAGE));
	}
}

/* a sends a message with a report. Returns its sequence number to b. */
static uint64_t await_tracked(struct ext_mock *mock, uint64_t token)
{
	struct header header;

	if (on(A)) {
		send_tracked(mock->sock, "tracked", token);
		return 0;
	}
	header = ext_mock_hear(mock, "tracked");
	if ((header.flags & ~FLAG_ACK_REQUIRED) != FLAG_RECEIPT)
		fail("a message with a report has the flags %#x", header.flags);
	return header.sequence;
}

TEST_F(ext_accepting, an_ack_that_overtakes_a_receipt_waits_for_it)
{
	struct reply receipt = { .flags = REPLY_NO_PORT };

	link_up(&self->mock);
	receipt.sequence = await_tracked(&self->mock, 1);
	if (on(A)) {
		EXPECT_EQ(RDS_RDMA_NO_PORT, transfer_status(&self->sock, 1));
		return;
	}
	ext_mock_ack(&self->mock, receipt.sequence);
	ext_mock_reply(&self->mock, receipt);
}

TEST_F(ext_accepting, each_flagged_message_gets_its_receipt)
{
	static const struct reply receipts[] = {
		{ .sequence = 1 },
		{ .sequence = 2, .flags = REPLY_DUPLICATE },
		{ .sequence = 3, .flags = REPLY_NO_PORT },
		{ .sequence = 4 },
	};
	struct sock astray = sock_toward(&self->sock, CONTROL_PORT);
	struct frame *bytes = frame_new();

	link_up(&self->mock);
	if (on(A)) {
		hear(&self->sock, "");
		hear(&self->sock, "");
		hear(&self->sock, "last");
		return;
	}
	add_empty_message(bytes, &self->sock, 1, FLAG_RECEIPT);
	add_empty_message(bytes, &self->sock, 2, 0);
	add_empty_message(bytes, &self->sock, 2, FLAG_RECEIPT | FLAG_RETRANSMITTED);
	add_empty_message(bytes, &astray, 3, FLAG_RECEIPT);
	add_empty_message(bytes, &self->sock, 4, FLAG_RECEIPT | FLAG_SILENT);
	add_message(bytes, &self->sock, 5, 4, "last");
	ext_mock_send(&self->mock, bytes);
	for (size_t i = 0; i < ARRAY_SIZE(receipts); i++)
		ext_mock_expect_reply(&self->mock, receipts[i]);
}

TEST_F(ext_accepting, drops_a_receipt_that_is_wrong)
{
	/* The sequence numbers count from that of the message. */
	static const struct reply replies[] = {
		{ .sequence = 1 },
		{ .data = "data" },
		{ .flags = 0x80 },
	};

	link_up(&self->mock);
	for (size_t i = 0; i < ARRAY_SIZE(replies); i++) {
		struct reply reply = replies[i];

		reply.sequence += await_tracked(&self->mock, 1);
		expect_bad_reply(&self->mock, reply);
		if (on(A))
			EXPECT_EQ(RDS_RDMA_DROPPED, transfer_status(&self->sock, 1));
	}
}

TEST_F(ext_accepting, drops_a_reply_to_a_message_that_asked_for_none)
{
	struct reply reply = {};

	link_up(&self->mock);
	if (on(A))
		must(send_reported(&self->sock, "plain", 1));
	else
		reply.sequence = ext_mock_hear(&self->mock, "plain").sequence;
	expect_bad_reply(&self->mock, reply);
	if (on(A))
		EXPECT_EQ(RDS_RDMA_DROPPED, transfer_status(&self->sock, 1));
}

TEST_F(ext_accepting, drops_a_reply_that_passes_over_a_message)
{
	struct ext_mock *mock = &self->mock;

	link_up(mock);
	await_tracked(mock, 1);
	expect_bad_reply(mock, (struct reply){ .sequence = await_tracked(mock, 2) });
	for (uint64_t token = 1; on(A) && token <= 2; token++)
		EXPECT_EQ(RDS_RDMA_DROPPED, transfer_status(&self->sock, token));
}

TEST_F(ext_accepting, drops_a_reply_that_is_out_of_order)
{
	struct ext_mock *mock = &self->mock;
	struct reply receipts[2] = {};

	link_up(mock);
	for (size_t i = 0; i < ARRAY_SIZE(receipts); i++) {
		receipts[i].sequence = await_tracked(mock, 1);
		if (on(B))
			ext_mock_reply(mock, receipts[i]);
		else
			EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(&self->sock, 1));
	}
	expect_bad_reply(mock, receipts[0]);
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
		add_greeting(bytes, (struct greeting){ .incarnation = INCARNATION });
		return "a second greeting";
	case 2:
		add_ack(bytes, (struct ack){ .number = UINT64_MAX });
		return "an ack of what was never sent";
	case 3:
		add_record(bytes, ACK, 0, 8);
		frame_add_number(bytes, 0, 8);
		return "an ack that has only its number";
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
		add_reply(bytes, (struct reply){ .sequence = 1 });
		return "a reply that was not asked for";
	case 8:
		add_bytes(bytes, REPLY, "short");
		return "a reply that is cut short";
	}
	return NULL;
}

static const char *add_bad_list(struct frame *bytes, const struct sock *sock, int kind)
{
	switch (kind) {
	case 0:
		add_map(bytes, MAP_OF_FULL << 1, 0);
		return "a map with an unknown flag";
	case 1:
		add_record(bytes, CONGESTION, MAP_OF_FULL, 20);
		add_map_word(bytes, 2, 0);
		add_map_word(bytes, 1, 0);
		return "full ports out of order";
	case 2:
		add_addresses(bytes, sock, 0, 128);
		return "no addresses";
	case 3:
		add_addresses(bytes, sock, 9, 128);
		return "nine addresses";
	case 4:
		add_addresses(bytes, sock, 2, 128);
		bytes->bytes[RECORD_HEAD - 1]--;
		bytes->len--;
		return "an address that is cut short";
	case 5:
		add_addresses(bytes, sock, 1, 129);
		return "a prefix that is too long";
	case 6:
		add_addresses(bytes, sock, 1, 128);
		bytes->bytes[1] = 0x01;
		return "an addresses record with a flag";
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
static void expect_each_dropped(struct ext_mock *mock,
				const char *(*add_bad)(struct frame *bytes,
						       const struct sock *sock,
						       int kind))
{
	for (int kind = 0;; kind++) {
		struct frame *bytes = frame_new();
		const char *name = add_bad(bytes, mock->sock, kind);

		if (!name)
			return;
		announce(name);
		add_empty_message(bytes, mock->sock, 2, 0);
		link_up(mock);
		ext_expect_drop(mock, bytes, ext_mock_send);
		if (on(A) && !has_nothing(mock->sock))
			fail("a message was delivered");
	}
}

TEST_F(ext_accepting, drops_records_that_are_malformed_or_out_of_place)
{
	expect_each_dropped(&self->mock, add_bad_record);
}

TEST_F(ext_accepting, drops_maps_and_addresses_that_are_malformed)
{
	expect_each_dropped(&self->mock, add_bad_list);
}

TEST_F(ext_accepting, drops_operations_that_are_malformed_or_out_of_place)
{
	expect_each_dropped(&self->mock, add_bad_operation);
}

TEST_F(ext_accepting, drops_a_peer_that_asks_for_too_many_replies_at_once)
{
	uint64_t cookie = share_memory(&self->sock, pages(MIB), MIB);
	struct frame *bytes = frame_new();

	for (int i = 1; i <= 32; i++) {
		add_transfer(bytes, OP_READ, cookie, MIB, "");
		add_empty_message(bytes, &self->sock, i, FLAG_SILENT);
	}
	link_up(&self->mock);
	ext_expect_drop(&self->mock, bytes, ext_mock_send);
}

TEST_F(ext_either, drops_an_opening_without_an_incarnation)
{
	if (on(B))
		ext_mock_connect(&self->mock);
	expect_stream_drop(&self->tcp, opening_of((struct greeting){}));
}

TEST_HARNESS_MAIN
