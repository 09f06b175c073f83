// SPDX-License-Identifier: GPL-2.0
/* Flow control as it shows on the wire of both transports: the window, and the two maps. */
#include <arpa/inet.h>
#include <inttypes.h>

#include "lib/ctl.h"
#include "lib/ext_rig.h"

/* Each of these messages takes a page of the window. */
#define LEN (PAGE - MESSAGE_WEIGHT)
#define FITTING(window) ((window) / PAGE)

/* On TCP a backlog of under 32 KiB waits for an ack, whatever the window. This is more. */
#define BACKLOG_MESSAGES 16
#define FRAME_CREDITS 128
#define STREAM_MESSAGES 512
/* This is ample for the mock's receive buffer, TCP's last skb and the link's batch. */
#define UNSENT_SLACK (512 * KIB)

static void send_many(const struct sock *sock, unsigned int count)
{
	set_send_limit(sock, MIB);
	for (unsigned int i = 0; i < count; i++)
		send_numbered(sock, i, LEN);
}

static struct header expect_numbered(struct ext_mock *mock, uint64_t number)
{
	return base_check_numbered(mock->sock, ext_mock_receive(mock), number, LEN);
}

/* What the mock has had from send_many(). */
struct arrivals {
	unsigned int count;
	struct header headers[256];
};

static void expect_just(struct ext_mock *mock, struct arrivals *got, unsigned int more)
{
	for (; more; more--, got->count++)
		got->headers[got->count] = expect_numbered(mock, got->count);
	ext_mock_expect_nothing(mock);
}

static void expect_any(struct ext_mock *mock, struct arrivals *got, unsigned int more)
{
	while (more--)
		got->headers[got->count++] = ext_mock_receive(mock).header;
	ext_mock_expect_nothing(mock);
}

/* Acknowledges all but the last @left. */
static void open_window(struct ext_mock *mock, const struct arrivals *got, unsigned int left,
			uint32_t window)
{
	mock->ack.window = window;
	ext_mock_ack(mock, got->headers[got->count - left - 1].sequence);
}

TEST_F(ext, the_window_stops_the_sender_and_each_ack_replaces_it)
{
	struct ext_mock *mock = &self->mock;
	struct arrivals got = {};
	int flags = 0;

	ext_link_up(mock);
	if (on(A)) {
		send_many(&self->sock, 200);
		meet();
		return;
	}
	meet();
	expect_just(mock, &got, FITTING(FIRST_WINDOW));
	for (unsigned int i = 0; i <= got.count / 2; i++)
		flags |= got.headers[i].flags;
	EXPECT_EQ(FLAG_ACK_REQUIRED, flags);

	announce("a smaller window");
	open_window(mock, &got, 0, 128 * KIB);
	expect_just(mock, &got, FITTING(128 * KIB));

	announce("an ack of only some");
	open_window(mock, &got, FITTING(128 * KIB) - 5, 128 * KIB);
	expect_just(mock, &got, 5);

	announce("a window below the least");
	open_window(mock, &got, 0, 1);
	expect_just(mock, &got, FITTING(LEAST_WINDOW));

	announce("a last byte lets a whole message start");
	open_window(mock, &got, 0, LEAST_WINDOW + 1);
	expect_just(mock, &got, FITTING(LEAST_WINDOW) + 1);
}

/* The acks for the first port say nothing of the room that the second has. */
TEST_F(ext, a_stream_that_turns_to_another_port_starts_with_the_first_window)
{
	struct sock second = sock_toward(&self->sock, addr_port(self->sock.to) + 1);
	struct ext_mock *mock = &self->mock;
	struct arrivals got = {};

	ext_link_up(mock);
	if (on(A)) {
		send_many(&self->sock, 8);
		send_many(&second, 200);
		meet();
		return;
	}
	meet();
	expect_any(mock, &got, FITTING(FIRST_WINDOW));
	open_window(mock, &got, got.count - 4, 4 * MIB);
	expect_any(mock, &got, 4);

	announce("an ack for the second port");
	open_window(mock, &got, 0, 4 * MIB);
	expect_any(mock, &got, 208 - got.count);
}

/* Each message has a frame to itself, since the next is sent only when it has arrived. Heartbeats
 * take frames too, and are left to use up the last few.
 */
