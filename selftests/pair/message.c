// SPDX-License-Identifier: GPL-2.0
/* Messages between two hosts arrive whole, once and in order. */
#include "lib/pair.h"

TEST_F(pair, each_host_answers_pings)
{
	uint64_t pings = counter("recv_ping"), pongs = counter("send_pong");

	meet();
	ping(&self->sock);
	meet();
	EXPECT_GT(counter("recv_ping"), pings);
	EXPECT_GT(counter("send_pong"), pongs);
}

TEST_F(pair, every_size_arrives_whole)
{
	if (on(A))
		send_boundary_sizes(&self->sock);
	else
		receive_boundary_sizes(&self->sock);
}

TEST_F(pair, order_holds_in_both_directions_at_once)
{
	struct stream stream = stream_on(&self->sock, 6 * KIB);

	stream_exchange(&stream, scaled(200));
	greet(&self->sock);
}

TEST_F(linked, small_and_large_messages_keep_their_order)
{
	static const size_t sizes[] = { 8, 0, 300, 70 * KIB, 1, 1, 5000 };

	for (size_t i = 0; i < 6 * ARRAY_SIZE(sizes); i++) {
		if (on(A))
			send_numbered(&self->sock, i,
				      sizes[i % ARRAY_SIZE(sizes)]);
		else
			receive_numbered(&self->sock, i,
					 sizes[i % ARRAY_SIZE(sizes)]);
	}
}

TEST_F(linked, sockets_share_a_link_without_mixing)
{
	struct stream streams[5];
	struct sock socks[5];

	for (size_t i = 0; i < ARRAY_SIZE(socks); i++) {
		socks[i] = pair_open_beside(&self->sock);
		streams[i] = stream_on(&socks[i], 100 << i);
	}
	for (unsigned int round = 0; round < scaled(20); round++)
		for (size_t i = 0; i < ARRAY_SIZE(socks); i++)
			stream_send(&streams[i], 3);
	for (size_t i = 0; i < ARRAY_SIZE(socks); i++)
		stream_receive(&streams[i], 3 * scaled(20));
}

TEST_F(linked, processes_send_side_by_side)
{
	struct stream streams[3];
	struct sock socks[3];
	pid_t children[3];

	for (size_t i = 0; i < ARRAY_SIZE(socks); i++) {
		socks[i] = pair_open_beside(&self->sock);
		streams[i] = stream_on(&socks[i], 10 * KIB);
	}
	for (size_t i = 0; i < ARRAY_SIZE(socks); i++) {
		children[i] = child_start();
		if (!children[i]) {
			stream_exchange(&streams[i], scaled(50));
			_exit(0);
		}
	}
	for (size_t i = 0; i < ARRAY_SIZE(socks); i++)
		EXPECT_EQ(0, child_result(children[i]));
}

TEST_F(linked, a_message_for_no_socket_is_dropped_quietly)
{
	struct sock gone = pair_open_beside(&self->sock);
	uint64_t dropped = counter("recv_drop_no_sock");

	if (on(B))
		sock_close(&gone);
	meet();
	if (on(A)) {
		/* Twice the send buffer, so these must be acknowledged too. */
		set_send_limit(&gone, 8 * KIB);
		for (int i = 0; i < 4; i++)
			send_numbered(&gone, i, 4 * KIB);
	}
	greet(&self->sock);
	if (on(A)) {
		EXPECT_TRUE(has_nothing(&gone));
		EXPECT_EQ(0, get_option(gone.fd, SOL_SOCKET, SO_ERROR));
	} else {
		wait_until(counter("recv_drop_no_sock") >= dropped + 4);
		EXPECT_EQ(dropped + 4, counter("recv_drop_no_sock"));
	}
}

TEST_F(linked, what_is_sent_just_before_close_arrives)
{
	struct sock brief = pair_open_beside(&self->sock);
	struct stream stream = stream_on(&brief, KIB);

	skip_if_stock(A, "cancels what it has not yet transmitted");
	if (on(A)) {
		stream_send(&stream, 50);
		sock_close(&brief);
	} else {
		stream_receive(&stream, 50);
	}
}

TEST_F(linked, a_host_can_ignore_pings)
{
	struct sock pinger = sock_toward(&self->sock, 0);

	if (on(B))
		sysctl_set("/proc/sys/net/rds/ping_enable", 0);
	meet();
	if (on(A))
		say(&pinger, "");
	/* An answer would be heard ahead of the greeting. */
	greet(&self->sock);
}

TEST_F(linked, acks_free_the_send_buffer_before_anything_is_read)
{
	struct stream stream = stream_on(&self->sock, 4 * KIB);

	if (on(A)) {
		set_send_limit(&self->sock, 4 * KIB);
		stream_send(&stream, scaled(50));
		wait_ready(&self->sock, POLLOUT);
	}
	meet();
	if (on(B))
		stream_receive(&stream, scaled(50));
}

TEST_HARNESS_MAIN
