/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's counters, as numbers. */
#ifndef TOOLS_COUNTERS_H
#define TOOLS_COUNTERS_H

#include <rds.h>

struct counter {
	/* The name has only letters, digits and '_'. */
	char name[sizeof(((struct rds_info_counter *)0)->name) + 1];
	uint64_t value;
};

struct counters {
	struct counter *each;	/* for the caller to free */
	size_t count;
};

struct counters counters_read(int fd);
const struct counter *counters_find(const struct counters *counters, const char *name);

#endif
