// SPDX-License-Identifier: GPL-2.0
/* A long round trip is not taken for silence, although a quicker route is there to move to. */
#include "lib/cable.h"
#include "lib/pair.h"
#include "lib/routes.h"
#include "lib/workload.h"

#define ROUND_TRIP_MS 600
/* The link falls quiet in this time, so the next round starts from rest. */
#define REST_MS 1500

static struct sock link_on_slow_cable(int transport, int family)
{
	struct sock sock;

	skip_if_any_stock("has only one route");
	cable_begin_delayed(OTHER_SUBNET, ROUND_TRIP_MS);
	sysctl_set(MAX_CHANNELS, 1);
	first_cable_offer();
	sock = cable_open(transport);
	greet(&sock);
	return sock;
}

PAIR_FIXTURE(distant, link_on_slow_cable)
FIXTURE_VARIANT_ADD(distant, rdma) { RDS_TRANS_NONE, AF_INET };
FIXTURE_VARIANT_ADD(distant, tcp) { RDS_TRANS_TCP, AF_INET };

TEST_F(distant, a_long_round_trip_causes_no_move_and_no_reset)
{
	const struct sock *sock = &self->sock;
	int transport = over_tcp(sock) ? RDS_TRANS_TCP : RDS_TRANS_IB;
	struct workload work = workload_begin(sock);

	workload_until(&work, route_state(sock, first_cable_route(transport)) == RDS_ROUTE_USABLE);
	sleep_ms(REST_MS);
	workload_round(&work);
	workload_end(&work);

	EXPECT_TRUE(channel_is_on(sock, 0, own_route(sock, transport)));
	EXPECT_EQ(0, peer_report(sock).moves);
	EXPECT_EQ(0, peer_report(sock).resets);
}

TEST_HARNESS_MAIN
