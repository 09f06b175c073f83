// SPDX-License-Identifier: GPL-2.0
#include "memory.h"
#include "zerocopy.h"

void zerocopy_enable(const struct sock *sock)
{
	must(set_option(sock->fd, SOL_SOCKET, SO_ZEROCOPY, 1));
}

ssize_t zerocopy_send(const struct sock *sock, const void *data, size_t len,
		      uint32_t cookie, int flags)
{
	struct control control = {};

	control_add(&control, RDS_CMSG_ZCOPY_COOKIE, &cookie, sizeof(cookie));
	return send_with(sock, data, len, &control, flags | MSG_ZEROCOPY);
}

struct rds_zcopy_cookies zerocopy_completions(const struct sock *sock)
{
	struct received got =
		receive_with_room(sock, NULL, 0, MSG_DONTWAIT, COMPLETION_ROOM);
	uint32_t count = got.completed.num;

	if (error_of(got.len) == EAGAIN)
		return got.completed;
	must(got.len);
	if (got.from_len || !count || count > RDS_MAX_ZCOOKIES)
		fail("expected completions, got %u and a name of %u bytes",
		     count, got.from_len);
	return got.completed;
}

void zerocopy_wait(const struct sock *sock, uint32_t first, uint32_t count)
{
	char *seen = pages(count);

	for (uint32_t left = count; left;) {
		struct rds_zcopy_cookies batch;

		wait_ready(sock, POLLIN);
		batch = zerocopy_completions(sock);
		for (uint32_t i = 0; i < batch.num; i++, left--) {
			uint32_t index = batch.cookies[i] - first;

			if (index >= count || seen[index]++)
				fail("cookie %u is unknown or came twice",
				     batch.cookies[i]);
		}
	}
}
