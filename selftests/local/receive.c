// SPDX-License-Identifier: GPL-2.0
/* Receiving, and waiting to receive: recvmsg, poll and epoll. */
#include <sys/epoll.h>

#include "lib/interrupt.h"
#include "lib/local.h"

TEST_F(anywhere, an_empty_message_has_a_sender)
{
	struct received got;

	say(&self->a, "");
	got = hear(&self->b, "");
	EXPECT_EQ(addr_len(self->a.name), got.from_len);
	EXPECT_TRUE(addr_equal(self->a.name, got.from));
	EXPECT_EQ(0, got.flags);
}

TEST_F(anywhere, a_short_buffer_loses_the_rest)
{
	char start[4] = "";
	struct received got;

	say(&self->a, "too long");
	say(&self->a, "also too long");
	say(&self->a, "next");

	got = receive(&self->b, start, 3, 0);
	EXPECT_EQ(3, got.len);
	EXPECT_EQ(MSG_TRUNC, got.flags);
	EXPECT_STREQ("too", start);

	EXPECT_EQ(13, receive(&self->b, start, 3, MSG_TRUNC).len);
	EXPECT_STREQ("als", start);
	hear(&self->b, "next");
}

TEST_F(anywhere, peeking_leaves_the_message)
{
	char *data = pages(20000);

	send_numbered(&self->a, 7, 20000);
	EXPECT_EQ(20000, recv(self->b.fd, NULL, 0, MSG_PEEK | MSG_TRUNC));
	EXPECT_EQ(20000, recv(self->b.fd, data, 20000, MSG_PEEK));
	EXPECT_TRUE(has_pattern(data, 20000, 7));
	receive_numbered(&self->b, 7, 20000);
	EXPECT_TRUE(has_nothing(&self->b));
}

TEST_F(anywhere, a_message_is_scattered_over_the_vector)
{
	char *data = pages(10000);
	struct iovec parts[] = {
		{ data, 1 }, { NULL, 0 }, { data + 1, 4999 },
		{ data + 5000, 5000 },
	};
	struct msghdr msg = { .msg_iov = parts, .msg_iovlen = 4 };

	send_numbered(&self->a, 3, 9999);
	EXPECT_EQ(9999, recvmsg(self->b.fd, &msg, MSG_WAITALL));
	EXPECT_TRUE(has_pattern(data, 9999, 3));
	EXPECT_EQ(0, data[9999]);
}

TEST_F(host, read_and_recvmmsg_take_a_message_at_a_time)
{
	struct mmsghdr batch[3] = {};
	char text[16] = "";

	say(&self->a, "read");
	say(&self->a, "1");
	say(&self->a, "22");
	ping(&self->a);
	EXPECT_EQ(4, read(self->b.fd, text, sizeof(text)));
	EXPECT_STREQ("read", text);
	EXPECT_EQ(2, recvmmsg(self->b.fd, batch, ARRAY_SIZE(batch),
			      MSG_DONTWAIT | MSG_TRUNC, NULL));
	EXPECT_EQ(1, batch[0].msg_len);
	EXPECT_EQ(2, batch[1].msg_len);
}

TEST_F(anywhere, a_bad_buffer_keeps_the_message)
{
	char *short_by_one = pages(2 * PAGE) + 1;

	send_numbered(&self->a, 5, 2 * PAGE);
	EXPECT_ERRNO(EFAULT, recv(self->b.fd, bad_pointer(), 1, 0));
	EXPECT_ERRNO(EFAULT, recv(self->b.fd, short_by_one, 2 * PAGE, 0));
	receive_numbered(&self->b, 5, 2 * PAGE);
}

TEST_F(host, there_is_no_urgent_data_and_no_error_queue)
{
	char byte;

	say(&self->a, "ordinary");
	wait_until(!has_nothing(&self->b));
	EXPECT_EQ(0, recv(self->b.fd, &byte, 1, MSG_OOB));
	EXPECT_ERRNO(EAGAIN, recv(self->b.fd, &byte, 1, MSG_ERRQUEUE));
	hear(&self->b, "ordinary");
}

