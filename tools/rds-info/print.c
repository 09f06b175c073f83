// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "common/json.h"
#include "print.h"

/* The longest IPv6 address without an IPv4 one inside. */
#define WIDE_ADDRESS	39
/* Sending, connecting, connected, error; from the lowest bit. */
#define FLAG_LETTERS	"scCE"

struct cell {
	char text[INET6_ADDRSTRLEN];
};

/* Numbers are in the host's byte order, and not aligned. */
static uint64_t number_at(const uint8_t *data, size_t size)
{
	union {
		uint8_t byte;
		uint16_t half;
		uint32_t word;
		uint64_t whole;
	} number;

	memcpy(&number, data, size);
	switch (size) {
	case sizeof(number.byte):
		return number.byte;
	case sizeof(number.half):
		return number.half;
	case sizeof(number.word):
		return number.word;
	default:
		return number.whole;
	}
}

/* An IPv4 address looks the same whichever form it came in. */
static void format_address(struct cell *cell, const uint8_t *data, size_t size)
{
	struct in6_addr address;

	memcpy(&address, data, size);
	if (size == sizeof(struct in_addr))
		inet_ntop(AF_INET, &address, cell->text, sizeof(cell->text));
	else if (IN6_IS_ADDR_V4MAPPED(&address))
		inet_ntop(AF_INET, &address.s6_addr32[3], cell->text, sizeof(cell->text));
	else
		inet_ntop(AF_INET6, &address, cell->text, sizeof(cell->text));
}

static struct cell cell_of(const struct column *column, const struct row *row)
{
	const uint8_t *data = row->record + column->fields[row->form].offset;
	size_t size = column->fields[row->form].size;
	struct cell cell = { "" };

	switch (column->kind) {
	case KIND_NUMBER:
		sprintf(cell.text, "%" PRIu64, number_at(data, size));
		break;
	case KIND_PORT:
		sprintf(cell.text, "%u", ntohs(number_at(data, size)));
		break;
	case KIND_ADDRESS:
		format_address(&cell, data, size);
		break;
	case KIND_GID:
		inet_ntop(AF_INET6, data, cell.text, sizeof(cell.text));
		break;
	case KIND_TEXT:
		snprintf(cell.text, sizeof(cell.text), "%.*s", (int)size, data);
		break;
	case KIND_FLAGS:
		for (size_t bit = 0; bit < strlen(FLAG_LETTERS); bit++)
			cell.text[bit] = *data >> bit & 1 ? FLAG_LETTERS[bit] : '-';
		break;
	}
	return cell;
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
			       row ? cell_of(column, row).text : column->heading);
	}
}

static void print_details(const struct section *section, const struct row *row)
{
	const char *separator = "  ";

	for_each_column(section) {
		if (!column->verbose)
			continue;
		printf("%s%s=%s", separator, column->key, cell_of(column, row).text);
		separator = ", ";
	}
}

void print_table(const struct listing *listing, bool wide, bool verbose)
{
	if (listing->error)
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
	if (listing->error) {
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
