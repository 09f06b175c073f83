/* SPDX-License-Identifier: GPL-2.0 */
/* ADDRESS[/PREFIX], between its text and its attributes, in which IPv4 is mapped. */
#ifndef RDS_CTL_PEER_H
#define RDS_CTL_PEER_H

#include <netinet/in.h>

#include "record.h"

struct peer_text {
	char text[INET6_ADDRSTRLEN + sizeof("/128")];
};

void peer_put(struct nlmsghdr *request, const char *text);
struct peer_text peer_format(const struct nlattr *nest);
struct peer_text host_format(const struct nlattr *address);

#endif
