/* SPDX-License-Identifier: GPL-2.0 */
/* The command line of rds-info. */
#ifndef INFO_OPTIONS_H
#define INFO_OPTIONS_H

#include "sections.h"

struct options {
	bool chosen[SECTION_COUNT];
	bool any_chosen;
	bool ipv6;
	bool verbose;
	bool json;
	bool prometheus;
	uint64_t interval;	/* of --watch, in nanoseconds; 0 without it */
	uint32_t count;		/* of intervals; 0: no limit */
};

void options_parse(struct options *options, int argc, char **argv);

#endif
