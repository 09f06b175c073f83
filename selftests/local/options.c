// SPDX-License-Identifier: GPL-2.0
/* Socket options, ioctls, sysctls and the RDS_INFO records. */
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "lib/local.h"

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
	int fd = self->a.fd, value;

	EXPECT_ERRNO(ENOPROTOOPT, set_option(fd, SOL_RDS, 4, 1));
	EXPECT_ERRNO(ENOPROTOOPT, set_option(fd, SOL_RDS, 9999, 1));
	EXPECT_ERRNO(ENOPROTOOPT, set_option(fd, IPPROTO_IP, RDS_RECVERR, 1));
	EXPECT_ERRNO(ENOPROTOOPT, get_raw(fd, 9999, &value, 4));
	EXPECT_ERRNO(ENOPROTOOPT, get_raw(fd, RDS_GET_MR, &value, 4));
	EXPECT_ERRNO(ENOPROTOOPT, get_raw(fd, RDS_CANCEL_SENT_TO, &value, 4));
	EXPECT_ERRNO(ENOTTY, ioctl(fd, FIONREAD, &value));
	EXPECT_ERRNO(ENOTTY, ioctl(fd, SIOCOUTQ, &value));
}

TEST_F(host, switches_read_back_as_0_or_1)
{
	static const int switches[] = { RDS_RECVERR, RDS_CONG_MONITOR };
	int fd = self->unbound, value = 1;

	for (size_t i = 0; i < ARRAY_SIZE(switches); i++) {
		int option = switches[i];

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
}

TEST_F(host, the_monitor_takes_a_64_bit_mask)
{
	uint64_t mask = 1ULL << 63;

	must(set_raw(self->a.fd, RDS_CONG_MONITOR, &mask, sizeof(mask)));
	EXPECT_EQ(1, get_option(self->a.fd, SOL_RDS, RDS_CONG_MONITOR));
}

TEST_F(host, a_time_stamp_option_of_the_wrong_size_is_a_fault)
{
	uint64_t on = 1;

	EXPECT_ERRNO(EFAULT, set_raw(self->a.fd, SO_TIMESTAMP, &on, 8));
}

TEST_F(local, the_address_chooses_the_transport)
{
	EXPECT_EQ(variant->addr == rdma_addr ? RDS_TRANS_IB : TRANS_LOOPBACK,
		  transport_of(self->a.fd));
	EXPECT_ERRNO(EOPNOTSUPP, set_transport(self->a.fd, RDS_TRANS_IB));
}

TEST_F(host, a_transport_can_be_chosen_once_before_bind)
{
	int fd = self->unbound;
	short half = RDS_TRANS_IB;

	EXPECT_EQ(RDS_TRANS_NONE, transport_of(fd));
	EXPECT_ERRNO(EINVAL, set_raw(fd, SO_RDS_TRANSPORT, &half, 2));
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

TEST_F(host, a_failed_bind_keeps_the_chosen_transport)
{
	skip_if_stock(this_side(), "could not be unloaded after this");
	must(set_transport(self->unbound, RDS_TRANS_IB));
	EXPECT_ERRNO(EADDRINUSE, bind_to(self->unbound, self->a.name));
	EXPECT_EQ(RDS_TRANS_IB, transport_of(self->unbound));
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

TEST_F(host, only_rdma_sockets_have_a_tos)
{
	EXPECT_ERRNO(ENOTTY, set_tos(self->unbound, 4));
	EXPECT_ERRNO(ENOTTY, set_tos(sock_open(loopback_addr(AF_INET)).fd, 4));
	EXPECT_EQ(0, tos_of(self->unbound));
}

TEST_F(host, cancel_checks_its_argument)
{
	struct sock unbound = { .fd = self->unbound, .to = self->b.name };
	int fd = self->a.fd, option = RDS_CANCEL_SENT_TO;

	EXPECT_ERRNO(ENOTCONN, cancel_sent(&unbound));
	EXPECT_ERRNO(EINVAL, set_raw(fd, option, &self->a.to, 15));
	EXPECT_ERRNO(EFAULT, set_raw(fd, option, bad_pointer(), 16));
	EXPECT_ERRNO(0, cancel_sent(&self->a));
	EXPECT_ERRNO(0, set_raw(fd, option, NULL, 0));
}

TEST_F(host, only_an_administrator_resets_links)
{
	become_nobody();
	EXPECT_ERRNO(EPERM, reset_link(&self->a));
}

TEST_F(host, the_sysctls_keep_what_is_written)
{
	static const char * const paths[] = {
		"/proc/sys/net/rds/reconnect_max_delay_ms",
		"/proc/sys/net/rds/reconnect_min_delay_ms",
		"/proc/sys/net/rds/max_unacked_packets",
		"/proc/sys/net/rds/max_unacked_bytes",
	};

	for (size_t i = 0; i < ARRAY_SIZE(paths); i++) {
		sysctl_set(paths[i], 200);
		EXPECT_EQ(200, read_number(paths[i]));
	}
}

TEST_F(host, info_says_how_much_room_it_needs)
{
	int fd = self->unbound, option = RDS_INFO_COUNTERS;
	int size = sizeof(struct rds_info_counter);
	socklen_t needed = 0, len;
	char *buffer;

	become_nobody();
	EXPECT_ERRNO(ENOSPC, getsockopt(fd, SOL_RDS, option, NULL, &needed));
	ASSERT_GT(needed, 0);
	buffer = pages(needed + 1);
	EXPECT_ERRNO(ENOSPC, get_raw(fd, option, buffer, needed - 1));
	len = needed + 1;
	EXPECT_EQ(size, getsockopt(fd, SOL_RDS, option, buffer, &len));
	EXPECT_EQ(needed, len);

	EXPECT_ERRNO(EINVAL, get_raw(fd, option, buffer, -1));
	EXPECT_ERRNO(EAGAIN, get_raw(fd, option, bad_pointer(), needed));
	EXPECT_ERRNO(ENOPROTOOPT,
		     get_raw(fd, RDS_INFO_CONNECTION_STATS, buffer, needed));
}

static bool is_listed(int option, const void *record, size_t size)
{
	const void *records;
	size_t count = info_read(option, size, &records);

	return memmem(records, count * size, record, size);
}

static uint64_t inode_of(int fd)
{
	struct stat status;

	must(fstat(fd, &status));
	return status.st_ino;
}

TEST_F(local, info_lists_sockets)
{
	const struct sock *sock = &self->a;
	struct rds_info_socket v4 = {
		.sndbuf = 30000,
		.rcvbuf = 50000,
		.bound_addr = sock->name.v4.sin_addr.s_addr,
		.connected_addr = sock->to.v4.sin_addr.s_addr,
		.bound_port = sock->name.v4.sin_port,
		.connected_port = sock->to.v4.sin_port,
		.inum = inode_of(sock->fd),
	};
	struct rds6_info_socket v6 = {
		.sndbuf = v4.sndbuf,
		.rcvbuf = v4.rcvbuf,
		.bound_addr = addr_as_ipv6(sock->name),
		.connected_addr = addr_as_ipv6(sock->to),
		.bound_port = v4.bound_port,
		.connected_port = v4.connected_port,
		.inum = v4.inum,
	};

	set_send_limit(sock, v4.sndbuf);
	set_receive_limit(sock, v4.rcvbuf);
	must(connect_to(sock->fd, sock->to));
	EXPECT_EQ(variant->family == AF_INET,
		  is_listed(RDS_INFO_SOCKETS, &v4, sizeof(v4)));
	EXPECT_TRUE(is_listed(RDS6_INFO_SOCKETS, &v6, sizeof(v6)));
	sock_close(&self->a);
	EXPECT_FALSE(is_listed(RDS6_INFO_SOCKETS, &v6, sizeof(v6)));
}

TEST_HARNESS_MAIN
