// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <string.h>

#include "common/util.h"
#include "record.h"

/* Adds a copy. */
void records_add(struct records *records, const struct nlmsghdr *record)
{
	size_t count = records->count++;

	/* The array is full at each power of two. */
	if (!(count & (count - 1)))
		records->each = reallocarray(records->each, 2 * count + 1, sizeof(*records->each));
	if (!records->each)
		die("out of memory for %zu records", count);
	records->each[count] = memcpy(allocate(1, record->nlmsg_len), record, record->nlmsg_len);
}

/* Keeps those that have @name in the attribute @type, and returns how many. */
size_t records_keep(struct records *records, int type, const char *name)
{
	size_t kept = 0;

	for (size_t i = 0; i < records->count; i++) {
		if (strcmp(attr_name(record_find(records->each[i], type)), name))
			free(records->each[i]);
		else
			records->each[kept++] = records->each[i];
	}
	records->count = kept;
	return kept;
}

const struct nlattr *record_find(const struct nlmsghdr *record, int type)
{
	const struct nlattr *attr;

	mnl_attr_for_each(attr, record, GENL_HDRLEN)
		if (mnl_attr_get_type(attr) == type)
			return attr;
	return NULL;
}

const struct nlattr *nest_find(const struct nlattr *nest, int type)
{
	const struct nlattr *attr;

	mnl_attr_for_each_nested(attr, nest)
		if (mnl_attr_get_type(attr) == type)
			return attr;
	return NULL;
}

/* Of any width; 0 if it is absent. */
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

/* The only name that a record can lack is that of the default zone. */
const char *attr_name(const struct nlattr *attr)
{
	return attr ? mnl_attr_get_str(attr) : DEFAULT_ZONE;
}
