// SPDX-License-Identifier: GPL-2.0
/* Making a socket and naming it: socket, bind, connect and close. */
#include <net/if.h>
#include <sys/ioctl.h>

#include "lib/local.h"

static const struct {
	const char *text;
	int connect_error;
} bad_addrs[] = {
	{ "0.0.0.0", EDESTADDRREQ },
	{ "255.255.255.255", EINVAL },
	{ "224.0.0.1", EINVAL },
	{ "::", EPROTOTYPE },
	{ "ff02::1", EPROTOTYPE },
	{ "::ffff:0.0.0.0", EPROTOTYPE },
	{ "::ffff:255.255.255.255", EPROTOTYPE },
	{ "::ffff:224.0.0.1", EPROTOTYPE },
	{ "fe80::1", EINVAL },
};

static union addr link_local(int scope)
{
	union addr addr = addr_parse("fe80::1", 4000);

	addr.v6.sin6_scope_id = scope;
	return addr;
}

TEST_F(host, only_seqpacket_with_protocol_0)
{
	EXPECT_ERRNO(ESOCKTNOSUPPORT, socket(PF_RDS, SOCK_DGRAM, 0));
	EXPECT_ERRNO(ESOCKTNOSUPPORT, socket(PF_RDS, SOCK_STREAM, 0));
	EXPECT_ERRNO(ESOCKTNOSUPPORT, socket(PF_RDS, SOCK_RAW, 0));
	EXPECT_ERRNO(ESOCKTNOSUPPORT, socket(PF_RDS, SOCK_SEQPACKET, 1));
}

TEST_F(host, stream_calls_are_refused)
{
	int fd = self->a.fd, two[2];

	EXPECT_ERRNO(EOPNOTSUPP, listen(fd, 1));
	EXPECT_ERRNO(EOPNOTSUPP, accept(fd, NULL, NULL));
	EXPECT_ERRNO(EOPNOTSUPP, socketpair(PF_RDS, SOCK_SEQPACKET, 0, two));
	EXPECT_EQ(MAP_FAILED, mmap(NULL, PAGE, PROT_READ, MAP_SHARED, fd, 0));
	EXPECT_EQ(ENODEV, errno);
}

TEST_F(host, any_user_may_bind_a_low_port)
{
	become_nobody();
	EXPECT_ERRNO(0, bind_to(sock_unbound(), addr_at(self->a.name, 2)));
}

TEST_F(host, only_single_hosts_can_be_named)
{
	struct sock sock = { .fd = self->unbound };

	for (size_t i = 0; i < ARRAY_SIZE(bad_addrs); i++) {
		const char *text = bad_addrs[i].text;

		sock.to = addr_parse(text, 4000);
		EXPECT_ERRNO(EINVAL, bind_to(sock.fd, sock.to))
			TH_LOG("for %s", text);
		EXPECT_ERRNO(bad_addrs[i].connect_error,
			     connect_to(sock.fd, sock.to))
			TH_LOG("for %s", text);
		EXPECT_ERRNO(EINVAL, send_bytes(&sock, "", 0, 0))
			TH_LOG("for %s", text);
	}
}

TEST_F(host, bind_refuses_malformed_names)
{
	union addr v4 = loopback_addr(AF_INET), v6 = loopback_addr(AF_INET6);

	EXPECT_ERRNO(EINVAL, bind(self->unbound, &v4.any, 0));
	EXPECT_ERRNO(EINVAL, bind(self->unbound, &v4.any, sizeof(v4.v4) - 1));
	EXPECT_ERRNO(EINVAL, bind(self->unbound, &v6.any, sizeof(v6.v6) - 1));
	EXPECT_ERRNO(EFAULT,
		     bind(self->unbound, (struct sockaddr *)bad_pointer(),
			  sizeof(v4.v4)));
	v4.any.sa_family = AF_UNIX;
	EXPECT_ERRNO(EINVAL, bind_to(self->unbound, v4));
}

