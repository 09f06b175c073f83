/* SPDX-License-Identifier: GPL-2.0 */
/* Helpers for testing what happens to a socket's messages when it is closed. */
#ifndef LIB_LINGER_H
#define LIB_LINGER_H

#include "sock.h"

#define LINGER_MS "/proc/sys/net/rds/linger_ms"
#define MAX_USER_LINGER_KIB "/proc/sys/net/rds/max_user_linger_kib"
#define GIVEN_UP "send_drop_linger"

void set_linger(const struct sock *sock, int seconds);

/* Closes the socket, and cancels all that it has sent. */
void sock_abort(struct sock *sock);

/* Returns the unacknowledged bytes, as SIOCOUTQ reports them. */
int unacknowledged(const struct sock *sock);

/* These send or receive @count messages of @len bytes, numbered from 0. */
void send_series(const struct sock *sock, unsigned int count, size_t len);
void receive_series(const struct sock *sock, unsigned int count, size_t len);

#endif
