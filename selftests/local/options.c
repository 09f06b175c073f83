// SPDX-License-Identifier: GPL-2.0
/* Socket options and ioctls, the choice of transport among them. */
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "lib/local.h"
#include "lib/window.h"

#define SIOCRDSENABLENETFILTER (SIOCPROTOPRIVATE + 2)

static int set_transport(int fd, int transport)
{
	return set_option(fd, SOL_RDS, SO_RDS_TRANSPORT, transport);
}

static int transport_of(int fd)
{
	return get_option(fd, SOL_RDS, SO_RDS_TRANSPORT);
}

static int set_tos(int fd, rds_tos_t tos)
{
	return ioctl(fd, SIOCRDSSETTOS, &tos);
}

static int tos_of(int fd)
{
	rds_tos_t tos = 0xff;

	must(ioctl(fd, SIOCRDSGETTOS, &tos));
	return tos;
}

TEST_F(host, unknown_options_are_refused)
{
	static const int set_only[] = {
		RDS_CANCEL_SENT_TO, RDS_GET_MR, RDS_FREE_MR, RDS_GET_MR_FOR_DEST,
		SO_RDS_MSG_RXPATH_LATENCY, RDS6_CONN_RESET, SO_TIMESTAMP_OLD,
	};
	int fd = self->a.fd, value;
	socklen_t len = sizeof(value);

	EXPECT_ERRNO(ENOPROTOOPT, set_option(fd, SOL_RDS, 4, 1));
	EXPECT_ERRNO(ENOPROTOOPT, set_option(fd, SOL_RDS, 9999, 1));
	EXPECT_ERRNO(ENOPROTOOPT, set_option(fd, IPPROTO_IP, RDS_RECVERR, 1));
	EXPECT_ERRNO(ENOPROTOOPT, get_raw(fd, 9999, &value, 4));
	EXPECT_ERRNO(ENOPROTOOPT,
		     getsockopt(fd, IPPROTO_IP, RDS_RECVERR, &value, &len));
	for (size_t i = 0; i < ARRAY_SIZE(set_only); i++) {
		EXPECT_ERRNO(ENOPROTOOPT, get_raw(fd, set_only[i], &value, 4))
			TH_LOG("for option %d", set_only[i]);
	}
	EXPECT_ERRNO(ENOPROTOOPT, set_option(fd, SOL_RDS, RDS_INFO_SOCKETS, 1));
	EXPECT_ERRNO(ENOTTY, ioctl(fd, SIOCRDSENABLENETFILTER, &value));
}

static void expect_a_switch(struct __test_metadata *_metadata, int option)
{
	int fd = sock_unbound(), value = 1;

	EXPECT_ERRNO(EINVAL, set_raw(fd, option, &value, 3));
	EXPECT_ERRNO(EFAULT, set_raw(fd, option, bad_pointer(), 4));
	EXPECT_ERRNO(EINVAL, get_raw(fd, option, &value, 3));
	EXPECT_ERRNO(EFAULT, get_raw(fd, option, bad_pointer(), 4));
	EXPECT_EQ(0, get_option(fd, SOL_RDS, option));
	must(set_option(fd, SOL_RDS, option, 42));
	EXPECT_EQ(1, get_option(fd, SOL_RDS, option));
	must(set_option(fd, SOL_RDS, option, 0));
	EXPECT_EQ(0, get_option(fd, SOL_RDS, option));
}

TEST_F(host, recverr_reads_back_as_0_or_1)
{
	expect_a_switch(_metadata, RDS_RECVERR);
}

TEST_F(host, the_monitor_reads_back_as_0_or_1)
{
	expect_a_switch(_metadata, RDS_CONG_MONITOR);
}

TEST_F(host, the_monitor_takes_a_64_bit_mask)
{
	uint64_t mask = 1ULL << 63;

	must(set_raw(self->a.fd, RDS_CONG_MONITOR, &mask, sizeof(mask)));
	EXPECT_EQ(1, get_option(self->a.fd, SOL_RDS, RDS_CONG_MONITOR));
}

