// SPDX-License-Identifier: GPL-2.0
/*
 * Both hosts queue a batch of operations on the other's memory, and one of them resets the link
 * while those run. Each operation succeeds, and leaves what it would have left by running once.
 */
#include <inttypes.h>

#include "lib/atomic.h"
#include "lib/pair.h"

#define ROUNDS (2 * scaled(6))
#define SLOTS 8
#define BLOCK (12 * KIB)
#define MEMORY (2 * SLOTS * BLOCK)

/* It is odd, so that where two kinds of operation take turns, some of each are silent. */
#define SILENT_EVERY 3

struct batch {
	struct sock user;	/* sends to the other host's owner, and gets only statuses */
	struct sock owner;
	uint64_t cookie;	/* for the other host's @exported */
	char *exported;
	char *local;
	uint64_t old[2 * SLOTS];
	uint64_t seed;		/* above any of an earlier round */
	unsigned int started;
};

/* Both hosts do the same, so each finds in its exported memory what it did to the other's. */
struct exercise {
	void (*start)(struct batch *batch);
	void (*check)(struct batch *batch);
};

static bool is_silent(unsigned int token)
{
	return token % SILENT_EVERY == 0;
}

static uint64_t flags_of(unsigned int token)
{
	return RDS_RDMA_NOTIFY_ME | (is_silent(token) ? RDS_RDMA_SILENT : 0);
}

static const char *text_of(unsigned int token)
{
	static char text[32];

	snprintf(text, sizeof(text), "operation %u", token);
	return is_silent(token) ? "" : text;
}

static char *block(char *memory, int slot)
{
	return memory + slot * BLOCK;
}

/* At the start of a round, each block has a pattern that no other has had. */
static uint64_t exported_seed(const struct batch *batch, int slot)
{
	return batch->seed + slot;
}

static uint64_t local_seed(const struct batch *batch, int slot)
{
	return batch->seed + 2 * SLOTS + slot;
}

static void fill_blocks(struct batch *batch)
{
	for (int slot = 0; slot < 2 * SLOTS; slot++) {
		pattern_fill(block(batch->exported, slot), BLOCK, exported_seed(batch, slot));
		pattern_fill(block(batch->local, slot), BLOCK, local_seed(batch, slot));
	}
}

static void start_transfer(struct batch *batch, uint64_t direction, int remote, int local)
{
	unsigned int token = batch->started++;
	struct transfer transfer = transfer_of(direction | flags_of(token), batch->cookie,
					       block(batch->local, local), BLOCK);

	transfer.offset = remote * BLOCK;
	transfer.token = token;
	transfer.text = text_of(token);
	must(transfer_start(&batch->user, transfer));
}

/* It adds 1 to the first word of that block. */
static void start_add(struct batch *batch, int remote, uint64_t *old)
{
	unsigned int token = batch->started++;
	struct atomic add = atomic_add(batch->cookie, old, 1);

	add.args.remote_addr = remote * BLOCK;
	add.args.flags = flags_of(token);
	add.args.user_token = token;
	add.text = text_of(token);
	must(atomic_start(&batch->user, add));
}

static void expect_statuses(const struct batch *batch)
{
	uint64_t seen = 0;

	for (unsigned int i = 0; i < batch->started; i++) {
		struct received got = receive(&batch->user, NULL, 0, 0);
		uint64_t token = got.status.user_token;

		if (!got.has_status)
			fail("only %u of %u operations were reported", i, batch->started);
		if (token >= batch->started || seen & 1ULL << token)
			fail("operation %" PRIu64 " was reported again", token);
		if (got.status.status != RDS_RDMA_SUCCESS)
			fail("operation %" PRIu64 " has status %d", token, got.status.status);
		seen |= 1ULL << token;
	}
}

static void expect_messages(const struct batch *batch)
{
	for (unsigned int token = 0; token < batch->started; token++)
		if (!is_silent(token))
			hear(&batch->owner, text_of(token));
}

static void run_round(struct batch *batch, const struct exercise *exercise, unsigned int round)
{
	batch->seed += 4 * SLOTS;
	batch->started = 0;
	fill_blocks(batch);
	wait_until(link_is_up(&batch->user));
	meet();
	exercise->start(batch);
	if (on(round % 2 ? B : A)) {
		/* The resets are to fall at different points of the batch. */
		sleep_ms(round / 2 * 3);
		break_link_here(&batch->user);
	}
	expect_statuses(batch);
	expect_messages(batch);
	meet();
	exercise->check(batch);
}

