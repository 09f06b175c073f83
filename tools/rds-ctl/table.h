/* SPDX-License-Identifier: GPL-2.0 */
/* What a command has to show, and its two printed forms. */
#ifndef RDS_CTL_TABLE_H
#define RDS_CTL_TABLE_H

#include "column.h"

/* All zeroes for a command that shows nothing. */
struct table {
	const struct column *columns;
	struct records rows;
};

void table_sort(struct table *table);
void table_print(const struct table *table);
void table_print_json(const struct table *table);

#endif
