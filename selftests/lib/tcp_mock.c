// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "memory.h"
#include "tcp_mock.h"

enum kind { MAP, CTL_PING, CTL_PONG, MESSAGE, NOTHING };

/* Returns whether a stream has data to read, and has not been closed by the other end since. */
static bool has_spoken(int fd)
{
	struct pollfd ended = { .fd = fd, .events = POLLRDHUP };
	char byte;

	return recv(fd, &byte, 1, MSG_PEEK | MSG_DONTWAIT) > 0 && !poll(&ended, 1, 0);
}

/* Keeps the first stream that sends data, and resets the silent spares that our modules open. */
void tcp_mock_answer(struct tcp_mock *mock)
{
	int streams[BACKLOG], count = 0, speaker = -1;

	for (uint64_t since = now_ms(); speaker < 0;) {
		if (count < BACKLOG && tcp_has_input(mock->listener, 0))
			streams[count++] = tcp_accept(mock->listener, mock->sock);
		else
			wait_a_little(since, "a stream brings its first frame");
		for (int i = 0; i < count; i++)
			if (has_spoken(streams[i]))
				speaker = streams[i];
	}
	while (count--)
		if (streams[count] != speaker)
			tcp_abort(streams[count]);
	mock->fd = speaker;
	mock->latest = 0;
}

void tcp_mock_connect(struct tcp_mock *mock)
{
	if (mock->lower) {
		mock->latest = 0;
		mock->fd = tcp_dial(mock->sock);
		return;
	}
	if (!tcp_has_input(mock->listener, mock->fd ? 20 * slowness() : 0))
		close(tcp_dial(mock->sock));
	tcp_mock_answer(mock);
}

void tcp_mock_adopt(struct tcp_mock *mock)
{
	tcp_mock_connect(mock);
	tcp_mock_send_map(mock, pages(MAP_LEN));
}

struct header tcp_mock_header(struct tcp_mock *mock, size_t len)
{
	return base_header(mock->sock, ++mock->sent, len);
}

struct frame *tcp_frame(struct header header, const void *payload)
{
	struct frame *frame = tcp_header_encode(header);

	frame_add(frame, payload, header.len);
	return frame;
}

void tcp_mock_send(struct tcp_mock *mock, struct header header,
		   const void *payload)
{
	const struct frame *frame = tcp_frame(header, payload);

	tcp_write(mock->fd, frame->bytes, frame->len);
}

void tcp_mock_say(struct tcp_mock *mock, const char *text)
{
	tcp_mock_send(mock, tcp_mock_header(mock, strlen(text)), text);
}

void tcp_mock_send_map(struct tcp_mock *mock, const void *map)
{
	tcp_mock_send(mock, (struct header){ .len = MAP_LEN, .flags = FLAG_MAP },
		      map);
}

static void send_paths(struct tcp_mock *mock, int from, int to, int paths)
{
	struct header header = {
		.sequence = ++mock->sent,
		.source_port = from,
		.destination_port = to,
		.extensions = { EXTENSION_PATHS, 0, paths },
	};
	struct frame *more = frame_new();

	if (mock->generation) {
		frame_add_number(more, EXTENSION_GENERATION, 1);
		frame_add_number(more, mock->generation, 4);
		frame_add_number(more, EXTENSION_PORT_LANES, 1);
		memcpy(header.extensions + 3, more->bytes, more->len);
	}
	tcp_mock_send(mock, header, "");
}

void tcp_mock_send_ctl_ping(struct tcp_mock *mock, int paths)
{
	send_paths(mock, CONTROL_PORT, 0, paths);
}

struct base_message tcp_mock_read(struct tcp_mock *mock)
{
	struct frame *frame = frame_new();
	struct header header;
	char *payload;

	frame->len = HEADER_LEN;
	tcp_read(mock->fd, frame->bytes, HEADER_LEN);
	header = tcp_header_decode(frame);
	payload = pages(header.len + 1);
	tcp_read(mock->fd, payload, header.len);
	return (struct base_message){ header, payload };
}

static enum kind take_map(struct header header)
{
	struct header plain = { .len = MAP_LEN, .flags = FLAG_MAP };

	if (header.len != MAP_LEN)
		return NOTHING;
	frame_expect_start(tcp_header_encode(header), tcp_header_encode(plain),
			   "a map's header");
	return MAP;
}

static void take_generation(struct tcp_mock *mock, struct header header)
{
	uint32_t generation;

	if (header.extensions[0] != EXTENSION_PATHS || header.extensions[3] != EXTENSION_GENERATION)
		return;
	memcpy(&generation, header.extensions + 4, sizeof(generation));
	if (mock->their_generation && mock->their_generation != generation)
		mock->expected = 0;
	mock->their_generation = generation;
}

/* A sequence number out of order would make stock lose or repeat messages. */
static enum kind take_numbered(struct tcp_mock *mock, struct header header)
{
	if (header.flags & ~FLAG_RETRANSMITTED)
		fail("a message has the flags %#x", header.flags);
	if (header.sequence < mock->latest)
		fail("number %" PRIu64 " follows %" PRIu64, header.sequence,
		     mock->latest);
	mock->latest = header.sequence;
	if (header.flags && header.sequence < mock->expected) {
		mock->duplicates++;
		return NOTHING;
	}
	mock->expected = header.sequence + 1;
	take_generation(mock, header);
	if (header.destination_port == CONTROL_PORT)
		return CTL_PONG;
	if (header.source_port != CONTROL_PORT)
		return MESSAGE;
	if (!mock->ignores_ctl_pings)
		send_paths(mock, 0, CONTROL_PORT, mock->wants_all_lanes ? LANES : 1);
	return CTL_PING;
}

static enum kind take(struct tcp_mock *mock, struct header header, enum kind wanted)
{
	enum kind kind = header.flags == FLAG_MAP ? take_map(header) :
						    take_numbered(mock, header);

	if (kind == MESSAGE && wanted != MESSAGE)
		fail("an unexpected message of %u bytes has flags %#x", header.len,
		     header.flags);
	return kind;
}

static struct base_message receive_kind(struct tcp_mock *mock, enum kind wanted)
{
	struct base_message got;

	do
		got = tcp_mock_read(mock);
	while (take(mock, got.header, wanted) != wanted);
	return got;
}

void tcp_mock_serve_until_closed(struct tcp_mock *mock)
{
	char byte;

	while (recv(mock->fd, &byte, 1, MSG_PEEK) > 0)
		take(mock, tcp_mock_read(mock).header, NOTHING);
	tcp_wait_closed(mock->fd);
}

struct header tcp_mock_receive_ctl_pong(struct tcp_mock *mock)
{
	return receive_kind(mock, CTL_PONG).header;
}

struct header tcp_mock_ctl_ping(struct tcp_mock *mock, int paths)
{
	tcp_mock_send_ctl_ping(mock, paths);
	return tcp_mock_receive_ctl_pong(mock);
}

const uint8_t *tcp_mock_receive_map(struct tcp_mock *mock)
{
	return receive_kind(mock, MAP).payload;
}

struct header tcp_mock_receive_ctl_ping(struct tcp_mock *mock)
{
	return receive_kind(mock, CTL_PING).header;
}

struct base_message tcp_mock_receive(struct tcp_mock *mock)
{
	return receive_kind(mock, MESSAGE);
}

struct header tcp_mock_expect(struct tcp_mock *mock, uint64_t number, size_t len)
{
	return base_check_numbered(mock->sock, tcp_mock_receive(mock), number, len);
}
