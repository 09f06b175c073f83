// SPDX-License-Identifier: GPL-2.0
/* Registering, syncing and revoking keys, on the adapter of adapter.h. The CPU and the adapter each
 * have their own copy of the memory, so a missing or excessive sync shows.
 */
#include <linux/prandom.h>
#include <linux/rds_ext.h>
#include <linux/swiotlb.h>

#include "ib/driver.h"
#include "test/adapter.h"

#define RDS_TEST_SEED	20261225
#define RDS_TEST_ROUNDS	40

/* A window that starts and ends inside a page, over two pieces of memory. */
#define NR_PAGES	4
#define FIRST_BYTE	100
#define WINDOW_LEN	(NR_PAGES * PAGE_SIZE - FIRST_BYTE - 200)

#define BOUNCE_SLOT	BIT(IO_TLB_SHIFT)

#define BY_CPU		0xcc
#define BY_ADAPTER	0xaa

struct rig {
	struct rds_test_adapter *adapter;
	u8 *memory;
	struct page *pages[NR_PAGES];
	struct rds_key_spec spec;
};

static void free_memory(void *memory)
{
	free_pages((unsigned long)memory, ilog2(NR_PAGES));
}

static int rig_init(struct kunit *test)
{
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);
	unsigned int i;

	KUNIT_ASSERT_NOT_NULL(test, rig);
	rig->memory = (u8 *)__get_free_pages(GFP_KERNEL | __GFP_COMP, ilog2(NR_PAGES));
	KUNIT_ASSERT_NOT_NULL(test, rig->memory);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, free_memory, rig->memory), 0);
	memset(rig->memory, BY_CPU, NR_PAGES * PAGE_SIZE);
	for (i = 0; i < NR_PAGES; i++)
		rig->pages[i] = virt_to_page(rig->memory + (i ^ 2) * PAGE_SIZE);
	rig->spec.span = (struct rds_span) { rig->pages, FIRST_BYTE, WINDOW_LEN };
	rig->spec.access = RDS_ACCESS_ALL;
	rig->adapter = rds_test_adapter(test);
	test->priv = rig;
	return 0;
}

static struct rds_key *bind_key(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rds_key *key = rds_ib_key_bind_in(&rig->adapter->domain, &rig->spec);

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, key);
	return key;
}

/* One side's copy of a byte of the window. */
static u8 *byte(const struct rig *rig, enum rds_side side, size_t offset)
{
	struct rds_span part = rds_span_part(&rig->spec.span, offset, 1);

	if (side == RDS_FOR_DEVICE)
		return rds_test_mr_byte(rig->adapter->registered, offset);
	return page_address(part.pages[0]) + part.offset;
}

static void fill(const struct rig *rig, enum rds_side side, u8 value)
{
	size_t i;

	for (i = 0; i < WINDOW_LEN; i++)
		*byte(rig, side, i) = value;
}

/* Checks that the copy of @side has @value in the given range of the window, and nowhere else. */
static void expect_only(struct kunit *test, enum rds_side side, u8 value, size_t from, size_t len)
{
	size_t i;

	for (i = 0; i < WINDOW_LEN; i++)
		if ((*byte(test->priv, side, i) == value) != (i - from < len))
			break;
	KUNIT_EXPECT_EQ_MSG(test, i, WINDOW_LEN, "side %d, %zu bytes from %zu", side, len, from);
}

static void check_sync(struct kunit *test, struct rds_key *key, enum rds_side side, size_t from,
		       size_t len)
{
	struct rig *rig = test->priv;

	fill(rig, RDS_FOR_CPU, BY_CPU);
	fill(rig, RDS_FOR_DEVICE, BY_ADAPTER);
	key->ops->sync(key, from, len, side);
	expect_only(test, RDS_FOR_CPU, BY_ADAPTER, from, side == RDS_FOR_CPU ? len : 0);
	expect_only(test, RDS_FOR_DEVICE, BY_CPU, from, side == RDS_FOR_DEVICE ? len : 0);
}

static void a_sync_moves_exactly_its_bytes(struct kunit *test)
{
	struct rds_key *key = bind_key(test);
	struct rnd_state rng;
	enum rds_side side;
	unsigned int round;

	for (side = RDS_FOR_CPU; side <= RDS_FOR_DEVICE; side++) {
		check_sync(test, key, side, 0, WINDOW_LEN);
		check_sync(test, key, side, 0, 1);
		check_sync(test, key, side, WINDOW_LEN - 1, 1);
		check_sync(test, key, side, 2 * PAGE_SIZE - FIRST_BYTE - 1, 2);
		check_sync(test, key, side, 2 * PAGE_SIZE - FIRST_BYTE, PAGE_SIZE);
	}
	prandom_seed_state(&rng, RDS_TEST_SEED);
	for (round = 0; round < RDS_TEST_ROUNDS; round++) {
		size_t from = prandom_u32_state(&rng) % WINDOW_LEN;

		check_sync(test, key, round % 2, from,
			   1 + prandom_u32_state(&rng) % (WINDOW_LEN - from));
	}
	key->ops->revoke(key);
}

