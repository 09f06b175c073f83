/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One channel of the extended protocol, as a mock speaks it on either transport. It acknowledges
 * only what the case tells it to. It offers no token, so the other end never dials a join.
 */
#ifndef LIB_EXT_MOCK_H
#define LIB_EXT_MOCK_H

#include "mock.h"
#include "record.h"
#include "tcp_mock.h"

struct ext_mock {
	const struct sock *sock;	/* supplies its addresses and ports */
	struct mock *rdma;		/* one of these two is NULL */
	struct tcp_mock *tcp;
	struct greeting ours;		/* the greeting for the next link */
	bool tests_route;		/* its channel is 16 or 17, and so has no maps */
	uint64_t sent;			/* the last sequence number used */

	/* The rest starts over with each link. */
	struct ack ack;			/* the last one sent, which RDMA's frames repeat */
	struct greeting theirs;
	struct ack their_ack;		/* the latest that was read, as are the two maps */
	const struct frame *congested;
	const struct frame *full;
	const struct frame *frame;	/* on RDMA, the one that is being read */
	size_t at;
};

struct ext_mock ext_mock_on_rdma(struct mock *rdma, const struct sock *sock);
struct ext_mock ext_mock_on_tcp(struct tcp_mock *tcp, const struct sock *sock);

/* Gets a link on the primary route. Nothing is sent on it. */
void ext_mock_connect(struct ext_mock *mock);

/* Sends that greeting record, on TCP within an opening. */
void ext_mock_open(struct ext_mock *mock, const struct frame *greeting);

/* Reads the other end's greeting, and updates the epoch in @ours for the next link. */
void ext_mock_take_greeting(struct ext_mock *mock);

/* On a new link, sends @ours and two empty maps, and takes the other end's greeting. */
void ext_mock_greet(struct ext_mock *mock);
void ext_mock_link(struct ext_mock *mock);

/* Replaces a link that is up. On RDMA there is no gap, in which the other end would dial. */
void ext_mock_relink(struct ext_mock *mock);
void ext_mock_wait_dropped(struct ext_mock *mock);

void ext_mock_send(struct ext_mock *mock, const struct frame *records);
void ext_mock_say(struct ext_mock *mock, const char *text);
void ext_mock_reply(struct ext_mock *mock, struct reply reply);

/* Sends @ack, with that sequence number. The case may have changed its other fields. */
void ext_mock_ack(struct ext_mock *mock, uint64_t number);

/* The next record, whatever it is. On RDMA the start of a frame reads as an ack record. */
const struct frame *ext_mock_read(struct ext_mock *mock);

/* These skip acks, maps and addresses, and fail unless the next record is the expected one. */
const struct frame *ext_mock_expect(struct ext_mock *mock, int type);
struct base_message ext_mock_receive(struct ext_mock *mock);
struct header ext_mock_hear(struct ext_mock *mock, const char *text);
void ext_mock_expect_reply(struct ext_mock *mock, struct reply reply);

/*
 * Returns once the other end has taken all that was sent, and has had its turn to send.
 * Fails if it sends a message, an operation or a reply.
 */
void ext_mock_expect_nothing(struct ext_mock *mock);

#endif
