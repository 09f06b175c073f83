// SPDX-License-Identifier: GPL-2.0
/* Stops a peer whose link keeps posting events. The link must be closed when rds_peers_stop()
 * returns, because its caller may free the namespace next.
 */
#include <kunit/test.h>

#include "peer/peer.h"

#define RDS_TEST_ROUNDS	200

static struct {
	struct rds_link link;
	struct work_struct chatter;
	struct completion chatting;
	bool closed;
} noisy;

static void chatter(struct work_struct *work)
{
	complete(&noisy.chatting);
	while (!READ_ONCE(noisy.link.shared.failed)) {
		rds_link_progress(&noisy.link);
		cond_resched();
	}
}

static struct rds_link *noisy_create(void)
{
	memset(&noisy.link, 0, sizeof(noisy.link));
	WRITE_ONCE(noisy.closed, false);
	return &noisy.link;
}

static int noisy_dial(struct rds_link *link)
{
	queue_work(system_dfl_wq, &noisy.chatter);
	return 0;
}

static int noisy_advance(struct rds_link *link)
{
	return 0;
}

static void noisy_close(struct rds_link *link)
{
	cancel_work_sync(&noisy.chatter);
	WRITE_ONCE(noisy.closed, true);
}

static void noisy_free(struct rds_link *link)
{
}

static const struct rds_transport noisy_transport = {
	.create = noisy_create,
	.dial = noisy_dial,
	.advance = noisy_advance,
	.close = noisy_close,
	.free = noisy_free,
};

static void the_link_is_closed_on_return(struct kunit *test)
{
	struct rds_peer_id id = { .transport = RDS_TRANS_GAP };
	unsigned int round;

	INIT_WORK(&noisy.chatter, chatter);
	for (round = 0; round < RDS_TEST_ROUNDS; round++) {
		init_completion(&noisy.chatting);
		rds_peer_request_dial(&init_net, &id, &noisy_transport);
		wait_for_completion(&noisy.chatting);
		rds_peers_stop(&init_net, &noisy_transport);
		KUNIT_ASSERT_TRUE_MSG(test, READ_ONCE(noisy.closed), "in round %u", round);
	}
}

static struct kunit_case rds_stop_cases[] = {
	KUNIT_CASE(the_link_is_closed_on_return),
	{}
};

static struct kunit_suite rds_stop_suite = {
	.name = "rds-stop",
	.test_cases = rds_stop_cases,
};

kunit_test_suite(rds_stop_suite);
