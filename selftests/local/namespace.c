// SPDX-License-Identifier: GPL-2.0
/*
 * Network namespaces share no port, message, congestion, record or link, and
 * each can be deleted while the others go on.
 */
#include <arpa/inet.h>
#include <signal.h>

#include "lib/local.h"

#define SNDBUF "/proc/sys/net/rds/tcp/rds_tcp_sndbuf"
#define RCVBUF "/proc/sys/net/rds/tcp/rds_tcp_rcvbuf"

/* Two pairs with the same names, in different namespaces. The caller is inner. */
FIXTURE(clones)
{
	struct sock outer_a, outer_b;
	struct sock inner_a, inner_b;
};

FIXTURE_VARIANT(clones)
{
	int family;
	bool apart;
};

FIXTURE_VARIANT_ADD(clones, loopback4) { AF_INET, false };
FIXTURE_VARIANT_ADD(clones, loopback6) { AF_INET6, false };
FIXTURE_VARIANT_ADD(clones, apart) { AF_INET, true };

FIXTURE_SETUP(clones)
{
	struct cable copy;

	local_begin(_metadata);
	if (variant->apart) {
		copy = cable_clone(open_apart(IPV4, &self->outer_a, &self->outer_b));
	} else {
		open_two(TRANS_LOOPBACK, variant->family, &self->outer_a,
			 &self->outer_b);
		copy.low.netns = netns_new();
		copy.high.netns = copy.low.netns;
	}
	netns_enter(copy.high.netns);
	self->inner_b = sock_like(&self->outer_b);
	netns_enter(copy.low.netns);
	self->inner_a = sock_like(&self->outer_a);
}

FIXTURE_TEARDOWN(clones)
{
}

TEST_F(clones, messages_stay_where_their_socket_was_made)
{
	say(&self->outer_a, "outer");
	say(&self->inner_a, "inner");
	hear(&self->outer_b, "outer");
	hear(&self->inner_b, "inner");
	expect_no_trace(&self->outer_a, &self->outer_b);
	expect_no_trace(&self->inner_a, &self->inner_b);
}

TEST_F(clones, congestion_stays_inside)
{
	set_receive_limit(&self->inner_b, 4 * KIB);
	send_numbered(&self->inner_a, 1, 16 * KIB);
	ping(&self->inner_a);
	ping(&self->outer_a);
	EXPECT_ERRNO(ENOBUFS, send_bytes(&self->inner_a, "x", 1, MSG_DONTWAIT));
	EXPECT_ERRNO(0, send_bytes(&self->outer_a, "outer", 5, MSG_DONTWAIT));
	hear(&self->outer_b, "outer");
}

TEST_F(clones, a_cookie_is_no_good_to_the_twin)
{
	char *region = pages(PAGE);
	uint64_t cookie = region_get(&self->outer_b, region, PAGE, 0);
	struct transfer put = transfer_of(WRITE, cookie, "!", 1);

	EXPECT_EQ(RDS_RDMA_REMOTE_ERROR, transfer_run(&self->inner_a, put));
	EXPECT_EQ(0, region[0]);
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_run(&self->outer_a, put));
}

TEST_F(clones, records_and_counters_show_nothing_of_the_twin)
{
	say(&self->outer_b, "unread");
	wait_until(!has_nothing(&self->outer_a));
	EXPECT_EQ(0, counter("recv_queued"));
	EXPECT_EQ(0, info_count(RDS6_INFO_RECV_MESSAGES));
	EXPECT_EQ(0, info_count(RDS6_INFO_CONNECTIONS));
	EXPECT_EQ(0, info_count(RDS6_INFO_TCP_SOCKETS));
	/* The socket that asks is listed too. */
	EXPECT_EQ(variant->apart ? 2 : 3, info_count(RDS6_INFO_SOCKETS));
}