TEST_F(host, the_address_chooses_the_transport)
{
	static const int families[] = { AF_INET, AF_INET6 };
	struct sock a, b;

	for (size_t i = 0; i < ARRAY_SIZE(families); i++) {
		EXPECT_EQ(RDS_TRANS_IB,
			  sock_open(rdma_addr(families[i])).transport);
		EXPECT_EQ(TRANS_LOOPBACK,
			  sock_open(loopback_addr(families[i])).transport);
	}
	open_apart(IPV4, &a, &b);
	EXPECT_EQ(RDS_TRANS_TCP, a.transport);
}

TEST_F(local, the_transport_is_fixed_at_bind)
{
	EXPECT_ERRNO(EOPNOTSUPP, set_transport(self->a.fd, RDS_TRANS_IB));
	EXPECT_ERRNO(EOPNOTSUPP, set_transport(self->a.fd, RDS_TRANS_COUNT));
	EXPECT_EQ(variant->transport, transport_of(self->a.fd));
}

TEST_F(host, a_transport_can_be_chosen_once_before_bind)
{
	int fd = self->unbound;
	short half = RDS_TRANS_IB;

	EXPECT_EQ(RDS_TRANS_NONE, transport_of(fd));
	EXPECT_ERRNO(EINVAL, set_raw(fd, SO_RDS_TRANSPORT, &half, 2));
	EXPECT_ERRNO(EINVAL, get_raw(fd, SO_RDS_TRANSPORT, &half, 2));
	EXPECT_ERRNO(EFAULT, set_raw(fd, SO_RDS_TRANSPORT, bad_pointer(), 4));
	EXPECT_ERRNO(EINVAL, set_transport(fd, -1));
	EXPECT_ERRNO(EINVAL, set_transport(fd, RDS_TRANS_COUNT));
	EXPECT_ERRNO(ENOPROTOOPT, set_transport(fd, RDS_TRANS_GAP));
	must(set_transport(fd, RDS_TRANS_IB));
	EXPECT_EQ(RDS_TRANS_IB, transport_of(fd));
	EXPECT_ERRNO(EOPNOTSUPP, set_transport(fd, RDS_TRANS_IB));
	EXPECT_ERRNO(ENOPROTOOPT,
		     bind_to(fd, host_addr(other_side(), AF_INET)));
	EXPECT_ERRNO(0, bind_to(fd, rdma_addr(AF_INET)));
}

TEST_F(host, tcp_takes_any_address_of_this_host)
{
	int fd = self->unbound;

	must(set_transport(fd, RDS_TRANS_TCP));
	EXPECT_ERRNO(ENOPROTOOPT,
		     bind_to(fd, host_addr(other_side(), AF_INET)));
	EXPECT_ERRNO(ENOPROTOOPT,
		     bind_to(fd, host_addr(other_side(), AF_INET6)));
	EXPECT_ERRNO(0, bind_to(fd, loopback_addr(AF_INET)));
	EXPECT_EQ(RDS_TRANS_TCP, transport_of(fd));
}

TEST_F(host, oracles_number_chooses_the_transport_too)
{
	int fd = self->unbound, option = SO_RDS_TRANSPORT_UEK;

	must(set_option(fd, SOL_RDS, option, RDS_TRANS_TCP));
	EXPECT_EQ(RDS_TRANS_TCP, transport_of(fd));
	EXPECT_EQ(RDS_TRANS_TCP, get_option(fd, SOL_RDS, option));
}

TEST_F(host, a_failed_bind_keeps_the_chosen_transport)
{
	skip_if_stock(this_side(), "could not be unloaded after this");
	must(set_transport(self->unbound, RDS_TRANS_IB));
	EXPECT_ERRNO(EADDRINUSE, bind_to(self->unbound, self->a.name));
	EXPECT_EQ(RDS_TRANS_IB, transport_of(self->unbound));
}

TEST_F(host, transports_share_their_ports_and_reach_each_other)
{
	struct sock tcp = sock_open_on(RDS_TRANS_TCP, rdma_addr(AF_INET));

	EXPECT_ERRNO(EADDRINUSE, bind_to(self->unbound, tcp.name));
	tcp.to = self->a.name;
	self->a.to = tcp.name;
	say(&tcp, "from TCP");
	hear(&self->a, "from TCP");
	say(&self->a, "from RDMA");
	hear(&tcp, "from RDMA");
}

