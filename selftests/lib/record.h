/* SPDX-License-Identifier: GPL-2.0 */
/* Builds and parses the records of the extended protocol: a type, flags, a size and a body. */
#ifndef LIB_RECORD_H
#define LIB_RECORD_H

#include "frame.h"

enum {
	GREETING = 1, MESSAGE, MORE, CONGESTION, ACK, OPERATION, REPLY, ADDRESSES, GOODBYE,
	OPTIONAL = 128
};

enum { OP_READ, OP_WRITE, OP_ADD, OP_SWAP };
enum { OPTION_FRAME_LIMIT = 1, OPTION_TOKEN, OPTION_CHANNELS, OPTION_POSTED };

#define RECORD_HEAD 4
#define GREETING_HEAD 36
#define MESSAGE_HEAD 16
#define OPERATION_HEAD 17
#define REPLY_HEAD 20
#define ACK_LEN 20
#define ADDRESS_LEN 18

#define INCARNATION 0x1122334455667788

/* A message uses up its length of the flow-control window, plus this many bytes. */
#define MESSAGE_WEIGHT 256
#define FIRST_WINDOW (256 * KIB)
#define LEAST_WINDOW (64 * KIB)

#define FLAG_HAS_COOKIE 0x08
#define FLAG_HAS_KEY 0x10
#define FLAG_RECEIPT 0x20
#define FLAG_FINISHED 0x40
#define FLAG_SILENT 0x80

#define MAP_OF_FULL 0x01

#define REPLY_TRANSFER_REFUSED 0x01
#define REPLY_ATOMIC_REFUSED 0x02
#define REPLY_NO_PORT 0x04
#define REPLY_DUPLICATE 0x08

#define ADDRESS_RDMA 0x01
#define ADDRESS_TCP 0x02

struct greeting {
	uint64_t incarnation;
	uint64_t your_incarnation;
	uint64_t delivered;
	uint64_t last_reply;
	uint32_t epoch;

	/* These bytes precede the options below. An option whose value is 0 is left out. */
	const struct frame *raw_options;
	uint32_t frame_limit;
	uint64_t token;
	uint8_t channels;
	bool posted;
};

struct ack {
	uint64_t number;
	uint64_t reply;
	uint32_t window;
};

struct reply {
	int flags;
	uint64_t sequence;
	uint64_t old;
	const char *data;	/* the data that a READ returns, or NULL */
};

void add_record(struct frame *frame, int type, int flags, size_t size);
void add_bytes(struct frame *frame, int type, const char *text);
void add_greeting(struct frame *frame, struct greeting greeting);

/* On RDMA, each frame starts with the body of an ack, without a record's head. */
void add_ack_body(struct frame *frame, struct ack ack);
void add_ack(struct frame *frame, struct ack ack);

/* Adds a congestion map that holds only @port, or an empty one if @port is 0. */
void add_map(struct frame *frame, int flags, int port);
void add_empty_maps(struct frame *frame);
void add_map_word(struct frame *frame, int index, int bit);

/* Adds one entry of an ADDRESSES record. */
void add_address(struct frame *frame, union addr addr, int prefix_len, int flags);

/* Adds a record that announces a message of @len bytes, and holds its first bytes, @start. */
void add_message(struct frame *frame, const struct sock *sock,
		 uint64_t sequence, uint32_t len, const char *start);
void add_empty_message(struct frame *frame, const struct sock *sock,
		       uint64_t sequence, int flags);

/* Adds a record for a transfer of @len bytes, with its first bytes, @start. A READ passes "". */
void add_transfer(struct frame *frame, int opcode, uint64_t cookie,
		  uint32_t len, const char *start);
void add_fetch_add(struct frame *frame, uint64_t cookie, uint64_t value);
void add_reply(struct frame *frame, struct reply reply);

/* Builds an opening, the first frame of a TCP stream. @rest is what follows the features. */
struct frame *opening_encode(uint32_t features, const struct frame *rest);
struct frame *opening_of(struct greeting greeting);

/* Each of these takes or returns one whole record, with its head. */
struct frame *record_read(int fd);
struct greeting greeting_decode(const struct frame *record);
struct ack ack_decode(const struct frame *record);
bool map_has_port(const struct frame *record, int port);

#endif
