// SPDX-License-Identifier: GPL-2.0
/* Links come, go and cross, and the messages on them never notice. */
#include "lib/pair.h"

/* Stock takes a second to drop a link, now or when its peer restarts. */
static unsigned int links_to_try(unsigned int count)
{
	return is_stock(A) || is_stock(B) ? 2 : scaled(count);
}

TEST_F(pair, a_reset_loses_and_repeats_nothing)
{
	struct stream stream = stream_on(&self->sock, 20 * KIB);

	set_send_limit(&self->sock, MIB);
	for (unsigned int round = 0; round < links_to_try(8); round++) {
		greet(&self->sock);
		stream_send(&stream, 20);
		break_link(&self->sock);
		stream_send(&stream, 5);
		stream_receive(&stream, 25);
	}
	greet(&self->sock);
}

TEST_F(linked, a_large_message_cut_short_is_sent_again)
{
	set_send_limit(&self->sock, MIB);
	if (on(A))
		send_numbered(&self->sock, 1, MIB);
	break_link(&self->sock);
	if (on(B))
		receive_numbered(&self->sock, 1, MIB);
	greet(&self->sock);
}

TEST_F(linked, both_hosts_reset_at_once)
{
	struct stream stream = stream_on(&self->sock, KIB);

	skip_if_any_stock("cannot reset a link");
	for (unsigned int round = 0; round < scaled(8); round++) {
		stream_send(&stream, 20);
		meet();
		must(reset_link(&self->sock));
		stream_receive(&stream, 20);
	}
	greet(&self->sock);
}

TEST_F(fresh, the_higher_address_can_dial_first)
{
	EXPECT_FALSE(link_is_up(&self->sock));
	meet();
	if (on(B))
		say(&self->sock, "first");
	else
		hear(&self->sock, "first");
	greet(&self->sock);
	EXPECT_TRUE(link_is_up(&self->sock));
}

/* Returns whether either host saw the requests cross. */
static bool dial_each_other(void)
{
	struct sock sock = pair_open_lane(AF_INET, fresh_lane());
	struct stream stream = stream_on(&sock, KIB);
	uint64_t raced = counter("ib_connect_raced");

	meet();
	stream_exchange(&stream, 5);
	greet(&sock);
	raced = counter("ib_connect_raced") - raced;
	return raced + swap(raced);
}

TEST_F(on_rdma, connection_requests_may_cross)
{
	unsigned int crossed = 0;

	/* Whether they cross is up to the scheduler, so give it many tries. */
	for (int round = 0; round < 40 && crossed < links_to_try(8); round++)
		crossed += dial_each_other();
	EXPECT_GT(crossed, 0);
}

TEST_F(fresh, both_hosts_can_dial_at_once)
{
	struct stream stream = stream_on(&self->sock, KIB);

	meet();
	stream_exchange(&stream, 5);
	greet(&self->sock);
}

TEST_F(on_rdma, each_tos_is_a_lane_with_its_own_sequence_numbers)
{
	struct sock lane = pair_open_lane(AF_INET, fresh_lane());
	struct stream stream = stream_on(&lane, KIB);
	uint64_t next_on_usual, next_on_lane;

	greet(&lane);
	next_on_usual = connection_info(&self->sock)->next_tx_seq;
	next_on_lane = connection_info(&lane)->next_tx_seq;
	stream_exchange(&stream, 10);
	EXPECT_EQ(next_on_usual, connection_info(&self->sock)->next_tx_seq);
	EXPECT_EQ(next_on_lane + 10, connection_info(&lane)->next_tx_seq);
	EXPECT_EQ(swap(connection_info(&lane)->next_tx_seq),
		  connection_info(&lane)->next_rx_seq);
}

TEST_F(on_rdma, a_socket_hears_every_lane)
{
	struct sock ipv4 = pair_open_lane(AF_INET, on(A) ? 255 : 0);
	struct sock ipv6 = pair_open_lane(AF_INET6, on(A) ? 255 : 0);

	greet(&ipv4);
	greet(&ipv6);
}

TEST_F(on_tcp, a_socket_hears_both_transports)
{
	struct sock sock = pair_open(on(A) ? RDS_TRANS_TCP : RDS_TRANS_IB, AF_INET);

	greet(&sock);
}

TEST_F(on_tcp, ours_keeps_one_stream_to_a_peer)
{
	if (is_stock(A) && is_stock(B))
		skip("stock opens eight streams to stock");
	for (int i = 0; i < 8; i++)
		pair_link(RDS_TRANS_TCP, AF_INET);
	EXPECT_EQ(1, count_streams(&self->sock));
}

/* In the RDS6 form, IPv4 links are listed too. */
TEST_F(pair, info_lists_the_link)
{
	const char *transport = over_tcp(&self->sock) ? "tcp" : "infiniband";
	struct in6_addr here = addr_as_ipv6(self->sock.name);
	struct in6_addr there = addr_as_ipv6(self->sock.to);
	const struct rds6_info_connection *links;
	size_t count, up = 0;

	count = info_read(RDS6_INFO_CONNECTIONS, sizeof(*links),
			  (const void **)&links);
	for (size_t i = 0; i < count; i++)
		up += !memcmp(&links[i].laddr, &here, sizeof(here)) &&
		      !memcmp(&links[i].faddr, &there, sizeof(there)) &&
		      !strcmp((const char *)links[i].transport, transport) &&
		      links[i].flags & RDS_INFO_CONNECTION_FLAG_CONNECTED;
	EXPECT_GT(up, 0);
}

TEST_HARNESS_MAIN
