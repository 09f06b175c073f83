/* SPDX-License-Identifier: GPL-2.0 */
/* Socket addresses of either family, passed by value. */
#ifndef LIB_ADDR_H
#define LIB_ADDR_H

#include <netinet/in.h>
#include <stdbool.h>

union addr {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

union addr addr_parse(const char *text, int port);
union addr addr_at(union addr addr, int port);
const char *addr_text(union addr addr, char text[INET6_ADDRSTRLEN]);
int addr_port(union addr addr);
socklen_t addr_len(union addr addr);
bool addr_equal(union addr one, union addr other);
struct in6_addr addr_as_ipv6(union addr addr);
bool addr_is(union addr addr, struct in6_addr host);

/* Stores the 4 or 16 bytes of the IP address in @bytes, and returns their number. */
size_t addr_put(union addr addr, void *bytes);

#endif
