/* SPDX-License-Identifier: GPL-2.0 */
/* Which network namespaces a command is about. By default it is the caller's. */
#ifndef RDS_CTL_NETNS_H
#define RDS_CTL_NETNS_H

#include "column.h"

/* @name is one that `ip netns` lists, or else a pid. */
void netns_enter(const char *name);
void netns_choose_all(void);

/* This is like kernel_dump(), but covers all the namespaces that were chosen. */
struct records netns_dump(uint8_t command, const char *what);
/* Returns @columns, after a new first column that names a record's namespace. */
const struct column *netns_add_column(const struct column *columns);
/* This is like if_indextoname(), but looks in the namespace of @record. */
bool netns_interface_name(const struct nlmsghdr *record, unsigned int index, char *name);

#endif
