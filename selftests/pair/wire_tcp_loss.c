// SPDX-License-Identifier: GPL-2.0
/*
 * The base protocol on TCP has several ways to lose or repeat a message. The mock
 * sets each of them up, and a must avoid it with no help from its peer.
 */
#include "lib/tcp_rig.h"
#include "lib/zerocopy.h"

#define LEN 1000

static void skip_on_stock(void)
{
	skip_if_stock(A, "does not take this precaution");
}

/* Stock closes a stream unread if it has no free path, after TCP has acked it. */
TEST_F(dialling, no_message_goes_out_before_the_peers_first_frame)
{
	struct tcp_mock *mock = &self->mock;

	skip_on_stock();
	if (on(A)) {
		send_numbered(&self->sock, 1, LEN);
		return;
	}
	tcp_mock_answer(mock);
	while (tcp_has_input(mock->fd, 100 * slowness()))
		ASSERT_EQ(FLAG_MAP, tcp_mock_read(mock).header.flags);
	tcp_abort(mock->fd);
	tcp_mock_adopt(mock);
	EXPECT_EQ(0, tcp_mock_expect(mock, 1, LEN).flags);
}

/* Writes messages until the stream ends. Returns how many TCP acknowledged. */
static uint64_t write_until_cut(struct tcp_mock *mock, uint64_t at_most)
{
	struct frame *frame = tcp_frame(tcp_mock_header(mock, LEN), pages(LEN));
	uint64_t written = 0;

	/* TCP's count must not include what was written before these. */
	wait_until(!tcp_unacknowledged(mock->fd));
	for (uint64_t i = 0; i < at_most; i++) {
		ssize_t len;

		frame->len = 0;
		frame_add_number(frame, ++mock->sent, 8);
		pattern_fill(frame->bytes + HEADER_LEN, LEN, i);
		len = send(mock->fd, frame->bytes, HEADER_LEN + LEN, MSG_NOSIGNAL);
		written += len > 0 ? len : 0;
		if (len != HEADER_LEN + LEN)
			break;
	}
	return (written - tcp_unacknowledged(mock->fd)) / (HEADER_LEN + LEN);
}

static void receive_up_to(const struct sock *sock, uint64_t count)
{
	for (uint64_t i = 0; i < count; i++)
		receive_numbered(sock, i, LEN);
}

/* Stock forgets a message on TCP's ack, so all that was acked must be read. */
TEST_F(either, a_stream_that_the_peer_resets_is_read_to_its_end)
{
	struct tcp_mock *mock = &self->mock;
	uint64_t acknowledged;

	skip_on_stock();
	base_link_up(mock);
	if (on(A)) {
		receive_up_to(&self->sock, learn());
		return;
	}
	acknowledged = write_until_cut(mock, 300);
	tcp_abort(mock->fd);
	tell(acknowledged);
}

TEST_F(either, a_stream_that_we_reset_is_read_to_its_end)
{
	skip_on_stock();
	base_link_up(&self->mock);
	if (on(B)) {
		tell(write_until_cut(&self->mock, 3000));
		return;
	}
	wait_ready(&self->sock, POLLIN);
	must(reset_link(&self->sock));
	receive_up_to(&self->sock, learn());
}

/*
 * Stock numbers each of its paths apart, and a stream does not say which it is.
 * The third begins with the sequence number that ends the second, a control pong.
 */
TEST_F(accepting, every_stream_from_the_lower_address_is_read)
{
	static const uint64_t firsts[] = { 50, 20, 21, 90 };
	struct tcp_mock paths[ARRAY_SIZE(firsts)];

	skip_on_stock();
	if (on(A)) {
		receive_up_to(&self->sock, ARRAY_SIZE(paths));
		return;
	}
	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		struct header header = base_header(&self->sock, firsts[i], LEN);

		paths[i] = self->mock;
		paths[i].sent = firsts[i];
		header.flags = FLAG_RETRANSMITTED;
		tcp_mock_adopt(&paths[i]);
		tcp_mock_send(&paths[i], header, pattern_pages(LEN, i));
		if (i)
			tcp_mock_serve_until_closed(&paths[i - 1]);
	}
}

/*
 * Stock gives any stream to a path that is down, also one that was opened as a
 * spare. That one is read and then ended, and the link goes on with another.
 */
