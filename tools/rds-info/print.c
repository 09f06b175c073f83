// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>

#include "cell.h"
#include "common/inert.h"
#include "common/json.h"
#include "print.h"

/* The longest IPv6 address without an IPv4 one inside. */
#define WIDE_ADDRESS	39

/* A number that the record lacks shows as 0, as it does in the classic tables. */
static struct cell shown_cell(const struct column *column, const struct row *row)
{
	if (column->kind != KIND_NUMBER && column->fields[row->form].offset >= row->size)
		return (struct cell){ "-" };
	return cell_of(column, row);
}

/* Without a row, it prints the headings. */
static void print_columns(const struct section *section, const struct row *row,
			  bool wide)
{
	for_each_column(section) {
		bool widened = wide && (column->kind == KIND_ADDRESS ||
					column->kind == KIND_GID);

		if (column->heading)
			printf("%s%*s", column == section->columns ? "" : " ",
			       widened ? WIDE_ADDRESS : column->width,
			       row ? inert_word(shown_cell(column, row).text).text :
				     column->heading);
	}
}

static void print_details(const struct section *section, const struct row *row)
{
	const char *separator = "  ";

	for_each_column(section) {
		if (!column->verbose)
			continue;
		inert_fprintf(stdout, "%s%s=%s", separator, column->key, cell_of(column, row).text);
		separator = ", ";
	}
}

void print_table(const struct listing *listing, bool wide, bool verbose)
{
	if (listing_failed(listing))
		return;
	printf("\n%s:\n", listing->section->title);
	print_columns(listing->section, NULL, wide);
	putchar('\n');
	for (size_t i = 0; i < listing->count; i++) {
		print_columns(listing->section, &listing->rows[i], wide);
		if (verbose)
			print_details(listing->section, &listing->rows[i]);
		putchar('\n');
	}
}

/* 64-bit numbers are strings, since many parsers round a number to 53 bits. */
static void print_member(const struct column *column, const struct row *row)
{
	const struct field *field = &column->fields[row->form];
	const uint8_t *data = row->record + field->offset;

	if (field->offset >= row->size)
		json_string(column->key, NULL);
	else if (column->kind == KIND_PORT)
		json_count(column->key, ntohs(number_at(data, field->size)));
	else if (column->kind == KIND_NUMBER && field->size < sizeof(uint64_t))
		json_count(column->key, number_at(data, field->size));
	else
		json_string(column->key, cell_of(column, row).text);
}

void print_json(const struct listing *listing)
{
	if (listing_failed(listing)) {
		json_string(listing->section->key, NULL);
		return;
	}
	json_open_array(listing->section->key);
	for (size_t i = 0; i < listing->count; i++) {
		json_open(NULL);
		for_each_column(listing->section)
			print_member(column, &listing->rows[i]);
		json_close();
	}
	json_close_array();
}