static void an_mr_has_exactly_the_bytes_and_rights(struct kunit *test)
{
	static const u32 rights[] = {
		RDS_ACCESS_READ, RDS_ACCESS_WRITE, RDS_ACCESS_ATOMIC, RDS_ACCESS_ALL,
	};
	struct rig *rig = test->priv;
	unsigned int i;

	for (i = 0; i < ARRAY_SIZE(rights); i++) {
		const struct rds_test_mr *mr;
		struct rds_key *key;

		rig->spec.access = rights[i];
		key = bind_key(test);
		mr = rig->adapter->registered;
		KUNIT_EXPECT_EQ(test, rds_cookie_key(key->cookie), mr->ib.rkey);
		KUNIT_EXPECT_EQ(test, rds_cookie_base(key->cookie), mr->ib.iova);
		KUNIT_EXPECT_EQ(test, offset_in_page(mr->ib.iova), FIRST_BYTE);
		KUNIT_EXPECT_EQ(test, mr->ib.length, WINDOW_LEN);
		KUNIT_EXPECT_EQ(test, !(mr->access & IB_ACCESS_REMOTE_READ),
				!(rig->spec.access & RDS_ACCESS_READ));
		KUNIT_EXPECT_EQ(test, !(mr->access & IB_ACCESS_REMOTE_WRITE),
				!(rig->spec.access & RDS_ACCESS_WRITE));
		KUNIT_EXPECT_FALSE(test, mr->access & IB_ACCESS_REMOTE_ATOMIC);
		expect_only(test, RDS_FOR_DEVICE, BY_CPU, 0, WINDOW_LEN);
		key->ops->revoke(key);
		KUNIT_EXPECT_FALSE(test, mr->valid);
	}
}

static void revoking_fetches_what_the_adapter_wrote(struct kunit *test)
{
	struct rds_key *key = bind_key(test);
	struct rig *rig = test->priv;

	*byte(rig, RDS_FOR_DEVICE, 5000) = BY_ADAPTER;
	key->ops->revoke(key);
	KUNIT_EXPECT_FALSE(test, rds_test_anything_mapped(rig->adapter));
	expect_only(test, RDS_FOR_CPU, BY_ADAPTER, 5000, 1);
}

static void revoking_spares_what_the_application_wrote_since(struct kunit *test)
{
	struct rds_key *key = bind_key(test);

	fill(test->priv, RDS_FOR_DEVICE, BY_ADAPTER);
	key->cpu_is_current = true;
	key->ops->revoke(key);
	expect_only(test, RDS_FOR_CPU, BY_CPU, 0, WINDOW_LEN);
}

static void mrs_are_reused_under_new_keys(struct kunit *test)
{
	struct rig *rig = test->priv;
	u64 cookies[200];
	unsigned int i, j;

	for (i = 0; i < ARRAY_SIZE(cookies); i++) {
		struct rds_key *key = bind_key(test);

		cookies[i] = key->cookie;
		key->ops->revoke(key);
		for (j = 0; j < i; j++)
			KUNIT_ASSERT_NE(test, cookies[i], cookies[j]);
	}
	KUNIT_EXPECT_EQ(test, rig->adapter->nr_mrs, 65);
}

/* The adapter writes all of a window, while the application changes the bytes around it. */
static void check_window(struct kunit *test, size_t from, size_t len)
{
	struct rig *rig = test->priv;
	struct rds_span all = { rig->pages, 0, NR_PAGES * PAGE_SIZE };
	struct rds_key *key;
	size_t i;

	memset(rig->memory, 0, all.len);
	rig->spec.span = rds_span_part(&all, from, len);
	key = bind_key(test);
	KUNIT_EXPECT_EQ(test, rig->adapter->registered->ib.length, len);
	KUNIT_EXPECT_EQ(test, offset_in_page(rds_cookie_base(key->cookie)), offset_in_page(from));
	memset(rig->memory, BY_CPU, all.len);
	for (i = 0; i < len; i++)
		*byte(rig, RDS_FOR_DEVICE, i) = BY_ADAPTER;
	key->ops->revoke(key);

	rig->spec.span = all;
	for (i = 0; i < all.len; i++)
		if (*byte(rig, RDS_FOR_CPU, i) != (i - from < len ? BY_ADAPTER : BY_CPU))
			break;
	KUNIT_EXPECT_EQ_MSG(test, i, all.len, "%zu bytes from %zu", len, from);
}

