// SPDX-License-Identifier: GPL-2.0
/*
 * The extended protocol on RDMA, byte for byte, and what a does with frames that break
 * it. A frame is the body of an ack and then records: type, flags, size, body.
 */
#include "lib/export.h"
#include "lib/ext_rig.h"

static struct frame *new_frame(void)
{
	struct frame *frame = frame_new();

	add_ack_body(frame, (struct ack){ .window = FIRST_WINDOW });
	return frame;
}

TEST_F(ext_rdma, a_message_is_cut_to_the_frames_that_the_peer_takes)
{
	struct ext_mock *mock = &self->mock;
	size_t len = 40000;
	struct header header;

	/* The mock names no frame limit, and a frame above the least one would not fit. */
	ext_link_up(mock);
	if (on(A)) {
		set_send_limit(&self->sock, len);
		send_numbered(&self->sock, 1, len);
		wait_ready(&self->sock, POLLOUT);
		return;
	}
	header = base_check_numbered(&self->sock, ext_mock_receive(mock), 1, len);
	ext_mock_ack(mock, header.sequence);
}

TEST_F(ext_rdma, messages_share_frames_and_span_them)
{
	struct frame *first = frame_new(), *second = frame_new();
	const struct sock *sock = &self->sock;
	struct ext_mock *mock = &self->mock;

	ext_link_up(mock);
	if (on(A)) {
		hear(sock, "one");
		hear(sock, "");
		hear(sock, "in two parts");
		return;
	}
	add_message(first, sock, 1, 3, "one");
	first->bytes[1] = FLAG_ACK_REQUIRED;
	add_bytes(first, OPTIONAL + 9, "from a later version");
	add_message(first, sock, 2, 0, "");
	add_message(first, sock, 3, 12, "in two");
	add_bytes(second, MORE, " parts");
	ext_mock_send(mock, first);
	while (!mock->their_ack.number)
		ext_mock_expect(mock, ACK);
	ext_mock_send(mock, second);
}

TEST_F(ext_rdma, congestion_travels_as_the_words_that_are_set)
{
	const struct sock *sock = &self->sock;

	ext_link_up(&self->mock);
	for (int congested = 1; congested >= 0; congested--) {
		struct frame *records = frame_new();

		add_map(records, 0, congested ? addr_port(sock->name) : 0);
		add_message(records, sock, 2 - congested, 6, "behind");
		if (on(A)) {
			hear(sock, "behind");
			EXPECT_ERRNO(congested ? ENOBUFS : 0,
				     send_bytes(sock, "", 0, MSG_DONTWAIT));
		} else {
			ext_mock_send(&self->mock, records);
		}
		meet();
	}
}

TEST_F(ext_rdma, a_transfer_is_carried_unless_the_greeting_allows_posting)
{
	const uint64_t cookie = 0x1238abcdef01;
	struct ext_mock *mock = &self->mock;
	struct frame *expected = frame_new();
	struct reply reply = { .data = "was read" };
	char *page = pages(PAGE);
	uint64_t carried;

	ext_link_up(mock);
	if (on(A)) {
		carried = counter("send_carried");
		EXPECT_EQ(RDS_RDMA_SUCCESS,
			  transfer_run(&self->sock, transfer_of(READ, cookie, page, 8)));
		EXPECT_STREQ(reply.data, page);
		EXPECT_EQ(carried + 1, counter("send_carried"));
		return;
	}
	add_transfer(expected, OP_READ, cookie, 8, "");
	frame_expect_start(ext_mock_expect(mock, OPERATION), expected, "the READ");
	reply.sequence = ext_mock_hear(mock, "done").sequence;
	ext_mock_reply(mock, reply);
}

#define NEXT_BYTE (1ULL << 32)

TEST_F(ext_rdma, a_carried_transfer_is_held_to_its_window_and_spares_the_link)
{
	static const struct {
		int opcode;
		uint64_t change;	/* to the cookie */
		uint32_t len;
		const char *read;	/* NULL if it is refused */
	} transfers[] = {
		{ OP_READ, 0, 6, "window" },
		{ OP_READ, 0, 7, NULL },
		{ OP_READ, 6 * NEXT_BYTE, 1, NULL },
		{ OP_READ, -NEXT_BYTE, 2, NULL },
		{ OP_READ, NEXT_BYTE, MIB, NULL },
		{ OP_READ, 1 << 30, 1, NULL },
		{ OP_WRITE, 0, 1, NULL },
		{ OP_READ, 5 * NEXT_BYTE, 1, "w" },
	};
	char *page = strcpy(pages(PAGE), "a window in a page");
	struct ext_mock *mock = &self->mock;
	uint64_t cookie;

	ext_link_up(mock);
	cookie = export_window(pool_over(&self->sock, page, PAGE), 2, 6, RDS_ACCESS_READ).cookie;
	for (size_t i = 0; on(B) && i < ARRAY_SIZE(transfers); i++) {
		struct reply reply = { .sequence = ++mock->sent, .data = transfers[i].read };
		struct frame *records = frame_new();

		add_transfer(records, transfers[i].opcode, cookie + transfers[i].change,
			     transfers[i].len, transfers[i].opcode == OP_WRITE ? "x" : "");
		add_empty_message(records, &self->sock, reply.sequence, FLAG_SILENT);
		ext_mock_send(mock, records);
		reply.flags = reply.data ? 0 : REPLY_TRANSFER_REFUSED;
		ext_mock_expect_reply(mock, reply);
		mock->ack.reply = reply.sequence;
	}
	meet();
	ext_exchange(mock);
	EXPECT_STREQ("a window in a page", page);
}

