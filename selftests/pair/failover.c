// SPDX-License-Identifier: GPL-2.0
/*
 * The port that the sockets are bound to fails under messages, transfers and atomics. Traffic moves
 * to the hosts' other ports in that subnet, with the cookies that it had, and later returns.
 */
#include "lib/cable.h"
#include "lib/pair.h"
#include "lib/recovery.h"
#include "lib/routes.h"
#include "lib/workload.h"

FIXTURE(two_ports)
{
	struct sock sock;
};

FIXTURE_VARIANT(two_ports)
{
	enum side victim;
	void (*fault)(void);
	void (*mend)(void);
};

FIXTURE_VARIANT_ADD(two_ports, lower_port_down) { A, cable_port_down, cable_port_up };
FIXTURE_VARIANT_ADD(two_ports, higher_port_down) { B, cable_port_down, cable_port_up };
FIXTURE_VARIANT_ADD(two_ports, adapter_deleted) { A, cable_device_remove, cable_device_add };
/* What b sends still arrives, so some of its operations run and get no answer. */
FIXTURE_VARIANT_ADD(two_ports, silence) { B, cable_drop_all, cable_drop_nothing };

FIXTURE_SETUP(two_ports)
{
	pair_begin(_metadata);
	self->sock = single_channel_on_cable(SAME_SUBNET, RDS_TRANS_NONE);
}

FIXTURE_TEARDOWN(two_ports)
{
	pair_end(_metadata);
}

/* One host may have moved only because the other did. */
static bool has_failed_for_either(const struct sock *sock, struct route route)
{
	bool failed = route_state(sock, route) == RDS_ROUTE_FAILED;

	return swap(failed) || failed;
}

TEST_F(two_ports, traffic_moves_to_the_other_port_and_returns)
{
	const struct sock *sock = &self->sock;
	struct route primary = own_route(sock, RDS_TRANS_IB);
	struct route other = first_cable_route(RDS_TRANS_IB);
	long pinned = pinned_pages();
	struct workload work = workload_begin(sock);
	uint64_t carried;

	workload_until(&work, route_state(sock, other) == RDS_ROUTE_USABLE);
	ASSERT_TRUE(channel_is_on(sock, 0, primary));
	EXPECT_EQ(0, peer_report(sock).moves);
	meet();

	workload_during(&work, on(variant->victim), variant->fault);
	workload_until(&work, channel_is_on(sock, 0, other));
	EXPECT_GT(peer_report(sock).moves, 0);
	EXPECT_GT(counter("route_moves"), 0);
	if (variant->fault == cable_drop_all)
		workload_until(&work, has_failed_for_either(sock, primary));
	else
		workload_until(&work, route_state(sock, primary) == RDS_ROUTE_DOWN);

	/* This port's adapter has none of the keys. */
	carried = counter("send_carried");
	workload_round(&work);
	EXPECT_GT(counter("send_carried"), carried);
	workload_try_new_key(&work);

	workload_during(&work, on(variant->victim), variant->mend);
	workload_until(&work, channel_is_on(sock, 0, primary) && channel_report(sock, 0).direct);
	EXPECT_EQ(RDS_ROUTE_USABLE, route_state(sock, primary));
	workload_try_new_key(&work);
	workload_end(&work);
	expect_all_returned(pinned);
}

TEST_HARNESS_MAIN
