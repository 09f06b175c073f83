/* SPDX-License-Identifier: GPL-2.0 */
/* A send buffer that stays full for as long as a case likes, while the link works. */
#ifndef LIB_FULL_H
#define LIB_FULL_H

#include "sock.h"

/* This many destinations, each at its own limit, fill the send buffer for all destinations. */
#define SEND_BUFFER_HOSTS 16

/* For an IPv4 socket of the initial namespace. Its send limit stays at @limit. */
void send_buffer_fill(const struct sock *sock, size_t limit);
void send_buffer_free(const struct sock *sock);

#endif
