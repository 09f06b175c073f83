// SPDX-License-Identifier: GPL-2.0
/* The send buffer of a socket that sends to several hosts, and what poll() says of it. */
#include <arpa/inet.h>
#include <sys/epoll.h>

#include "lib/cookie.h"
#include "lib/full.h"
#include "lib/interrupt.h"
#include "lib/local.h"

/* Routed to b, which forwards nothing, so no packet leaves the two namespaces. */
#define ABSENT "198.19.0.0"
#define LIMIT (16 * KIB)
#define RETRY_MS 100
#define PINNED_MIB 64

static struct sock toward_absent(const struct sock *sock, unsigned int host)
{
	struct sock same = *sock;

	run("ip route replace " ABSENT "/16 via %s", inet_ntoa(sock->to.v4.sin_addr));
	same.to = addr_parse(ABSENT, 4000);
	same.to.v4.sin_addr.s_addr |= htonl(host + 1);
	return same;
}

static ssize_t send_byte(const struct sock *sock)
{
	return send_bytes(sock, "x", 1, MSG_DONTWAIT);
}

static void expect_refusal(const struct sock *sock)
{
	if (error_of(send_byte(sock)) != EAGAIN)
		fail("the send buffer is not full for that host");
}

static void fill(const struct sock *sock)
{
	set_send_limit(sock, LIMIT);
	must(send_bytes(sock, pages(LIMIT), LIMIT, MSG_DONTWAIT));
	expect_refusal(sock);
}

TEST_F(apart, an_absent_host_holds_up_no_message_for_another)
{
	struct sock absent = toward_absent(&self->a, 0);

	fill(&absent);
	ASSERT_EQ(0, error_of(send_byte(&self->a)));
	hear(&self->b, "x");
	expect_refusal(&absent);
}

static void skip_on_stock(void)
{
	skip_if_stock(this_side(), "has one send buffer for all hosts");
}

TEST_F(apart, nor_one_for_this_host)
{
	struct sock absent = toward_absent(&self->a, 0), here = self->a;

	skip_on_stock();
	fill(&absent);
	here.to = here.name;
	must(send_byte(&here));
	hear(&here, "x");
}

TEST_F(apart, nor_do_the_pages_of_its_transfers)
{
	struct transfer put = transfer_of(WRITE, 1, pages(MIB), MIB);
	struct sock absent = toward_absent(&self->a, 0);

	skip_on_stock();
	for (int i = 0; i < PINNED_MIB; i++)
		must(transfer_start(&absent, put));
	expect_refusal(&absent);
	must(send_byte(&self->a));
	hear(&self->b, "x");
}

TEST_F(apart, all_hosts_together_have_a_bound)
{
	struct sock absent = toward_absent(&self->a, 0);
	pid_t sender;

	skip_on_stock();
	for (int i = 0; i < SEND_BUFFER_HOSTS; i++) {
		absent.to.v4.sin_addr.s_addr += htonl(1);
		fill(&absent);
	}
	expect_refusal(&self->a);
	sleep_ms(2 * RETRY_MS);
	EXPECT_FALSE(is_ready(&self->a, POLLOUT));

	sender = start_sender(&self->a, "patient");
	must(cancel_sent(&absent));
	EXPECT_EQ(0, child_result(sender));
	hear(&self->b, "patient");
}

TEST_F(apart, a_blocking_send_waits_only_for_its_own_host)
{
	struct sock absent = toward_absent(&self->a, 0);
	pid_t sender;

	skip_on_stock();
	cable_cut(&self->cable);
	fill(&self->a);
	sender = start_sender(&self->a, "patient");
	fill(&absent);
	cable_mend(&self->cable);
	EXPECT_EQ(0, child_result(sender));
	discard(&self->b, 1);
	hear(&self->b, "patient");
}

/* Uses up the retry that is due, so that none is for a while. */
static void take_retry(const struct sock *full)
{
	wait_ready(full, POLLOUT);
	expect_refusal(full);
}

TEST_F(apart, room_for_a_host_that_was_full_is_reported_at_once)
{
	struct sock first = toward_absent(&self->a, 0), second = toward_absent(&self->a, 1);

	skip_on_stock();
	fill(&first);
	fill(&second);
	take_retry(&second);
	must(cancel_sent(&first));
	EXPECT_TRUE(is_ready(&self->a, POLLOUT));
}

#define ROUNDS 5

/* The loop has other hosts to try, so it must be woken, but only the clock may do that. */
static void run_event_loop(const struct sock *live, uint32_t events)
{
	struct sock absent = toward_absent(live, 0);
	struct epoll_event event = { .events = events };
	int epoll = must(epoll_create1(0));
	uint64_t since;

	skip_on_stock();
	fill(&absent);
	take_retry(&absent);
	must(epoll_ctl(epoll, EPOLL_CTL_ADD, live->fd, &event));
	since = now_ms();
	for (int i = 0; i < ROUNDS; i++) {
		if (must(epoll_wait(epoll, &event, 1, timeout_ms())) != 1)
			fail("the loop sleeps for ever");
		expect_refusal(&absent);
	}
	if (now_ms() - since < (ROUNDS - 2) * RETRY_MS)
		fail("the loop spins");
}

TEST_F(apart, a_loop_that_waits_for_a_full_host_neither_spins_nor_sleeps_for_ever)
{
	run_event_loop(&self->a, EPOLLOUT);
}

TEST_F(apart, nor_does_one_that_is_edge_triggered)
{
	run_event_loop(&self->a, EPOLLOUT | EPOLLET);
}

TEST_F(apart, refused_sends_do_not_put_off_the_retry)
{
	struct sock absent = toward_absent(&self->a, 0);

	skip_on_stock();
	fill(&absent);
	take_retry(&absent);
	for (uint64_t since = now_ms(); !is_ready(&absent, POLLOUT); expect_refusal(&absent))
		wait_a_little(since, "the socket is writable");
}

TEST_F(apart, a_loop_that_waits_for_the_first_host_is_woken_by_a_send_to_a_second)
{
	struct sock live = sock_open(addr_at(self->a.name, 0)), absent;
	struct epoll_event event = { .events = EPOLLOUT };
	int epoll = must(epoll_create1(0));

	skip_on_stock();
	live.to = self->a.to;
	absent = toward_absent(&live, 0);
	fill(&absent);
	must(epoll_ctl(epoll, EPOLL_CTL_ADD, absent.fd, &event));
	ASSERT_EQ(0, epoll_wait(epoll, &event, 1, 0));
	must(send_byte(&live));
	EXPECT_EQ(1, epoll_wait(epoll, &event, 1, timeout_ms()));
}

TEST_F(stranded, a_socket_with_one_host_is_not_writable_while_that_is_full)
{
	fill(&self->a);
	sleep_ms(2 * RETRY_MS);
	EXPECT_FALSE(is_ready(&self->a, POLLOUT));
}

TEST_HARNESS_MAIN
