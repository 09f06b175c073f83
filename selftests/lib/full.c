// SPDX-License-Identifier: GPL-2.0
/* What fills the buffer is a message for an address to which this host refuses to route. */
#include <net/route.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "full.h"
#include "host.h"
#include "memory.h"

#define NOWHERE "198.19.255.1"

static int change_route(const char *address, long request)
{
	struct rtentry route = {
		.rt_dst = addr_parse(address, 0).any,
		.rt_flags = RTF_UP | RTF_HOST | RTF_REJECT,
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

static struct sock toward_nowhere(const struct sock *sock)
{
	struct sock same = *sock;

	same.to = addr_parse(NOWHERE, 4000);
	return same;
}

void send_buffer_fill(const struct sock *sock, size_t limit)
{
	struct sock filler = toward_nowhere(sock);

	skip_if_stock(this_side(), "blocks a first send until the peer answers");
	if (!change_route(NOWHERE, SIOCADDRT))
		undo_later(remove_route, NOWHERE, 0);
	set_send_limit(sock, limit);
	must(send_bytes(&filler, pages(limit), limit, 0));
	if (is_ready(sock, POLLOUT))
		fail("the send buffer is not full");
}

void send_buffer_free(const struct sock *sock)
{
	struct sock filler = toward_nowhere(sock);

	must(cancel_sent(&filler));
}
