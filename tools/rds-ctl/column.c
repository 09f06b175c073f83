// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "common/json.h"
#include "column.h"

/* A cell with several items has commas between them. */
void cell_add(struct cell *cell, const char *format, ...)
{
	size_t used = strlen(cell->text);
	va_list args;

	if (used && used + 1 < sizeof(cell->text))
		cell->text[used++] = ',';
	va_start(args, format);
	vsnprintf(cell->text + used, sizeof(cell->text) - used, format, args);
	va_end(args);
}

static bool applies(const struct column *column, const struct nlmsghdr *record)
{
	return !column->needs || record_find(record, column->needs);
}

/* A record without the attribute comes first. */
int column_compare(const struct column *column, const struct nlmsghdr *a,
		   const struct nlmsghdr *b)
{
	const struct nlattr *x = record_find(a, column->type), *y = record_find(b, column->type);

	if (!x || !y)
		return !y - !x;
	if (column->kind->compare)
		return column->kind->compare(x, y);
	return (attr_number(x) > attr_number(y)) - (attr_number(x) < attr_number(y));
}

void column_format(const struct column *column, const struct nlmsghdr *record, struct cell *cell)
{
	struct field field = { column, record, record_find(record, column->type) };

	cell->text[0] = '\0';
	if (applies(column, record))
		column->kind->format(&field, cell);
	else
		cell_add(cell, "-");
}

void column_print_json(const struct column *column, const struct nlmsghdr *record)
{
	struct field field = { column, record, record_find(record, column->type) };
	struct cell cell;

	if (!applies(column, record))
		return;
	if (column->kind->print_json) {
		column->kind->print_json(&field);
		return;
	}
	column_format(column, record, &cell);
	json_string(column->key, cell.text);
}
