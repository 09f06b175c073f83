/* SPDX-License-Identifier: GPL-2.0 */
/* One attribute of a record, as a cell of a table and as a member of a JSON object. */
#ifndef RDS_CTL_COLUMN_H
#define RDS_CTL_COLUMN_H

#include "common/util.h"
#include "host.h"

struct cell {
	char text[RDS_ZONE_MAX_PEERS * sizeof(struct host_text)];
};

/* A field is what one record has in one column. */
struct field {
	const struct column *column;
	const struct nlmsghdr *record;
	/* This is the record's first attribute of the column's type, or NULL. */
	const struct nlattr *attr;
};

struct kind {
	void (*format)(const struct field *field, struct cell *cell);
	/* If this is NULL, the JSON member is the cell's text. */
	void (*print_json)(const struct field *field);
	/* If this is NULL, the attributes are compared as numbers. */
	int (*compare)(const struct nlattr *a, const struct nlattr *b);
	/* Numeric cells are aligned to the right. */
	bool numeric;
};

/* An array of columns ends with one that has no key. */
struct column {
	const char *key;
	int type;
	const struct kind *kind;
	/* If set, the column applies only to records that have this attribute. */
	int needs;
	/* Rows are sorted by these columns, from the left. */
	bool sorts;
	/* The heading is shown in capitals. By default it is the key. */
	const char *heading;
	enum { ONLY_JSON = 1, ONLY_TABLE } only;
};

/* Use this in place of a column's type, for an attribute that not all records have. */
#define IF_ANY(type) type, .needs = type

__printf(2, 3) void cell_add(struct cell *cell, const char *format, ...);

int column_compare(const struct column *column, const struct nlmsghdr *a,
		   const struct nlmsghdr *b);
void column_format(const struct column *column, const struct nlmsghdr *record, struct cell *cell);
void column_print_json(const struct column *column, const struct nlmsghdr *record);

#endif
