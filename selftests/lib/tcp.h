/* SPDX-License-Identifier: GPL-2.0 */
/* Plain TCP connections to the RDS port, between the two addresses of a struct sock. */
#ifndef LIB_TCP_H
#define LIB_TCP_H

#include "sock.h"

#define BACKLOG 32

int tcp_dial(const struct sock *sock);

/* This host's RDS port must be free. tcp_accept() fails unless the other host connects. */
int tcp_listen(const struct sock *sock);
int tcp_accept(int listener, const struct sock *sock);

void tcp_write(int fd, const void *bytes, size_t len);
void tcp_read(int fd, void *bytes, size_t len);

/* Writes each byte in a segment of its own, and pauses so that it is read before the next. */
void tcp_trickle(int fd, const void *bytes, size_t len);

/* Returns how many written bytes the other end's TCP has not acknowledged. */
size_t tcp_unacknowledged(int fd);
bool tcp_has_input(int fd, unsigned int within_ms);

/* Reads until the other end closes, and then closes @fd. Returns how many bytes it read. */
size_t tcp_wait_closed(int fd);

/* Closes @fd with a TCP reset. */
void tcp_abort(int fd);

#endif
