/* SPDX-License-Identifier: GPL-2.0 */
/* MSG_ZEROCOPY sends, and their completions. */
#ifndef LIB_ZEROCOPY_H
#define LIB_ZEROCOPY_H

#include "sock.h"

#define COMPLETION_ROOM CMSG_SPACE(sizeof(struct rds_zcopy_cookies))

void zerocopy_enable(const struct sock *sock);
ssize_t zerocopy_send(const struct sock *sock, const void *data, size_t len,
		      uint32_t cookie, int flags);

/* Returns one batch of completions, which is empty if none is waiting. Fails on a message. */
struct rds_zcopy_cookies zerocopy_completions(const struct sock *sock);

/*
 * Waits for the @count cookies from @first upwards, in any order. Fails on a repeated or an unknown
 * cookie.
 */
void zerocopy_wait(const struct sock *sock, uint32_t first, uint32_t count);

#endif
