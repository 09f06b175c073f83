// SPDX-License-Identifier: GPL-2.0
/* What sendmsg takes and what it refuses. A refused send leaves no trace. */
#include <sys/uio.h>

#include "lib/local.h"

TEST_F(anywhere, every_size_arrives_whole)
{
	set_receive_limit(&self->b, 4 * MIB);
	send_boundary_sizes(&self->a);
	receive_boundary_sizes(&self->b);
	EXPECT_TRUE(has_nothing(&self->b));
}

TEST_F(local, delivery_is_done_when_the_call_returns)
{
	/* No other case has made a connection on this lane. */
	if (variant->transport == RDS_TRANS_IB)
		sock_set_tos(&self->a, 202);
	say(&self->a, "last words");
	sock_close(&self->a);
	ASSERT_FALSE(has_nothing(&self->b));
	EXPECT_TRUE(addr_equal(self->a.name,
			       hear(&self->b, "last words").from));
}

TEST_F(anywhere, port_0_answers_pings)
{
	struct sock pinger = sock_toward(&self->a, 0);

	say(&pinger, "the payload is not echoed");
	EXPECT_TRUE(addr_equal(pinger.to, hear(&pinger, "").from));
}

TEST_F(host, another_address_of_this_host_answers_pings)
{
	struct sock sock = sock_open(addr_parse("127.0.0.2", 0));

	sock.to = addr_parse("127.0.0.3", 0);
	stock_never_gives("a pong");
	ping(&sock);
}

TEST_F(host, a_congested_port_gets_no_answer_to_its_ping)
{
	struct sock pinger = sock_toward(&self->a, 0);

	set_receive_limit(&self->a, 4 * KIB);
	send_numbered(&self->b, 1, 16 * KIB);
	say(&pinger, "");
	expect_no_trace(&self->a, &self->b);
	receive_numbered(&self->a, 1, 16 * KIB);
	expect_no_trace(&self->b, &self->a);
}

TEST_F(local, pings_can_be_turned_off)
{
	struct sock pinger = sock_toward(&self->a, 0);

	sysctl_set("/proc/sys/net/rds/ping_enable", 0);
	say(&pinger, "");
	expect_no_trace(&self->a, &self->b);
	expect_no_trace(&self->b, &self->a);
}

TEST_F(anywhere, nobody_hears_of_a_message_for_no_socket)
{
	struct sock reserved = sock_toward(&self->a, 1);

	sock_close(&self->b);
	say(&self->a, "to a closed port");
	say(&reserved, "to the reserved port");
	ping(&self->a);
	EXPECT_TRUE(has_nothing(&self->a));
	EXPECT_EQ(0, get_option(self->a.fd, SOL_SOCKET, SO_ERROR));
}

TEST_F(host, loopback_reaches_every_local_address)
{
	struct sock loop = sock_open(loopback_addr(AF_INET));

	loop.to = self->b.name;
	say(&loop, "from loopback");
	EXPECT_TRUE(addr_equal(loop.name,
			       hear(&self->b, "from loopback").from));
}

TEST_F(host, loopback_reaches_no_other_host)
{
	struct sock loop = sock_open(loopback_addr(AF_INET));

	loop.to = addr_at(host_addr(other_side(), AF_INET), 4000);
	EXPECT_ERRNO(ENETUNREACH, send_bytes(&loop, "x", 1, 0));
}

static union addr in_the_other_family(const struct sock *sock)
{
	int other = sock->name.any.sa_family == AF_INET ? AF_INET6 : AF_INET;

	return addr_at(addr_for(sock->transport, other), 4000);
}

TEST_F(local, families_do_not_mix)
{
	self->a.to = in_the_other_family(&self->a);
	EXPECT_ERRNO(EOPNOTSUPP, send_bytes(&self->a, "x", 1, 0));
}

TEST_F(host, families_do_not_mix_through_connect)
{
	struct sock loop = sock_open(loopback_addr(AF_INET));

	must(connect_to(loop.fd, in_the_other_family(&loop)));
	EXPECT_ERRNO(EOPNOTSUPP, send(loop.fd, "x", 1, 0));
}

TEST_F(host, both_ends_need_a_name)
{
	struct sock unbound = { .fd = self->unbound, .to = self->b.name };
	union addr to = self->b.name;

	EXPECT_ERRNO(ENOTCONN, send_bytes(&unbound, "x", 1, 0));
	EXPECT_ERRNO(ENOTCONN, send(self->a.fd, "x", 1, 0));
	EXPECT_ERRNO(EINVAL, sendto(self->a.fd, "x", 1, 0, &to.any, 15));
	to.any.sa_family = AF_UNIX;
	EXPECT_ERRNO(EINVAL, sendto(self->a.fd, "x", 1, 0, &to.any, 16));
	expect_no_trace(&self->a, &self->b);
}

TEST_F(host, flags_that_would_change_the_meaning_are_refused)
{
	static const int flags[] = {
		MSG_OOB, MSG_PEEK, MSG_DONTROUTE, MSG_TRUNC, MSG_WAITALL,
		MSG_CONFIRM, MSG_FASTOPEN,
	};

	for (size_t i = 0; i < ARRAY_SIZE(flags); i++) {
		EXPECT_ERRNO(EOPNOTSUPP, send_bytes(&self->a, "x", 1, flags[i]))
			TH_LOG("for flag %#x", flags[i]);
	}
	expect_no_trace(&self->a, &self->b);
}

