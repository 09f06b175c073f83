// SPDX-License-Identifier: GPL-2.0
/* Host b sends to a service on a, whose address then moves to b itself. */
#include "lib/linger.h"
#include "lib/pair.h"
#include "lib/pins.h"
#include "lib/report.h"
#include "lib/subnet.h"

#define CLIENT_PORT 4000
#define SERVICE_PORT 4001
#define QUEUED 8

/* Whoever has the service's address calls this. */
static struct sock start_service(int transport, int family)
{
	struct sock sock = subnet_open(transport, addr_at(subnet_addr(family, 1), SERVICE_PORT));

	sock.to = addr_at(subnet_addr(family, 2), CLIENT_PORT);
	return sock;
}

/* The service's socket on a, and the client's on b. All that b has sent is acknowledged. */
static struct sock serve_from_a(int transport, int family)
{
	struct sock sock;

	skip_if_any_stock("does not follow an address that moves");
	subnet_begin();
	subnet_take(subnet_addr(family, on(A) ? 1 : 2));
	if (on(A)) {
		sock = start_service(transport, family);
		meet();
		hear(&sock, "are you there?");
	} else {
		sock = subnet_open(transport, addr_at(subnet_addr(family, 2), CLIENT_PORT));
		sock.to = addr_at(subnet_addr(family, 1), SERVICE_PORT);
		meet();
		must(send_reported(&sock, "are you there?", 1));
		if (transfer_status(&sock, 1) != RDS_RDMA_SUCCESS)
			fail("the first message was not delivered");
	}
	meet();
	return sock;
}

PAIR_FIXTURE(served, serve_from_a)
FIXTURE_VARIANT_ADD(served, rdma) { RDS_TRANS_IB, AF_INET };
FIXTURE_VARIANT_ADD(served, rdma_ipv6) { RDS_TRANS_IB, AF_INET6 };
FIXTURE_VARIANT_ADD(served, tcp) { RDS_TRANS_TCP, AF_INET };
FIXTURE_VARIANT_ADD(served, tcp_ipv6) { RDS_TRANS_TCP, AF_INET6 };

/* Host b is not told, so its link stays up. */
static void leave_a(const struct sock *sock)
{
	if (on(A))
		subnet_give_up(sock->name);
	meet();
}

/* What b sends after this is queued, and not transmitted. */
static void leave_a_and_lose_the_link(const struct sock *sock)
{
	leave_a(sock);
	if (on(B)) {
		must(reset_link(sock));
		wait_until(!link_is_up(sock));
	}
}

static struct sock come_to_b(const struct sock *client)
{
	subnet_take(client->to);
	return start_service(client->transport, client->to.any.sa_family);
}

TEST_F(served, the_next_message_arrives_at_once_although_the_old_link_is_up)
{
	const struct sock *sock = &self->sock;
	struct sock service;

	leave_a(sock);
	if (on(A))
		return;
	ASSERT_TRUE(link_is_up(sock));
	service = come_to_b(sock);
	say(sock, "still there?");
	set_blocking(&service, false);
	hear(&service, "still there?");
	say(&service, "yes, here");
	hear(sock, "yes, here");
}

TEST_F(served, a_watch_on_its_port_follows_it)
{
	const struct sock *sock = &self->sock;
	struct rds_cmsg_port_event event;

	if (on(B)) {
		must(watch_port(sock, true));
		expect_port(sock, RDS_PORT_STATE_OPEN, 0);
	}
	meet();
	leave_a(sock);
	if (on(A))
		return;
	come_to_b(sock);
	do
		event = port_event(sock);
	while (event.state != RDS_PORT_STATE_OPEN);
}

TEST_F(served, queued_messages_arrive_before_later_ones)
{
	struct stream sent = stream_on(&self->sock, 8 * KIB), received;
	struct sock service;

	leave_a_and_lose_the_link(&self->sock);
	if (on(A))
		return;
	stream_send(&sent, QUEUED);
	service = come_to_b(&self->sock);
	stream_send(&sent, QUEUED);
	received = stream_on(&service, 8 * KIB);
	stream_receive(&received, 2 * QUEUED);
	EXPECT_TRUE(has_nothing(&service));
	wait_until(!unacknowledged(&self->sock));
}

/* No later send prompts their delivery, and the second service is in no hurry to start. */
TEST_F(served, queued_messages_wait_for_their_port_to_be_bound)
{
	const struct sock *sock = &self->sock;
	struct sock service;

	leave_a_and_lose_the_link(sock);
	if (on(A))
		return;
	send_series(sock, QUEUED, KIB);
	must(send_reported(sock, "the last", 2));
	subnet_take(sock->to);
	sleep_ms(300);
	service = start_service(variant->transport, variant->family);
	receive_series(&service, QUEUED, KIB);
	hear(&service, "the last");
	EXPECT_EQ(RDS_RDMA_SUCCESS, transfer_status(sock, 2));
}

