// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "base.h"
#include "memory.h"

const uint8_t *base_dial(struct mock *mock, const struct sock *sock)
{
	if (!mock_dial(mock, sock, handshake_of(sock)))
		fail("the mock's request was rejected");
	return base_receive_map(mock);
}

struct frame *base_frame(struct header header, const void *payload, size_t len)
{
	struct frame *frame = header_encode(header);

	frame_add(frame, payload, len);
	return frame;
}

static size_t fragment_len(struct header header, size_t offset)
{
	return header.len - offset < FRAGMENT ? header.len - offset : FRAGMENT;
}

void base_send(struct mock *mock, struct header header, const void *payload)
{
	size_t at = 0;

	do {
		mock_send(mock, base_frame(header, payload + at,
					   fragment_len(header, at)));
		at += FRAGMENT;
	} while (at < header.len);
}

void base_send_ack(struct mock *mock, uint64_t ack)
{
	mock_send(mock, header_encode((struct header){ .ack = ack }));
}

static const struct frame *next_fragment(struct mock *mock)
{
	const struct frame *frame;
	struct header header;

	do {
		frame = mock_receive(mock);
		header = header_decode(frame);
	} while (frame->len == HEADER_LEN && !header.source_port &&
		 !header.destination_port);
	return frame;
}

static void check_fragment(const struct frame *frame, struct header first,
			   size_t offset)
{
	first.ack = header_decode(frame).ack;
	frame_expect_start(frame, header_encode(first), "a repeated header");
	if (frame->len != HEADER_LEN + fragment_len(first, offset))
		fail("the fragment at %zu of %u bytes is a frame of %zu",
		     offset, first.len, frame->len);
}

struct base_message base_receive(struct mock *mock)
{
	const struct frame *frame = next_fragment(mock);
	struct header header = header_decode(frame);
	char *payload = pages(header.len + 1);

	for (size_t at = 0; ; frame = next_fragment(mock)) {
		check_fragment(frame, header, at);
		memcpy(payload + at, frame->bytes + HEADER_LEN,
		       frame->len - HEADER_LEN);
		at += FRAGMENT;
		if (at >= header.len)
			return (struct base_message){ header, payload };
	}
}

const uint8_t *base_receive_map(struct mock *mock)
{
	struct base_message map = base_receive(mock);
	struct header expected = {
		.ack = map.header.ack,
		.len = MAP_LEN,
		.flags = FLAG_MAP,
	};

	frame_expect_start(header_encode(map.header), header_encode(expected),
			   "a map's header");
	return map.payload;
}
