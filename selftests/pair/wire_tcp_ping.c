// SPDX-License-Identifier: GPL-2.0
/* What a base peer's control pings make host a do on TCP: opening lanes, and generations. */
#include "lib/tcp_rig.h"

#define LEN 1000
#define OLD_LIFE 0x11223344
#define NEW_LIFE 0x55667788

/* Longer than a waits for a control ping before it opens spare streams. */
#define SPARES_MS 1000

static void skip_on_stock(void)
{
	skip_if_stock(A, "opens lanes and takes generations by other rules");
}

static int lane_of(int stream)
{
	union addr source;
	socklen_t len = sizeof(source);

	must(getpeername(stream, &source.any, &len));
	return addr_port(source) % LANES;
}

static void expect_no_spare(const struct tcp_mock *mock)
{
	if (tcp_has_input(mock->listener, SPARES_MS * slowness()))
		fail("a peer with one lane is offered a second stream");
}

TEST_F(dialling, a_peer_that_pings_gets_one_stream_even_after_a_dial_request)
{
	struct tcp_mock *mock = &self->mock;

	skip_on_stock();
	base_link_up(mock);
	if (on(A))
		return;
	close(tcp_dial(&self->sock));
	expect_no_spare(mock);
}

/* Stock 7.3 sends no control ping on the next stream while its last one is unanswered. */
TEST_F(dialling, a_peer_with_a_generation_gets_lane_0_and_no_spare_for_a_dial_request)
{
	struct tcp_mock *mock = &self->mock;

	skip_on_stock();
	mock->generation = OLD_LIFE;
	base_link_up(mock);
	if (on(A))
		return;
	tcp_abort(mock->fd);
	tcp_mock_answer(mock);
	EXPECT_EQ(0, lane_of(mock->fd));
	mock->ignores_ctl_pings = true;
	mock->expected = 0;
	tcp_mock_send_map(mock, pages(MAP_LEN));
	tcp_mock_receive_ctl_ping(mock);
	close(tcp_dial(&self->sock));
	expect_no_spare(mock);
}

/* The spares then stay unread, as on stock 7.3, which only the end of the link sets free. */
TEST_F(dialling, a_peer_that_does_not_ping_gets_each_lane_once_and_is_not_left_blocked)
{
	struct tcp_mock *mock = &self->mock;
	unsigned int lanes = 0;

	skip_on_stock();
	if (on(A))
		return;
	tcp_mock_adopt(mock);
	EXPECT_EQ(LANES - 1, lane_of(mock->fd));
	for (int i = 0; i < LANES - 1; i++)
		lanes |= 1 << lane_of(tcp_accept(mock->listener, &self->sock));
	EXPECT_EQ(0x7f, lanes);
	tcp_mock_serve_until_closed(mock);
}

/* An old peer is a stock 7.3 that knew this address before. Returns the spare that a opens. */
static int ping_as_old_peer(struct tcp_mock *mock)
{
	mock->generation = OLD_LIFE;
	mock->sent = 100;
	tcp_mock_adopt(mock);
	tcp_mock_send_ctl_ping(mock, LANES);
	return tcp_accept(mock->listener, mock->sock);
}

TEST_F(dialling, an_old_peer_with_one_lane_is_soon_freed_of_its_one_spare)
{
	struct tcp_mock *mock = &self->mock;
	int spare;

	skip_on_stock();
	if (on(A))
		return;
	spare = ping_as_old_peer(mock);
	if (!tcp_has_input(spare, 2 * SPARES_MS))
		fail("the spare is left open");
	tcp_mock_serve_until_closed(mock);
	tcp_mock_adopt(mock);
	EXPECT_EQ(0, lane_of(mock->fd));
	tcp_mock_receive_ctl_pong(mock);
	expect_no_spare(mock);
}

/* A control ping or pong would lower its count of lanes, and it would then take no more streams. */
static void expect_spares_first(struct tcp_mock *mock, int count)
{
	while (count--)
		tcp_accept(mock->listener, mock->sock);
	while (tcp_has_input(mock->fd, 0))
		if (tcp_mock_read(mock).header.flags != FLAG_MAP)
			fail("something is said before all lanes are open");
}

TEST_F(dialling, an_old_peer_that_takes_a_spare_gets_the_rest_before_any_answer)
{
	struct tcp_mock *mock = &self->mock, lane;

	skip_on_stock();
	if (on(A))
		return;
	lane = *mock;
	lane.fd = ping_as_old_peer(mock);
	tcp_mock_send_map(&lane, pages(MAP_LEN));
	expect_spares_first(mock, LANES - 2);
}

TEST_F(dialling, so_it_does_if_the_first_stream_breaks_meanwhile)
{
	struct tcp_mock *mock = &self->mock, lane;

	skip_on_stock();
	if (on(A))
		return;
	lane = *mock;
	lane.fd = ping_as_old_peer(mock);
	tcp_abort(mock->fd);
	/* The link is dialled again, and that stream is left waiting. */
	tcp_accept(mock->listener, &self->sock);
	tcp_mock_send_map(&lane, pages(MAP_LEN));
	expect_spares_first(&lane, LANES - 1);
}

/* Otherwise a restart just after first contact would go unnoticed. */
TEST_F(accepting, the_first_message_waits_until_the_generation_is_known)
{
	struct tcp_mock *mock = &self->mock;

	skip_on_stock();
	if (on(A))
		send_numbered(&self->sock, 1, LEN);
	meet();
	if (on(A))
		return;
	mock->generation = OLD_LIFE;
	tcp_mock_adopt(mock);
	tcp_mock_receive_ctl_ping(mock);
	tcp_mock_expect(mock, 1, LEN);
}