TEST_F(host, the_tos_is_set_once_before_the_first_send)
{
	EXPECT_EQ(0, tos_of(self->a.fd));
	EXPECT_ERRNO(EFAULT, ioctl(self->a.fd, SIOCRDSSETTOS, bad_pointer()));
	EXPECT_ERRNO(EFAULT, ioctl(self->a.fd, SIOCRDSGETTOS, bad_pointer()));
	must(set_tos(self->a.fd, 200));
	EXPECT_EQ(200, tos_of(self->a.fd));
	EXPECT_ERRNO(EINVAL, set_tos(self->a.fd, 4));

	say(&self->b, "across lanes");
	hear(&self->a, "across lanes");
	EXPECT_ERRNO(EINVAL, set_tos(self->b.fd, 4));
}

TEST_F(host, the_first_registration_fixes_the_tos)
{
	struct sock sharer = sock_open(rdma_addr(AF_INET));
	uint64_t pool;

	skip_if_stock(this_side(), "registers ordinary memory only in a send");
	region_get(&self->a, pages(PAGE), PAGE, 0);
	EXPECT_ERRNO(EINVAL, set_tos(self->a.fd, 4));
	pool = pool_add(&self->b, pages(PAGE), PAGE, RDS_ACCESS_ALL);
	must(pool_try_share(&sharer, self->b.fd, pool, &pool));
	EXPECT_ERRNO(EINVAL, set_tos(sharer.fd, 4));
	EXPECT_ERRNO(EINVAL, set_tos(self->b.fd, 4));
	EXPECT_EQ(0, tos_of(self->b.fd));
}

TEST_F(local, only_rdma_sockets_keep_a_tos)
{
	int transport = variant->transport;

	EXPECT_ERRNO(transport == TRANS_LOOPBACK ? ENOTTY : 0,
		     set_tos(self->a.fd, 255));
	EXPECT_EQ(transport == RDS_TRANS_IB ? 255 : 0, tos_of(self->a.fd));
}

TEST_F(host, a_tos_needs_a_transport_but_no_address)
{
	EXPECT_ERRNO(ENOTTY, set_tos(self->unbound, 4));
	EXPECT_EQ(0, tos_of(self->unbound));
	must(set_transport(self->unbound, RDS_TRANS_IB));
	EXPECT_ERRNO(0, set_tos(self->unbound, 4));
	EXPECT_EQ(4, tos_of(self->unbound));
}

TEST_F(apart, a_tos_on_tcp_changes_nothing_and_is_refused_after_a_send)
{
	must(set_tos(self->b.fd, 4));
	must(set_tos(self->b.fd, 8));
	expect_no_trace(&self->b, &self->a);
	EXPECT_EQ(0, tos_of(self->b.fd));
	EXPECT_ERRNO(EINVAL, set_tos(self->b.fd, 4));
}

TEST_F(host, cancel_checks_its_argument)
{
	struct sock unbound = { .fd = self->unbound, .to = self->b.name };
	int fd = self->a.fd, option = RDS_CANCEL_SENT_TO;

	EXPECT_ERRNO(ENOTCONN, cancel_sent(&unbound));
	EXPECT_ERRNO(EINVAL, set_raw(fd, option, &self->a.to, 15));
	EXPECT_ERRNO(EFAULT, set_raw(fd, option, bad_pointer(), 16));
	EXPECT_ERRNO(0, cancel_sent(&self->a));
}

TEST_F(host, only_an_administrator_resets_links)
{
	struct sock a6, b6;

	open_two(RDS_TRANS_IB, AF_INET6, &a6, &b6);
	EXPECT_ERRNO(0, reset_link(&self->a));
	EXPECT_ERRNO(0, reset_link(&a6));
	EXPECT_ERRNO(EINVAL, set_raw(a6.fd, RDS6_CONN_RESET, pages(PAGE),
				     sizeof(struct rds6_reset) - 1));
	EXPECT_ERRNO(EFAULT, set_raw(a6.fd, RDS_CONN_RESET, bad_pointer(),
				     sizeof(struct rds_reset)));
	become_nobody();
	EXPECT_ERRNO(EPERM, reset_link(&self->a));
	EXPECT_ERRNO(EPERM, reset_link(&a6));
}

TEST_HARNESS_MAIN
