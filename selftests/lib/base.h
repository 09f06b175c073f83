/* SPDX-License-Identifier: GPL-2.0 */
/* The base protocol, as the mock speaks it. */
#ifndef LIB_BASE_H
#define LIB_BASE_H

#include "mock.h"

/* Dials as stock would, and returns the map that the link must begin with. */
const uint8_t *base_dial(struct mock *mock, const struct sock *sock);

struct frame *base_frame(struct header header, const void *payload, size_t len);
void base_send(struct mock *mock, struct header header, const void *payload);
void base_send_ack(struct mock *mock, uint64_t ack);

/* These pass over ack-only frames, and check how the rest is fragmented. */
struct base_message base_receive(struct mock *mock);
const uint8_t *base_receive_map(struct mock *mock);

#endif
