// SPDX-License-Identifier: GPL-2.0
/* Network namespaces share no port, no message, no congestion and no count. */
#include "lib/local.h"

/* Both pairs have the same names, in different namespaces. */
FIXTURE(twins)
{
	struct sock outer_a, outer_b;
	struct sock inner_a, inner_b;
};

FIXTURE_VARIANT(twins)
{
	int family;
};

FIXTURE_VARIANT_ADD(twins, ipv4) { AF_INET };
FIXTURE_VARIANT_ADD(twins, ipv6) { AF_INET6 };

static struct sock twin_of(const struct sock *sock)
{
	struct sock twin = sock_open(sock->name);

	twin.to = sock->to;
	return twin;
}

FIXTURE_SETUP(twins)
{
	test_begin(_metadata);
	open_two(loopback_addr(variant->family), &self->outer_a,
		 &self->outer_b);
	enter_new_namespace();
	self->inner_a = twin_of(&self->outer_a);
	self->inner_b = twin_of(&self->outer_b);
}

FIXTURE_TEARDOWN(twins)
{
}

TEST_F(twins, messages_stay_where_their_socket_was_made)
{
	say(&self->outer_a, "outer");
	say(&self->inner_a, "inner");
	hear(&self->outer_b, "outer");
	hear(&self->inner_b, "inner");
	EXPECT_TRUE(has_nothing(&self->outer_b));
	EXPECT_TRUE(has_nothing(&self->inner_b));
}

TEST_F(twins, congestion_stays_inside)
{
	send_until_refused(&self->inner_a, 16 * KIB);
	ASSERT_EQ(ENOBUFS, errno);
	EXPECT_ERRNO(0, send_bytes(&self->outer_a, "outer", 5, MSG_DONTWAIT));
	hear(&self->outer_b, "outer");
}

TEST_F(host, a_new_namespace_counts_and_lists_only_its_own)
{
	struct sock a, b;
	const void *records;

	enter_new_namespace();
	open_two(loopback_addr(AF_INET), &a, &b);
	ping(&self->a);
	EXPECT_EQ(0, counter("recv_ping"));
	ping(&a);
	EXPECT_EQ(1, counter("recv_ping"));
	sock_close(&b);

	/* The socket that asks is listed too. */
	EXPECT_EQ(2, info_read(RDS6_INFO_SOCKETS,
			       sizeof(struct rds6_info_socket), &records));
}

TEST_F(host, the_hosts_rdma_address_is_not_in_a_new_namespace)
{
	enter_new_namespace();
	EXPECT_ERRNO(EADDRNOTAVAIL,
		     bind_to(sock_unbound(), rdma_addr(AF_INET)));
	EXPECT_ERRNO(EPROTOTYPE, set_option(sock_unbound(), SOL_RDS,
					    SO_RDS_TRANSPORT, RDS_TRANS_IB));
}

TEST_HARNESS_MAIN
