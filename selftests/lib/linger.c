// SPDX-License-Identifier: GPL-2.0
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "linger.h"
#include "stream.h"

void set_linger(const struct sock *sock, int seconds)
{
	struct linger linger = { .l_onoff = 1, .l_linger = seconds };

	must(setsockopt(sock->fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)));
}

void sock_abort(struct sock *sock)
{
	set_linger(sock, 0);
	sock_close(sock);
}

int unacknowledged(const struct sock *sock)
{
	int bytes;

	must(ioctl(sock->fd, SIOCOUTQ, &bytes));
	return bytes;
}

void send_series(const struct sock *sock, unsigned int count, size_t len)
{
	for (unsigned int i = 0; i < count; i++)
		send_numbered(sock, i, len);
}

void receive_series(const struct sock *sock, unsigned int count, size_t len)
{
	for (unsigned int i = 0; i < count; i++)
		receive_numbered(sock, i, len);
}
