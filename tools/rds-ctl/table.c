// SPDX-License-Identifier: GPL-2.0
#include <assert.h>
#include <ctype.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "common/inert.h"
#include "common/json.h"
#include "common/util.h"
#include "table.h"

#define GAP 2

static const char *note_separator = "\n    ";

void notes_start_with(const char *separator)
{
	note_separator = separator;
}

void note(const char *format, ...)
{
	va_list args;

	fputs(note_separator, stdout);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
}

/* qsort_r() is not stable, so each row takes its old position along. */
struct numbered_row {
	struct nlmsghdr *record;
	size_t position;
};

static int compare_rows(const void *a, const void *b, void *data)
{
	const struct numbered_row *first = a, *second = b;
	const struct table *table = data;
	int order = 0;

	for (const struct column *column = table->columns; column->key && !order; column++)
		if (column->sorts)
			order = column_compare(column, first->record, second->record);
	if (order)
		return order;
	return (first->position > second->position) - (first->position < second->position);
}

/* Rows that compare as equal stay in their order. */
void table_sort(struct table *table)
{
	size_t count = table->rows.count;
	struct numbered_row *rows;

	if (!count)
		return;
	rows = allocate(count, sizeof(*rows));
	for (size_t i = 0; i < count; i++)
		rows[i] = (struct numbered_row){ table->rows.each[i], i };
	qsort_r(rows, count, sizeof(*rows), compare_rows, table);
	for (size_t i = 0; i < count; i++)
		table->rows.each[i] = rows[i].record;
	free(rows);
}

static_assert(sizeof(struct inert_text) >= sizeof(struct cell), "a list of peers must fit");

/* Line 0 has the headings. A cell is one word, so that no name can pass for a cell or a row. */
static struct inert_text format_cell(const struct table *table, size_t line, size_t index)
{
	const struct column *column = &table->columns[index];
	const char *heading = column->heading ?: column->key;
	struct cell cell;

	if (line) {
		column_format(column, table->rows.each[line - 1], &cell);
	} else {
		for (size_t i = 0; i <= strlen(heading); i++)
			cell.text[i] = toupper(heading[i]);
	}
	return inert_word(cell.text);
}

static int *measure(const struct table *table)
{
	size_t count = 0;
	int *widths;

	while (table->columns[count].key)
		count++;
	widths = allocate(count, sizeof(*widths));
	for (size_t line = 0; line <= table->rows.count; line++) {
		for (size_t i = 0; i < count; i++) {
			if (table->columns[i].only == ONLY_JSON)
				continue;
			widths[i] = MAX(widths[i], (int)strlen(format_cell(table, line, i).text));
		}
	}
	return widths;
}

static void print_line(const struct table *table, size_t line, const int *widths)
{
	/* Spaces are printed only before a cell, so that no line ends in one. */
	int owed = 0, spare;
	struct inert_text cell;

	for (size_t i = 0; table->columns[i].key; i++) {
		if (table->columns[i].only == ONLY_JSON)
			continue;
		cell = format_cell(table, line, i);
		spare = widths[i] - strlen(cell.text);
		if (table->columns[i].kind->numeric) {
			owed += spare;
			spare = 0;
		}
		printf("%*s%s", owed, "", cell.text);
		owed = spare + GAP;
	}
	if (line && table->add_notes)
		table->add_notes(table->rows.each[line - 1]);
	putchar('\n');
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

void table_print_members(const struct column *columns, const struct nlmsghdr *row)
{
	for (const struct column *column = columns; column->key; column++)
		if (column->only != ONLY_TABLE)
			column_print_json(column, row);
}

void table_print_json(const struct table *table)
{
	json_open_array(NULL);
	for (size_t i = 0; i < table->rows.count; i++) {
		json_open(NULL);
		table_print_members(table->columns, table->rows.each[i]);
		json_close();
	}
	json_close_array();
}
