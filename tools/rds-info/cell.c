// SPDX-License-Identifier: GPL-2.0
#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cell.h"

/* From the lowest bit, the flags are sending, connecting, connected and error. */
#define FLAG_LETTERS	"scCE"

/* Numbers are in the host's byte order, and not aligned. */
uint64_t number_at(const uint8_t *data, size_t size)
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

struct cell cell_of(const struct column *column, const struct row *row)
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

struct cell cell_named(const struct listing *listing, size_t index, const char *key)
{
	const struct column *column = listing->section->columns;

	while (column->key && strcmp(column->key, key))
		column++;
	assert(column->key);
	return cell_of(column, &listing->rows[index]);
}
