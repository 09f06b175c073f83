// SPDX-License-Identifier: GPL-2.0
/* The base protocol on TCP, byte for byte, and who opens the stream. */
#include "lib/tcp_rig.h"

/* Only a frame that stock takes for a map of the wrong length may precede it. */
TEST_F(either, a_stream_begins_with_the_map)
{
	struct header map = { .len = MAP_LEN, .flags = FLAG_MAP };
	struct base_message got;

	if (on(A))
		return;
	tcp_mock_adopt(&self->mock);
	do
		got = tcp_mock_read(&self->mock);
	while (got.header.flags == FLAG_MAP && got.header.len != MAP_LEN);
	frame_expect_start(tcp_header_encode(got.header), tcp_header_encode(map),
			   "the first header");
	EXPECT_TRUE(is_zero(got.payload, MAP_LEN));
}

TEST_F(either, messages_go_out_sequenced_and_unbroken)
{
	static const size_t sizes[] = { 0, 1, 47, 4097, 70 * KIB, 3 };
	struct header header;
	uint64_t last = 0;

	base_link_up(&self->mock);
	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++) {
		if (on(A)) {
			send_numbered(&self->sock, i, sizes[i]);
			continue;
		}
		header = tcp_mock_expect(&self->mock, i, sizes[i]);
		EXPECT_TRUE(!last || header.sequence == last + 1);
		EXPECT_EQ(0, header.flags);
		EXPECT_TRUE(is_zero(header.extensions, sizeof(header.extensions)));
		last = header.sequence;
	}
}

/* Stock has no use for one on TCP, and crashes on it. */
TEST_F(accepting, a_base_peer_gets_a_message_without_its_cookie)
{
	struct header header;

	skip_if_stock(A, "has no cookies on TCP");
	base_link_up(&self->mock);
	if (on(A)) {
		region_map(&self->sock, pages(PAGE), PAGE, 0);
	} else {
		header = tcp_mock_receive(&self->mock).header;
		EXPECT_TRUE(is_zero(header.extensions, sizeof(header.extensions)));
	}
}

static void add_text(struct frame *bytes, struct tcp_mock *mock, const char *text)
{
	const struct frame *frame =
		tcp_frame(tcp_mock_header(mock, strlen(text)), text);

	frame_add(bytes, frame->bytes, frame->len);
}

/* The stream's very first header comes in pieces too. */
TEST_F(either, frames_may_be_split_at_every_byte_or_not_at_all)
{
	static const char * const texts[] = { "one", "", "three" };
	struct tcp_mock *mock = &self->mock;

	if (on(B))
		tcp_mock_connect(mock);
	for (int split = 1; split >= 0; split--) {
		struct frame *bytes = frame_new();

		for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
			if (on(A))
				hear(&self->sock, texts[i]);
			else
				add_text(bytes, mock, texts[i]);
		}
		if (on(B))
			(split ? tcp_trickle : tcp_write)(mock->fd, bytes->bytes,
							  bytes->len);
	}
}

TEST_F(accepting, what_tcp_leaves_unused_is_ignored)
{
	struct header odd_map = { .len = 100, .flags = FLAG_MAP };
	struct tcp_mock *mock = &self->mock;
	struct header header;
	struct frame *frame;

	base_link_up(mock);
	if (on(A)) {
		EXPECT_EQ(0, hear(&self->sock, "plain").cookie);
		return;
	}
	tcp_mock_send(mock, odd_map, pattern_pages(100, 1));
	tcp_mock_send(mock, (struct header){ .flags = FLAG_RETRANSMITTED }, "");
	header = tcp_mock_header(mock, 5);
	header.ack = UINT64_MAX;
	header.flags = 0x80 | 0x20 | 0x08 | FLAG_ACK_REQUIRED | FLAG_MAP;
	memset(header.extensions, 3, sizeof(header.extensions));
	header.extensions[0] = 200;
	frame = tcp_frame(header, "plain");
	/* The credit, the padding and the checksum. */
	memset(frame->bytes + 25, 0xa5, 7);
	tcp_write(mock->fd, frame->bytes, frame->len);
}

static void send_as(struct tcp_mock *mock, uint64_t sequence, uint8_t flags,
		    const char *text)
{
	struct header header = base_header(mock->sock, sequence, strlen(text));

	header.flags = flags;
	tcp_mock_send(mock, header, text);
}

TEST_F(either, only_a_flagged_old_sequence_number_is_a_duplicate)
{
	struct tcp_mock *mock = &self->mock;

	base_link_up(mock);
	if (on(A)) {
		hear(&self->sock, "first");
		meet();
		hear(&self->sock, "after a gap");
		hear(&self->sock, "after a restart");
		return;
	}
	send_as(mock, 10, 0, "first");
	meet();
	tcp_abort(mock->fd);
	tcp_mock_adopt(mock);
	send_as(mock, 10, FLAG_RETRANSMITTED, "first");
	send_as(mock, 20, FLAG_RETRANSMITTED, "after a gap");
	send_as(mock, 1, 0, "after a restart");
}

TEST_F(either, half_a_message_goes_with_its_stream)
{
	struct tcp_mock *mock = &self->mock;
	const struct frame *frame;

	base_link_up(mock);
	if (on(A)) {
		hear(&self->sock, "whole");
		return;
	}
	frame = tcp_frame(tcp_mock_header(mock, 5), "torn!");
	tcp_write(mock->fd, frame->bytes, frame->len - 1);
	must(shutdown(mock->fd, SHUT_WR));
	tcp_wait_closed(mock->fd);
	tcp_mock_adopt(mock);
	send_as(mock, mock->sent, FLAG_RETRANSMITTED, "whole");
}