/* That is what follows a silent transfer that was posted. */
TEST_F(ext_rdma, a_silent_message_with_a_used_key_is_acknowledged_and_not_delivered)
{
	struct ext_mock *mock = &self->mock;
	struct frame *record = frame_new();
	uint64_t cookie = export_page(&self->sock, RDS_ACCESS_WRITE).cookie;

	ext_link_up(mock);
	if (on(B)) {
		add_empty_message(record, &self->sock, ++mock->sent,
				  FLAG_SILENT | FLAG_HAS_KEY | FLAG_FINISHED);
		frame_add_number(record, cookie & UINT32_MAX, 4);
		record->bytes[RECORD_HEAD - 1] += 4;
		ext_mock_send(mock, record);
		while (mock->their_ack.number != mock->sent)
			ext_mock_expect(mock, ACK);
	}
	meet();
	ext_exchange(mock);
}

static void expect_bad_frame(struct ext_mock *mock, const struct frame *frame)
{
	ext_link_up(mock);
	expect_drop(mock->sock, mock->rdma, frame, BAD_FRAME);
}

/* A frame with the start of a message that is said to have @len bytes. */
static struct frame *message(const struct sock *sock, uint32_t len)
{
	struct frame *frame = new_frame();

	add_message(frame, sock, 1, len, "start");
	return frame;
}

TEST_F(ext_rdma, drops_a_peer_that_never_greets)
{
	if (on(A))
		return;
	ext_mock_connect(&self->mock);
	ext_mock_wait_dropped(&self->mock);
}

TEST_F(ext_rdma, drops_a_second_greeting)
{
	struct frame *frame = new_frame();

	add_greeting(frame, (struct greeting){ .incarnation = INCARNATION + 1 });
	expect_bad_frame(&self->mock, frame);
}

TEST_F(ext_rdma, drops_a_frame_shorter_than_its_ack)
{
	struct frame *frame = new_frame();

	frame->len--;
	expect_bad_frame(&self->mock, frame);
}

TEST_F(ext_rdma, drops_an_ack_of_what_was_never_sent)
{
	struct frame *frame = frame_new();

	add_ack_body(frame, (struct ack){ .number = UINT64_MAX, .window = FIRST_WINDOW });
	expect_bad_frame(&self->mock, frame);
}

TEST_F(ext_rdma, drops_a_record_that_runs_past_its_frame)
{
	struct frame *frame = message(&self->sock, 5);

	frame->len--;
	expect_bad_frame(&self->mock, frame);
}

TEST_F(ext_rdma, drops_an_unknown_record_that_is_not_optional)
{
	struct frame *frame = new_frame();

	add_bytes(frame, OPTIONAL - 1, "");
	expect_bad_frame(&self->mock, frame);
}

TEST_F(ext_rdma, drops_a_message_with_unknown_flags)
{
	struct frame *frame = message(&self->sock, 5);

	frame->bytes[ACK_LEN + 1] = FLAG_MAP;
	expect_bad_frame(&self->mock, frame);
}

TEST_F(ext_rdma, drops_a_message_longer_than_it_says)
{
	expect_bad_frame(&self->mock, message(&self->sock, 4));
}

TEST_F(ext_rdma, drops_a_message_above_1_mib)
{
	expect_bad_frame(&self->mock, message(&self->sock, MIB + 1));
}

TEST_F(ext_rdma, drops_a_message_inside_another)
{
	struct frame *frame = message(&self->sock, 6);

	add_message(frame, &self->sock, 2, 0, "");
	expect_bad_frame(&self->mock, frame);
}

TEST_F(ext_rdma, drops_more_than_the_message_lacks)
{
	struct frame *frame = message(&self->sock, 6);

	add_bytes(frame, MORE, "two");
	expect_bad_frame(&self->mock, frame);
}

TEST_F(ext_rdma, drops_more_of_no_message)
{
	struct frame *frame = new_frame();

	add_bytes(frame, MORE, "stray");
	expect_bad_frame(&self->mock, frame);
}

TEST_F(ext_rdma, drops_a_word_beyond_the_map)
{
	struct frame *frame = new_frame();

	add_record(frame, CONGESTION, 0, 10);
	add_map_word(frame, 65536 / 64, 0);
	expect_bad_frame(&self->mock, frame);
}

TEST_F(ext_rdma, drops_a_reply_that_was_not_asked_for)
{
	struct frame *frame = new_frame();

	add_reply(frame, (struct reply){ .sequence = 1 });
	expect_bad_frame(&self->mock, frame);
}

TEST_HARNESS_MAIN
