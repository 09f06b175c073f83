/* SPDX-License-Identifier: GPL-2.0 */
/* The rows of one section, as the kernel had them at one moment. */
#ifndef INFO_LISTING_H
#define INFO_LISTING_H

#include <stddef.h>

#include "sections.h"

struct row {
	enum form form;
	size_t size;		/* of the kernel's record; zeroes follow it */
	uint8_t record[RECORD_ROOM];
};

struct listing {
	const struct section *section;
	int error;		/* an errno, and then there are no rows */
	const char *obstacle;	/* or this says why there are none */
	struct row *rows;
	size_t count;
	size_t hidden;		/* IPv6 entries that were not asked for */
};

struct listing listing_read(const struct section *section, int fd, bool with_ipv6);

static inline bool listing_failed(const struct listing *listing)
{
	return listing->error || listing->obstacle;
}

#endif
