// SPDX-License-Identifier: GPL-2.0
/*
 * The extended protocol, byte for byte, and what a does with frames that break
 * it. A frame is an ack of 8 bytes and then records: type, flags, size, body.
 */
#include "lib/atomic.h"
#include "lib/loan.h"
#include "lib/reach.h"
#include "lib/record.h"
#include "lib/rig.h"

#define ACK_LEN 8
#define FEATURES_OFFSET 28

static struct frame *frame_with_ack(uint64_t ack)
{
	struct frame *frame = frame_new();

	frame_add_number(frame, ack, ACK_LEN);
	return frame;
}

/* As the first release sends it, which runs no operations. */
static struct frame *greeting(uint64_t incarnation, uint32_t frame_limit)
{
	struct frame *frame = frame_with_ack(0);

	add_greeting(frame, incarnation, frame_limit, 0);
	return frame;
}

/* Returns a's greeting to b. */
static struct frame *dial(const struct sock *sock, struct mock *mock)
{
	struct handshake request = handshake_of(sock);

	skip_if_stock(A, "has only the base protocol");
	if (on(A))
		return NULL;
	/* The answer has only the features that both ends know. */
	request.features = EXTENDED | 0x80;
	if (!mock_dial(mock, sock, request))
		fail("the mock's request was rejected");
	if (frame_number(mock->theirs, FEATURES_OFFSET, 4) != EXTENDED)
		fail("the accept does not agree on the extended protocol");
	return mock_receive(mock);
}

static void link_up(const struct sock *sock, struct mock *mock)
{
	dial(sock, mock);
	if (on(B))
		mock_send(mock, greeting(INCARNATION, FRAME_MAX));
	meet();
}

/* Reads a's records one by one, across its frames. */
struct reader {
	struct mock *mock;
	const struct frame *frame;
	size_t at;
};

/* Returns the body of the next record, which must be of that type. */
static struct frame *next_record(struct reader *reader, int type)
{
	struct frame *body = frame_new();
	int found;
	size_t size;

	while (!reader->frame || reader->at == reader->frame->len) {
		reader->frame = mock_receive(reader->mock);
		reader->at = ACK_LEN;
	}
	found = frame_number(reader->frame, reader->at, 1);
	size = frame_number(reader->frame, reader->at + 2, 2);
	reader->at += RECORD_HEAD;
	if (size > reader->frame->len - reader->at)
		fail("a record runs past the end of its frame");
	frame_add(body, reader->frame->bytes + reader->at, size);
	reader->at += size;
	if (found == CONGESTION && type != CONGESTION)
		return next_record(reader, type);
	if (found != type)
		fail("got a record of type %d instead of %d", found, type);
	return body;
}

TEST_F(rig, the_first_frame_is_a_greeting)
{
	struct reader reader = { &self->mock, dial(&self->sock, &self->mock),
				 ACK_LEN };
	const struct frame *body;

	if (on(A))
		return;
	body = next_record(&reader, GREETING);
	EXPECT_EQ(0, frame_number(reader.frame, 0, ACK_LEN));
	EXPECT_NE(0, frame_number(body, 0, 8));
	EXPECT_EQ(0, frame_number(body, 8, 8));
	EXPECT_EQ(0, frame_number(body, 16, 8));
	EXPECT_GE(frame_number(body, 24, 4), 16 * KIB);
	EXPECT_EQ(RUNS_ATOMICS | RUNS_INQUIRIES | RUNS_RECEIPTS | RUNS_GOODBYE,
		  frame_number(body, OLD_GREETING_LEN, 4));
	EXPECT_EQ(0, frame_number(body, OLD_GREETING_LEN + 4, MISSED_LEN));
}

TEST_F(rig, a_peer_that_runs_no_operations_is_sent_no_atomic)
{
	struct reader reader = { .mock = &self->mock };

	link_up(&self->sock, &self->mock);
	if (on(A)) {
		EXPECT_EQ(RDS_RDMA_UNSUPPORTED,
			  atomic_run(&self->sock, atomic_add(1, words(1), 1)));
		say(&self->sock, "behind it");
	} else {
		EXPECT_EQ(strlen("behind it"),
			  frame_number(next_record(&reader, MESSAGE), 8, 4));
	}
}

#define NEXT_BYTE (1ULL << 32)