/* Starts with everything wrong, and puts right one thing after another. */
TEST_F(host, errors_come_in_a_fixed_order)
{
	struct sock sock = { .fd = self->unbound };
	struct control unknown = {}, malformed = {}, dead_key = {};
	void *bad = bad_pointer();
	int flags = MSG_ZEROCOPY;

	control_add(&malformed, RDS_CMSG_RDMA_ARGS, "", 0);
	control_add(&unknown, 9999, "", 0);
	control_add(&dead_key, RDS_CMSG_RDMA_DEST, pages(8), 8);
	must(set_option(sock.fd, SOL_SOCKET, SO_ZEROCOPY, 1));
	sock.to = addr_parse("::", 4000);

	EXPECT_ERRNO(EOPNOTSUPP,
		     send_with(&sock, bad, 2 * MIB, &malformed, MSG_OOB));
	EXPECT_ERRNO(EINVAL, send_with(&sock, bad, 2 * MIB, &unknown, flags));
	sock.to = addr_parse("::1", 4000);
	EXPECT_ERRNO(ENOTCONN,
		     send_with(&sock, bad, 2 * MIB, &malformed, flags));
	must(bind_to(sock.fd, rdma_addr(AF_INET)));
	EXPECT_ERRNO(EOPNOTSUPP,
		     send_with(&sock, bad, 2 * MIB, &malformed, flags));
	sock.to = self->b.name;
	EXPECT_ERRNO(EINVAL, send_with(&sock, bad, 2 * MIB, &malformed, flags));
	EXPECT_ERRNO(EMSGSIZE, send_with(&sock, bad, 2 * MIB, &unknown, flags));
	EXPECT_ERRNO(EINVAL, send_with(&sock, bad, 1, &unknown, flags));
	EXPECT_ERRNO(EINVAL, send_with(&sock, bad, 1, &unknown, 0));
	EXPECT_ERRNO(EFAULT, send_with(&sock, bad, 1, &dead_key, 0));
	EXPECT_ERRNO(EINVAL, send_with(&sock, "x", 1, &dead_key, 0));
	expect_no_trace(&sock, &self->b);
}

TEST_F(host, write_sends_a_message)
{
	struct iovec parts[] = { { "ga", 2 }, { "", 0 }, { "thered", 6 } };

	must(connect_to(self->a.fd, self->b.name));
	ASSERT_EQ(7, write(self->a.fd, "written", 7));
	ASSERT_EQ(8, writev(self->a.fd, parts, ARRAY_SIZE(parts)));
	hear(&self->b, "written");
	hear(&self->b, "gathered");
}

TEST_F(host, sendmmsg_sends_every_message)
{
	struct iovec texts[] = { { "one", 3 }, { "two", 3 }, { "three", 5 } };
	struct mmsghdr batch[ARRAY_SIZE(texts)] = {};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		batch[i].msg_hdr = (struct msghdr){ .msg_iov = &texts[i],
						    .msg_iovlen = 1 };
	must(connect_to(self->a.fd, self->b.name));
	ASSERT_EQ(3, sendmmsg(self->a.fd, batch, ARRAY_SIZE(batch), 0));
	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		EXPECT_EQ(texts[i].iov_len, batch[i].msg_len);
		hear(&self->b, texts[i].iov_base);
	}
}

TEST_F(host, flags_that_change_nothing_are_ignored)
{
	ASSERT_EQ(5, send_bytes(&self->a, "quiet", 5, MSG_NOSIGNAL));
	ASSERT_EQ(5, send_bytes(&self->a, "whole", 5, MSG_EOR));
	hear(&self->b, "quiet");
	hear(&self->b, "whole");
}

TEST_F(local, a_message_must_fit_the_send_buffer_and_1_mib)
{
	char *data = pages(MIB + 1);

	set_send_limit(&self->a, 2 * MIB);
	EXPECT_ERRNO(EMSGSIZE, send_bytes(&self->a, data, MIB + 1, 0));
	set_send_limit(&self->a, 8 * KIB);
	EXPECT_ERRNO(EMSGSIZE, send_bytes(&self->a, data, 8 * KIB + 1, 0));
	send_numbered(&self->a, 1, 8 * KIB);
	receive_numbered(&self->b, 1, 8 * KIB);
}

TEST_F(anywhere, an_unreadable_payload_uses_up_no_space)
{
	char *short_by_one = pages(4 * PAGE) + 1;

	set_send_limit(&self->a, 4 * PAGE);
	EXPECT_ERRNO(EFAULT, send_bytes(&self->a, bad_pointer(), 1, 0));
	for (int i = 0; i < 3; i++)
		EXPECT_ERRNO(EFAULT,
			     send_bytes(&self->a, short_by_one, 4 * PAGE, 0));
	expect_no_trace(&self->a, &self->b);
}

TEST_HARNESS_MAIN
