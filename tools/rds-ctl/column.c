// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "column.h"
#include "common/json.h"
#include "common/socket.h"
#include "common/util.h"

/* A cell with several items has commas between them. */
static __printf(2, 3) void add(struct cell *cell, const char *format, ...)
{
	size_t used = strlen(cell->text);
	va_list args;

	if (used && used + 1 < sizeof(cell->text))
		cell->text[used++] = ',';
	va_start(args, format);
	vsnprintf(cell->text + used, sizeof(cell->text) - used, format, args);
	va_end(args);
}

/* A size without a decimal point is exact. */
static void add_size(struct cell *cell, uint64_t bytes)
{
	static const char * const units[] = { "", "K", "M", "G", "T" };
	uint64_t factor = 1;
	size_t unit = 0;

	for (; unit + 1 < ARRAY_SIZE(units) && bytes / factor >= 1024; unit++)
		factor *= 1024;
	if (bytes % factor)
		add(cell, "%.1f%s", (double)bytes / factor, units[unit]);
	else
		add(cell, "%" PRIu64 "%s", bytes / factor, units[unit]);
}

/* A look-up may cross the network, and thousands of rows may have one owner. */
static void add_user(struct cell *cell, uid_t uid)
{
	static const struct passwd *user;
	static uid_t known = -1;

	if (uid != known)
		user = getpwuid(uid);
	known = uid;
	if (user)
		add(cell, "%s", user->pw_name);
	else
		add(cell, "%u", uid);
}

static void add_access(struct cell *cell, uint32_t access)
{
	if (access & RDS_ACCESS_READ)
		add(cell, "read");
	if (access & RDS_ACCESS_WRITE)
		add(cell, "write");
	if (access & RDS_ACCESS_ATOMIC)
		add(cell, "atomic");
}

static void add_peers(struct cell *cell, const struct nlmsghdr *record, int type)
{
	const struct nlattr *attr;

	mnl_attr_for_each(attr, record, GENL_HDRLEN)
		if (mnl_attr_get_type(attr) == type)
			add(cell, "%s", peer_format(attr).text);
}

static bool applies(const struct column *column, const struct nlmsghdr *record)
{
	return !column->needs || record_find(record, column->needs);
}

static bool is_true(const struct column *column, const struct nlattr *attr)
{
	return column->kind == KIND_PRESENT ? !!attr : !attr;
}

bool column_is_numeric(const struct column *column)
{
	return column->kind == KIND_NUMBER || column->kind == KIND_SIZE;
}

/* A record without the attribute comes first. */
int column_compare(const struct column *column, const struct nlmsghdr *a,
		   const struct nlmsghdr *b)
{
	const struct nlattr *x = record_find(a, column->type), *y = record_find(b, column->type);

	if (!x || !y)
		return !y - !x;
	if (column->kind == KIND_NAME)
		return strverscmp(attr_name(x), attr_name(y));
	if (column->kind == KIND_ADDRESS)
		return memcmp(mnl_attr_get_payload(x), mnl_attr_get_payload(y),
			      sizeof(struct in6_addr));
	return (attr_number(x) > attr_number(y)) - (attr_number(x) < attr_number(y));
}

void column_format(const struct column *column, const struct nlmsghdr *record, struct cell *cell)
{
	const struct nlattr *attr = record_find(record, column->type);

	cell->text[0] = '\0';
	if (!applies(column, record)) {
		add(cell, "-");
		return;
	}
	switch (column->kind) {
	case KIND_NAME:
		add(cell, "%s", attr_name(attr));
		break;
	case KIND_ADDRESS:
		add(cell, "%s", host_format(attr).text);
		break;
	case KIND_NUMBER:
		add(cell, "%" PRIu64, attr_number(attr));
		break;
	case KIND_SIZE:
		if (attr)
			add_size(cell, attr_number(attr));
		else
			add(cell, "none");
		break;
	case KIND_USER:
		add_user(cell, attr_number(attr));
		break;
	case KIND_PRESENT:
	case KIND_ABSENT:
		add(cell, is_true(column, attr) ? "yes" : "no");
		break;
	case KIND_ACCESS:
		add_access(cell, attr_number(attr));
		break;
	case KIND_PEERS:
		if (attr)
			add_peers(cell, record, column->type);
		else
			add(cell, "any");
		break;
	}
}

static void print_items(const char *key, char *items)
{
	json_open_array(key);
	while (items)
		json_string(NULL, strsep(&items, ","));
	json_close_array();
}

void column_print_json(const struct column *column, const struct nlmsghdr *record)
{
	const struct nlattr *attr = record_find(record, column->type);
	struct cell cell;

	if (!applies(column, record))
		return;
	switch (column->kind) {
	case KIND_NAME:
	case KIND_ADDRESS:
		column_format(column, record, &cell);
		json_string(column->key, cell.text);
		break;
	case KIND_NUMBER:
	case KIND_SIZE:
	case KIND_USER:
		if (attr)
			json_count(column->key, attr_number(attr));
		else
			json_string(column->key, NULL);
		break;
	case KIND_PRESENT:
	case KIND_ABSENT:
		json_bool(column->key, is_true(column, attr));
		break;
	case KIND_ACCESS:
	case KIND_PEERS:
		column_format(column, record, &cell);
		print_items(column->key, attr ? cell.text : NULL);
		break;
	}
}
