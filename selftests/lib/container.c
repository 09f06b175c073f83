// SPDX-License-Identifier: GPL-2.0
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "container.h"
#include "host.h"
#include "netns.h"
#include "partner.h"

#define DEVICE "extra"

static bool device_has_gone(void)
{
	return system("rdma link show " DEVICE "/1 >/dev/null 2>&1");
}

/*
 * The tunnel is not tied to an underlying interface, because that interface's RDMA device would
 * then serve the tunnel's addresses too.
 */
static void add_vxlan(const char *where)
{
	char other[INET6_ADDRSTRLEN];

	run("ip link add tunnel %s up mtu 8000 type vxlan id 1 dstport 4789 remote %s",
	    where, addr_text(host_addr(other_side(), AF_INET), other));
}

static void remove_tunnel(const char *name, long value)
{
	run("ip link del tunnel");
	wait_until(device_has_gone());
}

void tunnel_add(void)
{
	if (!device_is_soft())
		skip("only Soft-RoCE can be put on a tunnel");
	add_vxlan("");
	undo_later(remove_tunnel, NULL, 0);
	run("rdma link add " DEVICE " type rxe netdev tunnel");
}

static bool gets_rdma(union addr addr)
{
	int fd = sock_unbound();
	bool rdma = !bind_to(fd, addr_at(addr, 0)) &&
		    get_option(fd, SOL_RDS, SO_RDS_TRANSPORT) == RDS_TRANS_IB;

	close(fd);
	return rdma;
}

/* An address gets its GID a moment after it is added. */
void wait_for_rdma(union addr addr)
{
	wait_until(gets_rdma(addr));
}

union addr address_without_peers(void)
{
	union addr addr = addr_parse(on(A) ? "198.51.100.11" : "198.51.100.12", 0);

	address_add(addr);
	wait_for_rdma(addr);
	return addr;
}

/*
 * The mode can change only while a single namespace exists. Those of earlier cases are deleted in
 * the background, so this retries.
 */
static void set_mode(const char *mode, long value)
{
	char command[64];

	snprintf(command, sizeof(command), "rdma system set netns %s 2>/dev/null", mode);
	wait_until(!system(command));
}

static void await_deletion(const char *name, long value)
{
	wait_until(device_has_gone());
}

static void skip_unless_possible(enum container_kind kind)
{
	struct utsname kernel;
	int major, minor;

	skip_if_any_stock("has RDMA only in the initial namespace");
	must(uname(&kernel));
	if (sscanf(kernel.release, "%d.%d", &major, &minor) != 2)
		fail("cannot read the release %s", kernel.release);
	if (!device_is_soft() || major * 100 + minor < 703)
		skip("needs a Soft-RoCE that works in namespaces");
	if (kind == EXCLUSIVE_DEVICE && !has_profile())
		skip("the kernel's own Soft-RoCE cannot connect after it has moved");
	if (kind == HOSTS_DEVICE && system("modprobe -q 8021q"))
		skip("this kernel has no VLANs");
}

struct container container_new(enum container_kind kind)
{
	static const char * const address[] = { [A] = "203.0.113.1", [B] = "203.0.113.2" };
	struct container container = {
		.addresses = {
			.fd = -1,
			.transport = RDS_TRANS_IB,
			.name = addr_parse(address[this_side()], 0),
			.to = addr_parse(address[other_side()], 0),
		},
	};
	char where[64];

	skip_unless_possible(kind);
	if (kind == EXCLUSIVE_DEVICE) {
		set_mode("exclusive", 0);
		undo_later(set_mode, "shared", 0);
	}
	undo_later(await_deletion, NULL, 0);
	container.host = must(open("/proc/self/ns/net", O_RDONLY | O_CLOEXEC));
	container.netns = netns_new();
	snprintf(where, sizeof(where), "netns /proc/%d/fd/%d", getpid(), container.netns);

	netns_enter(container.host);
	if (kind == HOSTS_DEVICE)
		run("ip link add link $RDS_IFACE name vlan %s up type vlan id 1", where);
	add_vxlan(where);
	netns_enter(container.netns);
	/* Soft-RoCE receives in a namespace only if it has a device there, even for a VLAN. */
	run("rdma link add " DEVICE " type rxe netdev tunnel");
	if (kind == EXCLUSIVE_DEVICE) {
		run("ip netns attach container %d", getpid());
		netns_enter(container.host);
		run("rdma dev set " DEVICE " netns container && ip netns del container");
		netns_enter(container.netns);
	}
	run("ip address add %s/24 dev %s", address[this_side()],
	    kind == HOSTS_DEVICE ? "vlan" : "tunnel");
	wait_for_rdma(container.addresses.name);
	meet();
	return container;
}

void container_delete(struct container *container)
{
	netns_enter(container->host);
	must(close(container->netns));
	await_deletion(NULL, 0);
}
