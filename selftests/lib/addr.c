// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <string.h>

#include "addr.h"
#include "case.h"

union addr addr_parse(const char *text, int port)
{
	union addr addr = { .v6 = {} };

	if (inet_pton(AF_INET, text, &addr.v4.sin_addr) == 1)
		addr.any.sa_family = AF_INET;
	else if (inet_pton(AF_INET6, text, &addr.v6.sin6_addr) == 1)
		addr.any.sa_family = AF_INET6;
	else
		fail("'%s' is not an address", text);
	return addr_at(addr, port);
}

/* Both families keep the port in the same place. */
union addr addr_at(union addr addr, int port)
{
	addr.v6.sin6_port = htons(port);
	return addr;
}

const char *addr_text(union addr addr, char text[INET6_ADDRSTRLEN])
{
	if (addr.any.sa_family == AF_INET)
		return inet_ntop(AF_INET, &addr.v4.sin_addr, text, INET6_ADDRSTRLEN);
	return inet_ntop(AF_INET6, &addr.v6.sin6_addr, text, INET6_ADDRSTRLEN);
}

int addr_port(union addr addr)
{
	return ntohs(addr.v6.sin6_port);
}

socklen_t addr_len(union addr addr)
{
	return addr.any.sa_family == AF_INET6 ? sizeof(addr.v6) :
						sizeof(addr.v4);
}

bool addr_equal(union addr one, union addr other)
{
	return !memcmp(&one, &other, addr_len(one));
}

size_t addr_put(union addr addr, void *bytes)
{
	if (addr.any.sa_family == AF_INET) {
		memcpy(bytes, &addr.v4.sin_addr, sizeof(addr.v4.sin_addr));
		return sizeof(addr.v4.sin_addr);
	}
	memcpy(bytes, &addr.v6.sin6_addr, sizeof(addr.v6.sin6_addr));
	return sizeof(addr.v6.sin6_addr);
}

struct in6_addr addr_as_ipv6(union addr addr)
{
	struct in6_addr mapped = { .s6_addr = { [10] = 0xff, [11] = 0xff } };

	if (addr.any.sa_family == AF_INET6)
		return addr.v6.sin6_addr;
	mapped.s6_addr32[3] = addr.v4.sin_addr.s_addr;
	return mapped;
}

bool addr_is(union addr addr, struct in6_addr host)
{
	struct in6_addr own = addr_as_ipv6(addr);

	return IN6_ARE_ADDR_EQUAL(&own, &host);
}