TEST_F(apart, a_new_namespace_lists_nothing_of_the_others)
{
	static const int options[] = {
		RDS6_INFO_CONNECTIONS, RDS6_INFO_SEND_MESSAGES,
		RDS6_INFO_RETRANS_MESSAGES, RDS6_INFO_RECV_MESSAGES,
		RDS6_INFO_TCP_SOCKETS, RDS6_INFO_IB_CONNECTIONS,
	};

	say(&self->b, "unread");
	wait_until(!has_nothing(&self->a));
	cable_cut(&self->cable);
	say(&self->a, "unacknowledged");
	netns_new();
	for (size_t i = 0; i < ARRAY_SIZE(options); i++) {
		EXPECT_EQ(0, info_count(options[i]))
			TH_LOG("for option %d", options[i]);
	}
	EXPECT_EQ(1, info_count(RDS6_INFO_SOCKETS));
}

TEST_F(host, a_namespace_without_an_adapter_has_no_rdma_address)
{
	int fd;

	netns_new();
	fd = sock_unbound();
	EXPECT_ERRNO(EADDRNOTAVAIL, bind_to(fd, rdma_addr(AF_INET)));
	EXPECT_ERRNO(0, set_option(fd, SOL_RDS, SO_RDS_TRANSPORT, RDS_TRANS_IB));
	EXPECT_ERRNO(ENOPROTOOPT, bind_to(fd, rdma_addr(AF_INET)));

	/* It is the socket's namespace that counts, not the caller's. */
	EXPECT_ERRNO(0, bind_to(self->unbound, rdma_addr(AF_INET)));
	expect_no_trace(&self->a, &self->b);
}

TEST_F(host, the_rdma_address_gets_tcp_in_another_namespace)
{
	netns_new();
	run("ip address add %s dev lo", inet_ntoa(self->a.name.v4.sin_addr));
	EXPECT_EQ(RDS_TRANS_TCP, sock_open(rdma_addr(AF_INET)).transport);
}

/* Numbered messages both ways between two sockets of this process. */
struct traffic {
	struct stream a, b;
};

#define BURST 16

static struct traffic traffic_between(const struct sock *a, const struct sock *b)
{
	return (struct traffic){ stream_on(a, 4 * KIB), stream_on(b, 4 * KIB) };
}

static void traffic_send(struct traffic *traffic)
{
	stream_send(&traffic->a, BURST);
	stream_send(&traffic->b, BURST);
}

static void traffic_receive(struct traffic *traffic)
{
	stream_receive(&traffic->a, BURST);
	stream_receive(&traffic->b, BURST);
}

TEST_F(cabled, what_the_higher_address_sends_before_the_link_keeps_its_order)
{
	struct stream sent = stream_on(&self->b, 4 * KIB);
	struct stream received = stream_on(&self->a, 4 * KIB);

	set_blocking(&self->b, false);
	stream_send(&sent, BURST);
	set_blocking(&self->b, true);
	stream_send(&sent, BURST);
	stream_receive(&received, 2 * BURST);
	expect_no_trace(&self->b, &self->a);
}

TEST_F(cabled, cookies_work_both_ways)
{
	const struct sock *socks[] = { &self->a, &self->b };

	for (int i = 0; i < 2; i++) {
		char *region = pages(64 * KIB), *copy = pages(64 * KIB);
		uint64_t cookie = share(socks[i], socks[!i], region, 64 * KIB, 0);

		must(transfer_start(socks[!i],
				    transfer_of(WRITE, cookie,
						pattern_pages(64 * KIB, i), 64 * KIB)));
		EXPECT_EQ(RDS_RDMA_SUCCESS,
			  transfer_run(socks[!i],
				       transfer_of(READ, cookie, copy, 64 * KIB)));
		discard(socks[i], 2);
		EXPECT_TRUE(has_pattern(copy, 64 * KIB, i));
	}
}

TEST_F(cabled, a_reset_under_traffic_loses_nothing)
{
	struct traffic traffic = traffic_between(&self->a, &self->b);

	for (uint64_t resets = 1; resets <= 3; resets++) {
		ping(&self->a);
		traffic_send(&traffic);
		must(reset_link(&self->a));
		traffic_receive(&traffic);
		wait_until(counter("conn_reset") == resets);
	}
	expect_no_trace(&self->a, &self->b);
	expect_no_trace(&self->b, &self->a);
}

