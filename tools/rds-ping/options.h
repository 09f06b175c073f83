/* SPDX-License-Identifier: GPL-2.0 */
/* The command line of rds-ping. */
#ifndef PING_OPTIONS_H
#define PING_OPTIONS_H

#include <stdbool.h>
#include <stdint.h>

/* Times are nanoseconds. */
struct options {
	const char *destination;
	const char *source;	/* NULL: ask the routing table */
	uint32_t count;		/* 0: no limit */
	uint32_t sockets;
	uint32_t size;		/* of a probe's payload */
	uint64_t interval;
	uint64_t timeout;	/* until a probe's socket may be replaced */
	uint64_t last_wait;	/* for replies, after the last probe */
	enum rds_via transport;
	uint16_t port;		/* 0: an ordinary ping */
	uint8_t tos;
	bool count_given;
	bool json;
	bool strict;
};

void options_parse(struct options *options, int argc, char **argv);

#endif