TEST_F(ext_rdma, small_frames_take_only_so_many_receive_buffers)
{
	struct ext_mock *mock = &self->mock;
	struct header last = {};
	uint64_t first = 0;
	int flags = 0;
	bool more;

	ext_link_up(mock);
	do {
		if (on(A))
			say(&self->sock, "alone");
		else
			last = ext_mock_hear(mock, "alone");
		flags |= last.flags;
		if (on(A) && !first)
			first = counter("send_frames");
		more = on(A) && counter("send_frames") - first < FRAME_CREDITS - 8;
	} while (swap(more) || more);

	if (on(A)) {
		wait_until(counter("send_frames") - first >= FRAME_CREDITS);
		say(&self->sock, "held");
		meet();
		return;
	}
	meet();
	EXPECT_EQ(FLAG_ACK_REQUIRED, flags);
	ext_mock_expect_nothing(mock);
	ext_mock_ack(mock, last.sequence);
	ext_mock_hear(mock, "held");
}

/* The window has room for the whole stream, so only pacing can hold any of it back. A stream
 * begins like a request, and so the real one comes after its first messages.
 */
TEST_F(ext_rdma, a_request_passes_a_stream_on_a_link_that_has_had_one)
{
	struct sock streamer = pair_open_beside(&self->sock);
	struct ext_mock *mock = &self->mock;

	ext_link_up(mock);
	if (on(A)) {
		send_many(&streamer, 3);
		say(&self->sock, "first");
		sleep_ms(50);
		send_many(&streamer, FITTING(FIRST_WINDOW) * 3 / 4);
		meet();
		meet();
		say(&self->sock, "second");
	} else {
		meet();
		for (unsigned int i = 0; i < 1 + FITTING(128 * KIB); i++)
			ext_mock_receive(mock);
		ext_mock_expect_nothing(mock);
		meet();
		ext_mock_hear(mock, "second");
	}
	meet();
}

static void send_maps(struct ext_mock *mock, int congested, int full)
{
	struct frame *records = frame_new();

	add_map(records, 0, congested);
	add_map(records, MAP_OF_FULL, full);
	ext_mock_send(mock, records);
}

/*
 * A shut window keeps a's messages queued until the mock has called its port full. The message
 * for another port, which was queued behind them, must then be the only one to come.
 */
static void hold_a_backlog(struct ext_mock *mock)
{
	struct sock other = sock_toward(mock->sock, MOCK_PORT + 1);
	uint64_t held = on(A) ? counter("send_held") : 0;
	int port = addr_port(mock->sock->name);
	struct arrivals got = {};

	ext_link_up(mock);
	if (on(A)) {
		send_many(mock->sock, FITTING(FIRST_WINDOW) + BACKLOG_MESSAGES);
		say(&other, "for another port");
		meet();
		wait_until(counter("send_held") > held);
	} else {
		meet();
		expect_just(mock, &got, FITTING(FIRST_WINDOW));
		send_maps(mock, port, port);
		ext_mock_expect_nothing(mock);
		open_window(mock, &got, 0, FIRST_WINDOW);
		ext_mock_ack(mock, ext_mock_hear(mock, "for another port").sequence);
		ext_mock_expect_nothing(mock);
	}
	meet();
}

/* Its sequence numbers must be above @last, which the message that passed it had. */
static void expect_the_backlog(struct ext_mock *mock, uint64_t last)
{
	for (unsigned int i = 0; i < BACKLOG_MESSAGES; i++) {
		struct header header = expect_numbered(mock, FITTING(FIRST_WINDOW) + i);

		if (header.sequence <= last || header.flags & FLAG_RETRANSMITTED)
			fail("held message %u does not go as a new one", i);
		last = header.sequence;
		ext_mock_ack(mock, last);
	}
	ext_mock_expect_nothing(mock);
}

TEST_F(ext, the_messages_for_a_full_port_are_held_until_it_clears)
{
	struct ext_mock *mock = &self->mock;

	hold_a_backlog(mock);
	if (on(A))
		return;
	/* A port that is only congested holds nothing back. */
	send_maps(mock, addr_port(self->sock.name), 0);
	expect_the_backlog(mock, mock->ack.number);
	send_maps(mock, 0, 0);
	ext_mock_expect_nothing(mock);
}

TEST_F(ext, a_link_that_starts_without_full_ports_releases_what_was_held)
{
	struct ext_mock *mock = &self->mock;

	hold_a_backlog(mock);
	if (on(A))
		return;
	mock->ours.delivered = mock->ack.number;
	ext_mock_relink(mock);
	expect_the_backlog(mock, mock->ours.delivered);
}