/* A client that sends steadily is bound to send in that moment. */
TEST_F(served, a_send_before_the_bind_costs_no_queued_message)
{
	struct stream sent = stream_on(&self->sock, 8 * KIB), received;
	struct sock service;

	leave_a_and_lose_the_link(&self->sock);
	if (on(A))
		return;
	stream_send(&sent, QUEUED);
	subnet_take(self->sock.to);
	stream_send(&sent, 1);
	service = start_service(variant->transport, variant->family);
	stream_send(&sent, 1);
	received = stream_on(&service, 8 * KIB);
	stream_receive(&received, QUEUED + 2);
}

TEST_F(served, the_messages_of_a_closed_socket_follow_too)
{
	struct sock *sock = &self->sock;
	struct sock service;

	leave_a_and_lose_the_link(sock);
	if (on(A))
		return;
	send_series(sock, QUEUED, KIB);
	sock_close(sock);
	service = come_to_b(sock);
	receive_series(&service, QUEUED, KIB);
}

static void remove_filters(const char *name, long value)
{
	run("tc filter del dev %s ingress", getenv("RDS_IFACE"));
}

/* Unlike outage_begin(), this covers IPv6, and lasts until the case ends. */
static void stop_hearing(union addr addr)
{
	bool ipv4 = addr.any.sa_family == AF_INET;
	char text[INET6_ADDRSTRLEN];

	undo_later(remove_filters, NULL, 0);
	run("tc filter add dev %s ingress protocol %s u32 match %s src %s action drop",
	    getenv("RDS_IFACE"), ipv4 ? "ip" : "ipv6", ipv4 ? "ip" : "ip6", addr_text(addr, text));
}

TEST_F(served, what_the_old_host_got_is_not_delivered_again)
{
	const struct sock *sock = &self->sock;
	struct sock service;

	if (on(A)) {
		hear(sock, "its ack is lost");
		leave_a(sock);
		return;
	}
	stop_hearing(sock->to);
	must(send_reported(sock, "its ack is lost", 2));
	leave_a(sock);
	service = come_to_b(sock);
	say(sock, "for the new host");
	hear(&service, "for the new host");
	EXPECT_EQ(RDS_RDMA_DROPPED, transfer_status(sock, 2));
	EXPECT_TRUE(has_nothing(&service));
}

/* Its key is the old host's, and could mean anything on this one. */
TEST_F(served, a_queued_transfer_is_dropped_with_its_message)
{
	const struct sock *sock = &self->sock;
	uint64_t cookie = swap(on(A) ? region_get(sock, pages(PAGE), PAGE, 0) : 0);
	struct sock service;
	long pinned;

	leave_a_and_lose_the_link(sock);
	if (on(A))
		return;
	pin_cache_off();
	pinned = pinned_pages();
	say(sock, "before");
	must(transfer_start(sock, transfer_of(WRITE | RDS_RDMA_NOTIFY_ME, cookie,
					      pattern_pages(PAGE, 1), PAGE)));
	say(sock, "after");
	service = come_to_b(sock);
	hear(&service, "before");
	hear(&service, "after");
	EXPECT_EQ(RDS_RDMA_DROPPED, transfer_status(sock, 0));
	wait_until(pinned_pages() == pinned);
}

/* The first service has kept its socket. */
static void return_to_a(const struct sock *sock)
{
	if (on(B))
		subnet_give_up(sock->to);
	meet();
	if (on(A))
		subnet_take(sock->name);
	meet();
}

TEST_F(served, the_address_can_move_away_again)
{
	struct sock *sock = &self->sock;
	struct sock service = {};

	leave_a_and_lose_the_link(sock);
	if (on(B)) {
		say(sock, "queued for b");
		service = come_to_b(sock);
		say(sock, "sent to b");
		hear(&service, "queued for b");
		hear(&service, "sent to b");
	}
	return_to_a(sock);
	if (on(A)) {
		hear(sock, "for a again");
	} else {
		say(sock, "for a again");
		EXPECT_TRUE(has_nothing(&service));
	}
	greet(sock);
}

TEST_F(served, messages_that_found_no_port_here_move_on_with_the_address)
{
	struct sock *sock = &self->sock;

	leave_a_and_lose_the_link(sock);
	if (on(B)) {
		send_series(sock, QUEUED, KIB);
		subnet_take(sock->to);
		sleep_ms(300);
	}
	return_to_a(sock);
	if (on(A))
		receive_series(sock, QUEUED, KIB);
	greet(sock);
}

TEST_HARNESS_MAIN
