// SPDX-License-Identifier: GPL-2.0
/*
 * One host runs the modules of the last release, whose extended protocol is another. So each takes
 * the other for stock, and all that the base protocol has still works.
 */
#include <stdlib.h>
#include <string.h>

#include "lib/atomic.h"
#include "lib/pair.h"
#include "lib/reach.h"
#include "lib/routes.h"

#define BLOCK (100 * KIB)

static bool is_released(const char *variable)
{
	return !strcmp(getenv(variable) ?: "", "released");
}

static struct sock link_with_released(int transport, int family)
{
	if (is_released("RDS_A_MODULES") == is_released("RDS_B_MODULES"))
		skip("needs the released modules at one end");
	return pair_link(transport, family);
}

PAIR_FIXTURE(mixed, link_with_released)
FIXTURE_VARIANT_ADD(mixed, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(mixed, rdma_ipv6) { RDS_TRANS_IB, AF_INET6 };
FIXTURE_VARIANT_ADD(mixed, tcp) { RDS_TRANS_TCP, AF_INET };
FIXTURE_VARIANT_ADD(mixed, tcp_ipv6) { RDS_TRANS_TCP, AF_INET6 };

TEST_F(mixed, both_ends_report_the_base_protocol)
{
	struct peer_report peer = peer_report(&self->sock);

	EXPECT_EQ(RDS_LINK_UP, peer.state);
	ASSERT_TRUE(peer.has_protocol);
	EXPECT_EQ(RDS_PROTOCOL_BASE, peer.protocol);
}

TEST_F(mixed, messages_of_every_size_go_both_ways)
{
	for (enum side sender = A; sender <= B; sender++) {
		if (on(sender))
			send_boundary_sizes(&self->sock);
		else
			receive_boundary_sizes(&self->sock);
		meet();
	}
}

TEST_F(mixed, a_reset_by_either_end_loses_no_message)
{
	traffic_during(&self->sock, A, break_link_here);
	traffic_during(&self->sock, B, break_link_here);
}

TEST_F(mixed, transfers_work_on_rdma_and_are_unsupported_on_tcp)
{
	const struct sock *sock = &self->sock;
	char *region = pages(BLOCK);
	uint64_t cookie = swap(region_get(sock, region, BLOCK, 0));

	if (over_tcp(sock)) {
		EXPECT_EQ(RDS_RDMA_UNSUPPORTED, reach(sock, WRITE, cookie, 0, pages(PAGE), PAGE));
		return;
	}
	reach_fill(sock, cookie, BLOCK, this_side());
	EXPECT_TRUE(reach_finds(sock, cookie, BLOCK, this_side()));
	meet();
	EXPECT_TRUE(has_pattern(region, BLOCK, other_side()));
}

TEST_F(mixed, atomics_are_unsupported)
{
	const struct sock *sock = &self->sock;
	uint64_t cookie = swap(region_get(sock, words(1), sizeof(uint64_t), 0));

	EXPECT_EQ(RDS_RDMA_UNSUPPORTED, atomic_run(sock, atomic_add(cookie, words(1), 1)));
}

TEST_HARNESS_MAIN