TEST_F(rig, an_inquiry_is_answered_with_a_bit_for_each_bad_query)
{
	static const struct {
		int opcode;
		uint64_t change;	/* to the cookie */
		uint32_t len;
		bool bad;
	} queries[] = {
		{ OP_READ, 0, 100, false },
		{ OP_READ, 0, 101, true },
		{ OP_READ, 99 * NEXT_BYTE, 1, false },
		{ OP_READ, 100 * NEXT_BYTE, 1, true },
		{ OP_READ, -NEXT_BYTE, 2, true },
		{ OP_READ, NEXT_BYTE, UINT32_MAX, true },
		{ OP_READ, 1 << 30, 1, true },
		{ OP_WRITE, 0, 1, true },
	};
	struct reader reader = { .mock = &self->mock };
	struct frame *frame = frame_with_ack(0);
	const struct frame *reply;
	uint64_t cookie, bad = 0;

	link_up(&self->sock, &self->mock);
	cookie = loan_window(pool_over(&self->sock, pages(PAGE), PAGE), 10, 100,
			     RDS_ACCESS_READ).cookie;
	if (on(A))
		return;
	add_record(frame, INQUIRY, 0, ARRAY_SIZE(queries) * OPERATION_HEAD);
	for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
		add_query(frame, queries[i].opcode, cookie + queries[i].change, queries[i].len);
		bad |= queries[i].bad << i;
	}
	mock_send(&self->mock, frame);
	reply = next_record(&reader, REPLY);
	EXPECT_EQ(REPLY_TO_INQUIRY, frame_number(reader.frame, reader.at - reply->len - 3, 1));
	EXPECT_EQ(sizeof(bad), frame_number(reply, 8, 4));
	EXPECT_EQ(bad, frame_number(reply, REPLY_HEAD, sizeof(bad)));
}

static void link_up_for_inquiries(const struct sock *sock, struct mock *mock)
{
	struct frame *frame = frame_with_ack(0);

	dial(sock, mock);
	add_greeting(frame, INCARNATION, FRAME_MAX, RUNS_INQUIRIES);
	if (on(B))
		mock_send(mock, frame);
	meet();
}

static void expect_inquiry(struct reader *reader, uint64_t key)
{
	const struct frame *inquiry = next_record(reader, INQUIRY);

	if (inquiry->len != OPERATION_HEAD || frame_number(inquiry, 1, 4) != key)
		fail("the inquiry is not about key %#lx alone", key);
}

static void condemn(struct mock *mock)
{
	struct frame *frame = frame_with_ack(0);

	add_record(frame, REPLY, REPLY_TO_INQUIRY, REPLY_HEAD + sizeof(uint64_t));
	frame_add_number(frame, 0, 8);
	frame_add_number(frame, sizeof(uint64_t), 4);
	frame_add_number(frame, 1, sizeof(uint64_t));
	mock_send(mock, frame);
}

static void write_through(const struct sock *sock, uint64_t key)
{
	must(reach_start(sock, WRITE, key, 0, pages(PAGE), 1));
}

TEST_F(rig, a_bad_key_makes_a_suspect_of_what_was_queued_in_good_faith)
{
	enum { REFUSED = 0x7fff01, SUSPECT, TRUSTED };
	struct reader reader = { .mock = &self->mock };
	const struct sock *sock = &self->sock;

	link_up_for_inquiries(sock, &self->mock);
	if (on(A)) {
		inquire_about_keys();
		write_through(sock, REFUSED);
		EXPECT_REFUSAL(transfer_status(sock, 0));
	} else {
		mock_wait_dropped(&self->mock);
	}
	meet();
	link_up_for_inquiries(sock, &self->mock);
	if (on(A)) {
		write_through(sock, SUSPECT);
		write_number(KEY_INQUIRY_MS, 0);
		write_through(sock, TRUSTED);
		inquire_about_keys();
	}
	meet();
	for (uint64_t key = SUSPECT; key <= TRUSTED; key++) {
		if (on(A)) {
			EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, transfer_status(sock, 0));
			continue;
		}
		expect_inquiry(&reader, key);
		condemn(&self->mock);
	}
}

