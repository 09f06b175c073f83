// SPDX-License-Identifier: GPL-2.0
/*
 * Every case makes its own connection, from b to a, so that data which one case leaves unread
 * cannot confuse the next. A thread reads the connection, and passes values to the case through a
 * pipe. If the partner fails or skips, the thread ends the case at once, whatever call it is
 * blocked in.
 */
#include <fcntl.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "host.h"
#include "partner.h"

#define PARTNER_PORT 18700

struct note {
	enum { NOTE_CASE, NOTE_VALUE, NOTE_SKIPPED, NOTE_DONE } kind;
	uint64_t value;
	char reason[112];
};

static int channel = -1;
static int values[2];
static pthread_t listener;

/* Errors are ignored here, because the reading thread will see the connection end. */
static void write_note(struct note note)
{
	send(channel, &note, sizeof(note), MSG_NOSIGNAL);
}

static bool read_note(struct note *note)
{
	return recv(channel, note, sizeof(*note), MSG_WAITALL) == sizeof(*note);
}

static int tcp_socket(void)
{
	int fd = must(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0));

	must(set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1));
	must(set_option(fd, IPPROTO_TCP, TCP_NODELAY, 1));
	return fd;
}

static bool open_channel(void)
{
	union addr place = addr_at(host_addr(A, AF_INET), PARTNER_PORT);
	int fd = tcp_socket();

	if (on(B)) {
		channel = fd;
		return !connect_to(fd, place);
	}
	must(bind_to(fd, place));
	must(listen(fd, 1));
	channel = must(accept4(fd, NULL, NULL, SOCK_CLOEXEC));
	close(fd);
	return true;
}

/* A side that has fallen behind fails its cases until it has caught up. */
static bool try_to_join(void)
{
	struct note theirs;

	close(channel);
	if (!open_channel())
		return false;
	write_note((struct note){ .kind = NOTE_CASE, .value = case_number() });
	if (!read_note(&theirs))
		return false;
	if (theirs.value > case_number())
		fail("the other side is already at a later case");
	return theirs.value == case_number();
}

static void *listen_to_partner(void *unused)
{
	struct note note;

	while (read_note(&note)) {
		if (note.kind == NOTE_SKIPPED)
			skip("%s", note.reason);
		if (note.kind == NOTE_DONE) {
			close(values[1]);
			return NULL;
		}
		must(write(values[1], &note.value, sizeof(note.value)));
	}
	fail("the other side failed");
}

static void announce_skip(const char *reason)
{
	struct note note = { .kind = NOTE_SKIPPED };

	snprintf(note.reason, sizeof(note.reason), "%s", reason);
	write_note(note);
}

/* This loop has no deadline of its own, because kselftest's time-out ends the case. */
void partner_join(void)
{
	while (!try_to_join())
		sleep_ms(4 * slowness());
	case_on_skip(announce_skip);
	must(pipe2(values, O_CLOEXEC));
	if (pthread_create(&listener, NULL, listen_to_partner, NULL))
		fail("cannot start a thread");
}

/* Waits for the other side, because closing a socket could cancel messages that it still needs. */
void partner_leave(void)
{
	write_note((struct note){ .kind = NOTE_DONE });
	pthread_join(listener, NULL);
}

void tell(uint64_t value)
{
	write_note((struct note){ .kind = NOTE_VALUE, .value = value });
}

uint64_t learn(void)
{
	uint64_t value;

	if (must(read(values[0], &value, sizeof(value))) != sizeof(value))
		fail("the other side finished while this one waits for it");
	return value;
}

uint64_t swap(uint64_t value)
{
	tell(value);
	return learn();
}

void meet(void)
{
	swap(0);
}
