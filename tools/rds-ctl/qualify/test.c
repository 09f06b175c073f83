// SPDX-License-Identifier: GPL-2.0
#include <endian.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "common/socket.h"
#include "common/wait.h"
#include "rds-ctl/file.h"
#include "control.h"
#include "plan.h"
#include "test.h"

#define MEMORY_SIZE	(GUARD_SIZE + ALIGNMENT + MAX_SIZE + GUARD_SIZE)
#define ACCESS		(RDS_ACCESS_READ | RDS_ACCESS_WRITE)
#define INBOX_BATCH	8
/* A part that waits notices within this time that the other has failed. */
#define PEER_CHECK_TIME	(100 * MSEC)
#define USUAL_CARRY_MS	5000

#define HELLO		UINT64_MAX
#define GOODBYE		(UINT64_MAX - 1)

/* Returns the largest size of a message. Only root can get a send buffer for the full MAX_SIZE. */
static size_t prepare_sending(int fd)
{
	struct timeval timeout = { .tv_sec = plan.step_timeout / SEC };
	socklen_t length = sizeof(int);
	int size = MAX_SIZE;

	setsockopt(fd, SOL_SOCKET, SO_SNDBUFFORCE, &size, sizeof(size));
	if (setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof(timeout)) ||
	    getsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, &length))
		die("cannot set up the socket: %m");
	return MIN(size / 2, MAX_SIZE);
}

/* A message each way shows that the link is up, and that no other was still to come. */
static void greet(struct test *test, uint64_t number)
{
	control_swap(0);
	test_send_number(test, number, NULL);
	test_expect_number(test, number);
	control_swap(0);
}

void test_open(struct test *test, uint64_t time)
{
	uint8_t *memory = mmap(NULL, MEMORY_SIZE, PROT_READ | PROT_WRITE,
			       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	struct rds_limits limits = {};
	union rds_address name;

	/* With the default transport, TCP would stand in for an adapter that does not work. */
	test->fd = socket_open_bound(&plan.here.address, plan.here.transport, 0);
	if (plan.tos && rds_set_tos(test->fd, plan.tos))
		die("cannot use tos %d: %s", plan.tos, rds_strerror(errno));
	test->inbox = rds_inbox_new(test->fd, MAX_SIZE, INBOX_BATCH);
	if (memory == MAP_FAILED || !test->inbox || rds_local_address(test->fd, &name) ||
	    (!plan.here.stock && rds_get_limits(test->fd, &limits, sizeof(limits))))
		die("cannot set up the test: %m");
	test->buffer = memory + GUARD_SIZE;
	test->peer = address_at_port(&plan.peer.address, control_swap(rds_address_port(&name)));
	test->max_message = control_least(prepare_sending(test->fd));
	test->max_window = control_least(MIN(limits.max_window, MAX_SIZE));
	greet(test, HELLO);
	test->deadline = clock_now() + time;
}

void test_close(struct test *test)
{
	greet(test, GOODBYE);
}

bool test_next_round(struct test *test)
{
	bool more = test->active ? !test->rounds || clock_now() < test->deadline : control_get();

	if (test->active)
		control_put(more);
	test->rounds += more;
	return more;
}

/* For a while after a refusal, the modules carry all transfers in messages, and so keep bad keys
 * from the adapter. This waits until they post transfers again, if the test has the time.
 */
void test_await_posting(const struct test *test)
{
	uint64_t ms = USUAL_CARRY_MS, end;
	char text[32];

	if (file_read(text, sizeof(text), "/proc/sys/net/rds/key_inquiry_ms"))
		ms = strtoul(text, NULL, 10);
	end = clock_now() + (ms + ms / 50) * MSEC;
	if (plan.here.transport == RDS_VIA_RDMA && end < test->deadline)
		sleep_until(end);
}

void test_summarize(struct test *test, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	vsnprintf(test->summary->detail, sizeof(test->summary->detail), format, args);
	va_end(args);
}

void test_send(struct test *test, const void *data, size_t size, const struct rds_extras *extras)
{
	if (rds_send(test->fd, &test->peer, data, size, extras, 0))
		die("cannot send %zu bytes%s: %s", size, extras ? " with a transfer" : "",
		    rds_strerror(errno));
}

/* Any program can send to the test's port, which must not fail the test. */
static bool is_stray(const struct test *test, const struct rds_event *event)
{
	return event->type == RDS_EVENT_MESSAGE &&
	       (!rds_same_host(&event->message.from, &test->peer) ||
		rds_address_port(&event->message.from) != rds_address_port(&test->peer));
}

static const struct rds_event *await_event(struct test *test, enum rds_event_type type)
{
	const char *what = type == RDS_EVENT_MESSAGE ? "message" : "status";
	uint64_t deadline = deadline_after(plan.step_timeout);
	const struct rds_event *event;

	while (!(event = rds_next_event(test->inbox, MSG_DONTWAIT)) || is_stray(test, event)) {
		if (!event && errno != EAGAIN)
			die("cannot receive: %s", rds_strerror(errno));
		if (clock_now() >= deadline)
			die("no %s came for %" PRIu64 " s", what, plan.step_timeout / SEC);
		if (!event && !wait_for(test->fd, POLLIN, deadline_after(PEER_CHECK_TIME)) &&
		    control_peer_has_ended())
			die(CONTROL_ENDED);
	}
	if (event->type != type)
		die("a %s was due, but something else came", what);
	return event;
}

const struct rds_message_event *test_receive(struct test *test)
{
	return &await_event(test, RDS_EVENT_MESSAGE)->message;
}

void test_send_number(struct test *test, uint64_t number, const struct rds_transfer *transfer)
{
	struct rds_extras extras = { .transfer = transfer };
	uint64_t payload = htobe64(number);

	test_send(test, &payload, sizeof(payload), transfer ? &extras : NULL);
}

uint64_t test_receive_number(struct test *test)
{
	const struct rds_message_event *message = test_receive(test);

	if (message->full_length != sizeof(uint64_t))
		die("a message of %zu bytes came that was not due", message->full_length);
	return be64toh(*(const uint64_t *)message->data);
}

void test_expect_number(struct test *test, uint64_t number)
{
	uint64_t found = test_receive_number(test);

	if (found != number)
		die("message %" PRIu64 " came in place of %" PRIu64, found, number);
}

struct rds_completion_event test_await_status(struct test *test)
{
	return await_event(test, RDS_EVENT_COMPLETION)->completion;
}

void test_expect_success(struct test *test)
{
	int status = test_await_status(test).status;

	if (status != RDS_RDMA_SUCCESS)
		die("a good transfer failed: %s", rds_strstatus(status));
}

uint64_t test_bind(struct test *test, uint8_t *start, size_t size)
{
	uint8_t *memory = test->buffer - GUARD_SIZE;
	struct rds_window window = { .offset = start - memory, .length = size, .flags = ACCESS };

	if (!test->region && rds_region_add(test->fd, memory, MEMORY_SIZE, ACCESS, &test->region))
		die("cannot pin %d bytes: %s", MEMORY_SIZE, rds_strerror(errno));
	window.region = test->region;
	if (rds_window_bind(test->fd, &window))
		die("cannot bind a window of %zu bytes at offset %zu of a page: %s", size,
		    (size_t)window.offset % ALIGNMENT, rds_strerror(errno));
	return window.cookie;
}

void test_unbind(struct test *test, uint64_t cookie)
{
	if (rds_window_unbind(test->fd, cookie))
		die("cannot unbind a window: %s", rds_strerror(errno));
}
