// SPDX-License-Identifier: GPL-2.0
/* Host a watches b, which falls silent, reconnects and restarts. */
#include <sys/epoll.h>

#include "lib/pair.h"
#include "lib/report.h"

#define UP RDS_PEER_STATE_UP
#define DOWN RDS_PEER_STATE_DOWN
#define PROMISED_MS 5000
#define PEER_DOWN_MS "/proc/sys/net/rds/peer_down_ms"

static int protocol(void)
{
	return is_stock(B) ? 0 : RDS_PEER_EXTENDED;
}

/* Messages can flow a moment before the link counts as up; then the event follows soon. */
static struct sock watched_link(int transport, int family)
{
	struct sock sock;

	skip_if_stock(A, "has no peer events");
	sock = pair_link(transport, family);
	if (on(A)) {
		monitor_peers(&sock, true);
		expect_peer(&sock, UP, protocol());
	}
	meet();
	return sock;
}

PAIR_FIXTURE(watched, watched_link)
FIXTURE_VARIANT_ADD(watched, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(watched, tcp) { RDS_TRANS_TCP, AF_INET };

static void wait_in_epoll(const struct sock *sock)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll = must(epoll_create1(0));

	must(epoll_ctl(epoll, EPOLL_CTL_ADD, sock->fd, &event));
	if (must(epoll_wait(epoll, &event, 1, timeout_ms())) != 1)
		fail("epoll never woke");
	close(epoll);
}

TEST_F(watched, a_silent_host_is_down_in_time_and_up_again_by_itself)
{
	uint64_t began = now_ms();

	if (on(B))
		return;
	outage_begin(variant->transport);
	wait_in_epoll(&self->sock);
	expect_peer(&self->sock, DOWN, protocol());
	EXPECT_LT(now_ms() - began, PROMISED_MS * slowness());
	outage_end();
	expect_peer(&self->sock, UP, protocol());
}

TEST_F(watched, neither_a_pause_in_the_talk_nor_a_reconnect_gives_an_event)
{
	if (on(A)) {
		/* Stock can take longer than that over a new link. */
		if (!is_stock(B))
			break_link_here(&self->sock);
		sleep_ms(read_number(PEER_DOWN_MS) + 600);
		EXPECT_TRUE(has_no_event(&self->sock));
	}
	meet();
	EXPECT_TRUE(on(A) || has_nothing(&self->sock));
}

TEST_F(watched, a_restart_is_told_ahead_of_the_first_message_after_it)
{
	skip_if_stock(B, "cannot say that it has restarted");
	if (on(A))
		sysctl_set(PEER_DOWN_MS, 600000);
	restart(B, &self->sock, "");
	if (on(B)) {
		say(&self->sock, "back again");
		return;
	}
	expect_peer(&self->sock, UP, RDS_PEER_RESTARTED | RDS_PEER_EXTENDED);
	hear(&self->sock, "back again");
}

TEST_F(watched, unread_events_merge_and_a_restart_sticks)
{
	struct sock reader = self->sock;

	skip_if_stock(B, "cannot say that it has restarted");
	if (on(A)) {
		reader = sock_open_on(self->sock.transport, addr_at(self->sock.name, 0));
		reader.to = self->sock.to;
		monitor_peers(&reader, true);
	}
	restart(B, &self->sock, "");
	if (on(B))
		return;

	/* With nothing to send at either end, a finds out by itself. */
	while (!(peer_event(&reader).flags & RDS_PEER_RESTARTED))
		;
	sysctl_set(PEER_DOWN_MS, 1000);
	outage_begin(variant->transport);
	while (peer_event(&reader).state != DOWN)
		;
	expect_peer(&self->sock, DOWN, RDS_PEER_RESTARTED | RDS_PEER_EXTENDED);
	EXPECT_TRUE(has_no_event(&self->sock));
	outage_end();
	expect_peer(&reader, UP, RDS_PEER_EXTENDED);
}

TEST_F(on_rdma, a_socket_hears_only_of_its_own_lane_and_family)
{
	struct sock lane, v6;

	skip_if_stock(A, "has no peer events");
	lane = pair_open_lane(AF_INET, fresh_lane());
	v6 = pair_link(RDS_TRANS_IB, AF_INET6);
	if (on(A)) {
		monitor_peers(&lane, true);
		EXPECT_TRUE(has_nothing(&lane));
		monitor_peers(&v6, true);
		expect_peer(&v6, UP, protocol());
		say(&lane, "first on this lane");
		expect_peer(&lane, UP, protocol());
		EXPECT_TRUE(has_no_event(&v6));
	} else {
		hear(&lane, "first on this lane");
	}
}

TEST_HARNESS_MAIN
