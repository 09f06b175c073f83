// SPDX-License-Identifier: GPL-2.0
/* The limit on a namespace's peers. Only the count is raised to it, with one real peer. */
#include <kunit/test.h>

#include "test/recorder.h"

static struct rds_test_recorder rig;
static unsigned int imagined;

static void imagine_peers(unsigned int count)
{
	struct rds_net *rn = rds_net(&init_net);

	mutex_lock(&rn->peers_lock);
	rn->nr_peers += count - imagined;
	imagined = count;
	mutex_unlock(&rn->peers_lock);
}

static bool admits_newcomer(void)
{
	struct rds_peer_id id = rds_test_peer_id(false, RDS_TRANS_TCP);
	struct rds_peer *peer = rds_peer_obtain(rds_net(&init_net), &id, &rig.transport);

	if (peer)
		rds_peer_put(peer);
	return peer;
}

/* The peer has had a link, and has been idle for @time. */
static void fill_table(unsigned long time)
{
	imagine_peers(RDS_MAX_PEERS - rds_net(&init_net)->nr_peers);
	rig.peer->ever_connected = true;
	rig.peer->idle_since = jiffies - time;
}

static void the_last_place_is_given(struct kunit *test)
{
	fill_table(0);
	imagine_peers(imagined - 1);
	KUNIT_EXPECT_TRUE(test, admits_newcomer());
}

static void a_peer_in_use_keeps_its_place(struct kunit *test)
{
	fill_table(2 * RDS_EVICT_AFTER);
	KUNIT_EXPECT_FALSE(test, admits_newcomer());
}

static void a_peer_that_was_lately_used_keeps_its_place(struct kunit *test)
{
	fill_table(RDS_EVICT_AFTER / 2);
	rds_peer_put(rig.peer);
	KUNIT_EXPECT_FALSE(test, admits_newcomer());
	rig.peer = rds_peer_find(rds_net(&init_net), &rig.id);
}

static void a_dormant_peer_gives_way(struct kunit *test)
{
	struct rds_peer *dormant = rig.peer;

	fill_table(2 * RDS_EVICT_AFTER);
	rds_peer_put(dormant);
	KUNIT_EXPECT_TRUE(test, admits_newcomer());
	rds_test_run_owner(dormant, false);
	rig.peer = rds_peer_find(rds_net(&init_net), &rig.id);
	KUNIT_EXPECT_NULL(test, rig.peer);
}

static int table_init(struct kunit *test)
{
	return rds_test_recorder_init(&rig, RDS_TRANS_TCP, true) ? 0 : -ENOMEM;
}

static void table_exit(struct kunit *test)
{
	imagine_peers(0);
	if (rig.peer)
		rds_test_stop_peer(rig.peer);
	else
		rds_peers_stop(&init_net, &rig.transport);
}

static struct kunit_case rds_table_cases[] = {
	KUNIT_CASE(the_last_place_is_given),
	KUNIT_CASE(a_peer_in_use_keeps_its_place),
	KUNIT_CASE(a_peer_that_was_lately_used_keeps_its_place),
	KUNIT_CASE(a_dormant_peer_gives_way),
	{}
};

static struct kunit_suite rds_table_suite = {
	.name = "rds-table",
	.init = table_init,
	.exit = table_exit,
	.test_cases = rds_table_cases,
};

kunit_test_suite(rds_table_suite);