#define BUFFER (64 * KIB)
#define CHUNK (8 * KIB)

static void feed(struct ext_mock *mock, size_t bytes)
{
	const char *chunk = memset(pages(CHUNK + 1), 'x', CHUNK);

	for (size_t i = 0; i < bytes / CHUNK; i++)
		ext_mock_say(mock, chunk);
	ext_mock_expect_nothing(mock);
}

static bool is_full(struct ext_mock *mock)
{
	ext_mock_expect_nothing(mock);
	return map_has_port(mock->full, addr_port(mock->sock->to));
}

TEST_F(ext, a_port_is_full_from_1_mib_past_its_buffer_until_it_is_back_at_it)
{
	struct ext_mock *mock = &self->mock;
	int port = addr_port(self->sock.to);

	if (on(A))
		set_receive_limit(&self->sock, BUFFER);
	meet();
	ext_link_up(mock);
	if (on(A)) {
		meet();
		discard(&self->sock, MIB / CHUNK - 1);
		meet();
		meet();
		discard(&self->sock, 1);
		return;
	}
	feed(mock, BUFFER + MIB - CHUNK);
	EXPECT_FALSE(is_full(mock));
	EXPECT_TRUE(map_has_port(mock->congested, port));
	feed(mock, CHUNK);
	EXPECT_TRUE(is_full(mock));
	EXPECT_EQ(LEAST_WINDOW, mock->their_ack.window);

	announce("the next link says so too");
	ext_mock_relink(mock);
	EXPECT_TRUE(is_full(mock));

	announce("one message more than the buffer is left");
	meet();
	meet();
	EXPECT_TRUE(is_full(mock));
	meet();
	wait_until(!is_full(mock));
	EXPECT_TRUE(map_has_port(mock->congested, port));
}

static void remove_route(const char *unused, long host)
{
	run("ip route del %s", inet_ntoa((struct in_addr){ host }));
}

/*
 * TCP's pacing rate is a percentage of its congestion window for each round trip. With this huge
 * window, 1000% makes any link look fast, and 0% makes it look slow.
 */
static void set_pacing_ratio(const struct sock *sock, long percent)
{
	run("ip route add %s dev %s initcwnd 10000 congctl reno rto_min 2s",
	    inet_ntoa(sock->to.v4.sin_addr), getenv("RDS_IFACE"));
	undo_later(remove_route, NULL, sock->to.v4.sin_addr.s_addr);
	sysctl_set("/proc/sys/net/ipv4/tcp_pacing_ss_ratio", percent);
	sysctl_set("/proc/sys/net/ipv4/tcp_pacing_ca_ratio", percent);
}

static uint64_t bytes_given_to_tcp(const struct sock *sock)
{
	return (STREAM_MESSAGES - member(peer_of(sock), "unsent")) * PAGE;
}

/*
 * The mock's window allows the whole stream, but the mock stops reading. So TCP must take about
 * @limit of the stream, and the rest must stay in its flow.
 */
static void expect_unsent_limit(struct ext_mock *mock, long pacing_ratio, size_t limit)
{
	const struct sock *sock = mock->sock;
	struct arrivals got = {};

	if (on(A))
		set_pacing_ratio(sock, pacing_ratio);
	meet();
	ext_link_up(mock);
	if (on(A)) {
		send_many(sock, 2);
	} else {
		must(set_option(mock->tcp->fd, SOL_SOCKET, SO_RCVBUF, 64 * KIB));
		expect_just(mock, &got, 2);
		open_window(mock, &got, 1, 4 * MIB);
		ext_mock_expect_nothing(mock);
	}
	meet();
	if (on(A)) {
		set_send_limit(sock, 4 * MIB);
		for (unsigned int i = 0; i < STREAM_MESSAGES; i++)
			send_numbered(sock, i, LEN);
		wait_until(bytes_given_to_tcp(sock) >= limit);
		sleep_ms(200);
		if (bytes_given_to_tcp(sock) > limit + UNSENT_SLACK)
			fail("TCP has taken %" PRIu64 " bytes", bytes_given_to_tcp(sock));
	}
	meet();
}

TEST_F(ext_accepting, a_slow_link_gives_tcp_128_kib_of_a_stream)
{
	expect_unsent_limit(&self->mock, 0, 128 * KIB);
}

TEST_F(ext_accepting, a_fast_link_gives_tcp_1_mib_of_a_stream)
{
	expect_unsent_limit(&self->mock, 1000, MIB);
}

TEST_HARNESS_MAIN
