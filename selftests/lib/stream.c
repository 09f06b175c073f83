// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>

#include "kselftest.h"
#include "memory.h"
#include "stream.h"

/* These lie around the sizes of a header, an inline send, a fragment and the larger frames. */
static const size_t boundary_sizes[] = {
	0, 1, 47, 48, 49, 207, 208, 209, 464, 465,
	4 * KIB - 49, 4 * KIB - 48, 4 * KIB - 1, 4 * KIB, 4 * KIB + 1,
	8 * KIB, 8 * KIB + 1,
	16 * KIB - 48, 16 * KIB - 1, 16 * KIB, 16 * KIB + 1,
	32 * KIB - 48, 32 * KIB - 1, 32 * KIB, 32 * KIB + 1,
	64 * KIB - 48, 64 * KIB - 1, 64 * KIB, 64 * KIB + 1,
	MIB - 1, MIB, 0,
};

static uint64_t buffer[MIB / sizeof(uint64_t)];

void send_numbered(const struct sock *sock, uint64_t number, size_t len)
{
	pattern_fill(buffer, len, number);
	if (send_bytes(sock, buffer, len, 0) != (ssize_t)len)
		fail("sending message %" PRIu64 " of %zu bytes: %m", number, len);
}

void receive_numbered(const struct sock *sock, uint64_t number, size_t len)
{
	struct received got = receive(sock, buffer, sizeof(buffer), 0);

	if (got.len < 0)
		fail("waiting for message %" PRIu64 " of %zu bytes: %m", number,
		     len);
	if (!got.from_len)
		fail("expected message %" PRIu64 ", got a notification", number);
	if (got.len != (ssize_t)len || !has_pattern(buffer, len, number))
		fail("expected message %" PRIu64 " of %zu bytes, got %zd bytes numbered %" PRIu64,
		     number, len, got.len, buffer[0]);
	if (!addr_equal(got.from, sock->to))
		fail("message %" PRIu64 " has the wrong sender", number);
}

void send_boundary_sizes(const struct sock *sock)
{
	set_send_limit(sock, MIB);
	for (size_t i = 0; i < ARRAY_SIZE(boundary_sizes); i++)
		send_numbered(sock, i, boundary_sizes[i]);
}

void receive_boundary_sizes(const struct sock *sock)
{
	for (size_t i = 0; i < ARRAY_SIZE(boundary_sizes); i++)
		receive_numbered(sock, i, boundary_sizes[i]);
}

struct stream stream_on(const struct sock *sock, size_t max_len)
{
	return (struct stream){ .sock = sock, .max_len = max_len };
}

static size_t length_of(const struct stream *stream, uint64_t number)
{
	return 8 + (number * 2654435761 >> 8) % (stream->max_len - 7);
}

void stream_send(struct stream *stream, unsigned int count)
{
	for (; count; count--, stream->sent++)
		send_numbered(stream->sock, stream->sent,
			      length_of(stream, stream->sent));
}

void stream_receive(struct stream *stream, unsigned int count)
{
	for (; count; count--, stream->received++)
		receive_numbered(stream->sock, stream->received,
				 length_of(stream, stream->received));
}

void stream_exchange(struct stream *stream, unsigned int count)
{
	stream_send(stream, count);
	stream_receive(stream, count);
}