TEST_F(rig, a_message_is_cut_to_the_frames_that_the_peer_takes)
{
	struct reader reader = { .mock = &self->mock };
	size_t len = 40000, have;
	char *payload = pages(len + FRAME_MAX);
	const struct frame *body;

	link_up(&self->sock, &self->mock);
	if (on(A)) {
		set_send_limit(&self->sock, len);
		send_numbered(&self->sock, 1, len);
		wait_ready(&self->sock, POLLOUT);
		return;
	}
	body = next_record(&reader, MESSAGE);
	EXPECT_EQ(len, frame_number(body, 8, 4));
	EXPECT_EQ(addr_port(self->sock.to), frame_number(body, 12, 2));
	EXPECT_EQ(addr_port(self->sock.name), frame_number(body, 14, 2));
	have = body->len - MESSAGE_HEAD;
	memcpy(payload, body->bytes + MESSAGE_HEAD, have);
	while (have < len) {
		const struct frame *more = next_record(&reader, MORE);

		memcpy(payload + have, more->bytes, more->len);
		have += more->len;
	}
	EXPECT_EQ(len, have);
	EXPECT_TRUE(has_pattern(payload, len, 1));
	mock_send(&self->mock, frame_with_ack(frame_number(body, 0, 8)));
}

TEST_F(rig, messages_share_frames_and_span_them)
{
	struct frame *first = frame_with_ack(0), *second = frame_with_ack(0);
	const struct sock *sock = &self->sock;

	link_up(sock, &self->mock);
	if (on(A)) {
		hear(sock, "one");
		hear(sock, "");
		hear(sock, "in two parts");
		return;
	}
	add_message(first, sock, 1, 3, "one");
	first->bytes[ACK_LEN + 1] = FLAG_ACK_REQUIRED;
	add_bytes(first, OPTIONAL + 9, "from a later version");
	add_message(first, sock, 2, 0, "");
	add_message(first, sock, 3, 12, "in two");
	add_bytes(second, MORE, " parts");
	mock_send(&self->mock, first);
	wait_until(frame_number(mock_receive(&self->mock), 0, ACK_LEN) >= 1);
	mock_send(&self->mock, second);
}

/* The map's word number @index, with the one port @bit in it. */
static void add_map_word(struct frame *frame, int index, int bit)
{
	uint64_t ports = htole64(1ULL << bit);

	frame_add_number(frame, index, 2);
	frame_add(frame, &ports, sizeof(ports));
}

TEST_F(rig, congestion_travels_as_the_words_that_are_set)
{
	const struct sock *sock = &self->sock;
	int port = addr_port(sock->name);

	link_up(sock, &self->mock);
	for (int words = 1; words >= 0; words--) {
		struct frame *frame = frame_with_ack(0);

		add_record(frame, CONGESTION, 0, words * 10);
		if (words)
			add_map_word(frame, port / 64, port % 64);
		add_message(frame, sock, 2 - words, 6, "behind");
		if (on(A)) {
			hear(sock, "behind");
			EXPECT_ERRNO(words ? ENOBUFS : 0,
				     send_bytes(sock, "", 0, MSG_DONTWAIT));
		} else {
			mock_send(&self->mock, frame);
		}
		meet();
	}
}

static void expect_bad_start(const struct sock *sock, struct mock *mock,
			     const struct frame *frame)
{
	dial(sock, mock);
	expect_drop(sock, mock, frame, BAD_FRAME);
}

static void expect_bad_frame(const struct sock *sock, struct mock *mock,
			     const struct frame *frame)
{
	link_up(sock, mock);
	expect_drop(sock, mock, frame, BAD_FRAME);
}

/* A frame with the start of a message that is said to have @len bytes. */
static struct frame *message(const struct sock *sock, uint32_t len)
{
	struct frame *frame = frame_with_ack(0);

	add_message(frame, sock, 1, len, "start");
	return frame;
}

TEST_F(rig, drops_a_peer_that_never_greets)
{
	dial(&self->sock, &self->mock);
	if (on(B))
		mock_wait_dropped(&self->mock);
}

TEST_F(rig, drops_a_greeting_without_an_incarnation)
{
	expect_bad_start(&self->sock, &self->mock, greeting(0, FRAME_MAX));
}

TEST_F(rig, drops_a_greeting_that_asks_for_tiny_frames)
{
	expect_bad_start(&self->sock, &self->mock,
			 greeting(INCARNATION, 16 * KIB - 1));
}

