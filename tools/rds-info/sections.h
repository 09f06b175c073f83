/* SPDX-License-Identifier: GPL-2.0 */
/* What rds-info can show: the kernel's records, and their columns. */
#ifndef INFO_SECTIONS_H
#define INFO_SECTIONS_H

#include <stdbool.h>
#include <stdint.h>

/* This many bytes hold every field that we know of, in any record. */
#define RECORD_ROOM	128
#define SECTION_COUNT	9

/* Each kind of record comes in two forms. The second lists IPv4 entries too. */
enum form { FORM_IPV4, FORM_IPV6, FORMS };

enum kind { KIND_NUMBER, KIND_PORT, KIND_ADDRESS, KIND_GID, KIND_TEXT, KIND_FLAGS };

struct field {
	uint8_t offset;
	uint8_t size;
};

struct column {
	const char *key;	/* in JSON, and under -v */
	enum kind kind;
	struct field fields[FORMS];
	const char *heading;	/* NULL if the table has no such column */
	int width;
	bool verbose;		/* -v appends it to the row */
};

struct section {
	char letter;
	const char *key;
	const char *title;
	const char *module;	/* the transport that has these records, or NULL */
	int options[FORMS];	/* 0 if there is no such form; the paths have neither */
	bool ipv4_says_more;	/* IPv4 entries are always taken from the IPv4 form */
	const struct column *columns;
	bool only_if_chosen;	/* the classic output does not have it */
};

extern const struct section sections[SECTION_COUNT];

const struct section *section_find(int letter);

/* The loop's body has the variable "column". */
#define for_each_column(section) \
	for (const struct column *column = (section)->columns; column->key; column++)

#endif
