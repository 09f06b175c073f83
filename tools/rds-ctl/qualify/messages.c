// SPDX-License-Identifier: GPL-2.0
/* Messages of many sizes, on a quiet link and on one that is reset under them. The size and every
 * byte of a message follow from its place in the series, so one that is lost, repeated or out of
 * order fails the same comparison as one that is damaged.
 */
#include <sys/param.h>

#include "block.h"
#include "control.h"
#include "lane.h"
#include "suite.h"

/* A round has one message for each power of two. */
#define ROUND_MESSAGES		21
#define RESET_ROUND_MESSAGES	64
/*
 * These messages are long enough to tell any two apart, and short enough that many are under way at
 * a reset.
 */
#define RESET_MIN_SIZE		8
#define RESET_MAX_SIZE		(64 << 10)

static void send_block(struct test *test, struct block block)
{
	block_fill(&block);
	test_send(test, block.data, block.size, NULL);
}

static void expect_block(struct test *test, struct block block)
{
	const struct rds_message_event *message = test_receive(test);
	size_t right;

	if (message->full_length != block.size)
		die("message %" PRIu64 " has %zu bytes, not %zu: one is lost, repeated or out of order",
		    block.number, message->full_length, block.size);
	right = block_match(&block, message->data);
	if (right < block.size)
		die("message %" PRIu64 ", of %zu bytes, has a wrong byte at %zu", block.number,
		    block.size, right);
}

void messages_send(struct test *test)
{
	uint64_t number = 0;

	while (test_next_round(test))
		for (int i = 0; i < ROUND_MESSAGES; i++)
			send_block(test, block_of(test, number++, 0, test->max_message));
	test_summarize(test, "%" PRIu64 " messages of up to %zu bytes", number, test->max_message);
}

void messages_receive(struct test *test)
{
	uint64_t number = 0;

	while (test_next_round(test))
		for (int i = 0; i < ROUND_MESSAGES; i++)
			expect_block(test, block_of(test, number++, 0, test->max_message));
}

/* The hosts take turns to reset. A round ends when all of it has arrived, so the next finds a link
 * that is up. Returns the number of messages.
 */
static uint64_t move_under_resets(struct test *test,
				  void (*move)(struct test *test, struct block block))
{
	size_t max = MIN(RESET_MAX_SIZE, test->max_message);
	uint64_t number = 0;

	while (test_next_round(test)) {
		size_t reset_after = block_choose(test->rounds, 'r', RESET_ROUND_MESSAGES / 2);

		for (size_t i = 0; i < RESET_ROUND_MESSAGES; i++) {
			move(test, block_of(test, number++, RESET_MIN_SIZE, max));
			if (i == reset_after && test->rounds % 2 == test->active)
				lane_reset();
		}
		control_swap(0);
	}
	return number;
}

void resets_send(struct test *test)
{
	uint64_t before = lane_count_resets();
	uint64_t messages = move_under_resets(test, send_block);
	uint64_t resets = lane_count_resets() - before;

	if (!resets)
		die("%" PRIu64 " requests to reset the link had no effect", test->rounds);
	test_summarize(test, "%" PRIu64 " messages, each once and in order, across %" PRIu64 " resets",
		       messages, resets);
}

void resets_receive(struct test *test)
{
	move_under_resets(test, expect_block);
}
