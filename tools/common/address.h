/* SPDX-License-Identifier: GPL-2.0 */
/* Socket addresses of either family. IPv4 is never held in mapped form. */
#ifndef TOOLS_ADDRESS_H
#define TOOLS_ADDRESS_H

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdint.h>

/* All zeroes means "not given". The largest member leads, for initialisers. */
union address {
	struct sockaddr_in6 v6;
	struct sockaddr_in v4;
	struct sockaddr any;
};

struct address_text {
	char text[INET6_ADDRSTRLEN + IF_NAMESIZE];
};

/* The host part as a string, which lives until the end of the statement. */
#define address_name(address) (address_format(address).text)

static inline bool address_is_set(const union address *address)
{
	return address->any.sa_family != AF_UNSPEC;
}

static inline bool address_is_v6(const union address *address)
{
	return address->any.sa_family == AF_INET6;
}

static inline socklen_t address_size(const union address *address)
{
	return address_is_v6(address) ? sizeof(address->v6) :
					sizeof(address->v4);
}

/* Both families keep the port in the same place. */
static inline uint16_t address_port(const union address *address)
{
	return ntohs(address->v4.sin_port);
}

static inline union address address_at_port(const union address *host,
					    uint16_t port)
{
	union address address = *host;

	address.v4.sin_port = htons(port);
	return address;
}

struct address_text address_format(const union address *address);
bool address_is_wildcard(const union address *address);
bool address_same_host(const union address *a, const union address *b);
void address_borrow_scope(union address *address, const union address *from);
union address address_of_socket(int fd);
union address address_resolve(const char *name, int family);
void address_resolve_pair(const char *local_name, const char *remote_name,
			  union address *local, union address *remote);

#endif
