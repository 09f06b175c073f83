// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "ext_mock.h"
#include "memory.h"

#define FEATURES_OFFSET 28
#define UNKNOWN_FEATURE 0x80

struct ext_mock ext_mock_on_rdma(struct mock *rdma, const struct sock *sock)
{
	return (struct ext_mock){ .sock = sock, .rdma = rdma, .ours.incarnation = INCARNATION };
}

struct ext_mock ext_mock_on_tcp(struct tcp_mock *tcp, const struct sock *sock)
{
	return (struct ext_mock){ .sock = sock, .tcp = tcp, .ours.incarnation = INCARNATION };
}

void ext_mock_connect(struct ext_mock *mock)
{
	struct handshake request = handshake_of(mock->sock);

	if (mock->tcp) {
		tcp_mock_connect(mock->tcp);
		return;
	}
	request.features = EXTENDED | UNKNOWN_FEATURE;
	if (!mock_dial(mock->rdma, mock->sock, request))
		fail("the mock's request was rejected");
	if (frame_number(mock->rdma->theirs, FEATURES_OFFSET, 4) != EXTENDED)
		fail("the accept does not have just the features that both ends know");
}

void ext_mock_send(struct ext_mock *mock, const struct frame *records)
{
	struct frame *frame;

	if (mock->tcp) {
		tcp_write(mock->tcp->fd, records->bytes, records->len);
		return;
	}
	frame = frame_new();
	add_ack_body(frame, mock->ack);
	frame_add(frame, records->bytes, records->len);
	mock_send(mock->rdma, frame);
}

void ext_mock_open(struct ext_mock *mock, const struct frame *greeting)
{
	mock->ack = (struct ack){ .window = FIRST_WINDOW };
	ext_mock_send(mock, mock->tcp ? opening_encode(EXTENDED, greeting) : greeting);
}

static const struct frame *read_opening(struct tcp_mock *tcp)
{
	struct base_message first = tcp_mock_read(tcp);
	struct frame *payload = frame_new(), *record = frame_new();

	frame_add(payload, first.payload, first.header.len);
	if (first.header.flags != FLAG_MAP || frame_number(payload, 0, 4) != EXTENDED)
		fail("the first frame is not an opening");
	frame_add(record, payload->bytes + 4, payload->len - 4);
	return record;
}

void ext_mock_take_greeting(struct ext_mock *mock)
{
	mock->their_ack = (struct ack){};
	mock->congested = frame_new();
	mock->full = frame_new();
	mock->frame = NULL;
	if (mock->tcp) {
		mock->theirs = greeting_decode(read_opening(mock->tcp));
	} else {
		/* Skip the ack that starts the frame. */
		ext_mock_read(mock);
		mock->theirs = greeting_decode(ext_mock_read(mock));
	}
	if (mock->ours.your_incarnation != mock->theirs.incarnation)
		mock->ours.epoch++;
	mock->ours.your_incarnation = mock->theirs.incarnation;
}

void ext_mock_greet(struct ext_mock *mock)
{
	struct frame *greeting = frame_new(), *maps = frame_new();

	add_greeting(greeting, mock->ours);
	add_empty_maps(maps);
	ext_mock_open(mock, greeting);
	if (!mock->tests_route)
		ext_mock_send(mock, maps);
	ext_mock_take_greeting(mock);
}

void ext_mock_link(struct ext_mock *mock)
{
	ext_mock_connect(mock);
	ext_mock_greet(mock);
}

void ext_mock_relink(struct ext_mock *mock)
{
	struct mock replaced;

	if (mock->tcp) {
		tcp_abort(mock->tcp->fd);
		ext_mock_link(mock);
		return;
	}
	replaced = *mock->rdma;
	ext_mock_link(mock);
	mock_wait_dropped(&replaced);
}

void ext_mock_wait_dropped(struct ext_mock *mock)
{
	if (mock->tcp)
		tcp_wait_closed(mock->tcp->fd);
	else
		mock_wait_dropped(mock->rdma);
}

void ext_mock_say(struct ext_mock *mock, const char *text)
{
	struct frame *record = frame_new();

	add_message(record, mock->sock, ++mock->sent, strlen(text), text);
	ext_mock_send(mock, record);
}

void ext_mock_reply(struct ext_mock *mock, struct reply reply)
{
	struct frame *record = frame_new();

	add_reply(record, reply);
	ext_mock_send(mock, record);
}