TEST_F(host, bind_refuses_another_hosts_address)
{
	EXPECT_ERRNO(EADDRNOTAVAIL,
		     bind_to(self->unbound, host_addr(other_side(), AF_INET)));
	EXPECT_ERRNO(EADDRNOTAVAIL,
		     bind_to(self->unbound, host_addr(other_side(), AF_INET6)));
}

TEST_F(host, bind_checks_the_socket_then_the_address_then_the_port)
{
	union addr foreign = addr_at(host_addr(other_side(), AF_INET), 1);

	EXPECT_ERRNO(EINVAL, bind_to(self->a.fd, addr_at(foreign, 4000)));
	EXPECT_ERRNO(EADDRNOTAVAIL, bind_to(self->unbound, foreign));
	EXPECT_ERRNO(EINVAL, bind_to(self->unbound, addr_at(self->a.name, 1)));
}

TEST_F(local, a_socket_binds_once)
{
	EXPECT_GT(addr_port(self->a.name), 1);
	EXPECT_ERRNO(EINVAL, bind_to(self->a.fd, addr_at(self->a.name, 0)));
	EXPECT_TRUE(addr_equal(self->a.name, name_of(self->a.fd)));
}

TEST_F(local, a_port_is_taken_until_close)
{
	int fd = sock_unbound();

	must(set_option(fd, SOL_SOCKET, SO_REUSEADDR, 1));
	EXPECT_ERRNO(EINVAL, bind_to(fd, addr_at(self->a.name, 1)));
	EXPECT_ERRNO(EADDRINUSE, bind_to(fd, self->a.name));
	sock_close(&self->a);
	EXPECT_ERRNO(0, bind_to(fd, self->a.name));
	EXPECT_TRUE(addr_equal(self->a.name, name_of(fd)));
}

TEST_F(host, each_address_has_its_own_ports)
{
	int port = addr_port(self->a.name);
	int udp = must(socket(AF_INET, SOCK_DGRAM, 0));

	EXPECT_ERRNO(0, bind_to(sock_unbound(), addr_parse("127.0.0.1", port)));
	EXPECT_ERRNO(0, bind_to(sock_unbound(), addr_parse("127.9.8.7", port)));
	EXPECT_ERRNO(0, bind_to(sock_unbound(), addr_parse("::1", port)));
	EXPECT_ERRNO(0, bind_to(udp, self->a.name));
}

TEST_F(host, the_ioctls_of_interfaces_work)
{
	struct ifreq device = { .ifr_name = "lo" };

	must(ioctl(self->b.fd, SIOCGIFINDEX, &device));
	EXPECT_EQ(if_nametoindex("lo"), device.ifr_ifindex);
}

TEST_F(host, port_0_picks_a_different_port_each_time)
{
	static bool seen[65536];

	for (unsigned int i = 0; i < scaled(300); i++) {
		int port = addr_port(sock_open(loopback_addr(AF_INET)).name);

		ASSERT_GT(port, 1);
		ASSERT_FALSE(seen[port]);
		seen[port] = true;
	}
}

TEST_F(host, a_mapped_address_is_the_ipv4_address)
{
	struct sock mapped = sock_open(addr_parse("::ffff:127.0.0.1", 4000));
	union addr plain = addr_parse("127.0.0.1", 4000);

	EXPECT_TRUE(addr_equal(plain, mapped.name));
	EXPECT_ERRNO(EADDRINUSE, bind_to(self->unbound, plain));
	mapped.to = addr_parse("::ffff:127.0.0.1", 4000);
	say(&mapped, "to myself");
	EXPECT_TRUE(addr_equal(plain, hear(&mapped, "to myself").from));
}

TEST_F(host, scope_and_flow_of_other_addresses_are_ignored)
{
	union addr plain = addr_parse("::1", 4000), dressed = plain;

	dressed.v6.sin6_scope_id = 7;
	dressed.v6.sin6_flowinfo = 9;
	EXPECT_TRUE(addr_equal(plain, sock_open(dressed).name));
	EXPECT_ERRNO(EADDRINUSE, bind_to(self->unbound, plain));
}

