/* SPDX-License-Identifier: GPL-2.0 */
/*
 * What a test works with. A test has two parts, which run at once on the two hosts: the active one
 * sends or transfers, and the passive one receives or owns the memory. Each part has a process of
 * its own, so it fails by die(), and need not free anything.
 */
#ifndef QUALIFY_TEST_H
#define QUALIFY_TEST_H

#include <inttypes.h>

#include "common/address.h"
#include "common/util.h"

/* The longest message, transfer and classic registration. */
#define MAX_SIZE	(1 << 20)
/* This is the usual page size. Both hosts must make the same choices, whatever their own is. */
#define ALIGNMENT	4096
#define GUARD_SIZE	(2 * ALIGNMENT)

/* This is printed if both parts pass. The active part fills it in. */
struct summary {
	char value[32];
	char detail[REASON_SIZE];
};

struct test {
	bool active;
	int fd;
	struct rds_inbox *inbox;
	union rds_address peer;
	/* This is the lower of the two hosts' limits. */
	size_t max_message;
	size_t max_window;
	/*
	 * The buffer is aligned, and has room for MAX_SIZE bytes at any offset below ALIGNMENT, and
	 * for guards.
	 */
	uint8_t *buffer;
	/* This region covers the whole buffer, once a window has been bound. */
	uint64_t region;
	/* No round starts after this time. */
	uint64_t deadline;
	/* This counts the rounds that have started. */
	uint64_t rounds;
	struct summary *summary;
};

void test_open(struct test *test, uint64_t time);
void test_close(struct test *test);
/* Returns whether to run another round, which the active part decides. The first always runs. */
bool test_next_round(struct test *test);
void test_await_posting(const struct test *test);
__printf(2, 3) void test_summarize(struct test *test, const char *format, ...);

void test_send(struct test *test, const void *data, size_t size, const struct rds_extras *extras);
const struct rds_message_event *test_receive(struct test *test);
/* Sends a message that holds only @number. @transfer may be NULL. */
void test_send_number(struct test *test, uint64_t number, const struct rds_transfer *transfer);
uint64_t test_receive_number(struct test *test);
void test_expect_number(struct test *test, uint64_t number);
struct rds_completion_event test_await_status(struct test *test);
void test_expect_success(struct test *test);

/* Returns the cookie of a window that may be read and written. */
uint64_t test_bind(struct test *test, uint8_t *start, size_t size);
void test_unbind(struct test *test, uint64_t cookie);

#endif
