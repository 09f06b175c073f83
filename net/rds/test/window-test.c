// SPDX-License-Identifier: GPL-2.0
/* Checks which syncs and revocations windows request, with keys that only record the calls.
 * key-test.c tests the real keys.
 */
#include <kunit/test.h>

#include "memory/window.h"

#define NR_WINDOWS	2
#define MAX_KEYS	4
#define WINDOW_LEN	1000
#define MAX_SYNCS	4
#define AN_HOUR		(3600UL * HZ)

struct sync {
	u64 cookie;
	size_t offset;
	size_t len;
	enum rds_side side;
};

static struct {
	struct rds_window_set set;
	struct rds_region region;
	struct page *page;
	struct rds_key keys[MAX_KEYS];
	unsigned int nr_keys;
	u64 repeat;			/* if set, the next key's cookie */
	struct rds_key *revoked[MAX_KEYS];
	unsigned int nr_revoked;
	struct sync syncs[MAX_SYNCS];
	unsigned int nr_syncs;
} rig;

static const struct rds_key_ops recorder;

static struct rds_key *recorder_bind(const struct rds_key_spec *spec)
{
	struct rds_key *key = &rig.keys[rig.nr_keys++];

	*key = (struct rds_key) { .ops = &recorder, .cookie = rig.repeat ?: rig.nr_keys };
	rig.repeat = 0;
	return key;
}

static void recorder_revoke(struct rds_key *key)
{
	rig.revoked[rig.nr_revoked++] = key;
}

static void recorder_sync(struct rds_key *key, size_t offset, size_t len, enum rds_side side)
{
	rig.syncs[rig.nr_syncs++ % MAX_SYNCS] = (struct sync) { key->cookie, offset, len, side };
}

static const struct rds_key_ops recorder = {
	.bind = recorder_bind,
	.revoke = recorder_revoke,
	.sync = recorder_sync,
};

static u64 bind_window(struct kunit *test)
{
	struct rds_window_spec spec = {
		.key = { .span = { &rig.page, 0, WINDOW_LEN }, .access = RDS_ACCESS_ALL },
		.adapter = &recorder,
		.region = &rig.region,
		.flags = RDS_RDMA_USE_ONCE,
	};
	u64 cookie;

	KUNIT_ASSERT_EQ(test, rds_window_bind(&rig.set, &spec, &cookie), 0);
	return cookie;
}

/* The windows get cookies 1 and 2. */
static int rig_init(struct kunit *test)
{
	memset(&rig, 0, sizeof(rig));
	kref_init(&rig.region.refs);
	rds_windows_init(&rig.set, NULL);
	rig.page = alloc_page(GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, rig.page);
	while (rig.nr_keys < NR_WINDOWS)
		bind_window(test);
	return 0;
}

static void rig_exit(struct kunit *test)
{
	rds_windows_destroy(&rig.set);
	KUNIT_EXPECT_EQ(test, kref_read(&rig.region.refs), 1);
	if (rig.page)
		put_page(rig.page);
}

static void expect_sync(struct kunit *test, unsigned int index, struct sync wanted)
{
	KUNIT_EXPECT_EQ(test, rig.syncs[index].cookie, wanted.cookie);
	KUNIT_EXPECT_EQ(test, rig.syncs[index].offset, wanted.offset);
	KUNIT_EXPECT_EQ(test, rig.syncs[index].len, wanted.len);
	KUNIT_EXPECT_EQ(test, rig.syncs[index].side, wanted.side);
}

static void a_vector_syncs_its_ranges(struct kunit *test)
{
	static const struct rds_sync_range ranges[] = {
		{ .cookie = 2, .offset = 7, .length = 9 },
		{ .cookie = 1, .offset = WINDOW_LEN, .length = 0 },
		{ .cookie = 1, .offset = WINDOW_LEN - 1, .length = 1 },
	};
	enum rds_side side;

	for (side = RDS_FOR_CPU; side <= RDS_FOR_DEVICE; side++) {
		rig.nr_syncs = 0;
		KUNIT_EXPECT_EQ(test, rds_windows_sync(&rig.set, ranges, 3, side), 0);
		KUNIT_EXPECT_EQ(test, rig.nr_syncs, 2);
		expect_sync(test, 0, (struct sync) { 2, 7, 9, side });
		expect_sync(test, 1, (struct sync) { 1, WINDOW_LEN - 1, 1, side });
	}
}

