// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

#include "common/util.h"
#include "common/wait.h"
#include "control.h"
#include "options.h"
#include "output.h"

#define RETRY_PAUSE		SEC
#define QUICK_RETRY_PAUSE	(50 * MSEC)

static int channel = -1;

static void set_option(int fd, int level, int name, int value)
{
	if (setsockopt(fd, level, name, &value, sizeof(value)))
		die("cannot set up the control connection: %m");
}

static void end_if_interrupted(unsigned int earlier, const char *what)
{
	if (interrupts_seen() > earlier)
		die("interrupted while waiting for %s", what);
}

static int open_stream(int family)
{
	int fd = socket(family, SOCK_STREAM | SOCK_NONBLOCK, 0);

	if (fd < 0)
		die("cannot open a TCP socket: %m");
	/* Accepted sockets inherit it. */
	set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1);
	return fd;
}

/* Returns 0 or an errno. */
static int try_connect(const union rds_address *passive)
{
	socklen_t size = sizeof(int);
	int error = ETIMEDOUT;

	control_close();
	channel = open_stream(passive->any.sa_family);
	if (connect(channel, &passive->any, rds_address_size(passive)) &&
	    errno != EINPROGRESS)
		return errno;
	if (wait_for(channel, POLLOUT, deadline_after(options.timeout * SEC)))
		getsockopt(channel, SOL_SOCKET, SO_ERROR, &error, &size);
	return error;
}

static bool is_worth_retrying(int error)
{
	return error == ECONNREFUSED || error == EHOSTUNREACH ||
	       error == ENETUNREACH;
}

void control_connect(void)
{
	union rds_address passive = address_at_port(&options.remote, options.port);
	uint64_t pause = options.quick ? QUICK_RETRY_PAUSE : RETRY_PAUSE;
	uint64_t retries = options.connect_retries * (RETRY_PAUSE / pause);
	int error;

	output_text("connecting to %s:%u\n", address_name(&passive),
		    options.port);
	for (;;) {
		error = try_connect(&passive);
		end_if_interrupted(0, "the passive side");
		if (!is_worth_retrying(error) || !retries--)
			break;
		sleep_until(clock_now() + pause);
	}
	errno = error;
	if (error)
		die("cannot connect to %s port %u (%m): start `rds-stress -p %u` there first",
		    address_name(&passive), options.port, options.port);
}

/* Returns the wildcard address for both families, or for IPv4 on a host without IPv6. */
static union rds_address any_address(void)
{
	int fd = socket(AF_INET6, SOCK_STREAM, 0);
	union rds_address address = {};

	address.any.sa_family = fd < 0 ? AF_INET : AF_INET6;
	if (fd >= 0)
		close(fd);
	return address;
}

static int open_listener(void)
{
	union rds_address own = address_is_set(&options.local) ? options.local :
							     any_address();
	int fd = open_stream(own.any.sa_family);

	own = address_at_port(&own, options.port);
	set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1);
	if (address_is_v6(&own))
		set_option(fd, IPPROTO_IPV6, IPV6_V6ONLY, 0);
	if (bind(fd, &own.any, rds_address_size(&own)) || listen(fd, 1))
		die("cannot listen on %s port %u (%m): check -r, or choose another -p",
		    address_name(&own), options.port);
	output_text("waiting for incoming connection on %s:%u\n",
		    address_is_set(&options.local) ? address_name(&own) :
						     "0.0.0.0",
		    options.port);
	return fd;
}

/* Waits for the active side, and takes this side's own address from the connection. */
void control_accept(void)
{
	uint64_t deadline = deadline_after(options.accept_timeout * SEC);
	int listener = open_listener();

	if (!wait_for(listener, POLLIN, deadline)) {
		end_if_interrupted(0, "the active side");
		die("no active side connected within %u s",
		    options.accept_timeout);
	}
	channel = accept4(listener, NULL, NULL, SOCK_NONBLOCK);
	if (channel < 0)
		die("cannot accept the control connection: %m");
	close(listener);
	options.local = address_of_socket(channel);
}

void control_close(void)
{
	if (channel >= 0)
		close(channel);
	channel = -1;
}

/* Returns whether a byte or the end of the stream came before the deadline. */
bool control_wait(uint64_t deadline)
{
	return wait_for(channel, POLLIN, deadline);
}

/* Returns the next byte, which stays unread, or -1 if there is none. */
int control_peek(void)
{
	unsigned char byte;

	return recv(channel, &byte, 1, MSG_PEEK) == 1 ? byte : -1;
}

/* One deadline covers all the bytes, so that a peer which sends slowly cannot hold us up. */
void control_read(void *data, size_t size, const char *what)
{
	uint64_t deadline = deadline_after(options.timeout * SEC);
	unsigned int interrupts = interrupts_seen();

	for (size_t done = 0; done < size;) {
		ssize_t got;

		if (!control_wait(deadline)) {
			end_if_interrupted(interrupts, what);
			die("timed out after %u s waiting for %s: see the peer, or raise --timeout",
			    options.timeout, what);
		}
		got = recv(channel, (char *)data + done, size - done, 0);
		if (got <= 0)
			die("the peer closed the control connection before %s: see its output",
			    what);
		done += got;
	}
}

/* A whole run writes far less than a socket buffer, so this never blocks. */
bool control_try_write(const void *data, size_t size)
{
	return send(channel, data, size, MSG_NOSIGNAL) == (ssize_t)size;
}

void control_write(const void *data, size_t size)
{
	if (!control_try_write(data, size))
		die("the peer closed the control connection (%m): see its output");
}
