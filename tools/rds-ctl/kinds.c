// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <pwd.h>
#include <stdio.h>
#include <string.h>

#include "common/inert.h"
#include "common/json.h"
#include "common/socket.h"
#include "kinds.h"
#include "netns.h"
#include "table.h"

/* An age is rounded down, in the largest unit that gives at least 2. */
struct short_text age_format(uint64_t ms)
{
	static const struct {
		const char *name;
		uint64_t ms;
	} units[] = { { "ms", 1 }, { "s", 1000 }, { "m", 60000 }, { "h", 3600000 },
		      { "d", 86400000 } };
	struct short_text age;
	size_t unit = 0;

	while (unit + 1 < ARRAY_SIZE(units) && ms >= 2 * units[unit + 1].ms)
		unit++;
	snprintf(age.text, sizeof(age.text), "%" PRIu64 "%s", ms / units[unit].ms,
		 units[unit].name);
	return age;
}

/* An interface that has gone is shown by its index. */
static struct short_text interface_format(const struct nlmsghdr *record, unsigned int index)
{
	struct short_text name;

	if (!netns_interface_name(record, index, name.text))
		snprintf(name.text, sizeof(name.text), "%u", index);
	return name;
}

/* Only a link-local address has a scope. */
void note_interface(const struct nlmsghdr *record, int scope_type)
{
	unsigned int scope = record_number(record, scope_type);

	if (scope)
		note("on %s", inert_word(interface_format(record, scope).text).text);
}

static void format_name(const struct field *field, struct cell *cell)
{
	cell_add(cell, "%s", attr_name(field->attr));
}

static int compare_names(const struct nlattr *a, const struct nlattr *b)
{
	return strverscmp(attr_name(a), attr_name(b));
}

const struct kind kind_name = { .format = format_name, .compare = compare_names };

static void format_address(const struct field *field, struct cell *cell)
{
	cell_add(cell, "%s", host_format(field->attr).text);
}

static int compare_addresses(const struct nlattr *a, const struct nlattr *b)
{
	return memcmp(mnl_attr_get_payload(a), mnl_attr_get_payload(b), sizeof(struct in6_addr));
}

const struct kind kind_address = { .format = format_address, .compare = compare_addresses };

static void print_interface(const struct field *field)
{
	json_string(field->column->key,
		    interface_format(field->record, attr_number(field->attr)).text);
}

const struct kind kind_interface = { .print_json = print_interface };

static void format_transport(const struct field *field, struct cell *cell)
{
	cell_add(cell, "%s", transport_name(field->attr));
}

const struct kind kind_transport = { .format = format_transport };

static void format_link_state(const struct field *field, struct cell *cell)
{
	cell_add(cell, "%s", link_state_name(field->attr).text);
}

const struct kind kind_link_state = { .format = format_link_state };

static void format_protocol(const struct field *field, struct cell *cell)
{
	cell_add(cell, "%s", protocol_name(field->attr).text);
}

const struct kind kind_protocol = { .format = format_protocol };

static void format_cause(const struct field *field, struct cell *cell)
{
	cell_add(cell, "%s", cause_name(field->attr).text);
}

const struct kind kind_cause = { .format = format_cause };

static void format_number(const struct field *field, struct cell *cell)
{
	cell_add(cell, "%" PRIu64, attr_number(field->attr));
}

static void print_number(const struct field *field)
{
	if (field->attr)
		json_count(field->column->key, attr_number(field->attr));
	else
		json_string(field->column->key, NULL);
}

const struct kind kind_number = { format_number, print_number, .numeric = true };
const struct kind kind_token = { format_number, .numeric = true };

static void format_age(const struct field *field, struct cell *cell)
{
	cell_add(cell, "%s", age_format(attr_number(field->attr)).text);
}

const struct kind kind_age = { format_age, print_number, .numeric = true };

/* A size without a decimal point is exact. */
static void format_size(const struct field *field, struct cell *cell)
{
	static const char * const units[] = { "", "K", "M", "G", "T" };
	uint64_t bytes = attr_number(field->attr), factor = 1;
	size_t unit = 0;

	for (; unit + 1 < ARRAY_SIZE(units) && bytes / factor >= 1024; unit++)
		factor *= 1024;
	if (!field->attr)
		cell_add(cell, "none");
	else if (bytes % factor)
		cell_add(cell, "%.1f%s", (double)bytes / factor, units[unit]);
	else
		cell_add(cell, "%" PRIu64 "%s", bytes / factor, units[unit]);
}

const struct kind kind_size = { format_size, print_number, .numeric = true };

/*
 * The last user is cached, since a look-up may cross the network, and thousands of rows may have
 * one owner.
 */
static void format_user(const struct field *field, struct cell *cell)
{
	uid_t uid = attr_number(field->attr);
	static const struct passwd *user;
	static uid_t known = -1;

	if (uid != known)
		user = getpwuid(uid);
	known = uid;
	if (user && *user->pw_name)
		cell_add(cell, "%s", user->pw_name);
	else
		cell_add(cell, "%u", uid);
}

const struct kind kind_user = { .format = format_user, .print_json = print_number };

static bool is_true(const struct field *field)
{
	return !field->attr == (field->column->kind == &kind_absent);
}

static void format_truth(const struct field *field, struct cell *cell)
{
	cell_add(cell, is_true(field) ? "yes" : "no");
}

static void print_truth(const struct field *field)
{
	json_bool(field->column->key, is_true(field));
}

const struct kind kind_present = { .format = format_truth, .print_json = print_truth };
const struct kind kind_absent = { .format = format_truth, .print_json = print_truth };

static void print_items(const struct field *field)
{
	struct cell cell;
	char *items = field->attr ? cell.text : NULL;

	column_format(field->column, field->record, &cell);
	json_open_array(field->column->key);
	while (items)
		json_string(NULL, strsep(&items, ","));
	json_close_array();
}

static void format_access(const struct field *field, struct cell *cell)
{
	uint32_t access = attr_number(field->attr);

	if (access & RDS_ACCESS_READ)
		cell_add(cell, "read");
	if (access & RDS_ACCESS_WRITE)
		cell_add(cell, "write");
	if (access & RDS_ACCESS_ATOMIC)
		cell_add(cell, "atomic");
}

const struct kind kind_access = { .format = format_access, .print_json = print_items };

static void format_networks(const struct field *field, struct cell *cell)
{
	const struct nlattr *attr;

	if (!field->attr)
		cell_add(cell, "any");
	record_for_each(attr, field->record, field->column->type)
		cell_add(cell, "%s", network_format(attr).text);
}

const struct kind kind_networks = { .format = format_networks, .print_json = print_items };
