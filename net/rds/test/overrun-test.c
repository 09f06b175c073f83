// SPDX-License-Identifier: GPL-2.0
/* The limits of last resort on a socket that does not read. Its memory is only imagined. */
#include "socket/sock.h"
#include "test/sim.h"

enum fate { QUEUED, LEFT_WITH_SENDER, LOST };

static enum fate arrive(struct rds_sim_host *host, size_t past_limit, bool last_chance)
{
	struct rds_link *link = rds_test_link(host->peer);
	struct rds_sock *rs = rds_sk(host->sock->sk);
	size_t imagined = rds_memory_limit(rds_sock_receive_limit(rs)) + past_limit;
	struct rds_record record = {
		.type = RDS_RECORD_MESSAGE,
		.header = { .seq = host->peer->delivered + 1, .dport = rs->name.port },
	};
	struct msghdr mh = {};
	int err;

	rs->inbox.memory += imagined;
	link->delivery.last_chance = last_chance;
	err = rds_link_take_record(link, &record, 0);
	rds_link_end_batch(link);
	rs->inbox.memory -= imagined;

	if (!kernel_recvmsg(host->sock, &mh, NULL, 0, 0, MSG_DONTWAIT))
		return QUEUED;
	return err == -EAGAIN ? LEFT_WITH_SENDER : LOST;
}

static struct rds_sim_host *linked_host(struct rds_sim *sim)
{
	rds_sim_begin(sim);
	rds_sim_send(&sim->hosts[1]);
	rds_sim_heal(sim);
	KUNIT_ASSERT_EQ(sim->test, sim->hosts[0].peer->state, RDS_PEER_UP);
	return &sim->hosts[0];
}

static void what_can_come_again_is_refused_past_256_mib(struct kunit *test)
{
	struct rds_sim_host *host = linked_host(test->priv);

	KUNIT_EXPECT_EQ(test, arrive(host, SZ_256M + 1, false), LEFT_WITH_SENDER);
	KUNIT_EXPECT_EQ(test, arrive(host, SZ_256M, false), QUEUED);
}

static void what_cannot_is_taken_up_to_512_mib(struct kunit *test)
{
	struct rds_sim_host *host = linked_host(test->priv);

	KUNIT_EXPECT_EQ(test, arrive(host, SZ_512M + 1, true), LOST);
	KUNIT_EXPECT_EQ(test, arrive(host, SZ_512M, true), QUEUED);
}

static struct kunit_case rds_overrun_cases[] = {
	KUNIT_CASE(what_can_come_again_is_refused_past_256_mib),
	KUNIT_CASE(what_cannot_is_taken_up_to_512_mib),
	{}
};

static struct kunit_suite rds_overrun_suite = {
	.name = "rds-overrun",
	.init = rds_sim_init,
	.exit = rds_sim_exit,
	.test_cases = rds_overrun_cases,
};

kunit_test_suite(rds_overrun_suite);
