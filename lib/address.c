// SPDX-License-Identifier: MIT
/* Addresses of either family. Both keep the port in the same place. */
#include <netdb.h>

#include "internal.h"

#define DISCARD_PORT 9

static void set_lookup_errno(int code)
{
	if (code == EAI_AGAIN)
		errno = EAGAIN;
	else if (code == EAI_MEMORY)
		errno = ENOMEM;
	else if (code == EAI_OVERFLOW)
		errno = ENOSPC;
	else if (code == EAI_FAMILY)
		errno = EAFNOSUPPORT;
	else if (code != EAI_SYSTEM)
		errno = ENXIO;
}

static const struct addrinfo *prefer(const struct addrinfo *all, int family)
{
	for (const struct addrinfo *one = all; one; one = one->ai_next) {
		if (one->ai_family == family)
			return one;
	}
	return all;
}

int rds_resolve(const char *host, uint16_t port, int family, union rds_address *address)
{
	struct addrinfo hints = { .ai_socktype = SOCK_DGRAM }, *all;
	int code = getaddrinfo(host, NULL, &hints, &all);
	const struct addrinfo *best;

	if (code) {
		set_lookup_errno(code);
		return code;
	}
	best = prefer(all, family == AF_UNSPEC ? AF_INET : family);
	memset(address, 0, sizeof(*address));
	memcpy(address, best->ai_addr, best->ai_addrlen);
	freeaddrinfo(all);
	address->v4.sin_port = htons(port);
	unmap_ipv4(address);
	return 0;
}

/* Connecting a UDP socket consults the routing table and sends nothing. */
int rds_source_for(const union rds_address *remote, union rds_address *local)
{
	int fd = socket(remote->any.sa_family, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	union rds_address target = *remote;
	int result;

	if (fd < 0)
		return -1;
	target.v4.sin_port = htons(DISCARD_PORT);
	result = connect(fd, &target.any, rds_address_size(&target));
	if (!result)
		result = rds_local_address(fd, local);
	close_keeping_errno(fd);
	if (!result)
		local->v4.sin_port = 0;
	return result;
}

int rds_local_address(int fd, union rds_address *address)
{
	union rds_address name = {};
	socklen_t size = sizeof(name);

	if (getsockname(fd, &name.any, &size))
		return -1;
	unmap_ipv4(&name);
	*address = name;
	return 0;
}

socklen_t rds_address_size(const union rds_address *address)
{
	return address->any.sa_family == AF_INET6 ? sizeof(address->v6) : sizeof(address->v4);
}

uint16_t rds_address_port(const union rds_address *address)
{
	return ntohs(address->v4.sin_port);
}

bool rds_same_host(const union rds_address *a, const union rds_address *b)
{
	if (a->any.sa_family != b->any.sa_family)
		return false;
	if (a->any.sa_family == AF_INET6)
		return IN6_ARE_ADDR_EQUAL(&a->v6.sin6_addr, &b->v6.sin6_addr);
	return a->v4.sin_addr.s_addr == b->v4.sin_addr.s_addr;
}

const char *rds_host_text(const union rds_address *address, char *text, size_t size)
{
	int code = size ? getnameinfo(&address->any, rds_address_size(address), text, size,
				      NULL, 0, NI_NUMERICHOST) : EAI_OVERFLOW;

	if (!code)
		return text;
	set_lookup_errno(code);
	return NULL;
}
