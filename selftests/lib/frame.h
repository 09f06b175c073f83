/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Builds and parses the bytes on the wire, for the mocks. No code is shared with the modules, so
 * that a mistake in their encoding is not repeated here and thereby hidden.
 */
#ifndef LIB_FRAME_H
#define LIB_FRAME_H

#include "sock.h"

#define FRAME_MAX (16 * KIB)
#define BAD_FRAME "recv_drop_bad_frame"

struct frame {
	size_t len;
	uint8_t bytes[FRAME_MAX];
};

struct frame *frame_new(void);
void frame_add(struct frame *frame, const void *bytes, size_t len);

/* Numbers are big-endian, and @size bytes long. */
void frame_add_number(struct frame *frame, uint64_t number, size_t size);
uint64_t frame_number(const struct frame *frame, size_t offset, size_t size);

/* Fails unless @seen starts with all of @expected. */
void frame_expect_start(const struct frame *seen, const struct frame *expected,
			const char *what);

/* The private data of a connection request or of its answer. */
#define EXTENDED 0x52445802
#define FEATURE_EARLIER 0x52445801
#define FEATURE_JOIN 0x04

struct handshake {
	union addr source;
	union addr destination;
	uint16_t version;
	uint16_t minors;
	uint8_t tos;
	uint8_t channel;	/* only a join sets @channel and @token */
	uint64_t token;
	uint32_t features;
};

/* Returns the handshake that stock would send for @sock. */
struct handshake handshake_of(const struct sock *sock);
struct frame *handshake_encode(struct handshake handshake);

/* The header of the base protocol. */
#define HEADER_LEN 48
#define FRAGMENT 4096
#define MAP_LEN 8192
#define FLAG_MAP 0x01
#define FLAG_ACK_REQUIRED 0x02
#define FLAG_RETRANSMITTED 0x04
#define FLAG_HAS_SIZE 0x20

struct header {
	uint64_t sequence;
	uint64_t ack;
	uint32_t len;
	uint16_t source_port;
	uint16_t destination_port;
	uint8_t flags;
	uint8_t extensions[16];
};

struct frame *header_encode(struct header header);

/* Fails unless the checksum is right and the unused bytes are zero. */
struct header header_decode(const struct frame *frame);

/* On TCP, the checksum and the ack are unused too. */
struct frame *tcp_header_encode(struct header header);
struct header tcp_header_decode(const struct frame *frame);

/* Returns the header for a message from @sock. */
struct header base_header(const struct sock *sock, uint64_t sequence,
			  size_t len);

struct base_message {
	struct header header;
	const void *payload;
};

/* Checks that @got is the message that send_numbered() sent to @sock, and returns its header. */
struct header base_check_numbered(const struct sock *sock,
				  struct base_message got, uint64_t number,
				  size_t len);

#endif
