// SPDX-License-Identifier: GPL-2.0
/* What sendmsg takes and what it refuses. A refused send leaves no trace. */
#include <sys/uio.h>

#include "lib/local.h"

static const char zeros[128];

static void expect_no_trace(const struct sock *from, const struct sock *to)
{
	say(from, "the first to arrive");
	hear(to, "the first to arrive");
}

TEST_F(local, every_size_arrives_whole)
{
	set_receive_limit(&self->b, 4 * MIB);
	send_boundary_sizes(&self->a);
	receive_boundary_sizes(&self->b);
	EXPECT_TRUE(has_nothing(&self->b));
}

TEST_F(local, delivery_is_done_when_the_call_returns)
{
	say(&self->a, "last words");
	sock_close(&self->a);
	ASSERT_FALSE(has_nothing(&self->b));
	EXPECT_TRUE(addr_equal(self->a.name,
			       hear(&self->b, "last words").from));
}

TEST_F(local, port_0_answers_pings)
{
	struct sock pinger = sock_toward(&self->a, 0);
	uint64_t pings = counter("recv_ping"), pongs = counter("send_pong");

	say(&pinger, "the payload is not echoed");
	EXPECT_TRUE(addr_equal(pinger.to, hear(&pinger, "").from));
	EXPECT_EQ(pings + 1, counter("recv_ping"));
	EXPECT_EQ(pongs + 1, counter("send_pong"));
}

TEST_F(host, pings_can_be_turned_off)
{
	struct sock pinger = sock_toward(&self->a, 0);

	sysctl_set("/proc/sys/net/rds/ping_enable", 0);
	say(&pinger, "");
	expect_no_trace(&self->a, &self->b);
	expect_no_trace(&self->b, &self->a);
}

