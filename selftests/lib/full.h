/* SPDX-License-Identifier: GPL-2.0 */
/* Keeps a socket's send buffer full for as long as a case needs, while its link still works. */
#ifndef LIB_FULL_H
#define LIB_FULL_H

#include "sock.h"

/* The whole send buffer is full when this many destinations are each at their own limit. */
#define SEND_BUFFER_HOSTS 16

/*
 * Sets the send limit to @limit for good, and fills the buffer. @sock must be an IPv4 socket in the
 * initial namespace.
 */
void send_buffer_fill(const struct sock *sock, size_t limit);
void send_buffer_free(const struct sock *sock);

#endif
