// SPDX-License-Identifier: GPL-2.0
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cable.h"
#include "link.h"
#include "partner.h"
#include "subnet.h"

#define DEVICE "rxe_second"
#define BOND "rds-bond"
#define BACKUP "rds-backup"
/* This MTU leaves room for the headers of a tunnel over the first cable. */
#define BOND_MTU 8000
#define PREFIX_LEN 24
#define ROUTING_TABLE 187
#define ROCE_PORT 4791

/* The tc preferences of our two filters, by which each is deleted separately. */
enum { DROP_FOR_REMOVAL = 1, DROP_FOR_FAULT };

static enum cable_subnet chosen_subnet;

static const char *iface(void)
{
	const char *name = getenv("RDS_SECOND_IFACE");

	if (!name)
		skip("RDS_SECOND_IFACE names no interface");
	return name;
}

static const char *address_in(enum cable_subnet subnet, enum side side)
{
	const char *variable = side == A ? "RDS_A_SECOND" : "RDS_B_SECOND";

	if (subnet == OTHER_SUBNET)
		return side == A ? "198.51.100.101" : "198.51.100.102";
	if (!getenv(variable))
		fail("%s is not set", variable);
	return getenv(variable);
}

union addr cable_addr(enum side side)
{
	return addr_parse(address_in(chosen_subnet, side), 0);
}

/* This uses ioctl() instead of starting ip(8), so that a case knows when the change happens. */
static void set_up(bool up)
{
	int fd = must(socket(AF_INET, SOCK_DGRAM, 0));
	struct ifreq request = {};

	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", iface());
	must(ioctl(fd, SIOCGIFFLAGS, &request));
	request.ifr_flags = (request.ifr_flags & ~IFF_UP) | (up ? IFF_UP : 0);
	must(ioctl(fd, SIOCSIFFLAGS, &request));
	close(fd);
}

/*
 * Routes the second cable's subnet in a table of its own. If the cables share a subnet, the main
 * table would send everything over the first.
 */
static void add_route(const char *netdev)
{
	union addr network = cable_addr(this_side());
	char text[INET6_ADDRSTRLEN];

	network.v4.sin_addr.s_addr &= htonl(~0U << (32 - PREFIX_LEN));
	run("ip route replace %s/%d dev %s table %d", addr_text(network, text), PREFIX_LEN, netdev,
	    ROUTING_TABLE);
}

static void add_device(const char *netdev)
{
	run("rdma link add " DEVICE " type rxe netdev %s", netdev);
}

static void remove_filter(int preference)
{
	run("tc filter del dev %s ingress pref %d", iface(), preference);
}

void cable_drop_all(void)
{
	run("tc filter add dev %s ingress pref %d matchall action drop", iface(), DROP_FOR_FAULT);
}

static void drop_roce(int preference, const char *further_match)
{
	run("tc filter add dev %s ingress pref %d protocol ip u32 match ip protocol %d 0xff match ip dport %d 0xffff %s action drop",
	    iface(), preference, IPPROTO_UDP, ROCE_PORT, further_match);
}

void cable_drop_rdma(void)
{
	drop_roce(DROP_FOR_FAULT, "");
}

void cable_drop_nothing(void)
{
	remove_filter(DROP_FOR_FAULT);
}

/* Drops packets for queue pair 1 meanwhile, for the reason at delete_device() in host.c. */
void cable_device_remove(void)
{
	drop_roce(DROP_FOR_REMOVAL, "match u32 1 0xffffff at 32");
	run("rdma link delete " DEVICE);
	remove_filter(DROP_FOR_REMOVAL);
}

void cable_device_add(void)
{
	add_device(iface());
}

void cable_port_down(void)
{
	set_up(false);
}

/*
 * The interface comes up before the device is removed, because a packet left in a stopped
 * interface's ring would block the removal. Incoming packets are dropped meanwhile, so that no link
 * comes up on the old device.
 */
