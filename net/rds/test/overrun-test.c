// SPDX-License-Identifier: GPL-2.0
/* The hard limits on the memory of a socket that is not read. The cases fake the socket's count, so
 * that they need not allocate hundreds of megabytes.
 */
#include "socket/sock.h"
#include "test/sim.h"

enum outcome { QUEUED, LEFT_WITH_SENDER, LOST };

/* Receives one message while the socket is @past_limit bytes over its memory limit. */
static enum outcome arrive(struct rds_sim_host *host, size_t past_limit, bool last_chance)
{
	struct rds_link *link = rds_test_link(&host->peer->first);
	struct rds_sock *rs = rds_sim_sock(host, 0);
	size_t fake_bytes = rds_memory_limit(rds_sock_receive_limit(rs)) + past_limit;
	struct rds_record record = {
		.type = RDS_RECORD_MESSAGE,
		.header = { .seq = link->channel->delivered + 1, .dport = rs->name.port },
	};
	struct msghdr mh = {};
	int err;

	rs->inbox.memory += fake_bytes;
	link->rx.delivery.last_chance = last_chance;
	err = rds_link_take_record(link, &record, 0);
	rds_link_end_batch(link);
	rs->inbox.memory -= fake_bytes;

	if (!kernel_recvmsg(host->sockets[0].sock, &mh, NULL, 0, 0, MSG_DONTWAIT))
		return QUEUED;
	return err == -EAGAIN ? LEFT_WITH_SENDER : LOST;
}

static struct rds_sim_host *linked_host(struct rds_sim *sim, enum rds_sim_protocol protocol)
{
	sim->protocol = protocol;
	rds_sim_begin(sim);
	rds_sim_send(&sim->hosts[1]);
	rds_sim_heal(sim);
	KUNIT_ASSERT_EQ(sim->test, sim->hosts[0].peer->first.state, RDS_CHANNEL_UP);
	return &sim->hosts[0];
}

static void a_resendable_message_is_refused_past_256_mib(struct kunit *test)
{
	struct rds_sim_host *host = linked_host(test->priv, RDS_SIM_BASE);

	KUNIT_EXPECT_EQ(test, arrive(host, SZ_256M + 1, false), LEFT_WITH_SENDER);
	KUNIT_EXPECT_EQ(test, arrive(host, SZ_256M, false), QUEUED);
}

static void a_last_chance_message_is_taken_up_to_512_mib(struct kunit *test)
{
	struct rds_sim_host *host = linked_host(test->priv, RDS_SIM_BASE);

	KUNIT_EXPECT_EQ(test, arrive(host, SZ_512M + 1, true), LOST);
	KUNIT_EXPECT_EQ(test, arrive(host, SZ_512M, true), QUEUED);
}

/* Each peer may have filled the buffer and as much again, and have one more message under way. */
static void senders_that_keep_to_a_window_get_room_for_it(struct kunit *test)
{
	struct rds_sim_host *host = linked_host(test->priv, RDS_SIM_EXTENDED);
	size_t limit = rds_sock_receive_limit(rds_sim_sock(host, 0));
	size_t window = limit + max_t(size_t, limit, SZ_1M) + RDS_MAX_PAYLOAD;
	size_t allowed = SZ_256M + host->peer->rn->nr_peers * window;

	KUNIT_EXPECT_EQ(test, arrive(host, allowed + 1, false), LEFT_WITH_SENDER);
	KUNIT_EXPECT_EQ(test, arrive(host, allowed, false), QUEUED);
}

static struct kunit_case rds_overrun_cases[] = {
	KUNIT_CASE(a_resendable_message_is_refused_past_256_mib),
	KUNIT_CASE(a_last_chance_message_is_taken_up_to_512_mib),
	KUNIT_CASE(senders_that_keep_to_a_window_get_room_for_it),
	{}
};

static struct kunit_suite rds_overrun_suite = {
	.name = "rds-overrun",
	.init = rds_sim_init,
	.exit = rds_sim_exit,
	.test_cases = rds_overrun_cases,
};

kunit_test_suite(rds_overrun_suite);
