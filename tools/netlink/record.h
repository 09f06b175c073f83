/* SPDX-License-Identifier: GPL-2.0 */
/* The messages of a dump, and the values of their attributes. */
#ifndef RDS_NETLINK_RECORD_H
#define RDS_NETLINK_RECORD_H

#include <libmnl/libmnl.h>
#include <linux/genetlink.h>
#include <linux/rds_netlink.h>
#include <netinet/in.h>

/* The kernel gives the default zone no name, so the tools call it this. */
#define DEFAULT_ZONE "default"

struct records {
	struct nlmsghdr **each;
	size_t count;
};

typedef bool record_test(const struct nlmsghdr *record, const void *data);

void records_add(struct records *records, const struct nlmsghdr *record);
size_t records_keep_if(struct records *records, record_test *wanted, const void *data);
size_t records_keep(struct records *records, int type, const char *name);
void records_keep_like(struct records *records, const struct nlmsghdr *pattern);

#define record_for_each(attr, record, type) \
	for (attr = NULL; (attr = record_next(record, type, attr));)

const struct nlattr *record_next(const struct nlmsghdr *record, int type,
				 const struct nlattr *previous);
const struct nlattr *record_find(const struct nlmsghdr *record, int type);
const struct nlattr *nest_find(const struct nlattr *nest, int type);
uint64_t record_number(const struct nlmsghdr *record, int type);
struct in6_addr record_address(const struct nlmsghdr *record, int type);
bool record_values_match(const struct nlmsghdr *record, int type, int other_type);
uint64_t attr_number(const struct nlattr *attr);
const char *attr_name(const struct nlattr *attr);

#endif
