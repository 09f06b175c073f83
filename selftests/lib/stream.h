/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Sends and receives numbered messages whose every byte is checked. A message that is lost,
 * repeated, reordered or damaged fails the case.
 */
#ifndef LIB_STREAM_H
#define LIB_STREAM_H

#include "sock.h"

void send_numbered(const struct sock *sock, uint64_t number, size_t len);
void receive_numbered(const struct sock *sock, uint64_t number, size_t len);

/* These send or receive messages of the sizes around each boundary in the code, up to 1 MiB. */
void send_boundary_sizes(const struct sock *sock);
void receive_boundary_sizes(const struct sock *sock);

/* A sequence of numbered messages of 8 to @max_len bytes. Each end keeps its own struct. */
struct stream {
	const struct sock *sock;
	size_t max_len;
	uint64_t sent;
	uint64_t received;
};

struct stream stream_on(const struct sock *sock, size_t max_len);
void stream_send(struct stream *stream, unsigned int count);
void stream_receive(struct stream *stream, unsigned int count);

/* Sends @count messages and then receives as many. The receive limit must hold them all. */
void stream_exchange(struct stream *stream, unsigned int count);

#endif
