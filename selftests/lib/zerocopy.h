/* SPDX-License-Identifier: GPL-2.0 */
/* MSG_ZEROCOPY sends, and their completions. */
#ifndef LIB_ZEROCOPY_H
#define LIB_ZEROCOPY_H

#include "sock.h"

#define COMPLETION_ROOM CMSG_SPACE(sizeof(struct rds_zcopy_cookies))

void zerocopy_enable(const struct sock *sock);
ssize_t zerocopy_send(const struct sock *sock, const void *data, size_t len,
		      uint32_t cookie, int flags);

/* One batch, empty if none is waiting. Fails if a message comes instead. */
struct rds_zcopy_cookies zerocopy_completions(const struct sock *sock);

/* Waits for @count cookies from @first up: each once, in any order, no other. */
void zerocopy_wait(const struct sock *sock, uint32_t first, uint32_t count);

#endif