TEST_F(dialling, a_spare_stream_that_the_peer_adopts_is_served)
{
	struct tcp_mock *mock = &self->mock, path = *mock;

	skip_on_stock();
	if (on(A)) {
		hear(&self->sock, "on a spare");
		return;
	}
	tcp_mock_adopt(mock);
	path.fd = tcp_accept(mock->listener, &self->sock);
	tcp_abort(mock->fd);
	tcp_mock_send_map(&path, pages(MAP_LEN));
	tcp_mock_say(&path, "on a spare");
	tcp_mock_serve_until_closed(&path);
	tcp_mock_adopt(mock);
	tcp_mock_ctl_ping(mock, 1);
}

/* TCP's ack does not say that the peer's RDS has read the message. */
TEST_F(either, a_message_is_retained_until_a_ctl_ping_behind_it_is_answered)
{
	struct tcp_mock *mock = &self->mock;
	struct header first, again;

	skip_on_stock();
	base_link_up(mock);
	if (on(A)) {
		set_send_limit(&self->sock, 4 * KIB);
		send_numbered(&self->sock, 1, 4 * KIB);
		wait_ready(&self->sock, POLLOUT);
		meet();
		meet();
		send_numbered(&self->sock, 2, LEN);
		return;
	}
	mock->ignores_ctl_pings = true;
	first = tcp_mock_expect(mock, 1, 4 * KIB);
	meet();
	tcp_abort(mock->fd);

	mock->ignores_ctl_pings = false;
	mock->expected = 0;
	tcp_mock_adopt(mock);
	again = tcp_mock_expect(mock, 1, 4 * KIB);
	EXPECT_EQ(first.sequence, again.sequence);
	EXPECT_EQ(FLAG_RETRANSMITTED, again.flags);
	tcp_mock_receive_ctl_ping(mock);
	tcp_mock_ctl_ping(mock, 1);
	tcp_abort(mock->fd);

	mock->expected = 0;
	tcp_mock_adopt(mock);
	meet();
	tcp_mock_expect(mock, 2, LEN);
}

/* Its pages are given back on TCP's ack, so what is retained must be a copy. */
TEST_F(accepting, a_zero_copy_message_is_resent_as_it_was_sent)
{
	struct tcp_mock *mock = &self->mock;
	char *data = pattern_pages(3 * PAGE, 1);

	skip_on_stock();
	base_link_up(mock);
	if (on(A)) {
		zerocopy_enable(&self->sock);
		must(zerocopy_send(&self->sock, data, 3 * PAGE, 1, 0));
		zerocopy_wait(&self->sock, 1, 1);
		memset(data, 0, 3 * PAGE);
		meet();
		return;
	}
	mock->ignores_ctl_pings = true;
	tcp_mock_expect(mock, 1, 3 * PAGE);
	meet();
	tcp_abort(mock->fd);
	mock->expected = 0;
	tcp_mock_adopt(mock);
	tcp_mock_expect(mock, 1, 3 * PAGE);
}

#define RETAINED_MIB 8

/* Each message takes a little more memory than its MiB. */
TEST_F(accepting, only_the_newest_8_mib_are_retained_for_a_peer_that_confirms_nothing)
{
	struct tcp_mock *mock = &self->mock;
	uint64_t sequences[RETAINED_MIB + 1];

	skip_on_stock();
	base_link_up(mock);
	if (on(A)) {
		set_send_limit(&self->sock, MIB);
		for (int i = 0; i <= RETAINED_MIB; i++)
			send_numbered(&self->sock, i, MIB);
		wait_ready(&self->sock, POLLOUT);
		meet();
		meet();
		/*
		 * This send is for a host so slow that it has given up on the control pings, and
		 * retains nothing.
		 */
		send_numbered(&self->sock, RETAINED_MIB + 1, LEN);
		return;
	}
	mock->ignores_ctl_pings = true;
	for (int i = 0; i <= RETAINED_MIB; i++)
		sequences[i] = tcp_mock_expect(mock, i, MIB).sequence;
	meet();
	tcp_abort(mock->fd);
	mock->expected = 0;
	tcp_mock_adopt(mock);
	meet();
	EXPECT_GE(tcp_mock_receive(mock).header.sequence, sequences[2]);
}

/* A control ping is given 10 s, which is nearly all of the mock's timeout. */
TEST_F(accepting, a_ctl_ping_that_is_never_answered_makes_way_for_the_next)
{
	struct tcp_mock *mock = &self->mock;

	skip_on_stock();
	mock->ignores_ctl_pings = true;
	if (on(B)) {
		tcp_mock_adopt(mock);
		tcp_mock_receive_ctl_ping(mock);
	}
	meet();
	if (on(A))
		send_numbered(&self->sock, 1, LEN);
	else
		tcp_mock_expect(mock, 1, LEN);
	sleep_ms(7000);
	if (on(B))
		tcp_mock_receive_ctl_ping(mock);
}

