// SPDX-License-Identifier: GPL-2.0
/* Operations by the CPU, against models that go a bit or a byte at a time. */
#include <kunit/test.h>
#include <linux/prandom.h>

#include "memory/cpu.h"

#define RDS_TEST_SEED	20260102
#define RDS_TEST_ROUNDS	500

/* A window of two pages, which starts and ends inside a page. */
#define FIRST_BYTE	(PAGE_SIZE - 24)
#define WINDOW_LEN	64

struct rig {
	u8 *pages;
	struct page *page_list[2];
	struct rds_span window;
	struct rnd_state rng;
};

static int rig_init(struct kunit *test)
{
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);

	if (!rig)
		return -ENOMEM;
	test->priv = rig;
	rig->pages = (u8 *)__get_free_pages(GFP_KERNEL | __GFP_ZERO, 1);
	if (!rig->pages)
		return -ENOMEM;
	rig->page_list[0] = virt_to_page(rig->pages);
	rig->page_list[1] = virt_to_page(rig->pages + PAGE_SIZE);
	rig->window = (struct rds_span) { rig->page_list, FIRST_BYTE, WINDOW_LEN };
	prandom_seed_state(&rig->rng, RDS_TEST_SEED);
	return 0;
}

static void rig_exit(struct kunit *test)
{
	struct rig *rig = test->priv;

	if (rig)
		free_pages((unsigned long)rig->pages, 1);
}

static bool run(struct rig *rig, const struct rds_operation *op, u64 offset, void *data)
{
	struct kvec vec = { data, op->len };
	struct iov_iter iter;

	iov_iter_kvec(&iter, op->opcode == RDS_OP_WRITE ? ITER_SOURCE : ITER_DEST, &vec, 1,
		      op->len);
	return rds_cpu_run(op, &rig->window, offset, &iter);
}

static u64 model_add(const struct rds_operation *op, u64 word)
{
	unsigned int bit, carry = 0;
	u64 sum = 0;

	for (bit = 0; bit < 64; bit++) {
		carry += (word >> bit & 1) + (op->value >> bit & 1);
		sum |= (u64)(carry & 1) << bit;
		carry = op->mask & BIT_ULL(bit) ? 0 : carry >> 1;
	}
	return sum;
}

static u64 model_swap(const struct rds_operation *op, u64 word)
{
	unsigned int bit;

	if ((word & op->compare_mask) != (op->compare & op->compare_mask))
		return word;
	for (bit = 0; bit < 64; bit++)
		if (op->mask & (op->value ^ word) & BIT_ULL(bit))
			word ^= BIT_ULL(bit);
	return word;
}

static void atomics_follow_their_masks(struct kunit *test)
{
	struct rig *rig = test->priv;
	unsigned int round;

	for (round = 0; round < RDS_TEST_ROUNDS; round++) {
		u64 offset = round * sizeof(u64) % WINDOW_LEN, before, old;
		u64 *word = (u64 *)(rig->pages + FIRST_BYTE + offset);
		struct rds_operation op;

		prandom_bytes_state(&rig->rng, &op, sizeof(op));
		prandom_bytes_state(&rig->rng, word, sizeof(*word));
		before = *word;
		op.len = sizeof(*word);
		op.opcode = round % 3 ? RDS_OP_SWAP : RDS_OP_ADD;
		if (round % 3 == 1)
			op.compare = before ^ (op.compare & ~op.compare_mask);

		KUNIT_ASSERT_TRUE(test, run(rig, &op, offset, &old));
		KUNIT_EXPECT_EQ(test, old, before);
		KUNIT_EXPECT_EQ(test, *word, (round % 3 ? model_swap : model_add)(&op, before));
	}
}

static void a_misaligned_atomic_is_refused(struct kunit *test)
{
	struct rds_operation op = { .opcode = RDS_OP_ADD, .len = sizeof(u64), .value = U64_MAX };
	struct rig *rig = test->priv;
	u64 offset, old;

	for (offset = 17; offset < 24; offset++)
		KUNIT_EXPECT_FALSE(test, run(rig, &op, offset, &old));
	KUNIT_EXPECT_NULL(test, memchr_inv(rig->pages, 0, 2 * PAGE_SIZE));
}

static void a_write_changes_exactly_its_bytes_or_none(struct kunit *test)
{
	struct rig *rig = test->priv;
	u8 data[WINDOW_LEN + 2];
	unsigned int round;

	for (round = 0; round < RDS_TEST_ROUNDS; round++) {
		u32 offset = prandom_u32_state(&rig->rng) % sizeof(data);
		u32 len = 1 + prandom_u32_state(&rig->rng) % sizeof(data);
		struct rds_operation op = { .opcode = RDS_OP_WRITE, .len = len };
		u8 *start = rig->pages + FIRST_BYTE + offset;
		bool fits = offset + len <= WINDOW_LEN;

		memset(data, 0xa5, sizeof(data));
		KUNIT_ASSERT_EQ(test, run(rig, &op, offset, data), fits);
		if (fits) {
			KUNIT_EXPECT_NULL(test, memchr_inv(start, 0xa5, len));
			memset(start, 0, len);
		}
		KUNIT_ASSERT_NULL(test, memchr_inv(rig->pages, 0, 2 * PAGE_SIZE));
	}
}

static struct kunit_case rds_cpu_cases[] = {
	KUNIT_CASE(atomics_follow_their_masks),
	KUNIT_CASE(a_misaligned_atomic_is_refused),
	KUNIT_CASE(a_write_changes_exactly_its_bytes_or_none),
	{}
};

static struct kunit_suite rds_cpu_suite = {
	.name = "rds-cpu",
	.init = rig_init,
	.exit = rig_exit,
	.test_cases = rds_cpu_cases,
};

kunit_test_suite(rds_cpu_suite);
