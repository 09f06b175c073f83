/* SPDX-License-Identifier: GPL-2.0 */
/* Finds out the state of a port, without delivering anything to its socket. */
#ifndef PING_PROBE_H
#define PING_PROBE_H

#include "common/address.h"

enum port_state {
	PORT_LISTENING,
	PORT_HOST_DOWN,
	PORT_CLOSED,
	PORT_CONGESTED,
	PORT_UNKNOWN,		/* the host is up, and has the stock modules */
	PORT_STUCK,
	PORT_STATES
};

struct finding {
	enum port_state state;
	uint64_t round_trip;	/* of the last answer; not with PORT_HOST_DOWN */
	uint32_t unread_ms;	/* with PORT_STUCK: the age of its oldest unread message */
	bool was_congested;	/* with PORT_HOST_DOWN: the port was congested before the silence */
};

/*
 * @fd is a bound socket that is used for nothing else, before or after: closing it cancels what
 * is unanswered. Ctrl-C ends the wait as the deadline does. An error is fatal.
 */
struct finding probe_port(int fd, const union rds_address *port, uint64_t deadline);

#endif
