// SPDX-License-Identifier: GPL-2.0
/* A burst of WRITEs, each to a slot of its own, of which one has a key that was released.
 *
 * The adapter's refusal breaks the link, and what was in doubt is sent again. The bad WRITE must be
 * reported as refused, change no byte and bring no message. Every other must succeed, and bring
 * all its bytes and its message, once and in order.
 */
#include "block.h"
#include "control.h"
#include "lane.h"
#include "suite.h"

#define BURST		32
/* The size is odd, so that the slots have many alignments. */
#define SLOT_SIZE	3001
/*
 * In the first of these rounds the adapter refuses the key. In the others the transfers are carried
 * in messages, so the other host's CPU refuses it.
 */
#define ROUNDS_IN_A_ROW	4

#define SLOT_BIT(slot)	(UINT64_C(1) << (slot))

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

static void send_burst(struct test *test)
{
	uint64_t stale = control_get(), good = control_get();

	for (size_t slot = 0; slot < BURST; slot++) {
		struct block block = slot_of(test, slot);

		block_fill(&block);
	}
	for (size_t slot = 0; slot < BURST; slot++)
		send_write(test, slot, slot == bad_slot(test) ? stale : good);
}

static void check_statuses(struct test *test)
{
	uint64_t seen = 0;

	for (int i = 0; i < BURST; i++) {
		struct rds_completion_event done = test_await_status(test);
		uint64_t slot = done.token - 1;
		int due = slot == bad_slot(test) ? RDS_RDMA_REMOTE_ERROR : RDS_RDMA_SUCCESS;

		if (slot >= BURST || seen & SLOT_BIT(slot))
			die("a status came twice, or for no WRITE: its token is %" PRIu64,
			    done.token);
		if (done.status != due)
			die("WRITE %zu of a burst had the bad key, and the status of WRITE %zu is: %s",
			    bad_slot(test), (size_t)slot, rds_strstatus(done.status));
		seen |= SLOT_BIT(slot);
	}
}

void bad_key_issue(struct test *test)
{
	uint64_t resets = lane_count_resets();

	while (test_next_round(test)) {
		send_burst(test);
		check_statuses(test);
		test_send_number(test, BURST, NULL);
		if (test->rounds % ROUNDS_IN_A_ROW == 0)
			test_await_posting(test);
	}
	test_summarize(test, "%" PRIu64 " WRITEs refused, and %" PRIu64 " beside them succeeded; %"
		       PRIu64 " resets",
		       test->rounds, test->rounds * (BURST - 1), lane_count_resets() - resets);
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

static void check_slot(const struct test *test, size_t slot, bool arrived)
{
	struct block block = slot_of(test, slot);

	if (slot != bad_slot(test)) {
		if (!arrived)
			die("WRITE %zu of a burst succeeded, but its message was lost", slot);
		block_check_data(&block, "WRITE");
		return;
	}
	if (guard_match(block.data, block.size) < block.size)
		die("a WRITE with a released key changed the memory");
	if (arrived)
		die("the message of a WRITE with a released key was delivered");
}

void bad_key_serve(struct test *test)
{
	struct block all = { .data = test->buffer, .size = BURST * SLOT_SIZE };
	uint64_t cookie, arrived;

	while (test_next_round(test)) {
		block_guard(&all);
		cookie = test_bind(test, all.data, all.size);
		test_unbind(test, cookie);
		control_put(cookie);
		cookie = test_bind(test, all.data, all.size);
		control_put(cookie);

		arrived = receive_burst(test);
		test_unbind(test, cookie);
		for (size_t slot = 0; slot < BURST; slot++)
			check_slot(test, slot, arrived & SLOT_BIT(slot));
		block_check_guards(&all, "burst");
	}
}