void ext_mock_ack(struct ext_mock *mock, uint64_t number)
{
	struct frame *records = frame_new();

	mock->ack.number = number;
	if (mock->tcp)
		add_ack(records, mock->ack);
	ext_mock_send(mock, records);
}

static const struct frame *read_from_frame(struct ext_mock *mock)
{
	struct frame *record = frame_new();
	size_t len;

	if (!mock->frame || mock->at == mock->frame->len) {
		mock->frame = mock_receive(mock->rdma);
		mock->at = 0;
		len = ACK_LEN;
		add_record(record, ACK, 0, len);
	} else {
		len = RECORD_HEAD + frame_number(mock->frame, mock->at + 2, 2);
	}
	if (len > mock->frame->len - mock->at)
		fail("a record runs past the end of its frame");
	frame_add(record, mock->frame->bytes + mock->at, len);
	mock->at += len;
	return record;
}

const struct frame *ext_mock_read(struct ext_mock *mock)
{
	const struct frame *record = mock->tcp ? record_read(mock->tcp->fd) : read_from_frame(mock);

	if (record->bytes[0] == ACK)
		mock->their_ack = ack_decode(record);
	else if (record->bytes[0] == CONGESTION && record->bytes[1] == MAP_OF_FULL)
		mock->full = record;
	else if (record->bytes[0] == CONGESTION)
		mock->congested = record;
	return record;
}

/* This needs its own deadline, because heartbeats keep each single read from timing out. */
const struct frame *ext_mock_expect(struct ext_mock *mock, int type)
{
	uint64_t since = now_ms();

	while (now_ms() - since <= timeout_ms()) {
		const struct frame *record = ext_mock_read(mock);
		int found = record->bytes[0];

		if (found == type)
			return record;
		if (found != ACK && found != CONGESTION && found != ADDRESSES)
			fail("got a record of type %d instead of %d", found, type);
	}
	fail("the mock waited in vain for a record of type %d", type);
}

struct base_message ext_mock_receive(struct ext_mock *mock)
{
	const struct frame *record = ext_mock_expect(mock, MESSAGE);
	struct header header = {
		.flags = record->bytes[1],
		.sequence = frame_number(record, RECORD_HEAD, 8),
		.len = frame_number(record, RECORD_HEAD + 8, 4),
		.source_port = frame_number(record, RECORD_HEAD + 12, 2),
		.destination_port = frame_number(record, RECORD_HEAD + 14, 2),
	};
	size_t head = RECORD_HEAD + MESSAGE_HEAD, have = 0;
	char *payload = pages(header.len + 1);

	head += (header.flags & FLAG_HAS_COOKIE ? 8 : 0) + (header.flags & FLAG_HAS_KEY ? 4 : 0);
	for (;;) {
		if (record->len - head > header.len - have)
			fail("a record does not fit its message of %u bytes", header.len);
		memcpy(payload + have, record->bytes + head, record->len - head);
		have += record->len - head;
		if (have == header.len)
			return (struct base_message){ header, payload };
		record = ext_mock_expect(mock, MORE);
		head = RECORD_HEAD;
	}
}

struct header ext_mock_hear(struct ext_mock *mock, const char *text)
{
	struct base_message got = ext_mock_receive(mock);

	if (got.header.len != strlen(text) || strcmp(got.payload, text))
		fail("expected '%s', got %u bytes: '%.40s'", text, got.header.len,
		     (const char *)got.payload);
	return got.header;
}

void ext_mock_expect_reply(struct ext_mock *mock, struct reply reply)
{
	struct frame *expected = frame_new();

	add_reply(expected, reply);
	frame_expect_start(ext_mock_expect(mock, REPLY), expected, "a reply");
}

/*
 * Two rounds are needed, because a record may follow the first ack in the same frame or write. Any
 * such record arrives before the second ack.
 */
void ext_mock_expect_nothing(struct ext_mock *mock)
{
	struct sock nowhere = sock_toward(mock->sock, CONTROL_PORT);

	for (int round = 0; round < 2; round++) {
		struct frame *record = frame_new();

		add_empty_message(record, &nowhere, ++mock->sent, FLAG_ACK_REQUIRED);
		ext_mock_send(mock, record);
		while (mock->their_ack.number < mock->sent)
			ext_mock_expect(mock, ACK);
	}
}
