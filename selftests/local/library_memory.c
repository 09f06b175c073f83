// SPDX-License-Identifier: GPL-2.0
/* librds: keys, transfers and atomics, where a owns the memory and b reaches into it. */
#include "lib/library.h"
#include "lib/local.h"

#define TOKEN 0x8000000000000007

static void needs_additions(void)
{
	skip_if_stock(this_side(), "has no regions, and refuses RDS_GET_MR");
}

/* Returns the status. The owner then hears the message, unless the transfer failed. */
static int run_transfer(const struct end *user, const struct end *owner,
			struct rds_transfer transfer)
{
	int status;

	transfer.token = TOKEN;
	must(post(user, "done", (struct rds_extras){ .transfer = &transfer }));
	status = next_status(user, TOKEN);
	if (status == RDS_RDMA_SUCCESS)
		next_message(owner, "done");
	return status;
}

static struct rds_transfer write_of(uint64_t cookie, uint64_t offset, char *text)
{
	return (struct rds_transfer){
		.op = RDS_OP_WRITE,
		.cookie = cookie,
		.offset = offset,
		.local = text,
		.length = strlen(text),
	};
}

static uint64_t pool_of(const struct end *end, void *memory)
{
	uint64_t region = 0;

	must(rds_region_add(end->fd, memory, 2 * PAGE, RDS_ACCESS_ALL, &region));
	return region;
}

TEST_F(host, a_classic_key_in_a_message_is_written_and_read)
{
	struct end a = end_of(&self->a), b = end_of(&self->b);
	char *memory = pages(PAGE), *copy = pages(PAGE);
	struct rds_registration key = { .memory = memory, .length = PAGE };
	struct rds_iovec segments[] = { { (uintptr_t)copy + 3, 2 }, { (uintptr_t)copy, 3 } };
	struct rds_transfer get = {
		.op = RDS_OP_READ,
		.flags = RDS_RDMA_FENCE,
		.offset = 10,
		.segments = segments,
		.nr_segments = 2,
	};

	ping(&self->a);
	must(post(&a, "key", (struct rds_extras){ .registration = &key }));
	get.cookie = next_message(&b, "key").cookie;
	EXPECT_EQ(RDS_RDMA_SUCCESS, run_transfer(&b, &a, write_of(get.cookie, 10, "hello")));
	EXPECT_STREQ("hello", memory + 10);
	EXPECT_EQ(RDS_RDMA_SUCCESS, run_transfer(&b, &a, get));
	EXPECT_STREQ("llohe", copy);

	must(post(&a, "again", (struct rds_extras){ .cookie = key.cookie }));
	EXPECT_EQ(key.cookie, next_message(&b, "again").cookie);
	must(rds_unregister(a.fd, key.cookie, RDS_RDMA_INVALIDATE));
	EXPECT_ERRNO(EINVAL, rds_unregister(a.fd, key.cookie, 0));
}

TEST_F(anywhere, a_key_for_one_use_serves_once_and_no_token_means_no_completion)
{
	struct end a = end_of(&self->a), b = end_of(&self->b);
	char *memory = pages(PAGE);
	struct rds_registration key = {
		.memory = memory, .length = PAGE, .flags = RDS_RDMA_USE_ONCE | RDS_RDMA_INVALIDATE,
	};
	struct rds_transfer put;

	needs_additions();
	must(rds_register(a.fd, &key));
	put = write_of(key.cookie, 0, "once");
	must(post(&b, "done", (struct rds_extras){ .transfer = &put }));
	next_message(&a, "done");
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, run_transfer(&b, &a, write_of(key.cookie, 0, "twice")));
	EXPECT_STREQ("once", memory);
}

TEST_F(anywhere, a_window_is_bound_rebound_and_unbound)
{
	struct end a = end_of(&self->a), b = end_of(&self->b);
	struct rds_window window = { .offset = 100, .length = 4, .flags = RDS_ACCESS_WRITE };
	char *memory = pages(2 * PAGE);
	uint64_t first;

	needs_additions();
	window.region = pool_of(&a, memory);
	must(post(&a, "key", (struct rds_extras){ .window = &window }));
	first = next_message(&b, "key").cookie;
	EXPECT_EQ(first, window.cookie);
	EXPECT_EQ(RDS_RDMA_SUCCESS, run_transfer(&b, &a, write_of(first, 1, "one")));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, run_transfer(&b, &a, write_of(first, 1, "long")));
	EXPECT_STREQ("one", memory + 101);

	window.old_cookie = first;
	window.offset = PAGE;
	window.token = TOKEN;
	must(rds_window_bind(a.fd, &window));
	EXPECT_EQ(RDS_RDMA_SUCCESS, next_status(&a, TOKEN));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, run_transfer(&b, &a, write_of(first, 0, "old")));
	EXPECT_EQ(RDS_RDMA_SUCCESS, run_transfer(&b, &a, write_of(window.cookie, 0, "two")));
	EXPECT_STREQ("two", memory + PAGE);

	EXPECT_ERRNO(EBUSY, rds_region_free(a.fd, window.region));
	must(rds_window_unbind(a.fd, window.cookie));
	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, run_transfer(&b, &a, write_of(window.cookie, 0, "no")));
	EXPECT_ERRNO(0, rds_region_free(a.fd, window.region));
}

