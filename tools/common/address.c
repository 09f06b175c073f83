// SPDX-License-Identifier: GPL-2.0
#include <netdb.h>

#include "common/address.h"
#include "common/util.h"

struct address_text address_format(const union rds_address *address)
{
	struct address_text name = { "" };

	rds_host_text(address, name.text, sizeof(name.text));
	return name;
}

/* Returns the address as netlink and RoCE have it: as IPv6, with IPv4 mapped. */
struct in6_addr address_mapped(const union rds_address *address)
{
	struct in6_addr mapped = { .s6_addr = { [10] = 0xff, [11] = 0xff } };

	if (address_is_v6(address))
		return address->v6.sin6_addr;
	mapped.s6_addr32[3] = address->v4.sin_addr.s_addr;
	return mapped;
}

bool address_is_wildcard(const union rds_address *address)
{
	if (address_is_v6(address))
		return IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
	return address->v4.sin_addr.s_addr == htonl(INADDR_ANY);
}

static bool lacks_scope(const union rds_address *address)
{
	return address_is_v6(address) && !address->v6.sin6_scope_id &&
	       IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr);
}

/*
 * Gives a link-local @address the interface of @from if it has none. Both ends of such a path are
 * on one interface, so the user need name it only once.
 */
void address_inherit_scope(union rds_address *address, const union rds_address *from)
{
	if (lacks_scope(address) && address_is_v6(from))
		address->v6.sin6_scope_id = from->v6.sin6_scope_id;
	if (lacks_scope(address))
		die("%1$s is link-local: add its interface, as in %1$s%%eth0",
		    address_name(address));
}

/* Returns the local address of a socket, without its port. */
union rds_address address_of_socket(int fd)
{
	union rds_address address;

	if (rds_local_address(fd, &address))
		die("getsockname: %m");
	return address_at_port(&address, 0);
}

/* Prefers an address of @family when the name has several. */
union rds_address address_resolve(const char *name, int family)
{
	union rds_address address;
	int error = rds_resolve(name, 0, family, &address);

	if (error)
		die("cannot resolve '%s': %s", name, gai_strerror(error));
	return address;
}

static union rds_address route_source(const union rds_address *remote)
{
	union rds_address source;

	if (rds_source_for(remote, &source))
		die("no route to %s (%m): check the address and `ip route`",
		    address_name(remote));
	return source;
}

/* Without @local_name, or with a wildcard, the routing table chooses the local address. */
void address_resolve_pair(const char *local_name, const char *remote_name,
			  union rds_address *local, union rds_address *remote)
{
	*remote = address_resolve(remote_name, AF_INET);
	if (local_name)
		*local = address_resolve(local_name, remote->any.sa_family);
	if (!local_name || address_is_wildcard(local)) {
		address_inherit_scope(remote, remote);
		*local = route_source(remote);
		return;
	}

	if (local->any.sa_family != remote->any.sa_family)
		*remote = address_resolve(remote_name, local->any.sa_family);
	if (local->any.sa_family != remote->any.sa_family)
		die("%s and %s must both be IPv4 or both be IPv6", local_name,
		    remote_name);
	address_inherit_scope(local, remote);
	address_inherit_scope(remote, local);
}
