// SPDX-License-Identifier: GPL-2.0
/* The RDS_INFO records, other than the counters. */
#include <limits.h>
#include <sys/stat.h>

#include "lib/local.h"

#define HEADER_BYTES 48

TEST_F(host, it_says_how_much_room_it_needs)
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
	len = 1;
	EXPECT_ERRNO(ENOSPC, getsockopt(fd, SOL_RDS, option, buffer, &len));
	EXPECT_EQ(needed, len);
}

TEST_F(host, a_bad_buffer_is_refused_and_its_length_left_alone)
{
	int fd = self->unbound, option = RDS_INFO_COUNTERS;
	char *buffer = read_only_pages(16 * KIB);
	socklen_t len = 16 * KIB;

	EXPECT_ERRNO(EINVAL, get_raw(fd, option, buffer, -1));
	EXPECT_ERRNO(EINVAL, get_raw(fd, option, buffer, INT_MAX));
	EXPECT_ERRNO(EAGAIN, get_raw(fd, option, bad_pointer(), len));
	EXPECT_ERRNO(EAGAIN, getsockopt(fd, SOL_RDS, option, buffer, &len));
	EXPECT_EQ(16 * KIB, len);
}

TEST_F(host, every_kind_has_its_record_size_even_with_no_records)
{
	static const struct {
		int ipv4, ipv6, ipv4_size, ipv6_size;
	} kinds[] = {
		{ RDS_INFO_CONNECTIONS, RDS6_INFO_CONNECTIONS, 42, 65 },
		{ RDS_INFO_SEND_MESSAGES, RDS6_INFO_SEND_MESSAGES, 26, 50 },
		{ RDS_INFO_RETRANS_MESSAGES, RDS6_INFO_RETRANS_MESSAGES, 26, 50 },
		{ RDS_INFO_RECV_MESSAGES, RDS6_INFO_RECV_MESSAGES, 26, 50 },
		{ RDS_INFO_TCP_SOCKETS, RDS6_INFO_TCP_SOCKETS, 41, 64 },
		{ RDS_INFO_IB_CONNECTIONS, RDS6_INFO_IB_CONNECTIONS, 68, 92 },
	};
	int fd;

	netns_new();
	fd = sock_unbound();
	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
		EXPECT_EQ(kinds[i].ipv4_size, get_raw(fd, kinds[i].ipv4, NULL, 0))
			TH_LOG("for option %d", kinds[i].ipv4);
		EXPECT_EQ(kinds[i].ipv6_size, get_raw(fd, kinds[i].ipv6, NULL, 0))
			TH_LOG("for option %d", kinds[i].ipv6);
	}
}

TEST_F(host, retired_kinds_and_oracles_paths_are_unknown)
{
	static const int options[] = { 10002, 10009, 10010, 10018, 10020, 10021 };

	for (size_t i = 0; i < ARRAY_SIZE(options); i++)
		EXPECT_ERRNO(ENOPROTOOPT, get_raw(self->unbound, options[i],
						  pages(PAGE), PAGE));
}

static uint64_t inode_of(int fd)
{
	struct stat status;

	must(fstat(fd, &status));
	return status.st_ino;
}

TEST_F(local, sockets_are_listed_until_they_close)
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
		  info_lists(RDS_INFO_SOCKETS, &v4, sizeof(v4)));
	EXPECT_TRUE(info_lists(RDS6_INFO_SOCKETS, &v6, sizeof(v6)));
	sock_close(&self->a);
	EXPECT_FALSE(info_lists(RDS6_INFO_SOCKETS, &v6, sizeof(v6)));
}

TEST_F(host, an_unbound_socket_is_listed_in_the_ipv6_form_only)
{
	int fd = self->unbound;
	struct rds6_info_socket v6 = {
		.sndbuf = get_option(fd, SOL_SOCKET, SO_SNDBUF) / 2,
		.rcvbuf = get_option(fd, SOL_SOCKET, SO_RCVBUF) / 2,
		.inum = inode_of(fd),
	};
	struct rds_info_socket v4 = {
		.sndbuf = v6.sndbuf,
		.rcvbuf = v6.rcvbuf,
		.inum = v6.inum,
	};

	EXPECT_TRUE(info_lists(RDS6_INFO_SOCKETS, &v6, sizeof(v6)));
	EXPECT_FALSE(info_lists(RDS_INFO_SOCKETS, &v4, sizeof(v4)));
}

/* The sequence number of a listed message between @sock and its destination, or -1. */
static int64_t find_message6(int option, const struct sock *sock, size_t len)
{
	struct rds6_info_message wanted = {
		.len = len,
		.laddr = addr_as_ipv6(sock->name),
		.faddr = addr_as_ipv6(sock->to),
		.lport = sock->name.v4.sin_port,
		.fport = sock->to.v4.sin_port,
	};
	const struct rds6_info_message *all;
	size_t count = info_read(option, sizeof(*all), (const void **)&all);

	while (count--) {
		wanted.seq = all[count].seq;
		if (!memcmp(&wanted, &all[count], sizeof(wanted)))
			return wanted.seq;
	}
	return -1;
}

