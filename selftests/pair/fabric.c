// SPDX-License-Identifier: GPL-2.0
/* Hosts whose network is set up as real ones are. */
#include <net/if.h>

#include "lib/container.h"
#include "lib/export.h"
#include "lib/pair.h"

/* DSCP 26 with ECN, which is the usual lossless class. */
#define LOSSLESS_TOS 106

FIXTURE(fabric)
{
};

FIXTURE_SETUP(fabric)
{
	pair_begin(_metadata);
	skip_if_stock(A, "is not under test");
}

FIXTURE_TEARDOWN(fabric)
{
	pair_end(_metadata);
}

static void undo_by(const char *command, long value)
{
	run("%s", command);
}

static struct sock spare_rdma_addresses(void)
{
	struct sock addresses = spare_addresses(A);

	addresses.transport = RDS_TRANS_IB;
	wait_for_rdma(addresses.name);
	return addresses;
}

/* Host b drops every RoCE packet that has no class. */
TEST_F(fabric, a_socket_with_no_tos_gets_the_hosts_default_class)
{
	struct sock addresses, sock;

	if (system("modprobe -q configfs; grep -qw configfs /proc/filesystems"))
		skip("this kernel has no configfs");
	addresses = spare_rdma_addresses();
	if (on(A)) {
		run("mount -t configfs none /sys/kernel/config");
		undo_later(undo_by, "umount /sys/kernel/config", 0);
		run("cd /sys/kernel/config/rdma_cm && mkdir %1$s && echo %2$d >%1$s/ports/1/default_roce_tos",
		    device_name(), LOSSLESS_TOS);
		undo_later(undo_by,
			   "cd /sys/kernel/config/rdma_cm && echo 0 | tee */ports/1/default_roce_tos >/dev/null && rmdir *",
			   0);
	} else {
		run("tc filter add dev $RDS_IFACE ingress protocol ip u32 match ip dport 4791 0xffff match ip tos 0 0xfc action drop");
		undo_later(undo_by, "tc filter del dev $RDS_IFACE ingress", 0);
	}
	sock = pair_open_beside(&addresses);
	greet(&sock);
}

/*
 * The same address on a second interface stands in for IPoIB's two ports in one subnet. The one
 * that got it last is where it counts as being, but requests still arrive on the first.
 */
TEST_F(fabric, a_request_that_comes_to_another_adapter_is_refused)
{
	struct sock addresses = spare_rdma_addresses(), sock;
	char text[INET6_ADDRSTRLEN];

	addr_text(addresses.name, text);
	if (on(A)) {
		tunnel_add();
		run("ip address add %s/32 dev tunnel", text);
		wait_for_rdma(addresses.name);
	}
	sock = pair_open_beside(&addresses);
	if (on(B))
		say(&sock, "hello");
	if (on(A)) {
		wait_until(!system("dmesg | grep -q 'asked here for an address of tunnel'"));
		EXPECT_TRUE(has_nothing(&sock));
		run("ip address del %s/32 dev tunnel", text);
		hear(&sock, "hello");
		/* Which adapter an address has is remembered for a second. */
		sleep_ms(1100);
	}
	meet();
	expect_access(&sock, export_page(&sock, RDS_ACCESS_ALL), RDS_ACCESS_WRITE);
}

TEST_F(fabric, an_iwarp_device_is_named_and_left_alone)
{
	struct sock sock;

	skip_unless_reloadable(A);
	if (on(A)) {
		if (system("rdma link add iwarp type siw netdev $RDS_IFACE 2>/dev/null"))
			skip("this kernel has no Soft-iWARP");
		undo_later(undo_by, "rdma link delete iwarp", 0);
		run("dmesg | grep -q 'iwarp: not used by RDS: it is neither InfiniBand nor RoCE'");
		/* Its listeners would be TCP sockets, and one of them on the port of rds_tcp. */
		modules_unload();
		modules_load("");
		run("! ss -Hltn sport = :18634 | grep .");
	}
	meet();
	sock = pair_link(RDS_TRANS_IB, AF_INET6);
	sock = pair_link(RDS_TRANS_TCP, AF_INET6);
	EXPECT_TRUE(link_is_up(&sock));
}

TEST_F(fabric, an_address_in_a_vrf_is_refused)
{
	union addr addrs[] = {
		addr_parse("203.0.113.1", 0), addr_parse("2001:db8:1::1", 0),
		addr_parse("fe80::1", 0),
	};

	if (on(B))
		return;
	tunnel_add();
	addrs[2].v6.sin6_scope_id = if_nametoindex("tunnel");
	run("ip link add blue up type vrf table 10");
	undo_later(undo_by, "ip link del blue", 0);
	run("ip link set tunnel master blue && ip address add 203.0.113.1/24 dev tunnel && ip address add 2001:db8:1::1/64 dev tunnel nodad && ip address add fe80::1/64 dev tunnel nodad");
	wait_until(!system("grep -qs '^fe80[:0]*1$' /sys/class/infiniband/extra/ports/1/gids/*"));
	for (size_t i = 0; i < ARRAY_SIZE(addrs); i++)
		EXPECT_ERRNO(EADDRNOTAVAIL, bind_to(sock_unbound(), addrs[i]));

	run("ip link set tunnel nomaster");
	wait_for_rdma(addrs[0]);
}

TEST_HARNESS_MAIN
