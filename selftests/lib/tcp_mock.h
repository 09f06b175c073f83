/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A mock peer on TCP, run in user space instead of a host's modules. It speaks the base protocol,
 * and handles what arrives by stock's rules. docs/wire.md explains dial requests, control pings,
 * generations and lanes.
 */
#ifndef LIB_TCP_MOCK_H
#define LIB_TCP_MOCK_H

#include "frame.h"
#include "tcp.h"

#define CONTROL_PORT 1
#define EXTENSION_PATHS 5
#define EXTENSION_GENERATION 6
#define EXTENSION_PORT_LANES 8
#define LANES 8

struct tcp_mock {
	const struct sock *sock;	/* supplies the mock's addresses and ports */
	int listener;
	int fd;
	bool lower;
	bool ignores_ctl_pings;
	bool wants_all_lanes;		/* its control pongs offer all lanes, not just one */
	uint32_t generation;		/* if not 0, its control pings are those of stock 7.3 */
	uint32_t their_generation;	/* the other end's last nonzero generation */
	uint64_t sent;			/* the last sequence number used */
	uint64_t expected;		/* a resent message below this is a duplicate */
	uint64_t latest;		/* the last sequence number seen on this stream */
	unsigned int duplicates;
};

/* Waits until the other end dials, without asking it to. */
void tcp_mock_answer(struct tcp_mock *mock);

/* Connects, by dialling or by a dial request, but sends nothing on the new stream. */
void tcp_mock_connect(struct tcp_mock *mock);

/* Connects, and sends the congestion map with which stock starts to use a stream. */
void tcp_mock_adopt(struct tcp_mock *mock);

/* Returns the header for the mock's next message, with a new sequence number. */
struct header tcp_mock_header(struct tcp_mock *mock, size_t len);
struct frame *tcp_frame(struct header header, const void *payload);
void tcp_mock_send(struct tcp_mock *mock, struct header header,
		   const void *payload);
void tcp_mock_say(struct tcp_mock *mock, const char *text);
void tcp_mock_send_map(struct tcp_mock *mock, const void *map);
void tcp_mock_send_ctl_ping(struct tcp_mock *mock, int paths);

/* Sends a control ping and returns its pong, which proves that earlier frames were processed. */
struct header tcp_mock_ctl_ping(struct tcp_mock *mock, int paths);

/* Returns the next frame of any kind, without answering it or updating the mock's state. */
struct base_message tcp_mock_read(struct tcp_mock *mock);

/* These skip other maps, control pings and duplicates until the expected frame comes. */
const uint8_t *tcp_mock_receive_map(struct tcp_mock *mock);
struct header tcp_mock_receive_ctl_ping(struct tcp_mock *mock);
struct header tcp_mock_receive_ctl_pong(struct tcp_mock *mock);
struct base_message tcp_mock_receive(struct tcp_mock *mock);

/* Answers control pings until the other end closes. No message may come. */
void tcp_mock_serve_until_closed(struct tcp_mock *mock);

/* Receives a message, which must be the one from send_numbered(), and returns its header. */
struct header tcp_mock_expect(struct tcp_mock *mock, uint64_t number, size_t len);

#endif
