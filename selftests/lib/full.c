// SPDX-License-Identifier: GPL-2.0
/* The buffer is filled with messages for unreachable addresses, which are never acknowledged. */
#include <net/route.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "full.h"
#include "host.h"
#include "memory.h"

#define NOWHERE "198.19.255.0"
#define NOWHERE_MASK "255.255.255.0"

static int change_route(const char *address, long request)
{
	struct rtentry route = {
		.rt_dst = addr_parse(address, 0).any,
		.rt_genmask = addr_parse(NOWHERE_MASK, 0).any,
		.rt_flags = RTF_UP | RTF_REJECT,
	};
	int fd = must(socket(AF_INET, SOCK_DGRAM, 0));
	int error = error_of(ioctl(fd, request, &route));

	close(fd);
	if (error && error != EEXIST)
		fail("changing the route to %s: error %d", address, error);
	return error;
}

static void remove_route(const char *address, long unused)
{
	change_route(address, SIOCDELRT);
}

static struct sock toward_nowhere(const struct sock *sock, unsigned int host)
{
	struct sock same = *sock;

	if (!change_route(NOWHERE, SIOCADDRT))
		undo_later(remove_route, NOWHERE, 0);
	same.to = addr_parse(NOWHERE, 4000);
	same.to.v4.sin_addr.s_addr |= htonl(host + 1);
	return same;
}

void send_buffer_fill(const struct sock *sock, size_t limit)
{
	char *data = pages(limit);

	skip_if_stock(this_side(), "blocks a first send until the peer answers");
	set_send_limit(sock, limit);
	for (int i = 0; i < SEND_BUFFER_HOSTS; i++) {
		struct sock filler = toward_nowhere(sock, i);

		must(send_bytes(&filler, data, limit, 0));
	}
	if (is_ready(sock, POLLOUT))
		fail("the send buffer is not full");
}

void send_buffer_free(const struct sock *sock)
{
	for (int i = 0; i < SEND_BUFFER_HOSTS; i++) {
		struct sock filler = toward_nowhere(sock, i);

		must(cancel_sent(&filler));
	}
}