static void a_bad_last_range_syncs_nothing(struct kunit *test)
{
	struct rds_sync_range ranges[] = {
		{ .cookie = 1, .length = WINDOW_LEN },
		{ .cookie = 2, .offset = 1, .length = WINDOW_LEN },
	};

	KUNIT_EXPECT_EQ(test, rds_windows_sync(&rig.set, ranges, 2, RDS_FOR_CPU), -ERANGE);
	ranges[1].cookie = 3;
	KUNIT_EXPECT_EQ(test, rds_windows_sync(&rig.set, ranges, 2, RDS_FOR_CPU), -ENOENT);
	KUNIT_EXPECT_EQ(test, rig.nr_syncs, 0);
}

static void a_write_by_the_cpu_is_synced_for_the_adapter(struct kunit *test)
{
	struct rds_operation op = { .opcode = RDS_OP_WRITE, .key = 2, .addr = 50, .len = 3 };
	struct kvec vec = { "abc", 3 };
	struct iov_iter data;

	iov_iter_kvec(&data, ITER_SOURCE, &vec, 1, 3);
	KUNIT_EXPECT_EQ(test, rds_window_access(&rig.set, &op, &data), RDS_RDMA_SUCCESS);
	KUNIT_EXPECT_EQ(test, rig.nr_syncs, 1);
	expect_sync(test, 0, (struct sync) { 2, 50, 3, RDS_FOR_DEVICE });
}

static void only_a_whole_sync_spares_the_last_one(struct kunit *test)
{
	struct rds_sync_range range = { .cookie = 1, .length = WINDOW_LEN - 1 };

	KUNIT_EXPECT_EQ(test, rds_windows_sync(&rig.set, &range, 1, RDS_FOR_CPU), 0);
	KUNIT_EXPECT_FALSE(test, rig.keys[0].cpu_is_current);
	KUNIT_EXPECT_TRUE(test, rds_window_sync(&rig.set, 1, RDS_FOR_CPU));
	KUNIT_EXPECT_TRUE(test, rig.keys[0].cpu_is_current);
	KUNIT_EXPECT_EQ(test, rds_windows_sync(&rig.set, &range, 1, RDS_FOR_DEVICE), 0);
	KUNIT_EXPECT_FALSE(test, rig.keys[0].cpu_is_current);
}

static void a_stale_window_is_synced_only_once(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test, rds_window_sync_if_stale(&rig.set, 2));
	KUNIT_EXPECT_TRUE(test, rds_window_sync_if_stale(&rig.set, 2));
	KUNIT_EXPECT_TRUE(test, rig.keys[1].cpu_is_current);
	KUNIT_EXPECT_EQ(test, rig.nr_syncs, 1);
	expect_sync(test, 0, (struct sync) { 2, 0, WINDOW_LEN, RDS_FOR_CPU });
}

static void a_withdrawn_key_fetches_nothing(struct kunit *test)
{
	rds_window_undo_bind(&rig.set, 1);
	KUNIT_EXPECT_TRUE(test, rig.keys[0].cpu_is_current);
	KUNIT_EXPECT_FALSE(test, rds_window_sync(&rig.set, 1, RDS_FOR_CPU));
	KUNIT_EXPECT_EQ(test, rig.nr_syncs, 0);
}

static void a_key_that_repeats_a_live_one_is_passed_over(struct kunit *test)
{
	rig.repeat = 1;
	KUNIT_EXPECT_EQ(test, bind_window(test), 4);
	KUNIT_EXPECT_EQ(test, rig.nr_revoked, 1);
	KUNIT_EXPECT_PTR_EQ(test, rig.revoked[0], &rig.keys[2]);
}

