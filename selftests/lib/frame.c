// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <string.h>

#include "frame.h"
#include "memory.h"

#define CHECKSUM_OFFSET 30

struct frame *frame_new(void)
{
	return (void *)pages(sizeof(struct frame));
}

void frame_add(struct frame *frame, const void *bytes, size_t len)
{
	if (frame->len + len > FRAME_MAX)
		fail("the frame is full");
	memcpy(frame->bytes + frame->len, bytes, len);
	frame->len += len;
}

void frame_add_number(struct frame *frame, uint64_t number, size_t size)
{
	while (size--) {
		uint8_t byte = number >> 8 * size;

		frame_add(frame, &byte, 1);
	}
}

uint64_t frame_number(const struct frame *frame, size_t offset, size_t size)
{
	uint64_t number = 0;

	if (offset + size > frame->len)
		fail("a frame of %zu bytes has no field at %zu", frame->len,
		     offset);
	while (size--)
		number = number << 8 | frame->bytes[offset++];
	return number;
}

void frame_expect_start(const struct frame *seen, const struct frame *expected,
			const char *what)
{
	for (size_t i = 0; i < expected->len; i++)
		if (frame_number(seen, i, 1) != expected->bytes[i])
			fail("byte %zu of %s is %#x instead of %#x", i, what,
			     seen->bytes[i], expected->bytes[i]);
}

struct handshake handshake_of(const struct sock *sock)
{
	return (struct handshake){
		.source = sock->name,
		.destination = sock->to,
		.version = 0x0301,
		.minors = 0x0003,
		.tos = sock->tos,
	};
}

struct frame *handshake_encode(struct handshake handshake)
{
	struct frame *frame = frame_new();

	frame->len += addr_put(handshake.source, frame->bytes);
	frame->len +=
		addr_put(handshake.destination, frame->bytes + frame->len);
	frame_add_number(frame, handshake.version, 2);
	frame_add_number(frame, handshake.minors, 2);
	frame_add_number(frame, handshake.tos, 1);
	frame_add_number(frame, handshake.channel, 1);
	frame_add_number(frame, 0, 2);		/* reserved */
	frame_add_number(frame, handshake.token, 8);
	frame_add_number(frame, 0, 4);		/* credits */
	frame_add_number(frame, handshake.features, 4);
	return frame;
}

static void set_checksum(struct frame *frame)
{
	uint32_t sum = 0;

	for (size_t at = 0; at < HEADER_LEN; at += 2)
		sum += frame_number(frame, at, 2);
	while (sum >> 16)
		sum = (sum & 0xffff) + (sum >> 16);
	frame->bytes[CHECKSUM_OFFSET] = ~sum >> 8;
	frame->bytes[CHECKSUM_OFFSET + 1] = ~sum;
}

struct frame *tcp_header_encode(struct header header)
{
	struct frame *frame = frame_new();

	frame_add_number(frame, header.sequence, 8);
	frame_add_number(frame, header.ack, 8);
	frame_add_number(frame, header.len, 4);
	frame_add_number(frame, header.source_port, 2);
	frame_add_number(frame, header.destination_port, 2);
	frame_add_number(frame, header.flags, 1);
	frame_add_number(frame, 0, 7);		/* credit, padding, checksum */
	frame_add(frame, header.extensions, sizeof(header.extensions));
	return frame;
}

struct frame *header_encode(struct header header)
{
	struct frame *frame = tcp_header_encode(header);

	set_checksum(frame);
	return frame;
}

static struct header header_fields(const struct frame *frame)
{
	struct header header = {
		.sequence = frame_number(frame, 0, 8),
		.ack = frame_number(frame, 8, 8),
		.len = frame_number(frame, 16, 4),
		.source_port = frame_number(frame, 20, 2),
		.destination_port = frame_number(frame, 22, 2),
		.flags = frame_number(frame, 24, 1),
	};

	memcpy(header.extensions, frame->bytes + 32, sizeof(header.extensions));
	return header;
}

struct header header_decode(const struct frame *frame)
{
	struct header header = header_fields(frame);

	frame_expect_start(frame, header_encode(header), "a header");
	return header;
}

struct header tcp_header_decode(const struct frame *frame)
{
	struct header header = header_fields(frame);

	header.ack = 0;
	frame_expect_start(frame, tcp_header_encode(header), "a header");
	return header;
}

struct header base_header(const struct sock *sock, uint64_t sequence,
			  size_t len)
{
	return (struct header){
		.sequence = sequence,
		.len = len,
		.source_port = addr_port(sock->name),
		.destination_port = addr_port(sock->to),
	};
}

struct header base_check_numbered(const struct sock *sock,
				  struct base_message got, uint64_t number,
				  size_t len)
{
	if (got.header.len != len || !has_pattern(got.payload, len, number))
		fail("message %" PRIu64 " has the wrong payload", number);
	if (got.header.source_port != addr_port(sock->to) ||
	    got.header.destination_port != addr_port(sock->name))
		fail("message %" PRIu64 " has the wrong ports", number);
	return got.header;
}
