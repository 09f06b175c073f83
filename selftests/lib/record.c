// SPDX-License-Identifier: GPL-2.0
#include <endian.h>
#include <string.h>

#include "record.h"
#include "tcp.h"

#define OPERANDS_LEN 32
#define MAP_WORD_LEN 10

void add_record(struct frame *frame, int type, int flags, size_t size)
{
	frame_add_number(frame, type, 1);
	frame_add_number(frame, flags, 1);
	frame_add_number(frame, size, 2);
}

void add_bytes(struct frame *frame, int type, const char *text)
{
	add_record(frame, type, 0, strlen(text));
	frame_add(frame, text, strlen(text));
}

static void add_option(struct frame *frame, int type, uint64_t value, size_t size)
{
	if (!value)
		return;
	frame_add_number(frame, type, 1);
	frame_add_number(frame, size, 1);
	frame_add_number(frame, value, size);
}

void add_greeting(struct frame *frame, struct greeting greeting)
{
	struct frame *body = frame_new();

	frame_add_number(body, greeting.incarnation, 8);
	frame_add_number(body, greeting.your_incarnation, 8);
	frame_add_number(body, greeting.delivered, 8);
	frame_add_number(body, greeting.last_reply, 8);
	frame_add_number(body, greeting.epoch, 4);
	if (greeting.raw_options)
		frame_add(body, greeting.raw_options->bytes, greeting.raw_options->len);
	add_option(body, OPTION_FRAME_LIMIT, greeting.frame_limit, 4);
	add_option(body, OPTION_TOKEN, greeting.token, 8);
	add_option(body, OPTION_CHANNELS, greeting.channels, 1);
	add_option(body, OPTION_POSTED, greeting.posted, 0);

	add_record(frame, GREETING, 0, body->len);
	frame_add(frame, body->bytes, body->len);
}

void add_ack_body(struct frame *frame, struct ack ack)
{
	frame_add_number(frame, ack.number, 8);
	frame_add_number(frame, ack.reply, 8);
	frame_add_number(frame, ack.window, 4);
}

void add_ack(struct frame *frame, struct ack ack)
{
	add_record(frame, ACK, 0, ACK_LEN);
	add_ack_body(frame, ack);
}

void add_map_word(struct frame *frame, int index, int bit)
{
	uint64_t ports = htole64(1ULL << bit);

	frame_add_number(frame, index, 2);
	frame_add(frame, &ports, sizeof(ports));
}

void add_map(struct frame *frame, int flags, int port)
{
	add_record(frame, CONGESTION, flags, port ? MAP_WORD_LEN : 0);
	if (port)
		add_map_word(frame, port / 64, port % 64);
}

void add_empty_maps(struct frame *frame)
{
	add_map(frame, 0, 0);
	add_map(frame, MAP_OF_FULL, 0);
}

void add_address(struct frame *frame, union addr addr, int prefix_len, int flags)
{
	struct in6_addr host = addr_as_ipv6(addr);

	frame_add(frame, &host, sizeof(host));
	frame_add_number(frame, prefix_len, 1);
	frame_add_number(frame, flags, 1);
}

void add_message(struct frame *frame, const struct sock *sock,
		 uint64_t sequence, uint32_t len, const char *start)
{
	add_record(frame, MESSAGE, 0, MESSAGE_HEAD + strlen(start));
	frame_add_number(frame, sequence, 8);
	frame_add_number(frame, len, 4);
	frame_add_number(frame, addr_port(sock->name), 2);
	frame_add_number(frame, addr_port(sock->to), 2);
	frame_add(frame, start, strlen(start));
}

void add_empty_message(struct frame *frame, const struct sock *sock,
		       uint64_t sequence, int flags)
{
	size_t record = frame->len;

	add_message(frame, sock, sequence, 0, "");
	frame->bytes[record + 1] = flags;
}

static void add_operation(struct frame *frame, int opcode, uint64_t cookie,
			  uint32_t len, size_t rest)
{
	add_record(frame, OPERATION, 0, OPERATION_HEAD + rest);
	frame_add_number(frame, opcode, 1);
	frame_add_number(frame, cookie & UINT32_MAX, 4);
	frame_add_number(frame, cookie >> 32, 8);
	frame_add_number(frame, len, 4);
}

