// SPDX-License-Identifier: GPL-2.0
/*
 * The sockets are bound to an active-backup bond, whose active slave falls silent and is replaced.
 * The test changes the slave itself: a bond that finds out alone refuses packets meanwhile, which
 * Soft-RoCE does not survive.
 */
#include "lib/cable.h"
#include "lib/pair.h"
#include "lib/routes.h"
#include "lib/workload.h"

static struct sock link_on_bond(int transport, int family)
{
	struct sock sock;

	skip_if_any_stock("has no atomics");
	cable_begin_bonded();
	sock = cable_open(transport);
	greet(&sock);
	return sock;
}

/* Each socket chooses its transport, so the bond is all the failover that it has. */
PAIR_FIXTURE(bonded, link_on_bond)
FIXTURE_VARIANT_ADD(bonded, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(bonded, tcp) { RDS_TRANS_TCP, AF_INET };

static void fail_over(void)
{
	cable_drop_all();
	sleep_ms(200);
	cable_bond_use_backup(true);
}

static void fail_back(void)
{
	cable_drop_nothing();
	cable_bond_use_backup(false);
}

TEST_F(bonded, traffic_follows_the_active_slave)
{
	const struct sock *sock = &self->sock;
	struct workload work = workload_begin(sock);

	workload_round(&work);
	workload_during(&work, true, fail_over);
	workload_round(&work);
	workload_try_new_key(&work);
	workload_during(&work, true, fail_back);
	workload_round(&work);
	workload_end(&work);

	EXPECT_TRUE(channel_is_on(sock, 0, own_route(sock, sock->transport)));
	EXPECT_EQ(0, peer_report(sock).moves);
}

TEST_HARNESS_MAIN
