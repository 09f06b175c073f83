/* SPDX-License-Identifier: GPL-2.0 */
/* Plain TCP streams between the two hosts of a socket, on the RDS port. */
#ifndef LIB_TCP_H
#define LIB_TCP_H

#include "sock.h"

#define BACKLOG 32

int tcp_dial(const struct sock *sock);

/* The RDS port of this host must be free. The stream must come from the other host. */
int tcp_listen(const struct sock *sock);
int tcp_accept(int listener, const struct sock *sock);

void tcp_write(int fd, const void *bytes, size_t len);
void tcp_read(int fd, void *bytes, size_t len);

/* Each byte in a segment of its own, with time to read it before the next. */
void tcp_trickle(int fd, const void *bytes, size_t len);

/* How many of the bytes written the other end's TCP has not acknowledged. */
size_t tcp_unacknowledged(int fd);
bool tcp_has_input(int fd, unsigned int within_ms);

/* Reads to the end and closes. Returns how many bytes were left to read. */
size_t tcp_wait_closed(int fd);

/* Closes with a reset. */
void tcp_abort(int fd);

#endif