void add_transfer(struct frame *frame, int opcode, uint64_t cookie,
		  uint32_t len, const char *start)
{
	add_operation(frame, opcode, cookie, len, strlen(start));
	frame_add(frame, start, strlen(start));
}

void add_fetch_add(struct frame *frame, uint64_t cookie, uint64_t value)
{
	add_operation(frame, OP_ADD, cookie, sizeof(value), OPERANDS_LEN);
	frame_add_number(frame, value, 8);
	frame_add_number(frame, 0, 8);		/* mask */
	frame_add_number(frame, 0, 8);		/* compare */
	frame_add_number(frame, 0, 8);		/* compare mask */
}

void add_reply(struct frame *frame, struct reply reply)
{
	const char *data = reply.data ?: "";

	add_record(frame, REPLY, reply.flags, REPLY_HEAD + strlen(data));
	frame_add_number(frame, reply.sequence, 8);
	frame_add_number(frame, reply.old, 8);
	frame_add_number(frame, strlen(data), 4);
	frame_add(frame, data, strlen(data));
}

struct frame *opening_encode(uint32_t features, const struct frame *rest)
{
	struct header header = { .len = sizeof(features) + rest->len, .flags = FLAG_MAP };
	struct frame *frame = tcp_header_encode(header);

	frame_add_number(frame, features, sizeof(features));
	frame_add(frame, rest->bytes, rest->len);
	return frame;
}

struct frame *opening_of(struct greeting greeting)
{
	struct frame *record = frame_new();

	add_greeting(record, greeting);
	return opening_encode(EXTENDED, record);
}

struct frame *record_read(int fd)
{
	struct frame *record = frame_new();

	record->len = RECORD_HEAD;
	tcp_read(fd, record->bytes, RECORD_HEAD);
	record->len += frame_number(record, 2, 2);
	if (record->len > FRAME_MAX)
		fail("a record of %zu bytes", record->len);
	tcp_read(fd, record->bytes + RECORD_HEAD, record->len - RECORD_HEAD);
	return record;
}

static void take_option(struct greeting *greeting, int type, size_t size, uint64_t value)
{
	if (type == OPTION_FRAME_LIMIT && size == 4)
		greeting->frame_limit = value;
	else if (type == OPTION_TOKEN && size == 8)
		greeting->token = value;
	else if (type == OPTION_CHANNELS && size == 1)
		greeting->channels = value;
	else if (type == OPTION_POSTED && !size)
		greeting->posted = true;
	else
		fail("a greeting has an option of type %d and size %zu", type, size);
}

struct greeting greeting_decode(const struct frame *record)
{
	struct greeting greeting = {
		.incarnation = frame_number(record, RECORD_HEAD, 8),
		.your_incarnation = frame_number(record, RECORD_HEAD + 8, 8),
		.delivered = frame_number(record, RECORD_HEAD + 16, 8),
		.last_reply = frame_number(record, RECORD_HEAD + 24, 8),
		.epoch = frame_number(record, RECORD_HEAD + 32, 4),
	};
	size_t size;

	if (record->bytes[0] != GREETING || record->bytes[1] ||
	    frame_number(record, 2, 2) != record->len - RECORD_HEAD)
		fail("a record that starts with %#x is no greeting of %zu bytes",
		     (unsigned int)frame_number(record, 0, RECORD_HEAD), record->len);
	for (size_t at = RECORD_HEAD + GREETING_HEAD; at < record->len; at += 2 + size) {
		size = frame_number(record, at + 1, 1);
		take_option(&greeting, record->bytes[at], size, frame_number(record, at + 2, size));
	}
	return greeting;
}

struct ack ack_decode(const struct frame *record)
{
	if (record->len != RECORD_HEAD + ACK_LEN)
		fail("an ack record has %zu bytes", record->len);
	return (struct ack){
		.number = frame_number(record, RECORD_HEAD, 8),
		.reply = frame_number(record, RECORD_HEAD + 8, 8),
		.window = frame_number(record, RECORD_HEAD + 16, 4),
	};
}

bool map_has_port(const struct frame *record, int port)
{
	for (size_t at = RECORD_HEAD; at < record->len; at += MAP_WORD_LEN)
		if ((int)frame_number(record, at, 2) == port / 64)
			return frame_number(record, at + 2 + port % 64 / 8, 1) & 1 << port % 8;
	return false;
}
