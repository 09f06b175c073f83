// SPDX-License-Identifier: GPL-2.0
/* Whether RDS can use this host's addresses, RDMA ports and interfaces. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "capabilities.h"
#include "check.h"
#include "file.h"
#include "network.h"

/*
 * To get the RoCE MTU, the connection manager subtracts this from the interface's MTU, and rounds
 * down to a power of 2.
 */
#define ROCE_HEADERS	96
#define ROCE_MIN_MTU	256
#define ROCE_MAX_MTU	4096

/*
 * Returns the transport that a socket on @address gets, or RDS_VIA_ANY if there is none. It opens
 * no socket unless rds is loaded, since that could load the stock module.
 */
enum rds_via try_binding(const union rds_address *address)
{
	int fd = module_loaded("rds") ? rds_socket(SOCK_CLOEXEC) : -1, via;

	if (fd < 0)
		return RDS_VIA_ANY;
	via = rds_bind(fd, address) ? -1 : rds_get_transport(fd);
	close(fd);
	return via < 0 ? RDS_VIA_ANY : via;
}

static void blame_address(struct finding *finding, const struct local *local, enum rds_via via)
{
	const char *wanted = local->port ? "rds_rdma" : "rds_tcp";

	if (via == RDS_VIA_RDMA || (via == RDS_VIA_TCP && !local->port)) {
		if (!local->running)
			finding_blame(finding, LEVEL_WARNING, "%s is down: see `ip link`",
				      local->interface);
	} else if (local->port && port_refusal(local->port)) {
		finding_blame(finding, LEVEL_WARNING, "RDS refuses %s: %s", local->port->name,
			      port_refusal(local->port));
	} else if (!module_loaded(wanted)) {
		finding_blame(finding, LEVEL_WARNING, "for %s here, run `modprobe %s`",
			      local->port ? "RDMA" : "TCP", wanted);
	} else if (local->port) {
		finding_blame(finding, LEVEL_WARNING,
			      "rds_rdma does not use that port: see `dmesg`. It takes no address in a VRF, and stock none outside the initial network namespace");
	} else {
		finding_blame(finding, LEVEL_WARNING,
			      "no RDS socket can be bound to it: see `ip address`, and the security policy");
	}
}

/* Returns whether RDS can use the address. */
static bool check_address(const struct local *local)
{
	struct address_text name = address_format(&local->address);
	enum rds_via via = try_binding(&local->address);
	struct finding finding = finding_new("address", name.text,
					     via ? rds_transport_name(via) : "none", "%s, %s",
					     local->interface,
					     local->port ? local->port->name : "no RDMA device");

	blame_address(&finding, local, via);
	finding_print(&finding);
	return via && local->running;
}

static void check_addresses(const struct network *network)
{
	struct finding finding;
	bool usable = false;

	for (size_t i = 0; i < network->count; i++)
		usable |= check_address(&network->locals[i]);
	if (usable)
		return;
	finding = finding_new("address", "all", "none", "no address can reach another host");
	finding_blame(&finding, LEVEL_PROBLEM, "%s",
		      network->count ? "cure one of those above" : "give an interface an address");
	finding_print(&finding);
}

static void check_port(const struct network *network, const struct port *port)
{
	static const char * const fabrics[] = {
		[FABRIC_INFINIBAND] = "InfiniBand",
		[FABRIC_ROCE] = "RoCE",
		[FABRIC_IWARP] = "iWARP",
		[FABRIC_OTHER] = "a fabric of its own",
	};
	struct finding finding;
	bool used = false;

	for (size_t i = 0; i < network->count; i++)
		used |= network->locals[i].port == port;
	finding = finding_new("port", port->name, port->state, "%s%s", fabrics[port->fabric],
			      used ? "" : ", with no address");
	if (port_refusal(port))
		finding_blame(&finding, LEVEL_WARNING, "RDS refuses it: %s. %s", port_refusal(port),
			      port->fabric == FABRIC_IWARP ?
			      "Put the adapter in RoCE mode if it has one, or use TCP" : "Use TCP");
	else if (used && strcmp(port->state, "active"))
		finding_blame(&finding, LEVEL_PROBLEM, "check its cable and switch, and %s",
			      port->fabric == FABRIC_ROCE ? "`ip link`" : "the subnet manager");
	finding_print(&finding);
}

/*
 * A failed management queue pair is easy to miss: the port is still shown as active, and links that
 * are up go on working.
 */
static void check_management(const struct port *port)
{
	struct finding finding;
	char interface[IF_NAMESIZE + 1];

	if (port_refusal(port) || !management_qp_is_in_error(port->device, port->number))
		return;
	finding = finding_new("management", port->name, "error",
			      "its management queue pair is in error, so no new link can be made");
	/* Only Soft-RoCE has that file. */
	if (file_read(interface, sizeof(interface), RDMA_DEVICES "%s/parent", port->device))
		finding_blame(&finding, LEVEL_PROBLEM,
			      "run `rdma link delete %s`, then `rdma link add %s type rxe netdev %s`",
			      port->device, port->device, interface);
	else
		finding_blame(&finding, LEVEL_PROBLEM,
			      "reload the adapter's driver, which ends all its connections");
	finding_print(&finding);
}

static void check_mtu(const char *interface)
{
	int payload = ROCE_MAX_MTU;
	struct finding finding;
	char mtu[16];

	if (!file_read(mtu, sizeof(mtu), "/sys/class/net/%s/mtu", interface))
		return;
	while (payload && payload + ROCE_HEADERS > atoi(mtu))
		payload = payload > ROCE_MIN_MTU ? payload / 2 : 0;
	finding = finding_new("mtu", interface, mtu, "RoCE packets carry %d bytes", payload);
	if (payload < ROCE_MAX_MTU)
		finding_blame(&finding, payload ? LEVEL_WARNING : LEVEL_PROBLEM,
			      "for %d, set an MTU of %d or more on all hosts and switches",
			      ROCE_MAX_MTU, ROCE_MAX_MTU + ROCE_HEADERS);
	finding_print(&finding);
}

static bool is_on_roce(const struct local *local)
{
	return local->port && local->port->fabric == FABRIC_ROCE;
}

static bool is_first_on_roce(const struct local *locals, size_t index)
{
	for (size_t i = 0; i < index; i++)
		if (is_on_roce(&locals[i]) && !strcmp(locals[i].interface, locals[index].interface))
			return false;
	return is_on_roce(&locals[index]);
}

void check_network(void)
{
	struct network network = network_read();

	check_addresses(&network);
	for (size_t i = 0; i < network.ports.count; i++) {
		check_port(&network, &network.ports.each[i]);
		check_management(&network.ports.each[i]);
	}
	for (size_t i = 0; i < network.count; i++)
		if (is_first_on_roce(network.locals, i))
			check_mtu(network.locals[i].interface);
}