TEST_F(host, nobody_hears_of_a_message_for_no_socket)
{
	struct sock reserved = sock_toward(&self->a, 1);
	uint64_t dropped = counter("recv_drop_no_sock");

	sock_close(&self->b);
	say(&self->a, "to a closed port");
	wait_until(counter("recv_drop_no_sock") == dropped + 1);
	say(&reserved, "to the reserved port");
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

TEST_F(local, families_do_not_mix)
{
	int other = variant->family == AF_INET ? AF_INET6 : AF_INET;

	self->a.to = addr_at(variant->addr(other), 4000);
	EXPECT_ERRNO(EOPNOTSUPP, send_bytes(&self->a, "x", 1, 0));
	must(connect_to(self->a.fd, self->a.to));
	EXPECT_ERRNO(EOPNOTSUPP, send(self->a.fd, "x", 1, 0));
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
	EXPECT_ERRNO(EOPNOTSUPP, send_bytes(&self->a, "x", 1, MSG_OOB));
	EXPECT_ERRNO(EOPNOTSUPP, send_bytes(&self->a, "x", 1, MSG_MORE));
	EXPECT_ERRNO(EOPNOTSUPP, send_bytes(&self->a, "x", 1, MSG_DONTROUTE));
	must(set_option(self->a.fd, SOL_SOCKET, SO_ZEROCOPY, 1));
	EXPECT_ERRNO(EOPNOTSUPP, send_bytes(&self->a, "x", 1, MSG_ZEROCOPY));
	expect_no_trace(&self->a, &self->b);
}

TEST_F(host, write_and_its_relatives_work)
{
	struct iovec parts[] = { { "ga", 2 }, { "", 0 }, { "thered", 6 } };
	struct mmsghdr batch[] = {
		{ .msg_hdr = { .msg_iov = &parts[0], .msg_iovlen = 1 } },
		{ .msg_hdr = { .msg_iov = &parts[2], .msg_iovlen = 1 } },
	};

	must(connect_to(self->a.fd, self->b.name));
	ASSERT_EQ(5, send(self->a.fd, "quiet", 5, MSG_NOSIGNAL | MSG_EOR));
	ASSERT_EQ(7, write(self->a.fd, "written", 7));
	ASSERT_EQ(8, writev(self->a.fd, parts, ARRAY_SIZE(parts)));
	ASSERT_EQ(2, sendmmsg(self->a.fd, batch, ARRAY_SIZE(batch), 0));

	hear(&self->b, "quiet");
	hear(&self->b, "written");
	hear(&self->b, "gathered");
	hear(&self->b, "ga");
	hear(&self->b, "thered");
}

TEST_F(host, a_message_must_fit_the_send_buffer_and_1_mib)
{
	char *data = pages(MIB + 1);

	set_send_limit(&self->a, 2 * MIB);
	EXPECT_ERRNO(EMSGSIZE, send_bytes(&self->a, data, MIB + 1, 0));
	set_send_limit(&self->a, 8 * KIB);
	EXPECT_ERRNO(EMSGSIZE, send_bytes(&self->a, data, 8 * KIB + 1, 0));
	send_numbered(&self->a, 1, 8 * KIB);
	receive_numbered(&self->b, 1, 8 * KIB);
}

TEST_F(host, an_unreadable_payload_uses_up_no_space)
{
	char *short_by_one = pages(4 * PAGE) + 1;

	set_send_limit(&self->a, 4 * PAGE);
	EXPECT_ERRNO(EFAULT, send_bytes(&self->a, bad_pointer(), 1, 0));
	for (int i = 0; i < 3; i++)
		EXPECT_ERRNO(EFAULT,
			     send_bytes(&self->a, short_by_one, 4 * PAGE, 0));
	expect_no_trace(&self->a, &self->b);
}

TEST_F(host, malformed_control_headers_are_refused)
{
	static const size_t lengths[] = { 0, CMSG_LEN(0) - 1, 200, -1 };
	struct control control = {};

	control_add(&control, RDS_CMSG_RDMA_DEST, zeros, 8);
	for (size_t i = 0; i < ARRAY_SIZE(lengths); i++) {
		memcpy(control.bytes, &lengths[i], sizeof(lengths[i]));
		EXPECT_ERRNO(EINVAL, send_with(&self->a, "x", 1, &control, 0))
			TH_LOG("for a length of %zu", lengths[i]);
	}
	expect_no_trace(&self->a, &self->b);
}

TEST_F(host, short_unknown_and_receive_only_controls_are_refused)
{
	static const struct {
		int type;
		size_t len;
	} refused[] = {
		{ RDS_CMSG_RDMA_ARGS, sizeof(struct rds_rdma_args) - 1 },
		{ RDS_CMSG_RDMA_MAP, sizeof(struct rds_get_mr_args) - 1 },
		{ RDS_CMSG_RDMA_DEST, sizeof(rds_rdma_cookie_t) - 1 },
		{ RDS_CMSG_RDMA_STATUS, sizeof(struct rds_rdma_notify) },
		{ RDS_CMSG_CONG_UPDATE, sizeof(uint64_t) },
		{ RDS_CMSG_RXPATH_LATENCY, sizeof(struct rds_cmsg_rx_trace) },
		{ RDS_CMSG_ZCOPY_COMPLETION, sizeof(struct rds_zcopy_cookies) },
		{ RDS_CMSG_ZCOPY_COOKIE, sizeof(uint32_t) },
		{ 0, 8 },
		{ 9999, 8 },
	};

	for (size_t i = 0; i < ARRAY_SIZE(refused); i++) {
		EXPECT_ERRNO(EINVAL, send_control(&self->a, "x", refused[i].type,
						  zeros, refused[i].len))
			TH_LOG("for type %d", refused[i].type);
	}
	expect_no_trace(&self->a, &self->b);
}

TEST_F(host, controls_of_other_levels_are_skipped)
{
	struct cmsghdr foreign = {
		.cmsg_len = CMSG_LEN(0),
		.cmsg_level = IPPROTO_IP,
		.cmsg_type = RDS_CMSG_RDMA_ARGS,
	};
	struct control control = { .len = sizeof(foreign) };

	memcpy(control.bytes, &foreign, sizeof(foreign));
	ASSERT_EQ(5, send_with(&self->a, "plain", 5, &control, 0));
	hear(&self->b, "plain");
}

TEST_F(host, atomics_are_not_supported)
{
	struct rds_atomic_args args = { .local_addr = (uintptr_t)pages(PAGE) };

	skip_if_stock(this_side(), "would stall its link on an atomic");
	for (int type = RDS_CMSG_ATOMIC_FADD;
	     type <= RDS_CMSG_MASKED_ATOMIC_CSWP; type++) {
		struct control control = {};

		control_add(&control, type, &args, sizeof(args));
		EXPECT_ERRNO(EOPNOTSUPP,
			     send_with(&self->a, "x", 1, &control, 0));
	}
	expect_no_trace(&self->a, &self->b);
}

TEST_HARNESS_MAIN
