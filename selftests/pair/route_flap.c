// SPDX-License-Identifier: GPL-2.0
/* Traffic returns to a port that has failed once, but not to one that keeps failing. */
#include "lib/cable.h"
#include "lib/pair.h"
#include "lib/routes.h"
#include "lib/workload.h"

#define FLAPS 4
/* A link can come up in this time. After two failures it would have to last four times as long. */
#define UP_MS 500

static struct sock link_on_cable(int transport, int family)
{
	return single_channel_on_cable(SAME_SUBNET, transport);
}

PAIR_FIXTURE(two_ports, link_on_cable)
FIXTURE_VARIANT_ADD(two_ports, rdma) { RDS_TRANS_NONE, AF_INET };

static void flap(void)
{
	cable_port_up();
	sleep_ms(UP_MS);
	cable_port_down();
}

TEST_F(two_ports, traffic_stays_away_from_a_port_that_flaps)
{
	const struct sock *sock = &self->sock;
	struct route primary = own_route(sock, RDS_TRANS_IB);
	struct route other = first_cable_route(RDS_TRANS_IB);
	struct workload work = workload_begin(sock);
	uint64_t moves;

	workload_until(&work, route_state(sock, other) == RDS_ROUTE_USABLE);
	workload_during(&work, on(A), cable_port_down);
	workload_until(&work, channel_is_on(sock, 0, other));
	workload_during(&work, on(A), cable_port_up);
	workload_until(&work, channel_is_on(sock, 0, primary));
	workload_during(&work, on(A), cable_port_down);
	workload_until(&work, channel_is_on(sock, 0, other));

	moves = peer_report(sock).moves;
	for (int i = 0; i < FLAPS; i++)
		workload_during(&work, on(A), flap);
	EXPECT_EQ(moves, peer_report(sock).moves);
	EXPECT_TRUE(channel_is_on(sock, 0, other));
	workload_end(&work);
}

TEST_HARNESS_MAIN