static void a_stale_cookie_releases_nothing(struct kunit *test)
{
	u64 cookie = rds_cookie(7, SZ_1G), stale = rds_cookie(7, SZ_1G + WINDOW_LEN);

	rig.repeat = cookie;
	bind_window(test);
	KUNIT_EXPECT_FALSE(test, rds_window_sync(&rig.set, stale, RDS_FOR_DEVICE));
	KUNIT_EXPECT_FALSE(test, rds_window_release(&rig.set, stale));
	KUNIT_EXPECT_TRUE(test, rds_window_used(&rig.set, 7, AN_HOUR));
	rds_window_release(&rig.set, stale);
	KUNIT_EXPECT_EQ(test, rig.nr_revoked, 0);
	rds_window_release(&rig.set, cookie);
	KUNIT_EXPECT_EQ(test, rig.nr_revoked, 1);
}

/* The later key has the shorter grace time, and neither ends during the case. */
static void release_with_grace(struct kunit *test)
{
	KUNIT_EXPECT_TRUE(test, rds_window_used(&rig.set, 1, 2 * AN_HOUR));
	KUNIT_EXPECT_TRUE(test, rds_window_used(&rig.set, 2, AN_HOUR));
	rds_windows_reap(&rig.set);
	KUNIT_EXPECT_EQ(test, rig.nr_revoked, 0);
}

static void a_release_ends_a_grace_time(struct kunit *test)
{
	release_with_grace(test);
	KUNIT_EXPECT_FALSE(test, rds_window_release(&rig.set, 1));
	KUNIT_EXPECT_EQ(test, rig.nr_revoked, 1);
	KUNIT_EXPECT_PTR_EQ(test, rig.revoked[0], &rig.keys[0]);
}

static void a_shortage_spares_the_newer_keys(struct kunit *test)
{
	release_with_grace(test);
	KUNIT_EXPECT_TRUE(test, rds_windows_shrink(&rig.set));
	KUNIT_EXPECT_EQ(test, rig.nr_revoked, 1);
	KUNIT_EXPECT_TRUE(test, rds_windows_shrink(&rig.set));
	KUNIT_EXPECT_FALSE(test, rds_windows_shrink(&rig.set));
}

static void the_key_with_the_least_grace_left_is_revoked_first(struct kunit *test)
{
	release_with_grace(test);
	rds_windows_flush(&rig.set);
	KUNIT_EXPECT_PTR_EQ(test, rig.revoked[0], &rig.keys[1]);
	KUNIT_EXPECT_PTR_EQ(test, rig.revoked[1], &rig.keys[0]);
}

static void a_region_takes_only_its_own_released_keys_with_it(struct kunit *test)
{
	static const struct rds_region other;

	release_with_grace(test);
	rds_windows_flush_region(&rig.set, &other);
	KUNIT_EXPECT_EQ(test, rig.nr_revoked, 0);
	rds_windows_flush_region(&rig.set, &rig.region);
	KUNIT_EXPECT_EQ(test, rig.nr_revoked, NR_WINDOWS);
}

static struct kunit_case rds_window_cases[] = {
	KUNIT_CASE(a_vector_syncs_its_ranges),
	KUNIT_CASE(a_bad_last_range_syncs_nothing),
	KUNIT_CASE(a_write_by_the_cpu_is_synced_for_the_adapter),
	KUNIT_CASE(only_a_whole_sync_spares_the_last_one),
	KUNIT_CASE(a_stale_window_is_synced_only_once),
	KUNIT_CASE(a_withdrawn_key_fetches_nothing),
	KUNIT_CASE(a_key_that_repeats_a_live_one_is_passed_over),
	KUNIT_CASE(a_stale_cookie_releases_nothing),
	KUNIT_CASE(a_release_ends_a_grace_time),
	KUNIT_CASE(a_shortage_spares_the_newer_keys),
	KUNIT_CASE(the_key_with_the_least_grace_left_is_revoked_first),
	KUNIT_CASE(a_region_takes_only_its_own_released_keys_with_it),
	{}
};

static struct kunit_suite rds_window_suite = {
	.name = "rds-window",
	.init = rig_init,
	.exit = rig_exit,
	.test_cases = rds_window_cases,
};

kunit_test_suite(rds_window_suite);
