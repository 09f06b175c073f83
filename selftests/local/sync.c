// SPDX-License-Identifier: GPL-2.0
/* RDS_SYNC: what it accepts. DMA is coherent here, so which bytes it syncs is left to KUnit. */
#include "lib/pooled.h"

static const uint64_t directions[] = { RDS_SYNC_FOR_CPU, RDS_SYNC_FOR_DEVICE };

/* The errno, which must be the same in both directions. */
static int sync_error(const struct sock *sock, const struct rds_sync_range *ranges, uint64_t count)
{
	int for_cpu = error_of(sync_ranges(sock, ranges, count, directions[0]));
	int for_device = error_of(sync_ranges(sock, ranges, count, directions[1]));

	if (for_cpu != for_device)
		fail("the errors are %d for the CPU and %d for the device", for_cpu, for_device);
	return for_cpu;
}

static int range_error(const struct sock *sock, uint64_t cookie, uint64_t offset, uint64_t len)
{
	struct rds_sync_range range = { cookie, offset, len };

	return sync_error(sock, &range, 1);
}

TEST_F(served, what_was_written_on_either_side_is_there_after_its_sync)
{
	uint64_t cookie = window_over(&self->a, self->pool, 100, 3 * PAGE);
	uint64_t classic = region_get(&self->a, self->memory + 8 * PAGE, PAGE, 0);
	struct rds_sync_range ranges[] = {
		{ cookie, PAGE, 2 * PAGE }, { classic, 0, PAGE }, { cookie, 0, PAGE },
	};

	reach_fill(&self->b, cookie, 3 * PAGE, 1);
	reach_fill(&self->b, classic, PAGE, 2);
	must(sync_ranges(&self->a, ranges, ARRAY_SIZE(ranges), RDS_SYNC_FOR_CPU));
	EXPECT_TRUE(has_pattern(self->memory + 100, 3 * PAGE, 1));
	EXPECT_TRUE(has_pattern(self->memory + 8 * PAGE, PAGE, 2));

	pattern_fill(self->memory + 100, 3 * PAGE, 3);
	must(sync_ranges(&self->a, ranges, ARRAY_SIZE(ranges), RDS_SYNC_FOR_DEVICE));
	EXPECT_TRUE(reach_finds(&self->b, cookie, 3 * PAGE, 3));
}

TEST_F(pooled, a_range_must_be_inside_its_window)
{
	uint64_t cookie = window_over(&self->a, self->pool, 100, 200);

	EXPECT_EQ(0, range_error(&self->a, cookie, 0, 200));
	EXPECT_EQ(0, range_error(&self->a, cookie, 199, 1));
	EXPECT_EQ(ERANGE, range_error(&self->a, cookie, 0, 201));
	EXPECT_EQ(ERANGE, range_error(&self->a, cookie, 200, 1));
	EXPECT_EQ(ERANGE, range_error(&self->a, cookie, UINT64_MAX, 2));
	EXPECT_EQ(ERANGE, range_error(&self->a, cookie, 2, UINT64_MAX));
	EXPECT_EQ(ERANGE, range_error(&self->a, cookie, 1ULL << 32, 1));
	EXPECT_EQ(ERANGE, range_error(&self->a, cookie, 0, 1ULL << 32));
}

TEST_F(pooled, the_window_may_have_any_right_but_must_be_live_and_the_sockets_own)
{
	struct rds_window_args args = window_of(self->pool, 0, PAGE, RDS_ACCESS_READ);
	uint64_t cookie = window_bind(&self->a, args);

	EXPECT_EQ(0, range_error(&self->a, cookie, 0, 1));
	EXPECT_EQ(ENOENT, range_error(&self->b, cookie, 0, 1));
	EXPECT_EQ(ENOENT, range_error(&self->a, 0, 0, 1));
	must(window_unbind(&self->a, cookie));
	EXPECT_EQ(ENOENT, range_error(&self->a, cookie, 0, 1));
}

TEST_F(pooled, no_range_and_an_empty_one_are_no_error)
{
	uint64_t cookie = window_over(&self->a, self->pool, 0, PAGE);

	EXPECT_EQ(0, sync_error(&self->a, NULL, 0));
	EXPECT_EQ(0, range_error(&self->a, cookie, 0, 0));
	EXPECT_EQ(0, range_error(&self->a, cookie, PAGE, 0));
}

TEST_F(pooled, the_vector_is_checked_whole_and_then_range_by_range)
{
	uint64_t cookie = window_over(&self->a, self->pool, 0, PAGE);
	size_t count = RDS_SYNC_MAX_RANGES;
	struct rds_sync_range *ranges = (void *)pages(count * sizeof(*ranges));
	struct rds_sync_range *last = &ranges[count - 1];

	for (size_t i = 0; i < count; i++)
		ranges[i] = (struct rds_sync_range){ cookie, i, 1 };
	EXPECT_EQ(0, sync_error(&self->a, ranges, count));
	last->length = PAGE;
	EXPECT_EQ(ERANGE, sync_error(&self->a, ranges, count));
	last->cookie = 0;
	EXPECT_EQ(ENOENT, sync_error(&self->a, ranges, count));
	ranges[1].length = PAGE;
	EXPECT_EQ(ERANGE, sync_error(&self->a, ranges, count));

	/* The array ends with its mapping. */
	EXPECT_EQ(EFAULT, sync_error(&self->a, ranges + 1, count));
	EXPECT_EQ(EMSGSIZE, sync_error(&self->a, ranges, count + 1));
	EXPECT_EQ(EMSGSIZE, sync_error(&self->a, ranges, (1ULL << 61) + 1));
}

TEST_HARNESS_MAIN