TEST_F(apart, a_new_buffer_size_resets_this_namespace_only_and_loses_nothing)
{
	struct traffic traffic = traffic_between(&self->a, &self->b);
	struct sock other_a, other_b;
	struct cable other;

	skip_if_stock(this_side(), "loses messages in some resets and not in others");
	other = open_apart(IPV4, &other_a, &other_b);
	ping(&other_a);
	for (uint64_t resets = 1; resets <= 4; resets++) {
		netns_enter(resets % 2 ? self->cable.low.netns :
					 self->cable.high.netns);
		ping(&self->a);
		traffic_send(&traffic);
		write_number(resets <= 2 ? SNDBUF : RCVBUF, 64 * KIB);
		traffic_receive(&traffic);
		wait_until(counter("conn_reset") == resets);
	}
	expect_no_trace(&self->a, &self->b);
	expect_no_trace(&self->b, &self->a);
	netns_enter(other.low.netns);
	EXPECT_EQ(0, counter("conn_reset"));
}

/*
 * doomed --- middle --- neighbour
 *
 * The caller is in the middle. A child has the only hold on the doomed namespace.
 */
FIXTURE(doomed)
{
	struct sock to_doomed, to_neighbour, neighbour;
	int ifindex;
	pid_t child;
};

FIXTURE_VARIANT(doomed)
{
	bool dials;
	bool cut;
	enum addr_kind kind;
};

FIXTURE_VARIANT_ADD(doomed, dialler) { true, false, IPV4 };
FIXTURE_VARIANT_ADD(doomed, listener) { false, false, LINK_LOCAL };
FIXTURE_VARIANT_ADD(doomed, unanswered) { true, true, IPV6 };

static void flood(const struct sock *one, const struct sock *other)
{
	const char *data = pages(PAGE);

	for (;; sleep_ms(1)) {
		send_bytes(one, data, PAGE, MSG_DONTWAIT);
		send_bytes(other, data, PAGE, MSG_DONTWAIT);
		recv(one->fd, NULL, 0, MSG_DONTWAIT);
		recv(other->fd, NULL, 0, MSG_DONTWAIT);
	}
}

FIXTURE_SETUP(doomed)
{
	struct cable cable;
	struct sock inside;
	int middle, doomed;

	local_begin(_metadata);
	middle = open_apart(IPV4, &self->to_neighbour, &self->neighbour).low.netns;
	doomed = netns_new();
	if (variant->dials) {
		cable = cable_between(doomed, middle, variant->kind);
		cable_open_ends(&cable, &inside, &self->to_doomed);
	} else {
		cable = cable_between(middle, doomed, variant->kind);
		cable_open_ends(&cable, &self->to_doomed, &inside);
	}
	self->ifindex = variant->dials ? cable.high.ifindex : cable.low.ifindex;
	stock_await_streams(&cable);
	ping(&inside);
	if (variant->cut)
		cable_cut(&cable);
	say(&inside, "under way");
	netns_enter(middle);
	self->child = child_start();
	if (!self->child)
		flood(&inside, &self->to_doomed);
	sock_close(&inside);
	close(doomed);
}

FIXTURE_TEARDOWN(doomed)
{
}

/* A veth vanishes when the namespace of its other end is destroyed. */
TEST_F(doomed, deleting_one_under_traffic_finishes_and_spares_the_rest)
{
	struct traffic traffic =
		traffic_between(&self->to_neighbour, &self->neighbour);

	traffic_send(&traffic);
	traffic_receive(&traffic);
	ASSERT_TRUE(interface_exists(self->ifindex));
	must(kill(self->child, SIGKILL));
	EXPECT_EQ(128 + SIGKILL, child_result(self->child));

	traffic_send(&traffic);
	stock_never_gives("the namespace back");
	wait_until(!interface_exists(self->ifindex));
	traffic_receive(&traffic);
	expect_no_trace(&self->to_neighbour, &self->neighbour);
	EXPECT_LE(counter("conn_reset"), 1);
	EXPECT_ERRNO(0, cancel_sent(&self->to_doomed));
}

TEST_HARNESS_MAIN
