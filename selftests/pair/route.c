// SPDX-License-Identifier: GPL-2.0
/* The hosts share a second network, which traffic may use only while both have added it. */
#include "lib/cable.h"
#include "lib/pair.h"
#include "lib/routes.h"
#include "lib/workload.h"

/* Time enough for a link on the other network, if the modules were to make one. */
#define CHANCE_MS 1500

static struct sock open_on_cable(int transport, int family)
{
	skip_if_any_stock("has only one route");
	cable_begin(OTHER_SUBNET);
	sysctl_set(MAX_CHANNELS, 1);
	return cable_open(transport);
}

PAIR_FIXTURE(one_added, open_on_cable)
FIXTURE_VARIANT_ADD(one_added, rdma) { RDS_TRANS_NONE, AF_INET };

PAIR_FIXTURE(both_added, open_on_cable)
FIXTURE_VARIANT_ADD(both_added, rdma) { RDS_TRANS_NONE, AF_INET };
FIXTURE_VARIANT_ADD(both_added, tcp) { RDS_TRANS_TCP, AF_INET };

static bool knows_other_network(const struct sock *sock)
{
	return route_state(sock, first_cable_route(RDS_TRANS_IB)) != NO_SUCH_ROUTE ||
	       route_state(sock, first_cable_route(RDS_TRANS_TCP)) != NO_SUCH_ROUTE;
}

/* The cable is silent at both ends. A message each way waits until this has mended it. */
static void expect_no_way_round(const struct sock *sock)
{
	meet();
	say(sock, "stranded");
	wait_until(peer_report(sock).state != RDS_LINK_UP);
	sleep_ms(CHANCE_MS);
	if (!has_nothing(sock))
		fail("a message took a network that was not added");
	meet();
	cable_drop_nothing();
	hear(sock, "stranded");
}

TEST_F(one_added, another_network_is_not_used)
{
	const struct sock *sock = &self->sock;

	if (on(A))
		first_cable_offer();
	greet(sock);
	cable_drop_all();
	expect_no_way_round(sock);
	greet(sock);
	EXPECT_FALSE(knows_other_network(sock));
	EXPECT_TRUE(channel_is_on(sock, 0, own_route(sock, RDS_TRANS_IB)) ||
		    channel_is_on(sock, 0, own_route(sock, RDS_TRANS_TCP)));
}

TEST_F(both_added, another_network_is_used_until_one_host_deletes_it)
{
	const struct sock *sock = &self->sock;
	int transport = over_tcp(sock) ? RDS_TRANS_TCP : RDS_TRANS_IB;
	struct route primary = own_route(sock, transport);
	struct route added = first_cable_route(transport);
	struct sock beside = pair_open_beside(sock);
	struct workload work;

	greet(sock);
	work = workload_begin(sock);
	workload_round(&work);
	EXPECT_FALSE(knows_other_network(sock));
	meet();
	first_cable_offer();
	workload_until(&work, route_state(sock, added) == RDS_ROUTE_USABLE);
	EXPECT_TRUE(channel_is_on(sock, 0, primary));
	meet();

	workload_during(&work, true, cable_drop_all);
	workload_until(&work, channel_is_on(sock, 0, added));
	workload_try_new_key(&work);

	if (on(B)) {
		first_cable_withdraw();
		wait_until(!channel_is_on(sock, 0, added));
	}
	expect_no_way_round(&beside);
	workload_until(&work, !knows_other_network(sock));
	workload_end(&work);
}

TEST_HARNESS_MAIN