TEST_F(rig, drops_a_short_greeting)
{
	struct frame *frame = greeting(INCARNATION, FRAME_MAX);

	frame->bytes[ACK_LEN + 3]--;
	frame->len--;
	expect_bad_start(&self->sock, &self->mock, frame);
}

TEST_F(rig, drops_a_message_ahead_of_the_greeting)
{
	expect_bad_start(&self->sock, &self->mock, message(&self->sock, 5));
}

TEST_F(rig, drops_a_second_greeting)
{
	expect_bad_frame(&self->sock, &self->mock,
			 greeting(INCARNATION + 1, FRAME_MAX));
}

TEST_F(rig, drops_a_frame_shorter_than_its_ack)
{
	struct frame *frame = frame_with_ack(0);

	frame->len--;
	expect_bad_frame(&self->sock, &self->mock, frame);
}

TEST_F(rig, drops_a_record_that_runs_past_its_frame)
{
	struct frame *frame = message(&self->sock, 5);

	frame->len--;
	expect_bad_frame(&self->sock, &self->mock, frame);
}

TEST_F(rig, drops_an_unknown_record_that_is_not_optional)
{
	struct frame *frame = frame_with_ack(0);

	add_bytes(frame, OPTIONAL - 1, "");
	expect_bad_frame(&self->sock, &self->mock, frame);
}

TEST_F(rig, drops_a_message_with_unknown_flags)
{
	struct frame *frame = message(&self->sock, 5);

	frame->bytes[ACK_LEN + 1] = FLAG_MAP;
	expect_bad_frame(&self->sock, &self->mock, frame);
}

TEST_F(rig, drops_a_message_longer_than_it_says)
{
	expect_bad_frame(&self->sock, &self->mock, message(&self->sock, 4));
}

TEST_F(rig, drops_a_message_above_1_mib)
{
	expect_bad_frame(&self->sock, &self->mock, message(&self->sock, MIB + 1));
}

TEST_F(rig, drops_a_message_inside_another)
{
	struct frame *frame = message(&self->sock, 6);

	add_message(frame, &self->sock, 2, 0, "");
	expect_bad_frame(&self->sock, &self->mock, frame);
}

TEST_F(rig, drops_more_than_the_message_lacks)
{
	struct frame *frame = message(&self->sock, 6);

	add_bytes(frame, MORE, "two");
	expect_bad_frame(&self->sock, &self->mock, frame);
}

TEST_F(rig, drops_more_of_no_message)
{
	struct frame *frame = frame_with_ack(0);

	add_bytes(frame, MORE, "stray");
	expect_bad_frame(&self->sock, &self->mock, frame);
}

TEST_F(rig, drops_a_word_beyond_the_map)
{
	struct frame *frame = frame_with_ack(0);

	add_record(frame, CONGESTION, 0, 10);
	add_map_word(frame, 65536 / 64, 0);
	expect_bad_frame(&self->sock, &self->mock, frame);
}

/* On RDMA the adapters run the transfers. */
TEST_F(rig, drops_a_transfer_that_is_carried_in_its_message)
{
	struct frame *frame = frame_with_ack(0);

	add_transfer(frame, OP_READ, 1, 1, "");
	add_empty_message(frame, &self->sock, 1, 0);
	expect_bad_frame(&self->sock, &self->mock, frame);
}

TEST_F(rig, drops_a_reply_that_was_not_asked_for)
{
	struct frame *frame = frame_with_ack(0);

	add_reply(frame, REPLY_TO_ATOMIC, 1, "8 bytes.");
	expect_bad_frame(&self->sock, &self->mock, frame);
}

TEST_F(rig, drops_verdicts_that_were_not_asked_for)
{
	struct frame *frame = frame_with_ack(0);

	add_reply(frame, REPLY_TO_INQUIRY, 0, "8 bytes.");
	expect_bad_frame(&self->sock, &self->mock, frame);
}

TEST_F(rig, drops_an_inquiry_with_more_queries_than_a_reply_has_bits)
{
	struct frame *frame = frame_with_ack(0);

	add_record(frame, INQUIRY, 0, 65 * OPERATION_HEAD);
	for (int i = 0; i < 65; i++)
		add_query(frame, OP_READ, 1, 1);
	expect_bad_frame(&self->sock, &self->mock, frame);
}

TEST_HARNESS_MAIN
