/* SPDX-License-Identifier: GPL-2.0 */
/* Requests to the generic netlink family of RDS. A failure is fatal, and names its cause. */
#ifndef RDS_CTL_KERNEL_H
#define RDS_CTL_KERNEL_H

#include "record.h"

/* There is one request at a time. It has room for a zone with all its peers. */
struct nlmsghdr *kernel_request(uint8_t command);
/* A failure is reported as "cannot @action @name". */
void kernel_change(struct nlmsghdr *request, const char *action, const char *name);
struct records kernel_dump(uint8_t command, const char *what);

#endif