TEST_F(accepting, a_ping_gets_an_empty_answer_from_port_0)
{
	struct sock pinger = sock_toward(&self->sock, 0);

	base_link_up(&self->mock);
	if (on(B)) {
		self->mock.sock = &pinger;
		tcp_mock_say(&self->mock, "not echoed");
		tcp_mock_expect(&self->mock, 0, 0);
	}
}

TEST_F(accepting, the_map_shows_a_congested_port)
{
	struct tcp_mock *mock = &self->mock;
	int port = addr_port(self->sock.to);
	char *expected = pages(MAP_LEN);

	if (on(A))
		set_receive_limit(&self->sock, 4 * KIB);
	base_link_up(mock);
	if (on(A)) {
		meet();
		receive_numbered(&self->sock, 1, 5000);
		return;
	}
	tcp_mock_send(mock, tcp_mock_header(mock, 5000), pattern_pages(5000, 1));
	expected[port / 8] = 1 << port % 8;
	EXPECT_EQ(0, memcmp(expected, tcp_mock_receive_map(mock), MAP_LEN));
	meet();
	EXPECT_TRUE(is_zero(tcp_mock_receive_map(mock), MAP_LEN));
}

TEST_F(accepting, the_peers_map_is_obeyed)
{
	char *map = pages(MAP_LEN);

	base_link_up(&self->mock);
	for (int congested = 1; congested >= 0; congested--) {
		if (on(A)) {
			hear(&self->sock, "behind the map");
			EXPECT_ERRNO(congested ? ENOBUFS : 0,
				     send_bytes(&self->sock, "", 0, MSG_DONTWAIT));
		} else {
			map[MOCK_PORT / 8] = congested << MOCK_PORT % 8;
			tcp_mock_send_map(&self->mock, map);
			tcp_mock_say(&self->mock, "behind the map");
		}
		meet();
	}
}

TEST_F(either, the_ack_of_tcp_frees_the_send_buffer)
{
	base_link_up(&self->mock);
	if (on(A)) {
		set_send_limit(&self->sock, 4 * KIB);
		send_numbered(&self->sock, 1, 4 * KIB);
		wait_ready(&self->sock, POLLOUT);
	}
}

TEST_F(either, a_length_above_1_mib_ends_the_stream)
{
	struct tcp_mock *mock = &self->mock;
	struct frame *frame = tcp_header_encode(base_header(&self->sock, 9, MIB + 1));

	skip_if_stock(A, "takes any length");
	base_link_up(mock);
	add_text(frame, mock, "behind it");
	expect_stream_drop(mock, frame);
	if (on(A))
		EXPECT_TRUE(has_nothing(&self->sock));
	base_link_up(mock);
}

/* TCP takes an urgent byte out of the stream, and reads no further by itself. */
TEST_F(accepting, urgent_data_ends_the_stream)
{
	uint64_t before;

	skip_if_stock(A, "does not count bad frames");
	before = on(A) ? counter(BAD_FRAME) : 0;
	base_link_up(&self->mock);
	if (on(A)) {
		wait_until(counter(BAD_FRAME) > before);
	} else {
		must(send(self->mock.fd, "!!", 2, MSG_OOB));
		tcp_wait_closed(self->mock.fd);
	}
}

TEST_F(accepting, the_higher_address_only_sends_a_dial_request)
{
	struct tcp_mock *mock = &self->mock;
	int request;

	if (on(A)) {
		must(send_bytes(&self->sock, "", 0, MSG_DONTWAIT));
		return;
	}
	request = tcp_accept(mock->listener, &self->sock);
	/* Stock takes no stream until it has closed its own. */
	if (is_stock(A))
		ASSERT_TRUE(tcp_has_input(request, timeout_ms()));
	tcp_mock_adopt(mock);
	tcp_mock_expect(mock, 0, 0);
	EXPECT_EQ(0, tcp_wait_closed(request));
}

TEST_F(dialling, a_dial_request_from_the_higher_address_is_closed_unread_and_followed)
{
	struct tcp_mock *mock = &self->mock;
	const struct frame *frame;
	int request;

	if (on(A)) {
		hear(&self->sock, "on the right stream");
		return;
	}
	frame = tcp_frame(tcp_mock_header(mock, 5), "wrong");
	request = tcp_dial(&self->sock);
	send(request, frame->bytes, frame->len, MSG_NOSIGNAL);
	EXPECT_EQ(0, tcp_wait_closed(request));
	tcp_mock_answer(mock);
	tcp_mock_say(mock, "on the right stream");
}

/* Stock at the higher address keeps what it has to resend until it is dialled. */
TEST_F(dialling, the_lower_address_dials_again_though_it_has_nothing_to_send)
{
	struct tcp_mock *mock = &self->mock;

	base_link_up(mock);
	if (on(A)) {
		hear(&self->sock, "dialled again");
		return;
	}
	for (int refusals = 0; refusals < 3; refusals++) {
		tcp_abort(mock->fd);
		tcp_mock_answer(mock);
	}
	tcp_mock_say(mock, "dialled again");
}

TEST_HARNESS_MAIN
