/* SPDX-License-Identifier: GPL-2.0 */
/* Converts an address or a network between text and attributes, in which IPv4 is mapped. */
#ifndef RDS_CTL_HOST_H
#define RDS_CTL_HOST_H

#include <netinet/in.h>

#include "netlink/record.h"

struct host_text {
	char text[INET6_ADDRSTRLEN + sizeof("/128")];
};

void host_put(struct nlmsghdr *request, int type, const char *what, const char *text);
struct host_text host_format(const struct nlattr *address);

void network_put(struct nlmsghdr *request, const char *text);
struct host_text network_format(const struct nlattr *nest);

#endif
