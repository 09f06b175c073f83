// SPDX-License-Identifier: GPL-2.0
/* Messages that cannot leave: the send buffer, and cancelling them. */
#include "lib/atomic.h"
#include "lib/interrupt.h"
#include "lib/local.h"

#define LIMIT (16 * KIB)

static void fill(const struct sock *sock)
{
	set_send_limit(sock, LIMIT);
	must(send_bytes(sock, pages(LIMIT), LIMIT, MSG_DONTWAIT));
	if (is_ready(sock, POLLOUT))
		fail("the send buffer is not full");
}

/* Stock has control pings of its own in the queue. They are empty. */
static size_t count_outgoing(void)
{
	const struct rds_info_message *messages;
	size_t count = info_read(RDS_INFO_SEND_MESSAGES, sizeof(*messages),
				 (const void **)&messages), ours = 0;

	while (count--)
		ours += messages[count].len > 0;
	return ours;
}

static int cancel_with(const struct sock *sock, union addr name, socklen_t len)
{
	struct sockaddr_storage storage = {};

	memcpy(&storage, &name, addr_len(name));
	return set_raw(sock->fd, RDS_CANCEL_SENT_TO, &storage, len);
}

TEST_F(stranded, a_message_is_taken_while_the_buffer_is_not_full)
{
	set_send_limit(&self->a, LIMIT);
	send_numbered(&self->a, 1, LIMIT - 1);
	say(&self->a, "");
	EXPECT_TRUE(is_ready(&self->a, POLLOUT));
	send_numbered(&self->a, 2, LIMIT);
	EXPECT_FALSE(is_ready(&self->a, POLLOUT));
	EXPECT_ERRNO(EAGAIN, send_bytes(&self->a, "", 0, 0));
	EXPECT_ERRNO(EINVAL, cookie_send(&self->a, 1));
	EXPECT_EQ(0, get_option(self->a.fd, SOL_SOCKET, SO_ERROR));
}

/* Stock before Linux 7.3 makes a send wait according to its port, 7 times in 8. */
TEST_F(stranded, a_blocking_send_does_not_wait_for_the_first_link)
{
	stock_never_gives("the sender its turn");
	for (int i = 0; i < 12; i++) {
		struct sock sock = sock_open(addr_at(self->a.name, 0));

		sock.to = self->a.to;
		EXPECT_ERRNO(0, send_bytes(&sock, "x", 1, 0));
	}
}

TEST_F(apart, a_blocking_send_ends_by_time_out_signal_or_cancel)
{
	pid_t sender;

	cable_cut(&self->cable);
	fill(&self->a);
	catch_interrupts(0);
	sender = start_sender(&self->a, "patient");
	interrupt(sender);
	EXPECT_EQ(EINTR, child_result(sender));

	set_timeout(self->a.fd, SO_SNDTIMEO, 20);
	EXPECT_ERRNO(ETIMEDOUT, send_bytes(&self->a, "x", 1, 0));

	set_timeout(self->a.fd, SO_SNDTIMEO, timeout_ms());
	sender = start_sender(&self->a, "patient");
	must(cancel_sent(&self->a));
	EXPECT_EQ(0, child_result(sender));
}

TEST_F(apart, an_ack_frees_the_buffer_although_nothing_was_read)
{
	cable_cut(&self->cable);
	fill(&self->a);
	cable_mend(&self->cable);
	wait_ready(&self->a, POLLOUT);
	wait_until(!has_nothing(&self->b));
}

TEST_F(stranded, cancel_takes_exactly_one_address_and_port)
{
	struct sock neighbour = sock_open(addr_at(self->a.name, 0));
	struct sock port_0 = sock_toward(&self->a, 0), other_host = self->a;

	neighbour.to = self->a.to;
	other_host.to = addr_at(self->a.name, addr_port(self->a.to));
	fill(&self->a);
	must(cancel_sent(&port_0));
	must(cancel_sent(&other_host));
	must(cancel_sent(&neighbour));
	EXPECT_FALSE(is_ready(&self->a, POLLOUT));
	must(cancel_sent(&self->a));
	EXPECT_TRUE(is_ready(&self->a, POLLOUT));
}

TEST_F(cabled, cancel_goes_by_the_length_if_there_is_no_family)
{
	union addr name = self->a.to;

	cable_cut(&self->cable);
	fill(&self->a);
	name.any.sa_family = AF_UNSPEC;
	must(set_raw(self->a.fd, RDS_CANCEL_SENT_TO, &name,
		     addr_len(self->a.to)));
	EXPECT_TRUE(is_ready(&self->a, POLLOUT));
}

TEST_F(stranded, cancel_finds_an_ipv4_address_in_a_large_buffer)
{
	fill(&self->a);
	must(cancel_with(&self->a, self->a.to, sizeof(struct sockaddr_storage)));
	EXPECT_TRUE(is_ready(&self->a, POLLOUT));
}

TEST_F(stranded, cancel_with_no_address_takes_everything)
{
	struct sock other_port = sock_toward(&self->a, 4000);

	must(send_bytes(&other_port, "x", 1, 0));
	fill(&self->a);
	must(cancel_with(&self->a, self->a.to, 0));
	EXPECT_EQ(0, count_outgoing());
}

TEST_F(stranded, all_that_asked_for_a_status_hears_of_the_cancel)
{
	struct transfer put = transfer_of(WRITE | RDS_RDMA_NOTIFY_ME, 1, "!", 1);
	struct atomic add = atomic_add(1, words(1), 1);

	put.token = 1;
	must(transfer_start(&self->a, put));
	must(send_reported(&self->a, "reported", 2));
	must(atomic_start(&self->a, add));
	must(set_option(self->a.fd, SOL_RDS, RDS_RECVERR, 1));
	say(&self->a, "a plain message has no status");
	add.args.user_token = 3;
	must(atomic_start(&self->a, add));
	EXPECT_TRUE(has_nothing(&self->a));

	must(cancel_sent(&self->a));
	for (int token = 1; token <= 3; token++)
		EXPECT_EQ(RDS_RDMA_CANCELED, transfer_status(&self->a, token));
	EXPECT_TRUE(has_nothing(&self->a));
}

TEST_F(stranded, close_with_a_linger_time_of_0_cancels)
{
	struct linger no_time = { 1, 0 };

	must(setsockopt(self->a.fd, SOL_SOCKET, SO_LINGER, &no_time, sizeof(no_time)));
	fill(&self->a);
	EXPECT_EQ(1, count_outgoing());
	sock_close(&self->a);
	EXPECT_EQ(0, count_outgoing());
}

TEST_HARNESS_MAIN