TEST_F(host, connect_refuses_malformed_names)
{
	union addr v4 = loopback_addr(AF_INET), v6 = loopback_addr(AF_INET6);
	int fd = self->unbound;

	EXPECT_ERRNO(EINVAL, connect(fd, &v4.any, 1));
	EXPECT_ERRNO(EINVAL, connect(fd, &v4.any, sizeof(v4.v4) - 1));
	EXPECT_ERRNO(EINVAL, connect(fd, &v6.any, sizeof(v6.v6) - 1));
	v4.any.sa_family = AF_UNSPEC;
	EXPECT_ERRNO(EAFNOSUPPORT, connect_to(fd, v4));
}

TEST_F(host, link_local_scopes_must_agree)
{
	int scope = if_nametoindex("lo");

	must(connect_to(self->unbound, link_local(scope)));
	EXPECT_ERRNO(EINVAL, bind_to(self->unbound, link_local(scope + 1)));
}

TEST_F(host, a_link_local_socket_keeps_to_its_scope)
{
	struct cable cable = open_apart(LINK_LOCAL, &self->a, &self->b);
	union addr elsewhere = cable.low.addr;

	EXPECT_EQ(cable.low.ifindex, self->a.name.v6.sin6_scope_id);
	elsewhere.v6.sin6_scope_id = if_nametoindex("lo");
	EXPECT_ERRNO(EADDRNOTAVAIL, bind_to(sock_unbound(), elsewhere));

	self->a.to.v6.sin6_scope_id = elsewhere.v6.sin6_scope_id;
	EXPECT_ERRNO(EINVAL, connect_to(self->a.fd, self->a.to));
	EXPECT_ERRNO(EINVAL, send_bytes(&self->a, "x", 1, 0));
}

TEST_F(local, connect_sets_a_default_that_can_change)
{
	union addr peer = { .v6 = {} };
	socklen_t len = sizeof(peer);

	EXPECT_ERRNO(ENOTCONN, getpeername(self->a.fd, &peer.any, &len));
	must(connect_to(self->a.fd, addr_at(self->b.name, 0)));
	must(connect_to(self->a.fd, self->b.name));
	must(getpeername(self->a.fd, &peer.any, &len));
	EXPECT_EQ(addr_len(self->b.name), len);
	EXPECT_TRUE(addr_equal(self->b.name, peer));

	EXPECT_EQ(7, send(self->a.fd, "default", 7, 0));
	hear(&self->b, "default");
}

TEST_F(host, connect_neither_binds_nor_filters)
{
	struct sock third = { .fd = self->unbound, .to = self->b.name };

	must(connect_to(third.fd, self->a.name));
	EXPECT_ERRNO(ENOTCONN, send(third.fd, "", 0, 0));
	must(bind_to(third.fd, addr_at(self->a.name, 0)));

	say(&third, "not to the default");
	self->b.to = hear(&self->b, "not to the default").from;
	say(&self->b, "not from the default");
	hear(&third, "not from the default");
}

TEST_F(host, an_unbound_socket_has_an_empty_name)
{
	union addr name = name_of(self->unbound);

	EXPECT_TRUE(is_zero(&name, sizeof(name)));
	must(connect_to(self->unbound, addr_parse("127.0.0.1", 4000)));
	EXPECT_TRUE(addr_equal(addr_parse("0.0.0.0", 0),
			       name_of(self->unbound)));
	must(connect_to(self->unbound, addr_parse("::1", 4000)));
	EXPECT_TRUE(addr_equal(addr_parse("::", 0), name_of(self->unbound)));
}

TEST_F(host, unread_messages_go_with_the_socket)
{
	say(&self->a, "unread");
	wait_until(!has_nothing(&self->b));
	sock_close(&self->b);
	self->b = sock_open(self->b.name);
	say(&self->a, "for the successor");
	hear(&self->b, "for the successor");
}

TEST_HARNESS_MAIN
