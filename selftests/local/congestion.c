// SPDX-License-Identifier: GPL-2.0
/* A receiver on the same host that does not read holds back its senders. */
#include <sys/epoll.h>

#include "lib/local.h"

/* Large, so that the kernel's overhead for each message changes no count. */
#define CHUNK (16 * KIB)
#define LIMIT (4 * CHUNK)

/* The fifth chunk exceeds the limit; with one left it is below half. */
#define TO_CONGEST 5
#define TO_RELEASE 4

static ssize_t try_send(const struct sock *sock)
{
	return send_bytes(sock, "x", 1, MSG_DONTWAIT);
}

static void congest(const struct sock *from, const struct sock *to)
{
	set_receive_limit(to, LIMIT);
	for (int i = 0; i < TO_CONGEST; i++)
		must(send_bytes(from, pages(CHUNK), CHUNK, MSG_DONTWAIT));
	/* Stock delivers later; the answer shows that it has. */
	if (is_stock(this_side()))
		ping(from);
	if (error_of(try_send(from)) != ENOBUFS)
		fail("the port is not congested");
}

TEST_F(local, a_port_is_congested_until_half_is_read)
{
	congest(&self->a, &self->b);
	EXPECT_TRUE(is_ready(&self->a, POLLOUT));
	discard(&self->b, TO_RELEASE - 1);
	EXPECT_ERRNO(ENOBUFS, try_send(&self->a));
	discard(&self->b, 1);
	EXPECT_ERRNO(0, try_send(&self->a));
}

TEST_F(host, only_that_port_is_held_but_for_every_sender)
{
	struct sock other = sock_open(loopback_addr(AF_INET));

	congest(&self->a, &self->b);
	other.to = self->b.name;
	EXPECT_ERRNO(ENOBUFS, try_send(&other));
	other.to = self->a.name;
	say(&other, "flows");
	hear(&self->a, "flows");
}

TEST_F(host, close_ends_the_congestion)
{
	congest(&self->a, &self->b);
	sock_close(&self->b);
	self->b = sock_open(self->b.name);
	EXPECT_ERRNO(0, try_send(&self->a));
	hear(&self->b, "x");
}

TEST_F(host, a_blocking_send_waits_for_the_reader)
{
	pid_t sender;

	congest(&self->a, &self->b);
	sender = child_start();
	if (!sender)
		_exit(error_of(send_bytes(&self->a, "patient", 7, 0)));
	child_wait_asleep(sender);
	discard(&self->b, TO_CONGEST);
	EXPECT_EQ(0, child_result(sender));
	hear(&self->b, "patient");
}

TEST_F(host, a_blocking_send_times_out)
{
	skip_if_stock(this_side(), "ignores the time-out here");
	congest(&self->a, &self->b);
	set_timeout(self->a.fd, SO_SNDTIMEO, 50);
	EXPECT_ERRNO(ETIMEDOUT, send_bytes(&self->a, "x", 1, 0));
}

TEST_F(host, the_monitor_names_the_released_port)
{
	uint64_t bit = RDS_CONG_MONITOR_MASK(addr_port(self->b.name));
	struct received got;

	must(set_option(self->a.fd, SOL_RDS, RDS_CONG_MONITOR, 1));
	congest(&self->a, &self->b);
	EXPECT_FALSE(is_ready(&self->a, POLLIN));
	discard(&self->b, TO_RELEASE);
	wait_ready(&self->a, POLLIN);

	EXPECT_EQ(bit, receive(&self->a, NULL, 0, MSG_PEEK).released_ports);
	got = receive(&self->a, NULL, 0, MSG_DONTWAIT);
	EXPECT_EQ(0, got.len);
	EXPECT_EQ(0, got.from_len);
	EXPECT_EQ(bit, got.released_ports);
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_F(host, turning_the_monitor_off_drops_its_news)
{
	must(set_option(self->a.fd, SOL_RDS, RDS_CONG_MONITOR, 1));
	congest(&self->a, &self->b);
	discard(&self->b, TO_RELEASE);
	must(set_option(self->a.fd, SOL_RDS, RDS_CONG_MONITOR, 0));
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_F(host, turning_the_monitor_off_does_not_release_the_port)
{
	must(set_option(self->b.fd, SOL_RDS, RDS_CONG_MONITOR, 1));
	congest(&self->a, &self->b);
	must(set_option(self->b.fd, SOL_RDS, RDS_CONG_MONITOR, 0));
	EXPECT_ERRNO(ENOBUFS, try_send(&self->a));
}

TEST_F(host, without_the_monitor_a_release_wakes_epoll_once)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = must(epoll_create1(0));

	must(epoll_ctl(epoll, EPOLL_CTL_ADD, self->a.fd, &event));
	congest(&self->a, &self->b);
	EXPECT_EQ(0, epoll_wait(epoll, &event, 1, 0));
	discard(&self->b, TO_RELEASE);
	EXPECT_EQ(1, epoll_wait(epoll, &event, 1, patience_ms()));
	EXPECT_TRUE(has_nothing(&self->a));
	EXPECT_EQ(0, epoll_wait(epoll, &event, 1, 0));
}

TEST_F(host, empty_messages_cannot_pile_up_for_ever)
{
	unsigned int sent;

	set_receive_limit(&self->b, 4 * KIB);
	sent = send_until_refused(&self->a, 0);
	ASSERT_EQ(ENOBUFS, errno);
	discard(&self->b, sent);
	EXPECT_TRUE(has_nothing(&self->b));
	EXPECT_ERRNO(0, try_send(&self->a));
}

TEST_HARNESS_MAIN
