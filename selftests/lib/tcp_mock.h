/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A peer on TCP, run from user space in place of a host's modules. It speaks the
 * base protocol, and takes what arrives by stock's rules.
 */
#ifndef LIB_TCP_MOCK_H
#define LIB_TCP_MOCK_H

#include "frame.h"
#include "tcp.h"

#define PROBE_PORT 1
#define EXTENSION_PATHS 5
#define EXTENSION_GENERATION 6
#define EXTENSION_PORT_LANES 8
#define LANES 8

struct tcp_mock {
	const struct sock *sock;	/* lends its addresses and ports */
	int listener;
	int fd;
	bool lower;
	bool ignores_probes;
	bool wants_all_lanes;		/* its answers say so; else they name one */
	uint32_t generation;		/* if not 0, its probes are those of stock 7.3 */
	uint32_t their_generation;	/* the latest that was not 0 */
	uint64_t sent;			/* the last number used */
	uint64_t expected;		/* a flagged number below it is a duplicate */
	uint64_t latest;		/* the last number seen on this stream */
	unsigned int duplicates;
};

/* Waits until the other end calls, without asking it to. */
void tcp_mock_answer(struct tcp_mock *mock);

/* Gets a stream, by calling or by asking to be called. Nothing is sent on it. */
void tcp_mock_connect(struct tcp_mock *mock);

/* That, and the map with which stock adopts a stream. */
void tcp_mock_adopt(struct tcp_mock *mock);

/* The header of the mock's next message. */
struct header tcp_mock_header(struct tcp_mock *mock, size_t len);
struct frame *tcp_frame(struct header header, const void *payload);
void tcp_mock_send(struct tcp_mock *mock, struct header header,
		   const void *payload);
void tcp_mock_say(struct tcp_mock *mock, const char *text);
void tcp_mock_send_map(struct tcp_mock *mock, const void *map);
void tcp_mock_send_probe(struct tcp_mock *mock, int paths);

/* Returns the answer, which proves that all before the probe has been taken. */
struct header tcp_mock_probe(struct tcp_mock *mock, int paths);

/* The next frame, whatever it is, with nothing done about it. */
struct base_message tcp_mock_read(struct tcp_mock *mock);

/* Each passes over maps, probes and duplicates until it has what it is for. */
const uint8_t *tcp_mock_receive_map(struct tcp_mock *mock);
struct header tcp_mock_receive_probe(struct tcp_mock *mock);
struct header tcp_mock_receive_answer(struct tcp_mock *mock);
struct base_message tcp_mock_receive(struct tcp_mock *mock);

/* Answers probes until the other end closes. No message may come. */
void tcp_mock_serve_until_closed(struct tcp_mock *mock);

/* The next message must be the one from send_numbered(). Returns its header. */
struct header tcp_mock_expect(struct tcp_mock *mock, uint64_t number, size_t len);

#endif
