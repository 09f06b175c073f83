// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/json.h"
#include "common/util.h"
#include "table.h"

static int compare_rows(const void *a, const void *b, void *data)
{
	const struct nlmsghdr * const *first = a, * const *second = b;
	const struct table *table = data;
	int order = 0;

	for (const struct column *column = table->columns; column->key && !order; column++)
		if (column->sorts)
			order = column_compare(column, *first, *second);
	return order;
}

void table_sort(struct table *table)
{
	if (table->rows.count)
		qsort_r(table->rows.each, table->rows.count, sizeof(*table->rows.each),
			compare_rows, table);
}

/* Line 0 has the headings. */
static void format_cell(const struct table *table, size_t line, size_t index, struct cell *cell)
{
	const struct column *column = &table->columns[index];

	if (line) {
		column_format(column, table->rows.each[line - 1], cell);
		return;
	}
	for (size_t i = 0; i <= strlen(column->key); i++)
		cell->text[i] = toupper(column->key[i]);
}

static int *measure(const struct table *table)
{
	struct cell cell;
	size_t count = 0;
	int *widths;

	while (table->columns[count].key)
		count++;
	widths = allocate(count, sizeof(*widths));
	for (size_t line = 0; line <= table->rows.count; line++) {
		for (size_t i = 0; i < count; i++) {
			format_cell(table, line, i, &cell);
			widths[i] = MAX(widths[i], (int)strlen(cell.text));
		}
	}
	return widths;
}

static void print_line(const struct table *table, size_t line, const int *widths)
{
	struct cell cell;

	for (size_t i = 0; table->columns[i].key; i++) {
		bool last = !table->columns[i + 1].key;

		format_cell(table, line, i, &cell);
		if (column_is_numeric(&table->columns[i]))
			printf("%*s", widths[i], cell.text);
		else
			printf("%-*s", last ? 0 : widths[i], cell.text);
		fputs(last ? "\n" : "  ", stdout);
	}
}

void table_print(const struct table *table)
{
	int *widths;

	if (!table->columns)
		return;
	widths = measure(table);
	for (size_t line = 0; line <= table->rows.count; line++)
		print_line(table, line, widths);
	free(widths);
}

void table_print_json(const struct table *table)
{
	json_open_array(NULL);
	for (size_t i = 0; i < table->rows.count; i++) {
		json_open(NULL);
		for (const struct column *column = table->columns; column->key; column++)
			column_print_json(column, table->rows.each[i]);
		json_close();
	}
	json_close_array();
}