static void run_rounds(const struct sock *sock, struct exercise exercise)
{
	struct batch batch = {
		.user = pair_open_beside(sock),
		.owner = *sock,
		.exported = pages(MEMORY),
		.local = pages(MEMORY),
	};

	batch.user.to = sock->to;
	batch.cookie = swap(region_get(sock, batch.exported, MEMORY, 0));
	for (unsigned int round = 0; round < ROUNDS; round++) {
		run_round(&batch, &exercise, round);
		/* This brings the link back if the reset came after the batch. */
		greet(sock);
	}
	if (!has_nothing(&batch.user))
		fail("an operation was reported again");
}

static void expect_block(char *memory, int slot, uint64_t seed, const char *what)
{
	const uint64_t *words = (void *)block(memory, slot);

	if (!has_pattern(words, BLOCK, seed))
		fail("%s left block %d without pattern %" PRIu64 "; it starts with %" PRIu64, what,
		     slot, seed, *words);
}

static void expect_word(uint64_t word, uint64_t expected, const char *what)
{
	if (word != expected)
		fail("%s is %" PRIu64 ", not %" PRIu64, what, word, expected);
}

static void start_adds(struct batch *batch)
{
	for (size_t i = 0; i < ARRAY_SIZE(batch->old); i++)
		start_add(batch, 0, &batch->old[i]);
}

/* A pattern's first word is its seed. */
static void check_adds(struct batch *batch)
{
	uint64_t count = exported_seed(batch, 0);

	for (size_t i = 0; i < ARRAY_SIZE(batch->old); i++)
		expect_word(batch->old[i], count++, "an old value");
	expect_word(*(uint64_t *)batch->exported, count, "the sum");
}

TEST_F(first_link, each_add_counts_once)
{
	run_rounds(&self->sock, (struct exercise){ start_adds, check_adds });
}

/* A WRITE that ran again later would undo the add. */
static void start_write_then_add(struct batch *batch)
{
	for (int slot = 0; slot < SLOTS; slot++) {
		start_transfer(batch, WRITE, slot, slot);
		start_add(batch, slot, &batch->old[slot]);
	}
}

static void check_write_then_add(struct batch *batch)
{
	for (int slot = 0; slot < SLOTS; slot++) {
		uint64_t *word = (void *)block(batch->exported, slot);
		uint64_t seed = local_seed(batch, slot);

		expect_word(batch->old[slot], seed, "an old value");
		expect_word(*word, seed + 1, "a sum");
		*word = seed;
		expect_block(batch->exported, slot, seed, "a WRITE");
	}
}

TEST_F(first_link, a_write_never_undoes_the_add_behind_it)
{
	run_rounds(&self->sock, (struct exercise){ start_write_then_add, check_write_then_add });
}

/* A READ that ran again later would bring the new bytes. */
static void start_read_then_write(struct batch *batch)
{
	for (int slot = 0; slot < SLOTS; slot++) {
		start_transfer(batch, READ, slot, SLOTS + slot);
		start_transfer(batch, WRITE, slot, slot);
	}
}

static void check_read_then_write(struct batch *batch)
{
	for (int slot = 0; slot < SLOTS; slot++) {
		expect_block(batch->local, SLOTS + slot, exported_seed(batch, slot), "a READ");
		expect_block(batch->exported, slot, local_seed(batch, slot), "a WRITE");
	}
}

TEST_F(first_link, a_read_never_sees_the_write_behind_it)
{
	run_rounds(&self->sock, (struct exercise){ start_read_then_write, check_read_then_write });
}

/* A WRITE that ran again later would send what the READ has brought. */
static void start_write_then_read(struct batch *batch)
{
	for (int slot = 0; slot < SLOTS; slot++) {
		start_transfer(batch, WRITE, slot, slot);
		start_transfer(batch, READ, SLOTS + slot, slot);
	}
}

static void check_write_then_read(struct batch *batch)
{
	for (int slot = 0; slot < SLOTS; slot++) {
		expect_block(batch->exported, slot, local_seed(batch, slot), "a WRITE");
		expect_block(batch->local, slot, exported_seed(batch, SLOTS + slot), "a READ");
	}
}

TEST_F(first_link, a_write_never_sends_what_the_read_behind_it_brings)
{
	run_rounds(&self->sock, (struct exercise){ start_write_then_read, check_write_then_read });
}

TEST_HARNESS_MAIN
