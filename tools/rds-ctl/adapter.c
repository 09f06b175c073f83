// SPDX-License-Identifier: GPL-2.0
#include <arpa/inet.h>
#include <ctype.h>
#include <glob.h>
#include <stdio.h>
#include <string.h>

#include "common/grow.h"
#include "adapter.h"
#include "capabilities.h"
#include "file.h"

/* An IPoIB interface's hardware address ends with its port's GUID, as that port's GID does. */
#define IPOIB_ADDRESS_SIZE	20
#define GUID_SIZE		8

/* The table has gaps, where addresses have been removed. */
static void read_gids(struct port *port, const char *folder)
{
	char text[INET6_ADDRSTRLEN];
	struct gid gid;

	for (unsigned int i = 0; file_read(text, sizeof(text), "%s/gids/%u", folder, i); i++) {
		if (inet_pton(AF_INET6, text, &gid.value) != 1 ||
		    IN6_IS_ADDR_UNSPECIFIED(&gid.value))
			continue;
		gid.index = i;
		file_read(gid.interface, sizeof(gid.interface), "%s/gid_attrs/ndevs/%u", folder, i);
		port->gids = grow(port->gids, port->gid_count, sizeof(gid));
		port->gids[port->gid_count++] = gid;
	}
}

static enum fabric read_fabric(const char *folder)
{
	char text[32];

	file_read(text, sizeof(text), "%s/../../node_type", folder);
	if (!strstr(text, ": CA"))
		return strstr(text, ": RNIC") ? FABRIC_IWARP : FABRIC_OTHER;
	file_read(text, sizeof(text), "%s/link_layer", folder);
	return strcmp(text, "InfiniBand") ? FABRIC_ROCE : FABRIC_INFINIBAND;
}

static struct port read_port(const char *folder)
{
	struct port port = { .fabric = read_fabric(folder) };
	const char *device = folder + strlen(RDMA_DEVICES);
	char state[sizeof(port.state)];

	snprintf(port.device, sizeof(port.device), "%.*s", (int)strcspn(device, "/"), device);
	port.number = atoi(basename(folder));
	snprintf(port.name, sizeof(port.name), "%s/%u", port.device, port.number);
	port.lacks_fast_registration = device_lacks_fast_registration(port.device);
	file_read(state, sizeof(state), "%s/state", folder);
	if (sscanf(state, "%*d: %s", port.state) != 1)
		strcpy(port.state, "unknown");
	for (char *c = port.state; *c; c++)
		*c = tolower(*c);
	read_gids(&port, folder);
	return port;
}

struct ports ports_read(void)
{
	struct ports ports = {};
	glob_t folders = {};

	glob(RDMA_DEVICES "*/ports/*", 0, NULL, &folders);
	for (size_t i = 0; i < folders.gl_pathc; i++) {
		ports.each = grow(ports.each, ports.count, sizeof(*ports.each));
		ports.each[ports.count++] = read_port(folders.gl_pathv[i]);
	}
	globfree(&folders);
	return ports;
}

const char *port_refusal(const struct port *port)
{
	if (port->fabric == FABRIC_IWARP || port->fabric == FABRIC_OTHER)
		return "it is neither InfiniBand nor RoCE";
	return port->lacks_fast_registration ? "it has no fast registration" : NULL;
}

static bool is_ipoib_of(const struct gid *gid, const char *interface)
{
	char text[3 * IPOIB_ADDRESS_SIZE + 1];
	const char *guid = text + 3 * (IPOIB_ADDRESS_SIZE - GUID_SIZE);

	file_read(text, sizeof(text), "/sys/class/net/%s/address", interface);
	if (strlen(text) != 3 * IPOIB_ADDRESS_SIZE - 1)
		return false;
	for (size_t i = 0; i < GUID_SIZE; i++)
		if (strtoul(guid + 3 * i, NULL, 16) != gid->value.s6_addr[GUID_SIZE + i])
			return false;
	return true;
}

bool port_is_under(const struct port *port, const struct in6_addr *address, const char *interface)
{
	if (port->fabric == FABRIC_INFINIBAND)
		return port->gid_count && is_ipoib_of(port->gids, interface);
	for (size_t i = 0; i < port->gid_count; i++)
		if (IN6_ARE_ADDR_EQUAL(&port->gids[i].value, address) &&
		    !strcmp(port->gids[i].interface, interface))
			return true;
	return false;
}
