// SPDX-License-Identifier: GPL-2.0
/*
 * A server on a and a client on b both bind by default. The server gets RDMA, but the client's
 * address has no adapter, as in a container, so it gets TCP. The two have never met.
 */
#include "lib/atomic.h"
#include "lib/container.h"
#include "lib/linger.h"
#include "lib/pair.h"
#include "lib/subnet.h"

#define LEN (40 * KIB)

FIXTURE(unequal)
{
	struct sock sock;
};

/* Who opens a TCP stream goes by address. */
FIXTURE_VARIANT(unequal)
{
	enum side lower;
};

FIXTURE_VARIANT_ADD(unequal, server_lower) { A };
FIXTURE_VARIANT_ADD(unequal, client_lower) { B };

static void undo_by(const char *command, long value)
{
	run("%s", command);
}

/* The host answers ARP for it on the cable all the same. */
static void take_on_loopback(union addr addr, union addr server)
{
	char here[INET6_ADDRSTRLEN], there[INET6_ADDRSTRLEN];

	run("ip address add %s/32 dev lo label lo:client", addr_text(addr, here));
	undo_later(undo_by, "ip address flush dev lo label lo:client", 0);
	/* This goes with its source address. */
	run("ip route add %s/32 dev $RDS_IFACE src %s", addr_text(server, there), here);
}

FIXTURE_SETUP(unequal)
{
	union addr server, client;

	pair_begin(_metadata);
	skip_if_any_stock("answers only by the transport of its socket");
	subnet_begin();
	server = subnet_addr(AF_INET, variant->lower == A ? 1 : 2);
	client = subnet_addr(AF_INET, variant->lower == A ? 2 : 1);
	if (on(A)) {
		subnet_take(server);
		wait_for_rdma(server);
	} else {
		take_on_loopback(client, server);
	}
	self->sock = sock_open(on(A) ? server : client);
	self->sock.to = addr_at(on(A) ? client : server, swap(addr_port(self->sock.name)));
	if (over_tcp(&self->sock) != on(B))
		fail("the socket got transport %d", self->sock.transport);
}

FIXTURE_TEARDOWN(unequal)
{
	pair_end(_metadata);
}

static void converse(const struct sock *sock, enum side first)
{
	struct stream stream = stream_on(sock, LEN);

	for (int i = 0; i < 8; i++) {
		if (on(first))
			stream_send(&stream, 1);
		stream_receive(&stream, 1);
		if (!on(first))
			stream_send(&stream, 1);
	}
}

/* The cookie travels in a message, and the other host reads, writes and adds through it. */
static void expect_cookie_to_work(const struct sock *sock, enum side owner)
{
	uint64_t *memory = (void *)pattern_pages(LEN, on(owner) ? 1 : 9), cookie, old;

	if (on(owner)) {
		region_map(sock, memory, LEN, 0);
		for (int i = 0; i < 3; i++)
			hear(sock, "done");
		/* A pattern's first word is its seed. */
		if ((*memory)-- != 3 || !has_pattern(memory, LEN, 2))
			fail("the WRITE and the add left the wrong bytes");
	} else {
		cookie = cookie_receive(sock);
		if (transfer_run(sock, transfer_of(READ, cookie, memory, LEN)) ||
		    !has_pattern(memory, LEN, 1))
			fail("the READ failed");
		if (transfer_run(sock, transfer_of(WRITE, cookie, pattern_pages(LEN, 2), LEN)))
			fail("the WRITE failed");
		if (atomic_run(sock, atomic_add(cookie, &old, 1)) || old != 2)
			fail("the add failed");
	}
	meet();
}

TEST_F(unequal, requests_get_their_replies_and_cookies_work_both_ways)
{
	converse(&self->sock, B);
	expect_cookie_to_work(&self->sock, B);
	expect_cookie_to_work(&self->sock, A);
}

TEST_F(unequal, the_server_can_speak_first_even_with_a_cookie)
{
	expect_cookie_to_work(&self->sock, A);
	expect_cookie_to_work(&self->sock, B);
	converse(&self->sock, A);
}

/* Its reply is queued first, so it would arrive ahead of the other server's, or among them. */
TEST_F(unequal, a_server_that_chose_rdma_sends_nothing_over_tcp)
{
	const struct sock *sock = &self->sock;
	struct sock chosen;

	if (on(A)) {
		chosen = sock_open_on(RDS_TRANS_IB, addr_at(sock->name, 0));
		chosen.to = sock->to;
		tell(addr_port(chosen.name));
		hear(&chosen, "a request");
		say(&chosen, "by RDMA only");
	} else {
		chosen = sock_toward(sock, learn());
		say(&chosen, "a request");
	}
	meet();
	converse(sock, B);
	greet(sock);
	EXPECT_TRUE(has_nothing(sock));
	if (on(A)) {
		EXPECT_EQ(strlen("by RDMA only"), unacknowledged(&chosen));
		sock_abort(&chosen);
	}
}

TEST_HARNESS_MAIN
