// SPDX-License-Identifier: GPL-2.0
/* A burst of WRITEs, each to a slot of its own, of which one has a key that was released.
 *
 * The refusal breaks the link, so any of them may be dropped. But the bad one must not succeed
 * or change a byte, no other may be blamed, and one that succeeds must have brought all its
 * bytes and its message. And the bad one must be reported as refused at least once.
 */
#include "common/wait.h"
#include "block.h"
#include "control.h"
#include "lane.h"
#include "suite.h"

#define BURST		32
/* Odd, so that the slots have many alignments. */
#define SLOT_SIZE	3001
/* The first of these meets the adapter's refusal, and the others the modules' inquiries. */
#define ROUNDS_IN_A_ROW	4
/* Some adapters, such as irdma, name the refused transfer only if no other is outstanding. So in
 * each cycle, the second row starts with a bad WRITE alone.
 */
#define CYCLE_ROUNDS	(2 * ROUNDS_IN_A_ROW)

#define SLOT_BIT(slot)	(UINT64_C(1) << (slot))

struct counts {
	uint64_t refused;
	uint64_t dropped;
};

static size_t bad_slot(const struct test *test)
{
	return block_choose(test->rounds, 'b', BURST);
}

static struct block slot_of(const struct test *test, size_t slot)
{
	return (struct block){ test->rounds * BURST + slot, test->buffer + slot * SLOT_SIZE,
			       SLOT_SIZE };
}

static void send_write(struct test *test, size_t slot, uint64_t cookie)
{
	struct rds_transfer transfer = {
		.op = RDS_OP_WRITE,
		.cookie = cookie,
		.offset = slot * SLOT_SIZE,
		.local = slot_of(test, slot).data,
		.length = SLOT_SIZE,
		.token = slot + 1,
	};

	test_send_number(test, slot, &transfer);
}

static void count_status(struct counts *counts, int status)
{
	counts->refused += status == RDS_RDMA_REMOTE_ERROR;
	counts->dropped += status == RDS_RDMA_DROPPED;
}

static void try_alone(struct test *test, uint64_t stale, struct counts *counts)
{
	int status;

	send_write(test, bad_slot(test), stale);
	status = test_await_status(test).status;
	if (status != RDS_RDMA_REMOTE_ERROR && status != RDS_RDMA_DROPPED)
		die("the status of a lone WRITE with a bad key is: %s", rds_strstatus(status));
	count_status(counts, status);
}

static void send_round(struct test *test, struct counts *counts)
{
	uint64_t stale = control_get(), good = control_get();

	for (size_t slot = 0; slot < BURST; slot++) {
		struct block block = slot_of(test, slot);

		block_fill(&block);
	}
	if (test->rounds % CYCLE_ROUNDS == ROUNDS_IN_A_ROW + 1)
		try_alone(test, stale, counts);
	for (size_t slot = 0; slot < BURST; slot++)
		send_write(test, slot, slot == bad_slot(test) ? stale : good);
}

/* Returns a bit for each slot whose WRITE succeeded. */
static uint64_t check_statuses(struct test *test, struct counts *counts)
{
	uint64_t seen = 0, succeeded = 0;

	for (int i = 0; i < BURST; i++) {
		struct rds_completion_event done = test_await_status(test);
		uint64_t slot = done.token - 1;
		int due = slot == bad_slot(test) ? RDS_RDMA_REMOTE_ERROR : RDS_RDMA_SUCCESS;

		if (slot >= BURST || seen & SLOT_BIT(slot))
			die("a status came twice, or for no WRITE: its token is %" PRIu64,
			    done.token);
		if (done.status != due && done.status != RDS_RDMA_DROPPED)
			die("WRITE %zu of a burst had the bad key, and the status of WRITE %zu is: %s",
			    bad_slot(test), (size_t)slot, rds_strstatus(done.status));
		seen |= SLOT_BIT(slot);
		if (done.status == RDS_RDMA_SUCCESS)
			succeeded |= SLOT_BIT(slot);
		count_status(counts, done.status);
	}
	return succeeded;
}

void bad_key_issue(struct test *test)
{
	uint64_t resets = lane_count_resets(), deadline = test->deadline;
	struct counts counts = {};

	while (test_next_round(test)) {
		send_round(test, &counts);
		control_put(check_statuses(test, &counts));
		test_send_number(test, BURST, NULL);
		if (!counts.refused && test->rounds == CYCLE_ROUNDS)
			die("no bad key was reported as refused in %d rounds: each WRITE with one was dropped",
			    CYCLE_ROUNDS);
		/* Even a short run must not pass without a refusal. */
		test->deadline = counts.refused ? deadline : NEVER;
		if (counts.refused && test->rounds % ROUNDS_IN_A_ROW == 0)
			test_outwait_inquiries(test);
	}
	test_summarize(test,
		       "%" PRIu64 " bursts; %" PRIu64 " WRITEs refused, %" PRIu64 " dropped; %"
		       PRIu64 " resets",
		       test->rounds, counts.refused, counts.dropped, lane_count_resets() - resets);
}

/* Returns a bit for each slot whose message came. */
static uint64_t receive_burst(struct test *test)
{
	uint64_t arrived = 0, slot;

	while ((slot = test_receive_number(test)) != BURST) {
		if (slot > BURST || arrived >> slot)
			die("the message of WRITE %" PRIu64 " came twice or out of order", slot);
		arrived |= SLOT_BIT(slot);
	}
	return arrived;
}

/* A WRITE that was dropped may have brought any of its bytes, but no others. */
static void check_dropped(const struct block *block)
{
	uint8_t sent[SLOT_SIZE];

	block_fill(&(struct block){ block->number, sent, SLOT_SIZE });
	for (size_t i = 0; i < SLOT_SIZE; i++)
		if (block->data[i] != sent[i] && block->data[i] != GUARD_BYTE)
			die("a dropped WRITE left a byte that it did not have, at %zu", i);
}

static void check_slot(const struct test *test, size_t slot, bool succeeded, bool arrived)
{
	struct block block = slot_of(test, slot);

	if (slot == bad_slot(test) && guard_match(block.data, block.size) < block.size)
		die("a WRITE with a released key changed the memory");
	if (slot == bad_slot(test) && arrived)
		die("the message of a WRITE with a released key was delivered");
	if (succeeded && !arrived)
		die("WRITE %zu of a burst succeeded, but its message was lost", slot);
	if (arrived)
		block_check_data(&block, "WRITE");
	else
		check_dropped(&block);
}

void bad_key_serve(struct test *test)
{
	struct block all = { .data = test->buffer, .size = BURST * SLOT_SIZE };
	uint64_t cookie, arrived, succeeded;

	while (test_next_round(test)) {
		block_guard(&all);
		cookie = test_bind(test, all.data, all.size);
		test_unbind(test, cookie);
		control_put(cookie);
		cookie = test_bind(test, all.data, all.size);
		control_put(cookie);

		arrived = receive_burst(test);
		succeeded = control_get();
		test_unbind(test, cookie);
		for (size_t slot = 0; slot < BURST; slot++)
			check_slot(test, slot, succeeded & SLOT_BIT(slot),
				   arrived & SLOT_BIT(slot));
		block_check_guards(&all, "burst");
	}
}