TEST_F(host, a_shared_region_outlives_its_first_handle_and_is_synced)
{
	struct end a = end_of(&self->a), b = end_of(&self->b);
	struct rds_window window = { .length = PAGE, .flags = RDS_ACCESS_WRITE };
	struct rds_sync_range ranges[2] = { { .length = PAGE }, { .offset = PAGE, .length = 1 } };
	char *memory = pages(2 * PAGE);
	uint64_t first;

	needs_additions();
	first = pool_of(&b, memory);
	must(rds_region_share(a.fd, b.fd, first, &window.region));
	must(rds_region_free(b.fd, first));
	must(rds_window_bind(a.fd, &window));
	EXPECT_EQ(RDS_RDMA_SUCCESS, run_transfer(&b, &a, write_of(window.cookie, 0, "shared")));

	ranges[0].cookie = window.cookie;
	ranges[1].cookie = window.cookie;
	EXPECT_ERRNO(0, rds_sync(a.fd, ranges, 1, RDS_SYNC_FOR_CPU));
	EXPECT_ERRNO(ERANGE, rds_sync(a.fd, ranges, 2, RDS_SYNC_FOR_DEVICE));
	EXPECT_STREQ("shared", memory);
}

TEST_F(host, each_atomic_gives_the_old_value_and_leaves_the_new)
{
	struct end a = end_of(&self->a), b = end_of(&self->b);
	uint64_t *words = (uint64_t *)pages(PAGE), *old = (uint64_t *)pages(PAGE);
	struct rds_registration key = { .memory = words, .length = PAGE };
	struct {
		uint64_t before, after;
		struct rds_atomic atomic;
	} steps[] = {
		{ 0xffffffff, 0x100000001, { RDS_OP_FETCH_ADD, .value = 2 } },
		{ 7, 9, { RDS_OP_COMPARE_SWAP, .compare = 7, .value = 9 } },
		{ 8, 8, { RDS_OP_COMPARE_SWAP, .compare = 7, .value = 9 } },
		{ 0x1ff, 0x100, { RDS_OP_MASKED_FETCH_ADD, .value = 1, .value_mask = 0x80 } },
		{ 0x1234, 0xab34, { RDS_OP_MASKED_COMPARE_SWAP, .compare = 0xff34,
				    .compare_mask = 0xff, .value = 0xabcd, .value_mask = 0xff00 } },
	};

	needs_additions();
	must(rds_register(a.fd, &key));
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		struct rds_atomic *atomic = &steps[i].atomic;

		words[1] = steps[i].before;
		atomic->cookie = key.cookie;
		atomic->offset = sizeof(*words);
		atomic->old = old;
		atomic->token = TOKEN;
		must(post(&b, "done", (struct rds_extras){ .atomic = atomic }));
		EXPECT_EQ(RDS_RDMA_SUCCESS, next_status(&b, TOKEN));
		EXPECT_EQ(steps[i].before, *old);
		EXPECT_EQ(steps[i].after, words[1]);
	}
}

TEST_F(apart, one_message_takes_a_transfer_an_atomic_and_a_report)
{
	struct end a = end_of(&self->a), b = end_of(&self->b);
	uint64_t *words = (uint64_t *)pages(PAGE), *old = (uint64_t *)pages(PAGE);
	struct rds_registration key = { .memory = words, .length = PAGE };
	struct rds_atomic add = { .op = RDS_OP_FETCH_ADD, .value = 5, .old = old, .token = 2 };
	struct rds_transfer put = write_of(0, 8, "data");

	needs_additions();
	must(rds_register(a.fd, &key));
	add.cookie = key.cookie;
	put.cookie = key.cookie;
	put.token = 1;
	must(post(&b, "all", (struct rds_extras){ .transfer = &put, .atomic = &add, .report = 3 }));
	for (uint64_t token = 1; token <= 3; token++)
		EXPECT_EQ(RDS_RDMA_SUCCESS, next_status(&b, token));
	next_message(&a, "all");
	EXPECT_EQ(5, words[0]);
	EXPECT_STREQ("data", (char *)&words[1]);
}

