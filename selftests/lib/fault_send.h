/* SPDX-License-Identifier: GPL-2.0 */
/* Describes sendmsg() as a struct call of fault_rig.h, and checks what it has sent. */
#ifndef LIB_FAULT_SEND_H
#define LIB_FAULT_SEND_H

#include "fault_rig.h"

SHARED_FIXTURES_BEGIN

/* The message that is sent next. Its bytes are in @payload. */
static struct {
	size_t len;
	int flags;
	struct control control;
} message;

static void compose(size_t len)
{
	memset(&message, 0, sizeof(message));
	message.len = len;
	pattern_fill(payload, len, seed);
}

static long make_send(void)
{
	long sent = send_with(&a, payload, message.len, &message.control, message.flags);

	CHECK(sent < 0 || sent == (long)message.len);
	return sent;
}

static void expect_silence(void)
{
	expect_no_trace(&a, &b);
	CHECK(!is_ready(&a, POLLIN));
}

/* Receives the message on @b and checks it. Returns the cookie that came with it, or 0. */
static uint64_t take_message(void)
{
	struct received got = receive(&b, inbox, LARGE, 0);

	CHECK(got.len == (ssize_t)message.len && has_pattern(inbox, message.len, seed));
	return got.cookie;
}

static void expect_message(void)
{
	CHECK(!take_message());
	CHECK(has_nothing(&b) && !is_ready(&a, POLLIN));
}

/* The socket layer returns ENOBUFS when it has no memory for the control messages. */
static struct call sending(const char *name, void (*prepare)(void), void (*expect_all)(void))
{
	return (struct call){ name, prepare, make_send, expect_silence, expect_all,
			      .error = ENOBUFS };
}

static void compose_reported(void)
{
	compose(SMALL);
	control_add_report(&message.control, seed);
}

static void expect_status_and_message(void)
{
	CHECK(transfer_status(&a, seed) == RDS_RDMA_SUCCESS);
	expect_message();
}

/* Sends the message from @b to @a, and waits until @a can read it. */
static void deliver(void)
{
	must(send_with(&b, payload, message.len, &message.control, 0));
	wait_ready(&a, POLLIN);
}

static void deliver_small(void)
{
	compose(SMALL);
	deliver();
}

static void expect_key(uint64_t key)
{
	pattern_fill(memory, SPAN, seed);
	CHECK(reach(&b, READ, key, 0, inbox, SPAN) == RDS_RDMA_SUCCESS);
	CHECK(has_pattern(inbox, SPAN, seed));
}

static void expect_new_key(void)
{
	expect_key(cookie);
	must(region_free(&a, cookie, RDS_RDMA_INVALIDATE));
}

SHARED_FIXTURES_END

#endif
