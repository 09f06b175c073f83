// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "common/grow.h"
#include "common/util.h"
#include "record.h"

/* Adds a copy of @record. */
void records_add(struct records *records, const struct nlmsghdr *record)
{
	records->each = grow(records->each, records->count, sizeof(*records->each));
	records->each[records->count++] = memcpy(allocate(1, record->nlmsg_len), record,
						 record->nlmsg_len);
}

/* Keeps the records that are @wanted, and returns how many those are. */
size_t records_keep_if(struct records *records, record_test *wanted, const void *data)
{
	size_t kept = 0;

	for (size_t i = 0; i < records->count; i++) {
		if (wanted(records->each[i], data))
			records->each[kept++] = records->each[i];
		else
			free(records->each[i]);
	}
	records->count = kept;
	return kept;
}

struct naming {
	int type;
	const char *name;
};

static bool has_name(const struct nlmsghdr *record, const void *data)
{
	const struct naming *naming = data;

	return !strcmp(attr_name(record_find(record, naming->type)), naming->name);
}

/* Keeps the records that have @name in the attribute @type, and returns how many those are. */
size_t records_keep(struct records *records, int type, const char *name)
{
	return records_keep_if(records, has_name, &(struct naming){ type, name });
}

static bool is_like(const struct nlmsghdr *record, const void *data)
{
	const struct nlmsghdr *pattern = data;
	const struct nlattr *wanted, *found;

	mnl_attr_for_each(wanted, pattern, GENL_HDRLEN) {
		found = record_find(record, mnl_attr_get_type(wanted));
		if (!found || found->nla_len != wanted->nla_len ||
		    memcmp(found, wanted, found->nla_len))
			return false;
	}
	return true;
}

/* Keeps the records that have all the attributes of @pattern, with the same values. */
void records_keep_like(struct records *records, const struct nlmsghdr *pattern)
{
	records_keep_if(records, is_like, pattern);
}

/* Returns the first attribute of @type, or the next one after @previous if that is given. */
const struct nlattr *record_next(const struct nlmsghdr *record, int type,
				 const struct nlattr *previous)
{
	const struct nlattr *attr;

	mnl_attr_for_each(attr, record, GENL_HDRLEN)
		if (mnl_attr_get_type(attr) == type && (!previous || attr > previous))
			return attr;
	return NULL;
}

const struct nlattr *record_find(const struct nlmsghdr *record, int type)
{
	return record_next(record, type, NULL);
}

const struct nlattr *nest_find(const struct nlattr *nest, int type)
{
	const struct nlattr *attr;

	mnl_attr_for_each_nested(attr, nest)
		if (mnl_attr_get_type(attr) == type)
			return attr;
	return NULL;
}

/* Returns the value of an integer attribute of any width, or 0 if it is absent. */
uint64_t attr_number(const struct nlattr *attr)
{
	switch (attr ? mnl_attr_get_payload_len(attr) : 0) {
	case sizeof(uint8_t):
		return mnl_attr_get_u8(attr);
	case sizeof(uint16_t):
		return mnl_attr_get_u16(attr);
	case sizeof(uint32_t):
		return mnl_attr_get_u32(attr);
	case sizeof(uint64_t):
		return mnl_attr_get_u64(attr);
	default:
		return 0;
	}
}

uint64_t record_number(const struct nlmsghdr *record, int type)
{
	return attr_number(record_find(record, type));
}

/* Returns all zeroes if the attribute is absent. */
struct in6_addr record_address(const struct nlmsghdr *record, int type)
{
	const struct nlattr *attr = record_find(record, type);
	struct in6_addr address = {};

	if (attr && mnl_attr_get_payload_len(attr) == sizeof(address))
		memcpy(&address, mnl_attr_get_payload(attr), sizeof(address));
	return address;
}

/* Returns whether the record has both attributes, with the same value. */
bool record_values_match(const struct nlmsghdr *record, int type, int other_type)
{
	const struct nlattr *a = record_find(record, type), *b = record_find(record, other_type);

	return a && b && a->nla_len == b->nla_len &&
	       !memcmp(mnl_attr_get_payload(a), mnl_attr_get_payload(b),
		       mnl_attr_get_payload_len(a));
}

/* The only name that a record can lack is that of the default zone. */
const char *attr_name(const struct nlattr *attr)
{
	return attr ? mnl_attr_get_str(attr) : DEFAULT_ZONE;
}
