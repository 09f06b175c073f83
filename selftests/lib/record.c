// SPDX-License-Identifier: GPL-2.0
#include <string.h>

#include "record.h"

#define OPERANDS_LEN 32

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

void add_greeting(struct frame *frame, uint64_t incarnation,
		  uint32_t frame_limit, uint32_t runs)
{
	add_record(frame, GREETING, 0, OLD_GREETING_LEN + (runs ? 4 : 0));
	frame_add_number(frame, incarnation, 8);
	frame_add_number(frame, 0, 8);		/* the incarnation last met */
	frame_add_number(frame, 0, 8);		/* the last number had from it */
	frame_add_number(frame, frame_limit, 4);
	if (runs)
		frame_add_number(frame, runs, 4);
}

void add_ack(struct frame *frame, uint64_t ack)
{
	add_record(frame, ACK, 0, 8);
	frame_add_number(frame, ack, 8);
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

void add_query(struct frame *frame, int opcode, uint64_t cookie, uint32_t len)
{
	frame_add_number(frame, opcode, 1);
	frame_add_number(frame, cookie & UINT32_MAX, 4);
	frame_add_number(frame, cookie >> 32, 8);
	frame_add_number(frame, len, 4);
}

static void add_operation(struct frame *frame, int opcode, uint64_t cookie,
			  uint32_t len, size_t rest)
{
	add_record(frame, OPERATION, 0, OPERATION_HEAD + rest);
	add_query(frame, opcode, cookie, len);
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

void add_reply(struct frame *frame, int flags, uint64_t sequence,
	       const char *data)
{
	add_record(frame, REPLY, flags, REPLY_HEAD + strlen(data));
	frame_add_number(frame, sequence, 8);
	frame_add_number(frame, strlen(data), 4);
	frame_add(frame, data, strlen(data));
}