static uint32_t generation_on_new_stream(struct tcp_mock *mock)
{
	mock->their_generation = 0;
	tcp_mock_adopt(mock);
	tcp_mock_ctl_ping(mock, LANES);
	return mock->their_generation;
}

static void reload_tcp(struct sock *sock)
{
	sock_close(sock);
	tcp_module_unload();
	tcp_module_load();
	*sock = sock_like(sock);
}

TEST_F(accepting, our_generation_outlasts_a_stream_and_changes_with_a_restart)
{
	struct tcp_mock *mock = &self->mock;
	uint32_t first, later;

	skip_on_stock();
	if (on(A)) {
		meet();
		reload_tcp(&self->sock);
		meet();
		return;
	}
	mock->generation = OLD_LIFE;
	first = generation_on_new_stream(mock);
	EXPECT_NE(0, first);
	tcp_abort(mock->fd);
	EXPECT_EQ(first, generation_on_new_stream(mock));
	meet();
	meet();
	later = generation_on_new_stream(mock);
	EXPECT_NE(0, later);
	EXPECT_NE(first, later);
}

/* The mock knew another generation here, and the stream breaks just after it has learnt ours. */
TEST_F(accepting, announcing_a_restart_lets_no_duplicate_through)
{
	struct tcp_mock *mock = &self->mock;

	skip_on_stock();
	if (on(A)) {
		send_numbered(&self->sock, 1, LEN);
		meet();
		send_numbered(&self->sock, 2, LEN);
		return;
	}
	mock->generation = OLD_LIFE;
	mock->their_generation = 1;
	mock->ignores_ctl_pings = true;
	tcp_mock_adopt(mock);
	tcp_mock_expect(mock, 1, LEN);
	tcp_mock_ctl_ping(mock, 1);
	EXPECT_NE(1, mock->their_generation);
	tcp_mock_receive_ctl_pong(mock);
	tcp_abort(mock->fd);
	tcp_mock_adopt(mock);
	meet();
	tcp_mock_expect(mock, 2, LEN);
}

/* Leaves a with one message that the mock has read and not confirmed, and one never sent. */
static void break_with_one_unconfirmed(const struct sock *sock, struct tcp_mock *mock)
{
	skip_on_stock();
	mock->generation = OLD_LIFE;
	mock->ignores_ctl_pings = true;
	base_link_up(mock);
	if (on(A)) {
		send_numbered(sock, 1, LEN);
		meet();
		wait_until(!link_is_up(sock));
		send_numbered(sock, 2, LEN);
	} else {
		tcp_mock_expect(mock, 1, LEN);
		tcp_abort(mock->fd);
		mock->expected = 0;
		meet();
	}
	meet();
}

TEST_F(either, a_new_generation_gets_only_what_was_never_transmitted)
{
	struct tcp_mock *mock = &self->mock;

	break_with_one_unconfirmed(&self->sock, mock);
	if (on(A))
		return;
	mock->generation = NEW_LIFE;
	tcp_mock_adopt(mock);
	/* Stock's control ping comes a clock tick after its map, and not in the same segment. */
	sleep_ms(10);
	tcp_mock_send_ctl_ping(mock, LANES);
	tcp_mock_expect(mock, 2, LEN);
}

/* Stock 7.3 sends no control ping on a stream that a dial request has asked for. */
TEST_F(accepting, a_peer_that_does_not_say_its_generation_is_asked)
{
	struct tcp_mock *mock = &self->mock;

	break_with_one_unconfirmed(&self->sock, mock);
	if (on(A))
		return;
	mock->generation = NEW_LIFE;
	mock->ignores_ctl_pings = false;
	tcp_mock_adopt(mock);
	tcp_mock_expect(mock, 2, LEN);
}

TEST_F(either, the_same_generation_gets_everything_again)
{
	struct tcp_mock *mock = &self->mock;

	break_with_one_unconfirmed(&self->sock, mock);
	if (on(A))
		return;
	tcp_mock_adopt(mock);
	tcp_mock_send_ctl_ping(mock, LANES);
	tcp_mock_expect(mock, 1, LEN);
	tcp_mock_expect(mock, 2, LEN);
}

TEST_F(accepting, a_generation_that_does_not_come_holds_up_nothing_for_good)
{
	break_with_one_unconfirmed(&self->sock, &self->mock);
	if (on(A))
		return;
	tcp_mock_adopt(&self->mock);
	tcp_mock_expect(&self->mock, 1, LEN);
}

/* Both lives count from 1, so that the sequence numbers alone do not show the restart. */
TEST_F(accepting, what_a_new_generation_resends_is_no_duplicate)
{
	struct tcp_mock *mock = &self->mock;
	struct header ctl_ping = {
		.sequence = 1,
		.source_port = CONTROL_PORT,
		.flags = FLAG_RETRANSMITTED,
		.extensions = { EXTENSION_PATHS, 0, LANES, EXTENSION_GENERATION, 0, 0, 0, 2 },
	};
	struct header resent = base_header(&self->sock, 2, 8);

	skip_on_stock();
	mock->generation = 1;
	mock->ignores_ctl_pings = true;
	base_link_up(mock);
	if (on(A)) {
		hear(&self->sock, "old life");
		meet();
		hear(&self->sock, "new life");
		return;
	}
	tcp_mock_say(mock, "old life");
	meet();
	tcp_abort(mock->fd);
	tcp_mock_adopt(mock);
	resent.flags = FLAG_RETRANSMITTED;
	tcp_mock_send(mock, ctl_ping, "");
	tcp_mock_send(mock, resent, "new life");
}

TEST_HARNESS_MAIN