/*
 * More paths would mix up the sequence numbers at a reconnect, and a generation number
 * makes a stock host that has none start its sequence numbers again for nothing.
 */
static void expect_one_path_and_nothing_else(struct header header)
{
	static const uint8_t one_path[16] = { EXTENSION_PATHS, 0, 1 };

	if (header.len || memcmp(header.extensions, one_path, sizeof(one_path)))
		fail("a control ping or pong says more than 'one path'");
}

TEST_F(either, ctl_pings_and_pongs_name_one_path_and_no_generation)
{
	struct tcp_mock *mock = &self->mock;

	skip_on_stock();
	if (on(A))
		return;
	tcp_mock_adopt(mock);
	expect_one_path_and_nothing_else(tcp_mock_receive_ctl_ping(mock));
	expect_one_path_and_nothing_else(tcp_mock_ctl_ping(mock, 8));
}

/* With its pings off, stock ignores control pings, but still learns from an answer. */
TEST_F(accepting, a_peer_with_many_streams_that_ignores_ctl_pings_is_told_unasked)
{
	struct tcp_mock first = self->mock, second = self->mock;
	struct header header;

	skip_on_stock();
	if (on(A))
		return;
	tcp_mock_adopt(&first);
	tcp_mock_adopt(&second);
	do
		header = tcp_mock_read(&first).header;
	while (header.destination_port != CONTROL_PORT);
	expect_one_path_and_nothing_else(header);
}

/* Stock's senders sleep until the answer comes. */
TEST_F(accepting, ctl_pings_are_answered_when_other_pings_are_not)
{
	skip_on_stock();
	if (on(A))
		sysctl_set("/proc/sys/net/rds/ping_enable", 0);
	meet();
	base_link_up(&self->mock);
}

/* The first stream after the restart is lost, with its unflagged message. */
TEST_F(accepting, sequence_numbers_after_our_restart_are_above_the_earlier_ones)
{
	struct tcp_mock *mock = &self->mock;
	struct sock *sock = &self->sock;

	skip_on_stock();
	base_link_up(mock);
	if (on(A)) {
		send_numbered(sock, 1, LEN);
		meet();
		sock_close(sock);
		tcp_module_unload();
		tcp_module_load();
		*sock = sock_like(sock);
		send_numbered(sock, 2, LEN);
		meet();
		return;
	}
	tcp_mock_expect(mock, 1, LEN);
	meet();
	meet();
	tcp_mock_adopt(mock);
	while (tcp_mock_read(mock).header.len != LEN)
		;
	tcp_abort(mock->fd);
	tcp_mock_adopt(mock);
	EXPECT_EQ(FLAG_RETRANSMITTED, tcp_mock_expect(mock, 2, LEN).flags);
}

/*
 * A stream that begins with a new message shows that the peer holds no older
 * one. So if an older sequence number is resent later, the peer has restarted.
 */
TEST_F(accepting, what_a_restarted_peer_resends_is_not_taken_for_a_duplicate)
{
	struct tcp_mock *mock = &self->mock;
	struct header resent = base_header(&self->sock, 1, 9);

	skip_on_stock();
	mock->sent = 100;
	for (int stream = 0; stream < 2; stream++) {
		if (on(A)) {
			hear(&self->sock, "old life");
		} else {
			tcp_mock_adopt(mock);
			tcp_mock_say(mock, "old life");
		}
		meet();
		if (on(B))
			tcp_abort(mock->fd);
	}
	if (on(A)) {
		hear(&self->sock, "restarted");
	} else {
		resent.flags = FLAG_RETRANSMITTED;
		tcp_mock_adopt(mock);
		tcp_mock_send(mock, resent, "restarted");
	}
}

/* The mock fails on any sequence number that is out of order, a control ping's included. */
TEST_F(either, what_is_resent_goes_ahead_of_every_new_sequence_number)
{
	struct tcp_mock *mock = &self->mock;

	skip_on_stock();
	mock->ignores_ctl_pings = true;
	base_link_up(mock);
	if (on(A)) {
		for (int i = 0; i < 3; i++)
			send_numbered(&self->sock, i, LEN);
		meet();
		send_numbered(&self->sock, 3, LEN);
		return;
	}
	tcp_mock_expect(mock, 0, LEN);
	tcp_abort(mock->fd);
	meet();
	tcp_mock_connect(mock);
	tcp_mock_send_ctl_ping(mock, 1);
	for (int i = 1; i < 4; i++)
		tcp_mock_expect(mock, i, LEN);
	EXPECT_GT(mock->duplicates, 0);
}

TEST_HARNESS_MAIN
