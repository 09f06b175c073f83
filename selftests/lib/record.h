/* SPDX-License-Identifier: GPL-2.0 */
/* Records of the extended protocol, put together by hand: type, flags, size, body. */
#ifndef LIB_RECORD_H
#define LIB_RECORD_H

#include "frame.h"

enum {
	GREETING = 1, MESSAGE, MORE, CONGESTION, ACK, OPERATION, REPLY, INQUIRY, GOODBYE,
	OPTIONAL = 128
};

enum { OP_READ, OP_WRITE, OP_ADD, OP_SWAP };

#define RECORD_HEAD 4
#define MESSAGE_HEAD 16
#define OPERATION_HEAD 17
#define REPLY_HEAD 12

/* A greeting may end before the word that says what it runs, or just after it. */
#define OLD_GREETING_LEN 28
#define RUNS_ATOMICS 0x01
#define RUNS_TRANSFERS 0x02
#define RUNS_INQUIRIES 0x04
#define RUNS_RECEIPTS 0x08
#define RUNS_GOODBYE 0x10
#define MISSED_LEN 8
#define INCARNATION 0x1122334455667788

#define FLAG_RECEIPT 0x20
#define FLAG_SILENT 0x80
#define REPLY_TO_ATOMIC 0x01
#define REPLY_REFUSED 0x02
#define REPLY_TO_INQUIRY 0x04
#define REPLY_TO_MESSAGE 0x08
#define REPLY_NO_PORT 0x10

void add_record(struct frame *frame, int type, int flags, size_t size);
void add_bytes(struct frame *frame, int type, const char *text);

/* One that has never met its receiver. Without @runs it is of the old length. */
void add_greeting(struct frame *frame, uint64_t incarnation,
		  uint32_t frame_limit, uint32_t runs);
void add_ack(struct frame *frame, uint64_t ack);

/* The record holds @start, of a message that is said to have @len bytes. */
void add_message(struct frame *frame, const struct sock *sock,
		 uint64_t sequence, uint32_t len, const char *start);
void add_empty_message(struct frame *frame, const struct sock *sock,
		       uint64_t sequence, int flags);

/* The record holds @start of the @len bytes; for a READ that is "". */
void add_transfer(struct frame *frame, int opcode, uint64_t cookie,
		  uint32_t len, const char *start);

/* The head of an operation, which is also a query of an inquiry. */
void add_query(struct frame *frame, int opcode, uint64_t cookie, uint32_t len);
void add_fetch_add(struct frame *frame, uint64_t cookie, uint64_t value);
void add_reply(struct frame *frame, int flags, uint64_t sequence,
	       const char *data);

#endif
