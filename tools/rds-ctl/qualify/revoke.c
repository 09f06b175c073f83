// SPDX-License-Identifier: GPL-2.0
/* A key is released while WRITEs pour through it. As soon as the call returns, the owner overwrites
 * the memory, as a program would that reuses it. When every WRITE has its status, the memory must
 * still be as the owner left it.
 */
#include <string.h>

#include "common/wait.h"
#include "block.h"
#include "control.h"
#include "lane.h"
#include "plan.h"
#include "suite.h"

#define DEPTH		16
/* A WRITE takes many packets, so that a release is likely to come in the middle of one. */
#define WRITE_SIZE	(64 << 10)
#define MAX_DELAY_US	2000
#define ROUNDS_IN_A_ROW	16

/* Awaits the status of a WRITE. A link that breaks under it is no reason for it to fail. */
static bool is_refused(struct test *test)
{
	int status = test_await_status(test).status;

	if (status != RDS_RDMA_SUCCESS && status != RDS_RDMA_REMOTE_ERROR)
		die("a WRITE neither succeeded nor was refused: %s", rds_strstatus(status));
	return status == RDS_RDMA_REMOTE_ERROR;
}

/* The owner is told to go ahead once the queue is full and a WRITE of it has succeeded. */
static void flood(struct test *test, const struct rds_transfer *transfer)
{
	uint64_t deadline = deadline_after(plan.step_timeout);
	struct rds_extras extras = { .transfer = transfer };
	unsigned int pending = 0;
	bool refused = false;

	for (; pending <= DEPTH; pending++)
		test_send(test, NULL, 0, &extras);
	test_expect_success(test);
	pending--;
	control_put(0);
	do {
		for (; !refused && pending < DEPTH; pending++)
			test_send(test, NULL, 0, &extras);
		refused |= is_refused(test);
		if (!refused && clock_now() >= deadline)
			die("WRITEs still succeed, long after their key was to be released");
	} while (--pending);

	/* The owner says when the release has returned. */
	control_get();
	test_send(test, NULL, 0, &extras);
	if (!is_refused(test))
		die("a WRITE succeeded that was sent after its key had been released");
}

void revoke_flood(struct test *test)
{
	uint64_t resets = lane_count_resets();

	memset(test->buffer, (uint8_t)~GUARD_BYTE, WRITE_SIZE);
	test_await_posting(test);
	while (test_next_round(test)) {
		struct rds_transfer transfer = {
			.op = RDS_OP_WRITE,
			.flags = RDS_RDMA_SILENT,
			.cookie = control_get(),
			.local = test->buffer,
			.length = WRITE_SIZE,
			.token = test->rounds,
		};

		flood(test, &transfer);
		test_send_number(test, test->rounds, NULL);
		if (test->rounds % ROUNDS_IN_A_ROW == 0)
			test_await_posting(test);
	}
	test_summarize(test, "no byte landed after %" PRIu64 " releases; %" PRIu64 " broke the link",
		       test->rounds, lane_count_resets() - resets);
}

void revoke_serve(struct test *test)
{
	while (test_next_round(test)) {
		struct block block = block_of(test, test->rounds, WRITE_SIZE, WRITE_SIZE);
		uint64_t cookie;
		size_t intact;

		block_guard(&block);
		cookie = test_bind(test, block.data, block.size);
		control_put(cookie);
		control_get();
		sleep_until(clock_now() + block_choose(test->rounds, 'd', MAX_DELAY_US) * USEC);

		test_unbind(test, cookie);
		memset(block.data, GUARD_BYTE, block.size);
		control_put(0);

		test_expect_number(test, test->rounds);
		intact = guard_match(block.data, block.size);
		if (intact < block.size)
			die("byte %zu of a window was written after the release of its key had returned",
			    intact);
		block_check_guards(&block, "WRITE");
	}
}
