/* SPDX-License-Identifier: GPL-2.0 */
/* A section on stdout: as the classic table, or as a member of the JSON object. */
#ifndef INFO_PRINT_H
#define INFO_PRINT_H

#include "listing.h"

void print_table(const struct listing *listing, bool wide, bool verbose);
void print_json(const struct listing *listing);

#endif
