// SPDX-License-Identifier: GPL-2.0
/* A receiver that does not read holds back its senders. */
#include <sys/epoll.h>

#include "lib/interrupt.h"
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
		must(send_bytes(from, pages(CHUNK), CHUNK, 0));
	/* Over a link, and on stock, delivery comes later. The answer follows it. */
	ping(from);
	if (error_of(try_send(from)) != ENOBUFS)
		fail("the port is not congested");
}

static void monitor(const struct sock *sock, bool on)
{
	must(set_option(sock->fd, SOL_RDS, RDS_CONG_MONITOR, on));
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

TEST_F(host, a_port_that_is_exactly_full_is_not_congested)
{
	set_receive_limit(&self->b, LIMIT);
	send_numbered(&self->a, 1, LIMIT);
	ping(&self->a);
	EXPECT_ERRNO(0, try_send(&self->a));
	ping(&self->a);
	EXPECT_ERRNO(ENOBUFS, try_send(&self->a));
}

TEST_F(host, a_larger_buffer_does_not_release_the_port_by_itself)
{
	congest(&self->a, &self->b);
	set_receive_limit(&self->b, 4 * LIMIT);
	EXPECT_ERRNO(ENOBUFS, try_send(&self->a));
	discard(&self->b, 1);
	EXPECT_ERRNO(0, try_send(&self->a));
}

TEST_F(host, it_is_the_receivers_address_that_is_congested)
{
	struct sock a = sock_open_on(RDS_TRANS_TCP, addr_parse("127.0.0.2", 0));
	struct sock b = sock_open_on(RDS_TRANS_TCP, addr_parse("127.0.0.3", 0));

	a.to = b.name;
	set_receive_limit(&b, CHUNK);
	send_numbered(&a, 1, LIMIT);
	wait_until(!has_nothing(&b));
	EXPECT_ERRNO(ENOBUFS, try_send(&a));
	a.to = addr_at(a.name, addr_port(b.name));
	EXPECT_ERRNO(0, try_send(&a));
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
	self->b = sock_like(&self->b);
	EXPECT_ERRNO(0, try_send(&self->a));
	hear(&self->b, "x");
}

TEST_F(apart, close_ends_the_congestion_over_a_link)
{
	pid_t sender;

	congest(&self->a, &self->b);
	sender = child_start();
	if (!sender) {
		sock_close(&self->b);
		_exit(error_of(send_bytes(&self->a, "x", 1, 0)));
	}
	child_wait_asleep(sender);
	sock_close(&self->b);
	EXPECT_EQ(0, child_result(sender));
}

TEST_F(apart, congestion_is_reported_before_a_full_send_buffer)
{
	struct sock other_port = sock_toward(&self->a, 1);

	congest(&self->a, &self->b);
	cable_cut(&self->cable);
	send_until_refused(&other_port, CHUNK);
	EXPECT_EQ(EAGAIN, errno);
	EXPECT_ERRNO(ENOBUFS, try_send(&self->a));
}

TEST_F(cabled, a_blocking_send_waits_for_the_reader)
{
	pid_t sender;

	congest(&self->a, &self->b);
	sender = start_sender(&self->a, "patient");
	discard(&self->b, TO_CONGEST);
	EXPECT_EQ(0, child_result(sender));
	hear(&self->b, "patient");
}

TEST_F(host, a_signal_interrupts_a_blocking_send)
{
	pid_t sender;

	congest(&self->a, &self->b);
	catch_interrupts(0);
	sender = start_sender(&self->a, "patient");
	interrupt(sender);
	EXPECT_EQ(EINTR, child_result(sender));
}

TEST_F(host, a_restarted_send_goes_when_the_reader_has_read)
{
	pid_t sender;

	congest(&self->a, &self->b);
	catch_interrupts(SA_RESTART);
	sender = start_sender(&self->a, "patient");
	interrupt(sender);
	discard(&self->b, TO_CONGEST);
	EXPECT_EQ(0, child_result(sender));
	hear(&self->b, "patient");
}

TEST_F(host, a_blocking_send_times_out)
{
	congest(&self->a, &self->b);
	set_timeout(self->a.fd, SO_SNDTIMEO, 20);
	stock_never_gives("ETIMEDOUT");
	EXPECT_ERRNO(ETIMEDOUT, send_bytes(&self->a, "x", 1, 0));
}

TEST_F(anywhere, the_monitor_names_the_released_port)
{
	uint64_t bit = RDS_CONG_MONITOR_MASK(addr_port(self->b.name));
	struct received got;

	monitor(&self->a, true);
	congest(&self->a, &self->b);
	EXPECT_FALSE(is_ready(&self->a, POLLIN));
	discard(&self->b, TO_RELEASE);
	wait_ready(&self->a, POLLIN);

	got = receive(&self->a, NULL, 0, MSG_DONTWAIT);
	EXPECT_EQ(0, got.len);
	EXPECT_EQ(0, got.from_len);
	EXPECT_EQ(bit, got.released_ports);
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_F(host, the_monitors_update_comes_between_statuses_and_messages)
{
	uint64_t cookie = share(&self->b, &self->a, pages(PAGE), PAGE, 0);
	struct transfer put;

	monitor(&self->a, true);
	congest(&self->a, &self->b);
	say(&self->b, "message");
	discard(&self->b, TO_CONGEST);
	put = transfer_of(WRITE | RDS_RDMA_NOTIFY_ME, cookie, "!", 1);
	must(transfer_start(&self->a, put));
	hear(&self->b, "done");
	ping(&self->b);
	EXPECT_TRUE(receive(&self->a, NULL, 0, 0).has_status);
	EXPECT_NE(0, receive(&self->a, NULL, 0, 0).released_ports);
	hear(&self->a, "message");
}

TEST_F(host, the_monitors_news_survives_a_peek_but_not_a_plain_recv)
{
	monitor(&self->a, true);
	congest(&self->a, &self->b);
	discard(&self->b, TO_RELEASE);
	for (int i = 0; i < 2; i++)
		ASSERT_NE(0, receive(&self->a, NULL, 0,
				     MSG_PEEK | MSG_DONTWAIT).released_ports);
	EXPECT_EQ(0, recv(self->a.fd, NULL, 0, MSG_DONTWAIT));
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_F(host, turning_the_monitor_off_drops_its_update)
{
	monitor(&self->a, true);
	congest(&self->a, &self->b);
	discard(&self->b, TO_RELEASE);
	monitor(&self->a, false);
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_F(host, turning_the_monitor_off_does_not_release_the_port)
{
	monitor(&self->b, true);
	congest(&self->a, &self->b);
	monitor(&self->b, false);
	EXPECT_ERRNO(ENOBUFS, try_send(&self->a));
}

TEST_F(host, without_the_monitor_a_release_raises_pollin_once)
{
	congest(&self->a, &self->b);
	discard(&self->b, TO_RELEASE);
	EXPECT_TRUE(is_ready(&self->a, POLLIN));
	EXPECT_FALSE(is_ready(&self->a, POLLIN));
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_F(apart, only_a_socket_that_was_refused_hears_of_a_release)
{
	struct sock bystander = sock_open(self->cable.low.addr);

	congest(&self->a, &self->b);
	discard(&self->b, TO_RELEASE);
	wait_ready(&self->a, POLLIN);
	EXPECT_FALSE(is_ready(&bystander, POLLIN));
}

TEST_F(host, a_release_wakes_a_poll_that_is_not_the_first)
{
	pid_t poller;

	congest(&self->a, &self->b);
	is_ready(&self->a, POLLIN);
	poller = start_poller(&self->a, POLLIN);
	discard(&self->b, TO_RELEASE);
	stock_never_gives("the poller its wake-up");
	EXPECT_EQ(0, child_result(poller));
}

static int watch(const struct sock *sock)
{
	struct epoll_event event = { .events = EPOLLIN };
	int epoll = must(epoll_create1(0));

	must(epoll_ctl(epoll, EPOLL_CTL_ADD, sock->fd, &event));
	return epoll;
}

static bool has_event(int epoll, int ms)
{
	struct epoll_event event;

	return must(epoll_wait(epoll, &event, 1, ms));
}

TEST_F(apart, epoll_shows_a_release_until_the_next_receive)
{
	int epoll = watch(&self->a);

	congest(&self->a, &self->b);
	ASSERT_FALSE(has_event(epoll, 0));
	discard(&self->b, TO_RELEASE);
	ASSERT_TRUE(has_event(epoll, timeout_unless_stock_ms()));
	EXPECT_TRUE(has_event(epoll, 0));
	EXPECT_ERRNO(EAGAIN, recv(self->a.fd, NULL, 0, MSG_DONTWAIT));
	EXPECT_FALSE(has_event(epoll, 0));
}

TEST_F(host, epoll_shows_an_earlier_release_until_the_next_send)
{
	int epoll;

	congest(&self->a, &self->b);
	discard(&self->b, TO_RELEASE);
	epoll = watch(&self->a);
	EXPECT_TRUE(has_event(epoll, 0));
	must(try_send(&self->a));
	EXPECT_FALSE(has_event(epoll, 0));
}

TEST_F(host, empty_messages_cannot_pile_up_for_ever)
{
	unsigned int many = 20000, sent = 0;
	struct sock a, b;

	open_two(RDS_TRANS_TCP, AF_INET, &a, &b);
	set_receive_limit(&b, 4 * KIB);
	while (sent < many && send_bytes(&a, "", 0, MSG_DONTWAIT) >= 0)
		sent++;
	ASSERT_LT(sent, many);
	ASSERT_EQ(ENOBUFS, errno);
	discard(&b, sent);
	EXPECT_TRUE(has_nothing(&b));
	EXPECT_ERRNO(0, try_send(&a));
}

TEST_HARNESS_MAIN