TEST_F(host, a_non_blocking_call_does_not_wait)
{
	EXPECT_ERRNO(EAGAIN, recv(self->b.fd, NULL, 0, MSG_DONTWAIT));
	EXPECT_ERRNO(EAGAIN, recv(self->unbound, NULL, 0, MSG_DONTWAIT));
	set_blocking(&self->b, false);
	EXPECT_ERRNO(EAGAIN, recv(self->b.fd, NULL, 0, 0));
}

TEST_F(host, a_blocking_call_times_out)
{
	uint64_t since = now_ms();

	set_timeout(self->b.fd, SO_RCVTIMEO, 50);
	EXPECT_ERRNO(ETIMEDOUT, recv(self->b.fd, NULL, 0, 0));
	EXPECT_GE(now_ms() - since, 35);
}

TEST_F(host, a_signal_interrupts_the_wait)
{
	pid_t reader;

	catch_interrupts(0);
	reader = start_reader(&self->b);
	interrupt(reader);
	EXPECT_EQ(EINTR, child_result(reader));
}

TEST_F(host, the_wait_can_be_restarted_although_it_has_a_time_out)
{
	pid_t reader;

	catch_interrupts(SA_RESTART);
	reader = start_reader(&self->b);
	interrupt(reader);
	say(&self->a, "after the signal");
	EXPECT_EQ(0, child_result(reader));
}

TEST_F(host, each_waiting_reader_gets_a_message_of_its_own)
{
	pid_t readers[3];
	int seen = 0;

	for (size_t i = 0; i < ARRAY_SIZE(readers); i++) {
		readers[i] = child_start();
		if (!readers[i])
			_exit(recv(self->b.fd, NULL, 0, MSG_TRUNC));
		child_wait_asleep(readers[i]);
	}
	say(&self->a, "22");
	say(&self->a, "4444");
	say(&self->a, "88888888");
	for (size_t i = 0; i < ARRAY_SIZE(readers); i++)
		seen |= child_result(readers[i]);
	EXPECT_EQ(2 | 4 | 8, seen);
}

TEST_F(local, poll_follows_the_queue)
{
	struct sock unbound = { .fd = sock_unbound() };

	/* With the monitor on, nothing but a message can raise POLLIN here. */
	must(set_option(self->b.fd, SOL_RDS, RDS_CONG_MONITOR, 1));
	EXPECT_TRUE(is_ready(&unbound, POLLOUT));
	EXPECT_TRUE(is_ready(&self->b, POLLOUT));
	EXPECT_TRUE(is_ready(&self->b, POLLWRNORM));
	EXPECT_FALSE(is_ready(&self->b, POLLIN));
	say(&self->a, "");
	wait_ready(&self->b, POLLIN);
	EXPECT_TRUE(is_ready(&self->b, POLLRDNORM));
	hear(&self->b, "");
	EXPECT_FALSE(is_ready(&self->b, POLLIN));
}

TEST_F(host, a_message_wakes_poll)
{
	pid_t poller;

	must(set_option(self->b.fd, SOL_RDS, RDS_CONG_MONITOR, 1));
	poller = start_poller(&self->b, POLLIN);
	say(&self->a, "wake up");
	EXPECT_EQ(0, child_result(poller));
}

TEST_F(anywhere, every_message_is_an_edge_for_epoll)
{
	struct epoll_event event = { .events = EPOLLIN | EPOLLET };
	int epoll = must(epoll_create1(0));

	must(set_option(self->b.fd, SOL_RDS, RDS_CONG_MONITOR, 1));
	must(epoll_ctl(epoll, EPOLL_CTL_ADD, self->b.fd, &event));
	for (int i = 0; i < 3; i++) {
		say(&self->a, "edge");
		ASSERT_EQ(1, epoll_wait(epoll, &event, 1, timeout_ms()));
		EXPECT_TRUE(event.events == EPOLLIN);
		EXPECT_EQ(0, epoll_wait(epoll, &event, 1, 0));
	}
}

TEST_HARNESS_MAIN