void cable_port_up(void)
{
	cable_drop_all();
	set_up(true);
	add_route(iface());
	run("rdma link delete " DEVICE);
	cable_drop_nothing();
	cable_device_add();
}

void cable_bond_use_backup(bool backup)
{
	run("ip link set " BOND " type bond active_slave %s", backup ? BACKUP : iface());
}

/*
 * These undo the set-up. They may run in another process, which does not know what faults the case
 * has injected.
 */

static void reload_modules(const char *name, long value)
{
	modules_unload();
	modules_load("");
}

static void delete_qdisc(const char *which, long value)
{
	run("tc qdisc del dev %s %s", iface(), which);
}

static void delete_link(const char *name, long value)
{
	run("ip link delete %s", name);
}

static void unconfigure(const char *netdev, long value)
{
	set_up(true);
	if (!access("/sys/class/infiniband/" DEVICE, F_OK))
		cable_device_remove();
	run("ip rule del table %d && ip -4 address flush dev %s", ROUTING_TABLE, netdev);
	set_up(false);
}

/* Qdiscs are added before the RDMA device and removed after it. outage_begin() says why. */
static void prepare(void)
{
	const char *name = iface();

	if (!is_stock(this_side())) {
		skip_unless_reloadable(this_side());
		undo_later(reload_modules, NULL, 0);
	}
	run("tc qdisc add dev %s ingress", name);
	undo_later(delete_qdisc, "ingress", 0);
}

static void configure(const char *netdev, enum cable_subnet subnet)
{
	const char *address = address_in(subnet, this_side());
	struct sock first;

	chosen_subnet = subnet;
	run("ip rule add from %s table %d", address, ROUTING_TABLE);
	undo_later(unconfigure, netdev, 0);
	run("ip link set %s up", netdev);
	run("ip address add %s/%d dev %s noprefixroute", address, PREFIX_LEN, netdev);
	add_route(netdev);
	add_device(netdev);

	/* Wait until the device knows the address. Before that, a default bind would get TCP. */
	first = subnet_open(RDS_TRANS_IB, cable_addr(this_side()));
	sock_close(&first);
	meet();
}

void cable_begin(enum cable_subnet subnet)
{
	prepare();
	configure(iface(), subnet);
}

/* netem's queue is too long to fill, because Soft-RoCE would take a drop for a send error. */
void cable_begin_delayed(enum cable_subnet subnet, unsigned int round_trip_ms)
{
	prepare();
	run("tc qdisc add dev %s root netem delay %ums limit 100000", iface(), round_trip_ms / 2);
	undo_later(delete_qdisc, "root", 0);
	configure(iface(), subnet);
}

void cable_begin_bonded(void)
{
	char here[INET6_ADDRSTRLEN], there[INET6_ADDRSTRLEN];

	if (system("modprobe -q bonding max_bonds=0"))
		skip("the kernel has no bonding");
	prepare();
	run("ip link add " BACKUP " type vxlan id 187 local %s remote %s dstport 4789",
	    addr_text(host_addr(this_side(), AF_INET), here),
	    addr_text(host_addr(other_side(), AF_INET), there));
	undo_later(delete_link, BACKUP, 0);
	run("ip link add " BOND " mtu %d type bond mode active-backup", BOND_MTU);
	undo_later(delete_link, BOND, 0);
	run("ip link set %s master " BOND " && ip link set " BACKUP " master " BOND, iface());
	configure(BOND, OTHER_SUBNET);
}

struct sock cable_open(int transport)
{
	struct sock addresses = {
		.transport = transport,
		.name = cable_addr(this_side()),
		.to = cable_addr(other_side()),
	};
	struct sock sock = pair_open_beside(&addresses);

	if (transport == RDS_TRANS_NONE && sock.transport != RDS_TRANS_IB)
		fail("a socket on the second cable has the transport %d", sock.transport);
	sock.transport = transport;
	return sock;
}
