// SPDX-License-Identifier: GPL-2.0
/*
 * These tests measure times for the report, and never fail for being slow. The control connection
 * stays quiet meanwhile, so an empty message marks the end of a series.
 */
#include <stdio.h>
#include <sys/param.h>

#include "common/latency.h"
#include "common/wait.h"
#include "control.h"
#include "suite.h"

#define BIND_SIZE	(8 << 10)
#define PING_SIZE	64
#define MESSAGE_SIZE	(8 << 10)
#define TRANSFER_SIZE	(256 << 10)
#define TRANSFER_DEPTH	8

static double usec(const struct latency *latency, unsigned int permille)
{
	return (double)latency_percentile(latency, permille) / USEC;
}

static void set_value(struct test *test, double value)
{
	snprintf(test->summary->value, sizeof(test->summary->value), "%.1f", value);
}

void time_binds(struct test *test)
{
	static struct latency binds, unbinds;
	uint64_t start, bound, cookie;

	/* The first bind is not timed, since it also pins the region. */
	test_unbind(test, test_bind(test, test->buffer, BIND_SIZE));
	do {
		start = clock_now();
		cookie = test_bind(test, test->buffer, BIND_SIZE);
		bound = clock_now();
		test_unbind(test, cookie);
		latency_record(&unbinds, clock_now() - bound);
		latency_record(&binds, bound - start);
	} while (bound < test->deadline);
	set_value(test, usec(&binds, 500));
	test_summarize(test, "us, the median of %" PRIu64 " windows of %d bytes; p99 %.1f; to unbind %.1f, p99 %.1f",
		       binds.count, BIND_SIZE, usec(&binds, 990), usec(&unbinds, 500),
		       usec(&unbinds, 990));
}

void time_round_trips(struct test *test)
{
	static struct latency trips;
	uint64_t start;

	do {
		start = clock_now();
		test_send(test, test->buffer, PING_SIZE, NULL);
		test_receive(test);
		latency_record(&trips, clock_now() - start);
	} while (start < test->deadline);
	test_send(test, NULL, 0, NULL);
	set_value(test, usec(&trips, 500));
	test_summarize(test, "us, the median of %" PRIu64 " with %d bytes; p99 %.1f, max %.1f",
		       trips.count, PING_SIZE, usec(&trips, 990), usec(&trips, 1000));
}

void echo_messages(struct test *test)
{
	while (test_receive(test)->length)
		test_send(test, test->buffer, PING_SIZE, NULL);
}

static void summarize_stream(struct test *test, uint64_t start, uint64_t count, size_t size)
{
	set_value(test, (double)count * size * USEC / (clock_now() - start));
	test_summarize(test, "MB/s, over %" PRIu64 " of %zu bytes", count, size);
}

void time_messages(struct test *test)
{
	uint64_t start = clock_now(), count = 0;

	do {
		test_send(test, test->buffer, MESSAGE_SIZE, NULL);
		count++;
	} while (clock_now() < test->deadline);
	test_send(test, NULL, 0, NULL);
	test_expect_number(test, count);
	summarize_stream(test, start, count, MESSAGE_SIZE);
}

void drain_messages(struct test *test)
{
	uint64_t count = 0;

	while (test_receive(test)->length)
		count++;
	test_send_number(test, count, NULL);
}

static void time_transfers(struct test *test, enum rds_op op)
{
	struct rds_transfer transfer = {
		.op = op,
		.flags = RDS_RDMA_SILENT,
		.cookie = control_get(),
		.local = test->buffer,
		.length = MIN(TRANSFER_SIZE, test->max_window),
		.token = 1,
	};
	struct rds_extras extras = { .transfer = &transfer };
	uint64_t start = clock_now(), sent = 0, done = 0;

	do {
		while (sent - done < TRANSFER_DEPTH && (!sent || clock_now() < test->deadline)) {
			test_send(test, NULL, 0, &extras);
			sent++;
		}
		test_expect_success(test);
	} while (++done < sent);
	summarize_stream(test, start, done, transfer.length);
}

void time_writes(struct test *test)
{
	time_transfers(test, RDS_OP_WRITE);
}

void time_reads(struct test *test)
{
	time_transfers(test, RDS_OP_READ);
}

/* The window lasts until the test is closed. */
void offer_window(struct test *test)
{
	control_put(test_bind(test, test->buffer, MIN(TRANSFER_SIZE, test->max_window)));
}
