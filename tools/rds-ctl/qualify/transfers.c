// SPDX-License-Identifier: GPL-2.0
/* One READ or WRITE in each round, with another size, other alignments and another kind of key.
 * Afterwards the block must be the same on both hosts, and the guards around both untouched.
 */
#include <errno.h>
#include <sys/param.h>

#include "block.h"
#include "control.h"
#include "suite.h"

/* This is more segments than fit in one work request. */
#define MAX_SEGMENTS 40

static const char *name_of(enum rds_op op)
{
	return op == RDS_OP_READ ? "READ" : "WRITE";
}

static struct block prepare(const struct test *test, enum rds_op op)
{
	struct block block = block_of(test, test->rounds - 1, 1, test->max_window);

	block_guard(&block);
	if (op == (test->active ? RDS_OP_WRITE : RDS_OP_READ))
		block_fill(&block);
	return block;
}

static void check(const struct block *block, enum rds_op op)
{
	block_check_data(block, name_of(op));
	block_check_guards(block, name_of(op));
}

/* Half of the keys start in the guard before the block, so that the transfer has an offset. */
static size_t offset_in_key(const struct test *test, const struct block *block)
{
	if (block_choose(block->number, 'f', 2))
		return 0;
	return MIN(block_choose(block->number, 'l', GUARD_SIZE), test->max_window - block->size);
}

/* A third of the blocks are given in pieces. Returns how many. */
static size_t split(const struct block *block, struct rds_iovec segments[MAX_SEGMENTS])
{
	size_t count = 1, start = 0;

	if (!block_choose(block->number, 'g', 3))
		count += block_choose(block->number, 'n', MIN(MAX_SEGMENTS, block->size));
	for (size_t i = 0; i < count; i++) {
		size_t end = block->size * (i + 1) / count;

		segments[i] = (struct rds_iovec){ (uintptr_t)block->data + start, end - start };
		start = end;
	}
	return count;
}

static void issue(struct test *test, enum rds_op op)
{
	struct rds_iovec segments[MAX_SEGMENTS];
	size_t longest = 0;

	while (test_next_round(test)) {
		struct block block = prepare(test, op);
		struct rds_transfer transfer = {
			.op = op,
			.cookie = control_get(),
			.offset = offset_in_key(test, &block),
			.segments = segments,
			.nr_segments = split(&block, segments),
			.token = test->rounds,
		};
		int status;

		test_send_number(test, block.number, &transfer);
		status = test_await_status(test).status;
		if (status != RDS_RDMA_SUCCESS)
			die("a %s of %zu bytes in %zu segments failed: %s", name_of(op), block.size,
			    transfer.nr_segments, rds_strstatus(status));
		check(&block, op);
		longest = MAX(longest, block.size);
	}
	test_summarize(test, "%" PRIu64 " %ss of up to %zu bytes, between guard bytes",
		       test->rounds, name_of(op), longest);
}

static uint64_t register_classic(struct test *test, uint8_t *start, size_t size)
{
	struct rds_registration registration = { .memory = start, .length = size };

	if (rds_register(test->fd, &registration))
		die("cannot register %zu bytes at offset %zu of a page: %s", size,
		    (size_t)((uintptr_t)start % ALIGNMENT), rds_strerror(errno));
	return registration.cookie;
}

static void serve(struct test *test, enum rds_op op)
{
	while (test_next_round(test)) {
		struct block block = prepare(test, op);
		size_t offset = offset_in_key(test, &block);
		bool classic = block_choose(block.number, 'c', 2);
		uint8_t *start = block.data - offset;
		uint64_t cookie = classic ? register_classic(test, start, offset + block.size) :
					    test_bind(test, start, offset + block.size);

		control_put(cookie);
		test_expect_number(test, block.number);
		/*
		 * The message means that the data has arrived, and releasing the key must not undo
		 * that.
		 */
		check(&block, op);
		if (!classic)
			test_unbind(test, cookie);
		else if (rds_unregister(test->fd, cookie, 0))
			die("cannot release a registration: %s", rds_strerror(errno));
		check(&block, op);
	}
}

void writes_issue(struct test *test)
{
	issue(test, RDS_OP_WRITE);
}

void writes_serve(struct test *test)
{
	serve(test, RDS_OP_WRITE);
}

void reads_issue(struct test *test)
{
	issue(test, RDS_OP_READ);
}

void reads_serve(struct test *test)
{
	serve(test, RDS_OP_READ);
}