static bool lists_message4(int option, const struct sock *sock, size_t len,
			   uint64_t seq)
{
	struct rds_info_message wanted = {
		.seq = seq,
		.len = len,
		.laddr = sock->name.v4.sin_addr.s_addr,
		.faddr = sock->to.v4.sin_addr.s_addr,
		.lport = sock->name.v4.sin_port,
		.fport = sock->to.v4.sin_port,
	};

	return info_lists(option, &wanted, sizeof(wanted));
}

TEST_F(anywhere, a_message_is_listed_until_it_is_read)
{
	const struct sock *sock = &self->a;
	int64_t seq;

	send_numbered(&self->b, 1, 1234);
	wait_until(!has_nothing(sock));
	seq = find_message6(RDS6_INFO_RECV_MESSAGES, sock, 1234);
	EXPECT_NE(-1, seq);
	EXPECT_EQ(variant->family == AF_INET,
		  lists_message4(RDS_INFO_RECV_MESSAGES, sock, 1234, seq));
	discard(sock, 1);
	EXPECT_EQ(-1, find_message6(RDS6_INFO_RECV_MESSAGES, sock, 1234));
}

TEST_F(stranded, messages_that_wait_for_a_link_are_listed_with_sequence_numbers)
{
	const struct sock *sock = &self->a;
	const struct rds6_info_connection *connection;
	int64_t first;

	EXPECT_EQ(NULL, connection_info(sock));
	say(sock, "1");
	say(sock, "22");
	first = find_message6(RDS6_INFO_SEND_MESSAGES, sock, 1);
	EXPECT_NE(-1, first);
	EXPECT_EQ(first + 1, find_message6(RDS6_INFO_SEND_MESSAGES, sock, 2));
	EXPECT_EQ(-1, find_message6(RDS6_INFO_RETRANS_MESSAGES, sock, 1));

	connection = connection_info(sock);
	ASSERT_NE(NULL, connection);
	EXPECT_EQ(first + 2, connection->next_tx_seq);
	EXPECT_EQ(0, connection->next_rx_seq);
	wait_until(connection_info(sock)->flags ==
		   RDS_INFO_CONNECTION_FLAG_CONNECTING);
}

TEST_F(stranded, numbers_do_not_start_at_1)
{
	say(&self->a, "1");
	EXPECT_GT(find_message6(RDS6_INFO_SEND_MESSAGES, &self->a, 1), 1000);
}

static int64_t leave_unacknowledged(const struct cable *cable,
				    const struct sock *sock)
{
	int64_t seq;

	cable_cut(cable);
	say(sock, "1");
	wait_until((seq = find_message6(RDS6_INFO_RETRANS_MESSAGES, sock, 1)) != -1);
	return seq;
}

TEST_F(apart, a_transmitted_message_is_listed_until_it_is_acknowledged)
{
	const struct sock *sock = &self->a;

	leave_unacknowledged(&self->cable, sock);
	EXPECT_EQ(-1, find_message6(RDS6_INFO_SEND_MESSAGES, sock, 1));
	cable_mend(&self->cable);
	wait_until(find_message6(RDS6_INFO_RETRANS_MESSAGES, sock, 1) == -1);
}

TEST_F(apart, a_transmitted_message_has_its_addresses_in_the_ipv4_form)
{
	int64_t seq = leave_unacknowledged(&self->cable, &self->a);

	EXPECT_TRUE(lists_message4(RDS_INFO_RETRANS_MESSAGES, &self->a, 1, seq));
}

TEST_F(stranded, a_waiting_message_has_its_addresses_in_the_ipv4_form)
{
	int64_t seq;

	say(&self->a, "1");
	seq = find_message6(RDS6_INFO_SEND_MESSAGES, &self->a, 1);
	EXPECT_TRUE(lists_message4(RDS_INFO_SEND_MESSAGES, &self->a, 1, seq));
}

TEST_F(cabled, a_connection_is_listed_with_its_addresses_and_state)
{
	static const char name[TRANSNAMSIZ] = "tcp";
	const struct rds6_info_connection *all;

	ping(&self->a);
	ASSERT_EQ(1, info_read(RDS6_INFO_CONNECTIONS, sizeof(*all),
			       (const void **)&all));
	EXPECT_TRUE(addr_is(self->a.name, all->laddr));
	EXPECT_TRUE(addr_is(self->a.to, all->faddr));
	EXPECT_EQ(0, memcmp(name, all->transport, sizeof(name)));
	EXPECT_NE(0, all->next_rx_seq);
	EXPECT_EQ(variant->kind == IPV4, info_count(RDS_INFO_CONNECTIONS));
	wait_until(connection_info(&self->a)->flags ==
		   RDS_INFO_CONNECTION_FLAG_CONNECTED);
}