static void any_window_works_and_spares_its_neighbours(struct kunit *test)
{
	static const size_t edges[] = {
		0, 1, BOUNCE_SLOT - 1, BOUNCE_SLOT, PAGE_SIZE - 1, PAGE_SIZE, PAGE_SIZE + 1,
		2 * PAGE_SIZE - 1, 2 * PAGE_SIZE, 2 * PAGE_SIZE + 1,
		3 * PAGE_SIZE + BOUNCE_SLOT + 1, NR_PAGES * PAGE_SIZE - 1, NR_PAGES * PAGE_SIZE,
	};
	unsigned int from, to;

	for (from = 0; from < ARRAY_SIZE(edges); from++)
		for (to = from + 1; to < ARRAY_SIZE(edges); to++)
			check_window(test, edges[from], edges[to] - edges[from]);
}

/* This happens with irdma on a host whose pages are 64 KiB. */
static void an_adapter_without_the_hosts_page_size_gets_smaller_pages(struct kunit *test)
{
	struct rig *rig = test->priv;

	rig->adapter->ib.attrs.page_size_cap = PAGE_SIZE / 4 | PAGE_SIZE / 16 | SZ_2M;
	check_window(test, PAGE_SIZE / 2 + 1, 3 * PAGE_SIZE);
	KUNIT_EXPECT_EQ(test, rig->adapter->registered->ib.page_size, PAGE_SIZE / 4);
	KUNIT_EXPECT_EQ(test, rds_ib_mr_max_pages(&rig->adapter->ib), RDS_TEST_MR_PAGES / 4);
}

static void a_key_outlives_its_adapter_harmlessly(struct kunit *test)
{
	struct rds_key *key = bind_key(test);
	struct rig *rig = test->priv;

	fill(rig, RDS_FOR_DEVICE, BY_ADAPTER);
	rds_test_adapter_unplug(rig->adapter);
	KUNIT_EXPECT_FALSE(test, rds_test_anything_mapped(rig->adapter));
	expect_only(test, RDS_FOR_CPU, BY_ADAPTER, 0, WINDOW_LEN);

	fill(rig, RDS_FOR_CPU, BY_CPU);
	key->ops->sync(key, 0, WINDOW_LEN, RDS_FOR_CPU);
	key->ops->revoke(key);
	expect_only(test, RDS_FOR_CPU, BY_CPU, 0, WINDOW_LEN);
}

static void a_key_that_cannot_be_revoked_keeps_its_pages(struct kunit *test)
{
	struct rig *rig = test->priv;
	struct rds_key *key = bind_key(test);
	int i, before = page_count(rig->pages[0]), nr_pages = rds_span_pages(&rig->spec.span);

	rig->adapter->is_stuck = true;
	rds_test_adapter_unplug(rig->adapter);
	key->ops->revoke(key);
	KUNIT_EXPECT_TRUE(test, rds_test_anything_mapped(rig->adapter));
	/* The pages are all parts of one compound page, and so share one count. */
	KUNIT_ASSERT_EQ(test, page_count(rig->pages[0]), before + nr_pages);

	for (i = 0; i < nr_pages; i++)
		put_page(rig->pages[i]);
	rig->adapter->is_stuck = false;
	ib_dereg_mr(&rig->adapter->registered->ib);
	rds_test_ignore_mappings(rig->adapter);
}

static struct kunit_case rds_key_cases[] = {
	KUNIT_CASE(a_sync_moves_exactly_its_bytes),
	KUNIT_CASE(an_mr_has_exactly_the_bytes_and_rights),
	KUNIT_CASE(revoking_fetches_what_the_adapter_wrote),
	KUNIT_CASE(revoking_spares_what_the_application_wrote_since),
	KUNIT_CASE(mrs_are_reused_under_new_keys),
	KUNIT_CASE(any_window_works_and_spares_its_neighbours),
	KUNIT_CASE(an_adapter_without_the_hosts_page_size_gets_smaller_pages),
	KUNIT_CASE(a_key_outlives_its_adapter_harmlessly),
	KUNIT_CASE(a_key_that_cannot_be_revoked_keeps_its_pages),
	{}
};

static struct kunit_suite rds_key_suite = {
	.name = "rds-key",
	.init = rig_init,
	.test_cases = rds_key_cases,
};

kunit_test_suite(rds_key_suite);
