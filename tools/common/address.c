// SPDX-License-Identifier: GPL-2.0
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "common/address.h"
#include "common/util.h"

#define DISCARD_PORT 9

struct address_text address_format(const union address *address)
{
	struct address_text name = { "" };

	getnameinfo(&address->any, address_size(address), name.text,
		    sizeof(name.text), NULL, 0, NI_NUMERICHOST);
	return name;
}

bool address_is_wildcard(const union address *address)
{
	if (address_is_v6(address))
		return IN6_IS_ADDR_UNSPECIFIED(&address->v6.sin6_addr);
	return address->v4.sin_addr.s_addr == htonl(INADDR_ANY);
}

bool address_same_host(const union address *a, const union address *b)
{
	if (a->any.sa_family != b->any.sa_family)
		return false;
	if (address_is_v6(a))
		return IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
	return a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
}

static bool lacks_scope(const union address *address)
{
	return address_is_v6(address) && !address->v6.sin6_scope_id &&
	       IN6_IS_ADDR_LINKLOCAL(&address->v6.sin6_addr);
}

/* Both ends of a link-local path are on one interface: name it only once. */
void address_borrow_scope(union address *address, const union address *from)
{
	if (lacks_scope(address) && address_is_v6(from))
		address->v6.sin6_scope_id = from->v6.sin6_scope_id;
	if (lacks_scope(address))
		die("%1$s is link-local: add its interface, as in %1$s%%eth0",
		    address_name(address));
}

static union address unmapped(const union address *address)
{
	union address plain = {};

	if (!address_is_v6(address) ||
	    !IN6_IS_ADDR_V4MAPPED(&address->v6.sin6_addr))
		return *address;
	plain.v4.sin_family = AF_INET;
	plain.v4.sin_addr.s_addr = address->v6.sin6_addr.s6_addr32[3];
	return plain;
}

/* The local address of a socket, without its port. */
union address address_of_socket(int fd)
{
	union address address = {};
	socklen_t size = sizeof(address);

	if (getsockname(fd, &address.any, &size))
		die("getsockname: %m");
	address = unmapped(&address);
	return address_at_port(&address, 0);
}

/* Prefers an address of @family when the name has several. */
union address address_resolve(const char *name, int family)
{
	struct addrinfo hints = { .ai_socktype = SOCK_DGRAM };
	struct addrinfo *all, *best;
	union address address = {};
	int error = getaddrinfo(name, NULL, &hints, &all);

	if (error)
		die("cannot resolve '%s': %s", name, gai_strerror(error));
	for (best = all; best && best->ai_family != family;)
		best = best->ai_next;
	if (!best)
		best = all;
	memcpy(&address, best->ai_addr, best->ai_addrlen);
	freeaddrinfo(all);
	return unmapped(&address);
}

/* Connecting a UDP socket consults the routing table and sends nothing. */
static union address route_source(const union address *remote)
{
	union address target = address_at_port(remote, DISCARD_PORT);
	int fd = socket(remote->any.sa_family, SOCK_DGRAM, 0);
	union address source;

	if (fd < 0 || connect(fd, &target.any, address_size(&target)))
		die("no route to %s (%m): check the address and `ip route`",
		    address_name(remote));
	source = address_of_socket(fd);
	close(fd);
	return source;
}

/* Without @local_name, or with a wildcard, the routing table chooses the local address. */
void address_resolve_pair(const char *local_name, const char *remote_name,
			  union address *local, union address *remote)
{
	*remote = address_resolve(remote_name, AF_INET);
	if (local_name)
		*local = address_resolve(local_name, remote->any.sa_family);
	if (!local_name || address_is_wildcard(local)) {
		address_borrow_scope(remote, remote);
		*local = route_source(remote);
		return;
	}

	if (local->any.sa_family != remote->any.sa_family)
		*remote = address_resolve(remote_name, local->any.sa_family);
	if (local->any.sa_family != remote->any.sa_family)
		die("%s and %s must both be IPv4 or both be IPv6", local_name,
		    remote_name);
	address_borrow_scope(local, remote);
	address_borrow_scope(remote, local);
}