TEST_F(host, traffic_within_the_host_needs_no_connection)
{
	netns_new();
	open_two(TRANS_LOOPBACK, AF_INET, &self->a, &self->b);
	expect_no_trace(&self->a, &self->b);
	EXPECT_EQ(0, info_count(RDS6_INFO_CONNECTIONS));
}

/* A stream whose last message TCP has acknowledged, or NULL. */
static const struct rds6_info_tcp_socket *idle_stream(void)
{
	const struct rds6_info_tcp_socket *all;
	size_t count = info_read(RDS6_INFO_TCP_SOCKETS, sizeof(*all),
				 (const void **)&all);

	for (size_t i = 0; i < count; i++)
		if (all[i].last_expected_una != all[i].last_sent_nxt &&
		    all[i].last_expected_una == all[i].last_seen_una)
			return &all[i];
	return NULL;
}

TEST_F(cabled, a_stream_is_listed_with_its_tcp_ports_and_progress)
{
	const struct rds6_info_tcp_socket *stream;

	ping(&self->a);
	wait_until((stream = idle_stream()));
	EXPECT_TRUE(addr_is(self->a.name, stream->local_addr));
	EXPECT_TRUE(addr_is(self->a.to, stream->peer_addr));
	EXPECT_NE(0, stream->local_port);
	EXPECT_EQ(RDS_TCP_PORT, ntohs(stream->peer_port));
	EXPECT_EQ(HEADER_BYTES, stream->hdr_rem);
	EXPECT_EQ(0, stream->data_rem);
	EXPECT_EQ(variant->kind == IPV4, info_count(RDS_INFO_TCP_SOCKETS) > 0);
}

TEST_F(apart, a_link_is_one_stream)
{
	const struct rds_info_tcp_socket *all;

	ASSERT_EQ(1, info_read(RDS_INFO_TCP_SOCKETS, sizeof(*all),
			       (const void **)&all));
	EXPECT_EQ(self->a.name.v4.sin_addr.s_addr, all->local_addr);
	EXPECT_EQ(self->a.to.v4.sin_addr.s_addr, all->peer_addr);
	EXPECT_EQ(RDS_TCP_PORT, ntohs(all->peer_port));
	EXPECT_EQ(HEADER_BYTES, all->hdr_rem);
	EXPECT_EQ(0, all->tos);
}

static struct rds6_info_rdma_connection rdma_link6(const struct sock *sock)
{
	const struct rds6_info_rdma_connection *all;
	size_t count = info_read(RDS6_INFO_IB_CONNECTIONS, sizeof(*all),
				 (const void **)&all);

	for (size_t i = 0; i < count; i++)
		if (addr_is(sock->name, all[i].src_addr) &&
		    addr_is(sock->to, all[i].dst_addr) && all[i].tos == sock->tos)
			return all[i];
	fail("the link is not listed");
}

static bool lists_rdma_link4(const struct rds6_info_rdma_connection *v6)
{
	const struct rds_info_rdma_connection *all;
	size_t count = info_read(RDS_INFO_IB_CONNECTIONS, sizeof(*all),
				 (const void **)&all);
	size_t same = offsetof(typeof(*all), cache_allocs) -
		      offsetof(typeof(*all), src_gid);

	for (size_t i = 0; i < count; i++)
		if (all[i].src_addr == v6->src_addr.s6_addr32[3] &&
		    all[i].dst_addr == v6->dst_addr.s6_addr32[3] &&
		    !memcmp(&all[i].src_gid, &v6->src_gid, same))
			return true;
	return false;
}

/* The only case here that needs the other host, whose kernel answers the ping. */
TEST_F(host, an_rdma_link_is_listed_with_its_gids_and_sizes)
{
	struct rds6_info_rdma_connection link;

	self->a.to = host_addr(other_side(), AF_INET);
	sock_set_tos(&self->a, 255);
	ping(&self->a);
	link = rdma_link6(&self->a);
	EXPECT_FALSE(is_zero(link.src_gid, sizeof(link.src_gid)));
	EXPECT_FALSE(is_zero(link.dst_gid, sizeof(link.dst_gid)));
	EXPECT_NE(0, memcmp(link.src_gid, link.dst_gid, sizeof(link.src_gid)));
	EXPECT_GT(link.max_send_wr, 0);
	EXPECT_GT(link.max_recv_wr, 0);
	EXPECT_GT(link.max_send_sge, 0);
	EXPECT_EQ(MIB / PAGE + 1, link.rdma_mr_size);
	EXPECT_TRUE(lists_rdma_link4(&link));
	EXPECT_NE(NULL, connection_info(&self->a));
}

TEST_HARNESS_MAIN
