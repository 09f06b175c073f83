/* SPDX-License-Identifier: GPL-2.0 */
/* Helpers for the tests of librds, which use their sockets only through that library. */
#ifndef LIB_LIBRARY_H
#define LIB_LIBRARY_H

#include <rds.h>
#include <string.h>

#include "host.h"
#include "sock.h"

#define INBOX_ROOM 100

#define must_be(condition)					\
	do {							\
		if (!(condition))				\
			fail("line %d: not so: %s", __LINE__, #condition); \
	} while (0)

struct end {
	int fd;
	union rds_address name;
	union rds_address to;
	struct rds_inbox *inbox;
};

static inline union rds_address library_address(union addr addr)
{
	return (union rds_address){ .v6 = addr.v6 };
}

static inline struct end end_of(const struct sock *sock)
{
	struct end end = {
		.fd = sock->fd,
		.name = library_address(sock->name),
		.to = library_address(sock->to),
		.inbox = rds_inbox_new(sock->fd, INBOX_ROOM, 4),
	};

	must_be(end.inbox);
	return end;
}

static inline int post(const struct end *end, const char *text, struct rds_extras extras)
{
	return rds_send(end->fd, &end->to, text, strlen(text), &extras, 0);
}

static inline int post_plain(const struct end *end, const char *text)
{
	return rds_send(end->fd, &end->to, text, strlen(text), NULL, 0);
}

/* Returns the next event, and fails unless it has the type @type. */
static inline const struct rds_event *next_event(const struct end *end, enum rds_event_type type)
{
	const struct rds_event *event = rds_next_event(end->inbox, 0);

	if (!event)
		fail("no event of type %d came: %m", type);
	if (event->type != type)
		fail("an event of type %d came, not %d", event->type, type);
	return event;
}

static inline struct rds_message_event next_message(const struct end *end, const char *text)
{
	struct rds_message_event message = next_event(end, RDS_EVENT_MESSAGE)->message;

	if (message.length != strlen(text) || memcmp(message.data, text, message.length))
		fail("heard '%.*s', not '%s'", (int)message.length, (char *)message.data, text);
	return message;
}

static inline int next_status(const struct end *end, uint64_t token)
{
	struct rds_completion_event done = next_event(end, RDS_EVENT_COMPLETION)->completion;

	must_be(done.token == token);
	return done.status;
}

static inline bool is_idle(const struct end *end)
{
	return !rds_next_event(end->inbox, MSG_DONTWAIT) && errno == EAGAIN;
}

#endif
