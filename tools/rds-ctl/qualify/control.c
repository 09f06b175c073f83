// SPDX-License-Identifier: GPL-2.0
/* The stream is a series of frames of one size, each with a number. Text follows the frame that
 * has its length. A test that fails leaves frames unread, so each host ends a test with a frame
 * of another type, and skips all that comes before the other's.
 */
#include <endian.h>
#include <errno.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/util.h"
#include "common/wait.h"
#include "control.h"
#include "plan.h"

/* The greeting is "RDSqual" and a version, which must change whenever a test does. */
#define GREETING	UINT64_C(0x5244537175616c03)
#define MAX_TEXT	(16 << 20)
#define REDIAL_DELAY	(200 * MSEC)
#define DIAL_TIME	(3 * SEC)

enum { FRAME_VALUE = 1, FRAME_END };

/* The fields are big-endian. */
struct frame {
	uint64_t type;
	uint64_t value;
};

static int stream = -1;
static uint64_t timeout = 30 * SEC;

void control_set_timeout(uint64_t new_timeout)
{
	timeout = new_timeout;
}

static void check_interrupt(void)
{
	if (interrupts_seen())
		die("interrupted");
}

/* Returns how many bytes moved, which may be none. */
static size_t move_some(void *data, size_t size, short direction, int flags)
{
	bool ready;
	ssize_t moved;

	check_interrupt();
	ready = wait_for(stream, direction, deadline_after(timeout));
	check_interrupt();
	if (!ready)
		die("the other host has been silent for %ju s", (uintmax_t)(timeout / SEC));
	moved = direction == POLLIN ? recv(stream, data, size, flags) :
				      send(stream, data, size, MSG_NOSIGNAL);
	if (moved < 0 && errno == EAGAIN)
		return 0;
	if (moved <= 0)
		die("the other host has left the run: see what it printed");
	return moved;
}

static void move_all(void *data, size_t size, short direction)
{
	for (size_t done = 0; done < size;)
		done += move_some((char *)data + done, size - done, direction, 0);
}

static void put_frame(uint64_t type, uint64_t value)
{
	struct frame frame = { htobe64(type), htobe64(value) };

	move_all(&frame, sizeof(frame), POLLOUT);
}

static struct frame get_frame(void)
{
	struct frame frame;

	move_all(&frame, sizeof(frame), POLLIN);
	return (struct frame){ be64toh(frame.type), be64toh(frame.value) };
}

static bool next_is_end(void)
{
	struct frame frame;

	return recv(stream, &frame, sizeof(frame), MSG_PEEK) == sizeof(frame) &&
	       be64toh(frame.type) == FRAME_END;
}

void control_leave(void)
{
	shutdown(stream, SHUT_WR);
}

bool control_peer_has_left(void)
{
	return wait_for(stream, POLLRDHUP, 0);
}

bool control_peer_has_ended(void)
{
	return next_is_end() || control_peer_has_left();
}

void control_put(uint64_t value)
{
	put_frame(FRAME_VALUE, value);
}

/* The end of a test stays in the stream, for control_end_test(). */
uint64_t control_get(void)
{
	struct frame frame;

	move_some(&frame, sizeof(frame), POLLIN, MSG_PEEK);
	if (next_is_end())
		die(CONTROL_ENDED);
	frame = get_frame();
	if (frame.type != FRAME_VALUE)
		die("what answers on TCP port %u is not `rds-ctl qualify`", plan.port);
	return frame.value;
}

uint64_t control_swap(uint64_t value)
{
	control_put(value);
	return control_get();
}

uint64_t control_least(uint64_t value)
{
	uint64_t theirs = control_swap(value);

	return MIN(value, theirs);
}

void control_end_test(void)
{
	put_frame(FRAME_END, 0);
	while (get_frame().type != FRAME_END)
		;
}

/* The hosts take turns, since a long text fills the buffers. */
char *control_swap_text(const char *text)
{
	size_t size = MIN(strlen(text), MAX_TEXT);
	uint64_t their_size = control_swap(size);
	char *theirs;

	if (their_size > MAX_TEXT)
		die("the other host offers a text of more than %d bytes", MAX_TEXT);
	theirs = allocate(their_size + 1, 1);
	if (plan.leads)
		move_all((char *)text, size, POLLOUT);
	move_all(theirs, their_size, POLLIN);
	if (!plan.leads)
		move_all((char *)text, size, POLLOUT);
	for (size_t i = 0; i < their_size; i++)
		if (theirs[i] != '\n' && (theirs[i] < ' ' || theirs[i] > '~'))
			theirs[i] = '?';
	return theirs;
}

void control_swap_string(const char *ours, char *theirs, size_t size)
{
	char *text = control_swap_text(ours);

	snprintf(theirs, size, "%s", text);
	free(text);
}

static int open_bound(uint16_t port)
{
	union rds_address name = address_at_port(&plan.here.address, port);
	int fd = socket(name.any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0), on = 1;

	/* An accepted socket inherits TCP_NODELAY. */
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof(on)) ||
	    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof(on)))
		die("cannot open a TCP socket: %m");
	if (bind(fd, &name.any, rds_address_size(&name)) || (port && listen(fd, SOMAXCONN)))
		die("cannot use TCP port %u of %s (%m): give both hosts another with `port`", port,
		    address_name(&name));
	return fd;
}

/* This and dial() return -1 if the peer has not come yet. */
static int answer(int listener, uint64_t deadline)
{
	union rds_address caller;
	socklen_t size = sizeof(caller);
	int fd;

	wait_for(listener, POLLIN, deadline);
	fd = accept4(listener, &caller.any, &size, SOCK_NONBLOCK | SOCK_CLOEXEC);
	if (fd < 0 || rds_same_host(&caller, &plan.peer.address))
		return fd;
	notice("ignoring a call from %s, which is not the peer's address", address_name(&caller));
	close(fd);
	return -1;
}

static int dial(uint64_t deadline)
{
	union rds_address name = address_at_port(&plan.peer.address, plan.port);
	int fd = open_bound(0), error = 0;
	socklen_t size = sizeof(error);

	if ((!connect(fd, &name.any, rds_address_size(&name)) || errno == EINPROGRESS) &&
	    wait_for(fd, POLLOUT, MIN(deadline, deadline_after(DIAL_TIME))) &&
	    !getsockopt(fd, SOL_SOCKET, SO_ERROR, &error, &size) && !error)
		return fd;
	close(fd);
	sleep_until(deadline_after(REDIAL_DELAY));
	return -1;
}

void control_open(void)
{
	int listener = plan.leads ? open_bound(plan.port) : -1;
	uint64_t deadline = deadline_after(plan.wait);
	uintmax_t seconds = plan.wait / SEC;

	notice("waiting up to %ju s for %s: run `rds-ctl qualify %s` there", seconds,
	       address_name(&plan.peer.address), address_name(&plan.here.address));
	while (stream < 0) {
		check_interrupt();
		if (clock_now() >= deadline)
			die("%s did not join within %ju s: each host must name the other, and TCP port %u of %s must be open",
			    address_name(&plan.peer.address), seconds, plan.port,
			    address_name(plan.leads ? &plan.here.address : &plan.peer.address));
		stream = plan.leads ? answer(listener, deadline) : dial(deadline);
	}
	if (plan.leads)
		close(listener);
	if (control_swap(GREETING) != GREETING)
		die("the other host has another version of rds-ctl: install the same on both");
}
