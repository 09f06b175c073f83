/* SPDX-License-Identifier: GPL-2.0 */
/* The base protocol, as the mock speaks it. */
#ifndef LIB_BASE_H
#define LIB_BASE_H

#include "mock.h"

#define MAP_LEN 8192

/* Dials as stock would, and returns the map that the link must begin with. */
const uint8_t *base_dial(struct mock *mock, const struct sock *sock);

/* The header of a message from @sock. */
struct header base_header(const struct sock *sock, uint64_t sequence,
			  size_t len);
struct frame *base_frame(struct header header, const void *payload, size_t len);
void base_send(struct mock *mock, struct header header, const void *payload);
void base_send_ack(struct mock *mock, uint64_t ack);

struct base_message {
	struct header header;
	const void *payload;
};

/* These pass over ack-only frames, and check how the rest is fragmented. */
struct base_message base_receive(struct mock *mock);
const uint8_t *base_receive_map(struct mock *mock);

#endif
