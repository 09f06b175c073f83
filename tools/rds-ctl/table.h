/* SPDX-License-Identifier: GPL-2.0 */
/* What a command has to show, and its two printed forms. */
#ifndef RDS_CTL_TABLE_H
#define RDS_CTL_TABLE_H

#include "column.h"

/* A command that shows nothing returns a table of all zeroes. */
struct table {
	const struct column *columns;
	struct records rows;
	/* If this is set, it calls note() to print what only some rows have. */
	void (*add_notes)(const struct nlmsghdr *row);
};

void table_sort(struct table *table);
void table_print(const struct table *table);
void table_print_json(const struct table *table);

void table_print_members(const struct column *columns, const struct nlmsghdr *row);

void notes_start_with(const char *separator);
/* A name in a note goes through inert_word(), so that it reads as it does in a cell. */
__printf(1, 2) void note(const char *format, ...);

#endif
