/* SPDX-License-Identifier: GPL-2.0 */
/* What the tools add to the addresses of librds. An address of all zeroes means "not given". */
#ifndef TOOLS_ADDRESS_H
#define TOOLS_ADDRESS_H

#include <rds.h>

struct address_text {
	char text[RDS_HOST_TEXT_SIZE];
};

/* Gives the host part as a string, which lives until the end of the statement. */
#define address_name(address) (address_format(address).text)

static inline bool address_is_set(const union rds_address *address)
{
	return address->any.sa_family != AF_UNSPEC;
}

static inline bool address_is_v6(const union rds_address *address)
{
	return address->any.sa_family == AF_INET6;
}

/* Both families keep the port in the same place. */
static inline union rds_address address_at_port(const union rds_address *host, uint16_t port)
{
	union rds_address address = *host;

	address.v4.sin_port = htons(port);
	return address;
}

struct address_text address_format(const union rds_address *address);
struct in6_addr address_mapped(const union rds_address *address);
bool address_is_wildcard(const union rds_address *address);
void address_inherit_scope(union rds_address *address, const union rds_address *from);
union rds_address address_of_socket(int fd);
union rds_address address_resolve(const char *name, int family);
void address_resolve_pair(const char *local_name, const char *remote_name,
			  union rds_address *local, union rds_address *remote);

#endif
