/* SPDX-License-Identifier: GPL-2.0 */
/* Sends and receives the base protocol on an RDMA mock (mock.h). */
#ifndef LIB_BASE_H
#define LIB_BASE_H

#include "mock.h"

/* Dials as stock would. Returns the congestion map, which the other end must send first. */
const uint8_t *base_dial(struct mock *mock, const struct sock *sock);

struct frame *base_frame(struct header header, const void *payload, size_t len);
void base_send(struct mock *mock, struct header header, const void *payload);
void base_send_ack(struct mock *mock, uint64_t ack);

/* These skip frames that hold only an ack, and check that the message is properly fragmented. */
struct base_message base_receive(struct mock *mock);
const uint8_t *base_receive_map(struct mock *mock);

#endif
