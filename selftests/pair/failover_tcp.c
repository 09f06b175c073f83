// SPDX-License-Identifier: GPL-2.0
/*
 * RDMA fails between two hosts that have no other port in that subnet, while TCP still works
 * between the same addresses. Only sockets that were bound by default may use it.
 */
#include "lib/cable.h"
#include "lib/pair.h"
#include "lib/routes.h"
#include "lib/workload.h"

/* Time enough for a link over TCP, if the modules were to make one. */
#define CHANCE_MS 1500

static struct sock link_on_cable(int transport, int family)
{
	return single_channel_on_cable(OTHER_SUBNET, transport);
}

PAIR_FIXTURE(by_default, link_on_cable)
FIXTURE_VARIANT_ADD(by_default, rdma) { RDS_TRANS_NONE, AF_INET };

PAIR_FIXTURE(by_choice, link_on_cable)
FIXTURE_VARIANT_ADD(by_choice, rdma) { RDS_TRANS_IB, AF_INET };

static void move_to_tcp(struct workload *work, const struct sock *sock, bool here,
			void (*fault)(void))
{
	struct route tcp = own_route(sock, RDS_TRANS_TCP);

	workload_until(work, route_state(sock, tcp) == RDS_ROUTE_USABLE);
	workload_during(work, here, fault);
	workload_until(work, channel_is_on(sock, 0, tcp));
	workload_try_new_key(work);
}

static void return_to_rdma(struct workload *work, const struct sock *sock, bool here,
			   void (*mend)(void))
{
	workload_during(work, here, mend);
	workload_until(work, channel_is_on(sock, 0, own_route(sock, RDS_TRANS_IB)));
	workload_try_new_key(work);
}

TEST_F(by_default, traffic_takes_tcp_while_a_socket_that_chose_rdma_waits)
{
	struct sock chosen = cable_open(RDS_TRANS_IB);
	struct workload work = workload_begin(&self->sock);

	move_to_tcp(&work, &self->sock, true, cable_drop_rdma);
	say(&chosen, "only over RDMA");
	for (int round = 0; round < 5; round++)
		workload_round(&work);
	meet();
	EXPECT_TRUE(has_nothing(&chosen));
	meet();

	return_to_rdma(&work, &self->sock, true, cable_drop_nothing);
	hear(&chosen, "only over RDMA");
	workload_end(&work);
}

TEST_F(by_default, traffic_takes_tcp_while_the_only_adapter_is_gone)
{
	struct workload work = workload_begin(&self->sock);

	move_to_tcp(&work, &self->sock, on(B), cable_device_remove);
	return_to_rdma(&work, &self->sock, on(B), cable_device_add);
	workload_end(&work);
}

TEST_F(by_choice, sockets_that_chose_rdma_make_no_link_over_tcp)
{
	const struct sock *sock = &self->sock;

	cable_drop_rdma();
	meet();
	say(sock, "only over RDMA");
	wait_until(peer_report(sock).resets);
	sleep_ms(CHANCE_MS);
	EXPECT_TRUE(has_nothing(sock));
	EXPECT_EQ(0, peer_report(sock).moves);
	meet();

	cable_drop_nothing();
	hear(sock, "only over RDMA");
	greet(sock);
}

TEST_HARNESS_MAIN
