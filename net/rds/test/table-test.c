// SPDX-License-Identifier: GPL-2.0
/* The limit on a namespace's peers. The cases have one real peer, and fake the count of the rest.
 */
#include <kunit/test.h>

#include "test/recorder.h"

#define SOMEBODY	KUIDT_INIT(1000)

static struct rds_test_recorder rig;
static unsigned int nr_fake_peers;

static void set_fake_peers(unsigned int count)
{
	struct rds_net *rn = rds_net(&init_net);

	mutex_lock(&rn->peers_lock);
	rn->nr_peers += count - nr_fake_peers;
	nr_fake_peers = count;
	mutex_unlock(&rn->peers_lock);
}

/* Whether @user can create another peer. The rig's own peer is charged to root. */
static bool admits_new_peer(kuid_t user)
{
	struct rds_peer_id id = rds_test_peer_id(false, RDS_TRANS_TCP);
	struct rds_peer *peer = rds_peer_obtain(rds_net(&init_net), &id, &rig.transport, user);

	if (peer)
		rds_peer_put(peer);
	return peer;
}

/* Leaves @spare places in the table, and makes the rig's peer an idle one that has had a link. */
static void fill_table(unsigned int spare)
{
	set_fake_peers(RDS_MAX_PEERS - spare - rds_net(&init_net)->nr_peers);
	rig.peer->ever_connected = true;
	rds_peer_note_idle(rig.peer);
}

static void the_last_place_is_for_a_user_who_has_none(struct kunit *test)
{
	fill_table(1);
	KUNIT_EXPECT_FALSE(test, admits_new_peer(GLOBAL_ROOT_UID));
	KUNIT_EXPECT_TRUE(test, admits_new_peer(SOMEBODY));
}

static void a_peer_in_use_keeps_its_place(struct kunit *test)
{
	fill_table(0);
	KUNIT_EXPECT_FALSE(test, admits_new_peer(SOMEBODY));
}

static void evict(struct kunit *test)
{
	struct rds_peer *dormant = rig.peer;

	fill_table(0);
	rds_peer_put(dormant);
	KUNIT_EXPECT_TRUE(test, admits_new_peer(SOMEBODY));
	rds_test_run_owner(&dormant->first, false);
	rig.peer = rds_peer_find(rds_net(&init_net), &rig.id);
	set_fake_peers(0);
}

static void a_dormant_peer_is_evicted(struct kunit *test)
{
	evict(test);
	KUNIT_EXPECT_NULL(test, rig.peer);
}

static void an_evicted_peer_comes_back_as_it_was(struct kunit *test)
{
	static const unsigned int indexes[] = { 0, 2 };
	u64 incarnation = rig.peer->incarnation;
	struct rds_channel *channel;
	unsigned int i;

	rig.peer->remote_incarnation = 2;
	for (i = 0; i < ARRAY_SIZE(indexes); i++) {
		channel = rds_test_channel(rig.peer, indexes[i]);
		KUNIT_ASSERT_NOT_NULL(test, channel);
		channel->remote_incarnation = 10 * i + 2;
		channel->next_seq = 10 * i + 3;
		channel->epoch = 10 * i + 4;
		channel->delivered = 10 * i + 5;
		channel->expected = 10 * i + 6;
	}
	evict(test);
	KUNIT_ASSERT_NULL(test, rig.peer);

	rig.peer = rds_test_peer(&rig.id, &rig.transport);
	KUNIT_ASSERT_NOT_NULL(test, rig.peer);
	KUNIT_EXPECT_EQ(test, rig.peer->incarnation, incarnation);
	KUNIT_EXPECT_EQ(test, rig.peer->remote_incarnation, 2);
	KUNIT_EXPECT_NULL(test, rds_peer_channel(rig.peer, 1));
	for (i = 0; i < ARRAY_SIZE(indexes); i++) {
		channel = rds_peer_channel(rig.peer, indexes[i]);
		KUNIT_ASSERT_NOT_NULL(test, channel);
		KUNIT_EXPECT_EQ(test, channel->remote_incarnation, 10 * i + 2);
		KUNIT_EXPECT_EQ(test, channel->next_seq, 10 * i + 3);
		KUNIT_EXPECT_EQ(test, channel->epoch, 10 * i + 4);
		KUNIT_EXPECT_EQ(test, channel->delivered, 10 * i + 5);
		KUNIT_EXPECT_EQ(test, channel->expected, 10 * i + 6);
	}
}

static int table_init(struct kunit *test)
{
	return rds_test_recorder_init(&rig, RDS_TRANS_TCP, true) ? 0 : -ENOMEM;
}

static void table_exit(struct kunit *test)
{
	set_fake_peers(0);
	if (rig.peer)
		rds_test_stop_peer(rig.peer);
	else
		rds_peers_stop(&init_net, &rig.transport);
}

static struct kunit_case rds_table_cases[] = {
	KUNIT_CASE(the_last_place_is_for_a_user_who_has_none),
	KUNIT_CASE(a_peer_in_use_keeps_its_place),
	KUNIT_CASE(a_dormant_peer_is_evicted),
	KUNIT_CASE(an_evicted_peer_comes_back_as_it_was),
	{}
};

static struct kunit_suite rds_table_suite = {
	.name = "rds-table",
	.init = table_init,
	.exit = table_exit,
	.test_cases = rds_table_cases,
};

kunit_test_suite(rds_table_suite);
