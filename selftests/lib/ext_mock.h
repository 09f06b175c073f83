/* SPDX-License-Identifier: GPL-2.0 */
/*
 * A mock peer that speaks one channel of the extended protocol, on either transport. It
 * acknowledges only what the case tells it to. Its greeting offers no token, so the other end never
 * dials a join.
 */
#ifndef LIB_EXT_MOCK_H
#define LIB_EXT_MOCK_H

#include "mock.h"
#include "record.h"
#include "tcp_mock.h"

struct ext_mock {
	const struct sock *sock;	/* supplies the mock's addresses and ports */
	struct mock *rdma;		/* one of these two is NULL */
	struct tcp_mock *tcp;
	struct greeting ours;		/* the greeting for the next link */
	bool tests_route;		/* it is on channel 16 or 17, which have no maps */
	uint64_t sent;			/* the last sequence number used */

	/* The fields below are reset for each link. */
	struct ack ack;			/* the last ack sent, which each RDMA frame repeats */
	struct greeting theirs;
	struct ack their_ack;		/* the last ack read, and below, the last maps */
	const struct frame *congested;
	const struct frame *full;
	const struct frame *frame;	/* on RDMA, the frame that is being read */
	size_t at;
};

struct ext_mock ext_mock_on_rdma(struct mock *rdma, const struct sock *sock);
struct ext_mock ext_mock_on_tcp(struct tcp_mock *tcp, const struct sock *sock);

/* Connects on the primary route, but sends nothing on the new link. */
void ext_mock_connect(struct ext_mock *mock);

/* Sends the record @greeting. On TCP it is wrapped in an opening (see docs/wire.md). */
void ext_mock_open(struct ext_mock *mock, const struct frame *greeting);

/* Reads the other end's greeting, and updates the epoch in @ours for the next link. */
void ext_mock_take_greeting(struct ext_mock *mock);

/* Sends the greeting @ours and two empty maps on a new link, and reads the other's greeting. */
void ext_mock_greet(struct ext_mock *mock);
void ext_mock_link(struct ext_mock *mock);

/*
 * Replaces a link that is up. On RDMA the new link is made before the old one ends, because the
 * other end would dial during any gap.
 */
void ext_mock_relink(struct ext_mock *mock);
void ext_mock_wait_dropped(struct ext_mock *mock);

void ext_mock_send(struct ext_mock *mock, const struct frame *records);
void ext_mock_say(struct ext_mock *mock, const char *text);
void ext_mock_reply(struct ext_mock *mock, struct reply reply);

/* Sends @mock->ack with the sequence number @number. The case may set its other fields first. */
void ext_mock_ack(struct ext_mock *mock, uint64_t number);

/* Returns the next record of any type. On RDMA, the ack that starts a frame counts as a record. */
const struct frame *ext_mock_read(struct ext_mock *mock);

/* These skip acks, maps and addresses, and fail unless the next record is the expected one. */
const struct frame *ext_mock_expect(struct ext_mock *mock, int type);
struct base_message ext_mock_receive(struct ext_mock *mock);
struct header ext_mock_hear(struct ext_mock *mock, const char *text);
void ext_mock_expect_reply(struct ext_mock *mock, struct reply reply);

/*
 * Waits until the other end has processed all that the mock sent, and has had a chance to answer.
 * Fails if it sends a message, an operation or a reply.
 */
void ext_mock_expect_nothing(struct ext_mock *mock);

#endif