TEST_F(host, a_rebind_that_fails_leaves_the_cookie_as_it_was)
{
	struct rds_window window = { .length = PAGE, .flags = RDS_ACCESS_READ };
	struct end a = end_of(&self->a);

	needs_additions();
	window.region = pool_of(&a, pages(2 * PAGE));
	must(rds_window_bind(a.fd, &window));
	window.old_cookie = window.cookie;
	EXPECT_ERRNO(EFAULT, rds_send(a.fd, &a.to, bad_pointer(), 1,
				      &(struct rds_extras){ .window = &window }, 0));
	window.offset = 2 * PAGE;
	EXPECT_ERRNO(ERANGE, rds_window_bind(a.fd, &window));
	EXPECT_EQ(window.old_cookie, window.cookie);
	EXPECT_ERRNO(0, rds_window_unbind(a.fd, window.cookie));
}

/* The descriptor is bad, so EINVAL can only be the library's own answer. */
TEST_F(host, reserved_members_unknown_flags_and_mixtures_are_refused)
{
	struct rds_transfer good = { .op = RDS_OP_READ };
	struct rds_iovec segment = {};
	struct rds_extras bad[] = {
		{ .cookie = 1, .transfer = &good },
		{ .cookie = 1, .window = &(struct rds_window){} },
		{ .registration = &(struct rds_registration){ .reserved[1] = 1 } },
		{ .registration = &(struct rds_registration){ .flags = RDS_ACCESS_READ } },
		{ .window = &(struct rds_window){ .reserved[1] = 1 } },
		{ .window = &(struct rds_window){ .flags = RDS_RDMA_SILENT } },
		{ .transfer = &(struct rds_transfer){ RDS_OP_FETCH_ADD, .flags = 0 } },
		{ .transfer = &(struct rds_transfer){ RDS_OP_READ, .reserved[1] = 1 } },
		{ .transfer = &(struct rds_transfer){ RDS_OP_READ, .flags = RDS_RDMA_READWRITE } },
		{ .transfer = &(struct rds_transfer){ RDS_OP_READ, .nr_segments = 1 } },
		{ .transfer = &(struct rds_transfer){ RDS_OP_READ, .length = 1,
						      .segments = &segment } },
	};
	struct end none = { .fd = -1 };

	EXPECT_ERRNO(EBADF, post(&none, "x", (struct rds_extras){ .transfer = &good }));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		if (error_of(post(&none, "x", bad[i])) != EINVAL)
			fail("extras %zu were not refused", i);
	}
	EXPECT_ERRNO(EINVAL, rds_unregister(-1, 1, RDS_RDMA_FENCE));
}

TEST_F(host, an_atomic_with_anything_that_would_be_ignored_is_refused)
{
	uint64_t old;
	struct rds_atomic good = { RDS_OP_FETCH_ADD, RDS_RDMA_SILENT, .old = &old };
	struct rds_atomic bad[] = {
		{ RDS_OP_WRITE, .old = &old },
		{ RDS_OP_FETCH_ADD, .old = NULL },
		{ RDS_OP_FETCH_ADD, .old = &old, .reserved[1] = 1 },
		{ RDS_OP_FETCH_ADD, .old = &old, .flags = RDS_RDMA_USE_ONCE },
		{ RDS_OP_FETCH_ADD, .old = &old, .flags = RDS_RDMA_FENCE },
		{ RDS_OP_FETCH_ADD, .old = &old, .value_mask = 1 },
		{ RDS_OP_FETCH_ADD, .old = &old, .compare = 1 },
		{ RDS_OP_FETCH_ADD, .old = &old, .compare_mask = 1 },
		{ RDS_OP_COMPARE_SWAP, .old = &old, .value_mask = 1 },
		{ RDS_OP_COMPARE_SWAP, .old = &old, .compare_mask = 1 },
		{ RDS_OP_MASKED_FETCH_ADD, .old = &old, .compare = 1 },
		{ RDS_OP_MASKED_FETCH_ADD, .old = &old, .compare_mask = 1 },
	};
	struct end none = { .fd = -1 };

	EXPECT_ERRNO(EBADF, post(&none, "x", (struct rds_extras){ .atomic = &good }));
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		struct rds_extras extras = { .atomic = &bad[i] };

		if (error_of(post(&none, "x", extras)) != EINVAL)
			fail("atomic %zu was not refused", i);
	}
}

TEST_HARNESS_MAIN
