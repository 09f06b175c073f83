/* SPDX-License-Identifier: GPL-2.0 */
/* One field of a row, as text. */
#ifndef INFO_CELL_H
#define INFO_CELL_H

#include <arpa/inet.h>

#include "listing.h"

struct cell {
	char text[INET6_ADDRSTRLEN];
};

uint64_t number_at(const uint8_t *data, size_t size);
struct cell cell_of(const struct column *column, const struct row *row);
struct cell cell_named(const struct listing *listing, size_t index, const char *key);

#endif
