/* SPDX-License-Identifier: GPL-2.0 */
/* Requests to the generic netlink family of RDS. A failure is fatal, and names its cause. */
#ifndef RDS_NETLINK_KERNEL_H
#define RDS_NETLINK_KERNEL_H

#include "record.h"

/* Starts a request in a static buffer, which dumps do not use. It has room for the largest zone. */
struct nlmsghdr *kernel_request(uint8_t command);
/* A failure is reported as "cannot @action @name". */
void kernel_change(struct nlmsghdr *request, const char *action, const char *name);
struct records kernel_dump(uint8_t command, const char *what);

/* A socket answers for the namespace in which it was opened, so call this after setns(). */
void kernel_reconnect(void);
struct mnl_socket *kernel_open(void);
uint16_t kernel_family(void);
uint32_t kernel_group(const char *name);
/* Returns whether the module that answered first has since been unloaded or reloaded. */
bool kernel_has_gone(void);

#endif
