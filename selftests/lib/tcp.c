// SPDX-License-Identifier: GPL-2.0
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "host.h"
#include "tcp.h"

static int bound_socket(union addr addr)
{
	int fd = must(socket(addr.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0));

	must(set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1));
	must(set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1));
	set_timeout(fd, SO_RCVTIMEO, timeout_ms());
	set_timeout(fd, SO_SNDTIMEO, timeout_ms());
	must(bind_to(fd, addr));
	return fd;
}

/* A reset is no failure here, because the listener may hang up before connect() returns. */
int tcp_dial(const struct sock *sock)
{
	int fd = bound_socket(addr_at(sock->name, 0));
	int error = error_of(connect_to(fd, addr_at(sock->to, RDS_TCP_PORT)));

	if (error && error != ECONNRESET && error != EPIPE)
		fail("dialling the RDS port: %m");
	return fd;
}

int tcp_listen(const struct sock *sock)
{
	int fd = bound_socket(addr_at(sock->name, RDS_TCP_PORT));

	must(listen(fd, BACKLOG));
	return fd;
}

int tcp_accept(int listener, const struct sock *sock)
{
	union addr source = { .v6 = {} };
	socklen_t len = sizeof(source);
	int fd = must(accept4(listener, &source.any, &len, SOCK_CLOEXEC));

	if (!addr_equal(addr_at(source, 0), addr_at(sock->to, 0)))
		fail("the stream does not come from the socket's address");
	return fd;
}

void tcp_write(int fd, const void *bytes, size_t len)
{
	if (send(fd, bytes, len, MSG_NOSIGNAL) != (ssize_t)len)
		fail("writing %zu bytes to the stream: %m", len);
}

void tcp_read(int fd, void *bytes, size_t len)
{
	ssize_t got = len ? recv(fd, bytes, len, MSG_WAITALL) : 0;

	if (got < 0)
		fail("waiting for %zu bytes of the stream: %m", len);
	if (got != (ssize_t)len)
		fail("the stream stopped after %zd of %zu bytes", got, len);
}

void tcp_trickle(int fd, const void *bytes, size_t len)
{
	for (size_t i = 0; i < len; i++) {
		tcp_write(fd, bytes + i, 1);
		usleep(500 * slowness());
	}
}

size_t tcp_unacknowledged(int fd)
{
	int bytes;

	must(ioctl(fd, SIOCOUTQ, &bytes));
	return bytes;
}

bool tcp_has_input(int fd, unsigned int within_ms)
{
	struct pollfd watch = { .fd = fd, .events = POLLIN };

	return must(poll(&watch, 1, within_ms));
}

size_t tcp_wait_closed(int fd)
{
	size_t total = 0;
	ssize_t got;

	while ((got = recv(fd, NULL, MIB, MSG_TRUNC)) > 0)
		total += got;
	if (got && errno != ECONNRESET && errno != ENOTCONN)
		fail("waiting for the end of the stream: %m");
	close(fd);
	return total;
}

void tcp_abort(int fd)
{
	struct linger at_once = { .l_onoff = 1 };

	must(setsockopt(fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof(at_once)));
	close(fd);
}
