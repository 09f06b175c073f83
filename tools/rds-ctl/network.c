// SPDX-License-Identifier: GPL-2.0
#include <ifaddrs.h>
#include <stdio.h>
#include <string.h>

#include "common/grow.h"
#include "network.h"

static bool is_loopback(const union rds_address *address)
{
	if (address_is_v6(address))
		return IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
	return ntohl(address->v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static void add_local(struct network *network, const struct ifaddrs *entry)
{
	struct local local = { .running = entry->ifa_flags & IFF_RUNNING };
	struct in6_addr gid;

	local.address.any.sa_family = entry->ifa_addr->sa_family;
	memcpy(&local.address, entry->ifa_addr, rds_address_size(&local.address));
	if (is_loopback(&local.address))
		return;
	/* An IPv4 address may have a label, as in eth0:1. */
	snprintf(local.interface, sizeof(local.interface), "%.*s",
		 (int)strcspn(entry->ifa_name, ":"), entry->ifa_name);
	gid = address_mapped(&local.address);
	for (size_t i = 0; i < network->ports.count && !local.port; i++)
		if (port_is_under(&network->ports.each[i], &gid, local.interface))
			local.port = &network->ports.each[i];
	network->locals = grow(network->locals, network->count, sizeof(local));
	network->locals[network->count++] = local;
}

struct network network_read(void)
{
	struct network network = { .ports = ports_read() };
	struct ifaddrs *list;

	if (getifaddrs(&list))
		die("cannot list this host's addresses: %m");
	for (const struct ifaddrs *entry = list; entry; entry = entry->ifa_next)
		if (entry->ifa_addr && (entry->ifa_addr->sa_family == AF_INET ||
					entry->ifa_addr->sa_family == AF_INET6))
			add_local(&network, entry);
	freeifaddrs(list);
	return network;
}
