/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Numbered messages whose every byte is checked, so that one that is lost,
 * repeated, overtaken or damaged fails the case.
 */
#ifndef LIB_STREAM_H
#define LIB_STREAM_H

#include "sock.h"

void send_numbered(const struct sock *sock, uint64_t number, size_t len);
void receive_numbered(const struct sock *sock, uint64_t number, size_t len);

/* One message of each size at which something changes, up to 1 MiB. */
void send_boundary_sizes(const struct sock *sock);
void receive_boundary_sizes(const struct sock *sock);

/* Sender and receiver each keep one. Lengths vary from 8 to @max_len. */
struct stream {
	const struct sock *sock;
	size_t max_len;
	uint64_t sent;
	uint64_t received;
};

struct stream stream_on(const struct sock *sock, size_t max_len);
void stream_send(struct stream *stream, unsigned int count);
void stream_receive(struct stream *stream, unsigned int count);

/* Both at once. The receive limit must hold @count messages. */
void stream_exchange(struct stream *stream, unsigned int count);

#endif
