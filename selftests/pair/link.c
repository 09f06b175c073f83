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

TEST_F(fresh, the_higher_address_can_call_first)
{
	EXPECT_FALSE(lane_is_up(self->sock.tos));
	meet();
	if (on(B))
		say(&self->sock, "first");
	else
		hear(&self->sock, "first");
	greet(&self->sock);
	EXPECT_TRUE(lane_is_up(self->sock.tos));
}

/* Returns whether either host saw the requests cross. */
static bool call_each_other(void)
{
	struct sock sock = pair_open(AF_INET, fresh_lane());
	struct stream stream = stream_on(&sock, KIB);
	uint64_t raced = counter("ib_connect_raced");

	meet();
	stream_exchange(&stream, 5);
	greet(&sock);
	raced = counter("ib_connect_raced") - raced;
	return raced + swap(raced);
}

TEST_F(linked, connection_requests_may_cross)
{
	unsigned int crossed = 0;

	/* Whether they cross is up to the scheduler, so give it many tries. */
	for (int round = 0; round < 40 && crossed < links_to_try(8); round++)
		crossed += call_each_other();
	EXPECT_GT(crossed, 0);
}

TEST_F(fresh, each_tos_is_a_lane_with_its_own_numbers)
{
	struct sock usual = pair_open(AF_INET, 0);
	struct stream stream = stream_on(&self->sock, KIB);
	uint64_t next_on_usual, next_on_fresh;

	greet(&usual);
	greet(&self->sock);
	next_on_usual = lane_info(0)->next_tx_seq;
	next_on_fresh = lane_info(self->sock.tos)->next_tx_seq;
	stream_exchange(&stream, 10);
	EXPECT_EQ(next_on_usual, lane_info(0)->next_tx_seq);
	EXPECT_EQ(next_on_fresh + 10, lane_info(self->sock.tos)->next_tx_seq);
	EXPECT_EQ(swap(lane_info(self->sock.tos)->next_tx_seq),
		  lane_info(self->sock.tos)->next_rx_seq);
	EXPECT_STREQ("infiniband", (const char *)lane_info(0)->transport);
}

TEST_F(pair, a_socket_hears_every_lane)
{
	struct sock sock = pair_open(variant->family, on(A) ? 255 : 0);

	greet(&sock);
}

/* In the RDS6 form, IPv4 links are listed too. */
TEST_F(pair, info_lists_the_link)
{
	struct in6_addr here = addr_as_ipv6(self->sock.name);
	struct in6_addr there = addr_as_ipv6(self->sock.to);
	const struct rds6_info_connection *links;
	size_t count, up = 0;

	count = info_read(RDS6_INFO_CONNECTIONS, sizeof(*links),
			  (const void **)&links);
	for (size_t i = 0; i < count; i++)
		up += !memcmp(&links[i].laddr, &here, sizeof(here)) &&
		      !memcmp(&links[i].faddr, &there, sizeof(there)) &&
		      links[i].flags & RDS_INFO_CONNECTION_FLAG_CONNECTED;
	EXPECT_GT(up, 0);
}

TEST_HARNESS_MAIN
