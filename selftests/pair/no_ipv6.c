// SPDX-License-Identifier: GPL-2.0
/*
 * Host a was booted with ipv6.disable=1, and b was not. The kernel's IPv6 code is then there
 * but has set nothing up, and a call into it crashes.
 */
#include <net/if.h>

#include "lib/ctl.h"
#include "lib/pair.h"
#include "lib/report.h"

#define PEER_DOWN_MS "/proc/sys/net/rds/peer_down_ms"

static bool has_ipv6(void)
{
	return !access("/proc/sys/net/ipv6", F_OK);
}

static struct sock link_without_ipv6(int transport, int family)
{
	skip_if_any_stock("is not what this tests");
	if (has_ipv6() != on(B))
		skip("needs host a without IPv6, and b with it");
	return pair_link(transport, family);
}

PAIR_FIXTURE(no_ipv6, link_without_ipv6)
FIXTURE_VARIANT_ADD(no_ipv6, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(no_ipv6, tcp) { RDS_TRANS_TCP, AF_INET };

static union addr link_local(const char *interface)
{
	union addr addr = addr_parse("fe80::1", 0);

	addr.v6.sin6_scope_id = if_nametoindex(interface);
	return addr;
}

/* The socket stays unbound, so nothing else can take its address to an adapter. */
static void expect_no_bind(int transport, union addr addr)
{
	struct sock sock = { .fd = sock_unbound() };
	char text[INET6_ADDRSTRLEN];
	struct rds_limits limits;
	int error;

	if (transport != RDS_TRANS_NONE)
		must(set_option(sock.fd, SOL_RDS, SO_RDS_TRANSPORT, transport));
	error = error_of(bind_to(sock.fd, addr));
	if (error != EADDRNOTAVAIL)
		fail("bind to %s on transport %d gave error %d", addr_text(addr, text), transport,
		     error);
	if (error_of(get_raw(sock.fd, RDS_LIMITS, &limits, sizeof(limits))) != ENOTCONN ||
	    error_of(region_try(&sock, pages(PAGE), PAGE)) != ENOTCONN)
		fail("the socket acts as if it were bound");
	sock_close(&sock);
}

static void expect_no_binds(int transport, const char *interface)
{
	expect_no_bind(transport, host_addr(A, AF_INET6));
	expect_no_bind(transport, link_local(interface));
	expect_no_bind(transport, addr_parse("::1", 0));
}

TEST_F(no_ipv6, bind_refuses_every_ipv6_address)
{
	if (on(B))
		return;
	become_nobody();
	expect_no_binds(RDS_TRANS_NONE, getenv("RDS_IFACE"));
}

TEST_F(no_ipv6, bind_refuses_them_on_a_chosen_transport)
{
	if (on(B))
		return;
	become_nobody();
	expect_no_binds(variant->transport, getenv("RDS_IFACE"));
}

TEST_F(no_ipv6, bind_refuses_them_in_a_new_namespace)
{
	if (on(B))
		return;
	enter_new_namespace();
	expect_no_binds(RDS_TRANS_NONE, "lo");
	expect_no_binds(RDS_TRANS_TCP, "lo");
}

TEST_F(no_ipv6, an_ipv4_address_in_ipv6_form_still_binds)
{
	union addr mapped = addr_parse("::", 0);
	struct sock sock;

	mapped.v6.sin6_addr = addr_as_ipv6(self->sock.name);
	sock = sock_open_on(variant->transport, mapped);
	sock.to = self->sock.to;
	ping(&sock);
}

TEST_F(no_ipv6, a_socket_sends_nothing_to_an_ipv6_address)
{
	union addr places[] = { host_addr(B, AF_INET6), link_local(getenv("RDS_IFACE")),
				addr_parse("::1", 0) };
	struct sock sock = self->sock;

	for (size_t i = 0; on(A) && i < ARRAY_SIZE(places); i++) {
		sock.to = addr_at(places[i], 4000);
		EXPECT_ERRNO(EOPNOTSUPP, send_bytes(&sock, "x", 1, 0));
		EXPECT_ERRNO(0, connect_to(sock.fd, sock.to));
		EXPECT_ERRNO(EOPNOTSUPP, send(sock.fd, "x", 1, 0));
		EXPECT_ERRNO(0, cancel_sent(&sock));
	}
	greet(&self->sock);
}

TEST_F(no_ipv6, an_operators_requests_with_ipv6_addresses_match_nothing)
{
	struct sock ends = { self->sock.fd, .name = host_addr(A, AF_INET6),
			     .to = host_addr(B, AF_INET6) };
	uint64_t link = link_identity(&self->sock);

	if (on(A)) {
		EXPECT_ERRNO(0, reset_link(&ends));
		EXPECT_EQ(0, ctl("peer show %s", getenv("RDS_B6")).count);
		EXPECT_EQ(0, ctl("socket show local %s", getenv("RDS_A6")).count);
		EXPECT_EQ(1, ctl_try("peer reset %s local %s", getenv("RDS_B6"),
				     getenv("RDS_A6")).status);
		zone_add("six", ZONE_LANE, "owner root peer 2001:db8::/32");
		EXPECT_NE(NULL, strstr(ctl("zone show six").text, "2001:db8::/32"));
	}
	greet(&self->sock);
	EXPECT_EQ(link, link_identity(&self->sock));
}

TEST_F(no_ipv6, a_host_that_has_ipv6_gets_no_link_by_it)
{
	if (on(B)) {
		struct sock sock = sock_open_on(variant->transport, host_addr(B, AF_INET6));

		sysctl_set(PEER_DOWN_MS, 1000);
		sock.to = addr_at(host_addr(A, AF_INET6), addr_port(self->sock.to));
		monitor_peers(&sock, true);
		say(&sock, "by IPv6");
		expect_peer(&sock, RDS_PEER_STATE_DOWN, 0);
		must(cancel_sent(&sock));
	}
	greet(&self->sock);
	if (on(A))
		EXPECT_EQ(0, ctl("peer show %s", getenv("RDS_B6")).count);
}

/*
 * Soft-RoCE loses an IPv6 request with the rest of IPv6. A real adapter would deliver it, and
 * if anything listened, the connection manager would look for its route.
 */
TEST_F(no_ipv6, only_the_host_that_has_ipv6_listens_on_it)
{
	const char *listeners = variant->transport == RDS_TRANS_IB ?
				"rdma resource show cm_id state LISTEN" : "ss -Hltn";

	run("%s %s | grep -qE '(::]?|\\*):%d '", on(A) ? "!" : "", listeners, RDS_TCP_PORT);
}

TEST_F(no_ipv6, ipv4_carries_messages_and_transfers_also_on_a_new_link)
{
	const struct sock *sock = &self->sock;
	struct stream stream = stream_on(sock, 64 * KIB);
	struct rds_limits limits;
	char *memory = pages(PAGE);

	break_link(sock);
	stream_exchange(&stream, 8);
	EXPECT_ERRNO(0, get_raw(sock->fd, RDS_LIMITS, &limits, sizeof(limits)));
	meet();
	if (on(A)) {
		export_memory(sock, memory, PAGE, 0);
		hear(sock, "done");
		EXPECT_TRUE(has_pattern(memory, PAGE, 7));
	} else {
		pattern_fill(memory, PAGE, 7);
		EXPECT_EQ(RDS_RDMA_SUCCESS,
			  transfer_run(sock,
				       transfer_of(WRITE, import_cookie(sock), memory, PAGE)));
	}
}

TEST_HARNESS_MAIN
