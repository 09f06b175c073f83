// SPDX-License-Identifier: GPL-2.0
/*
 * TCP between these modules and a real stock host, where stock's versions differ.
 * From Linux 7.3 it has generation numbers, and a stream for which it has no lane
 * stops it from accepting any other.
 */
#include "lib/pair.h"
#include "lib/report.h"
#include "lib/subnet.h"

/* Longer than our modules wait before they open spare streams. */
#define SPARES_MS 1000

static enum side stock_side(void)
{
	return is_stock(A) ? A : B;
}

static enum side our_side(void)
{
	return is_stock(A) ? B : A;
}

/* Each host takes the address of the subnet with that number. */
static struct sock open_between(int ours, int stock)
{
	union addr here = subnet_addr(AF_INET, on(our_side()) ? ours : stock);
	union addr there = subnet_addr(AF_INET, on(our_side()) ? stock : ours);
	struct sock sock;

	subnet_take(here);
	sock = subnet_open(RDS_TRANS_TCP, here);
	sock.to = addr_at(there, swap(addr_port(sock.name)));
	return sock;
}

static struct sock mixed_link(int ours, int stock)
{
	struct sock sock;

	if (is_stock(A) == is_stock(B))
		skip("needs stock at one end");
	subnet_begin();
	sock = open_between(ours, stock);
	greet(&sock);
	return sock;
}

#define MIXED_FIXTURE(name)						\
	FIXTURE(name) { struct sock sock; };				\
	FIXTURE_VARIANT(name) { int ours, stock; };			\
	FIXTURE_TEARDOWN(name) { pair_end(_metadata); }			\
	FIXTURE_SETUP(name)						\
	{								\
		pair_begin(_metadata);					\
		self->sock = mixed_link(variant->ours, variant->stock);	\
	}

/* These run first: unloading stock 7.3 takes 5 s for each stream that a case has left behind. */
MIXED_FIXTURE(reloaded)
FIXTURE_VARIANT_ADD(reloaded, ours_lower) { 2, 3 };
FIXTURE_VARIANT_ADD(reloaded, ours_higher) { 3, 2 };

MIXED_FIXTURE(mixed)
FIXTURE_VARIANT_ADD(mixed, ours_lower) { 2, 3 };
FIXTURE_VARIANT_ADD(mixed, ours_higher) { 3, 2 };

/* Ending the first link would let the second in too, so the first must last. */
static void expect_room_for_another_peer(const struct sock *first)
{
	uint64_t identity = link_identity(first);
	struct sock second;

	sleep_ms(SPARES_MS * slowness());
	second = open_between(0, 1);
	greet(&second);
	if (link_identity(first) != identity)
		fail("the first link has been replaced");
	greet(first);
}

TEST_F(mixed, stock_accepts_other_peers_after_the_first_contact)
{
	expect_room_for_another_peer(&self->sock);
}

TEST_F(mixed, stock_accepts_other_peers_after_our_restart)
{
	restart(our_side(), &self->sock, "");
	greet(&self->sock);
	expect_room_for_another_peer(&self->sock);
}

/* Stock sends a dial request after each, which crosses our new stream. */
TEST_F(mixed, stock_accepts_other_peers_after_resets)
{
	for (int i = 0; i < 3; i++) {
		break_link(&self->sock);
		greet(&self->sock);
	}
	expect_room_for_another_peer(&self->sock);
}

static void skip_without_generations(void)
{
	if (on(stock_side()) && !has_counter(COUNTER_OF_7_3))
		skip("stock before Linux 7.3 has no generation numbers");
	meet();
}

#define MANY 100

/* What stock does about a restart is to number its messages from 1 again. */
TEST_F(mixed, stock_learns_of_our_restart_and_of_no_reset)
{
	struct sock *sock = &self->sock;

	skip_without_generations();
	for (int i = 0; i < MANY; i++) {
		if (on(stock_side()))
			send_numbered(sock, i, 8);
		else
			receive_numbered(sock, i, 8);
	}
	meet();
	break_link(sock);
	greet(sock);
	greet(sock);
	if (on(stock_side()))
		EXPECT_GT(connection_info(sock)->next_tx_seq, MANY);

	restart(our_side(), sock, "");
	greet(sock);
	if (on(stock_side()))
		wait_until(connection_info(sock)->next_tx_seq < MANY);
	greet(sock);
}

/* The generation belongs to rds.ko. The outage keeps messages away until @sock is bound again. */
static void reload_stock(struct sock *sock)
{
	sock_close(sock);
	module_unload("rds_tcp");
	module_unload("rds_rdma");
	module_unload("rds");
	outage_begin(RDS_TRANS_TCP);
	run("modprobe -a rds_rdma rds_tcp");
	*sock = sock_like(sock);
	outage_end();
}

/* With its pings off stock confirms nothing, so we still have a copy of what it has read. */
TEST_F(reloaded, a_restart_of_stock_is_reported_and_nothing_is_sent_again)
{
	struct sock *sock = &self->sock;

	skip_without_generations();
	if (on(stock_side()))
		sysctl_set("/proc/sys/net/rds/ping_enable", 0);
	meet();
	if (on(our_side())) {
		say(sock, "for the old life");
		monitor_peers(sock, true);
		meet();
		meet();
		say(sock, "for the new life");
		while (!(peer_event(sock).flags & RDS_PEER_RESTARTED))
			;
		monitor_peers(sock, false);
	} else {
		hear(sock, "for the old life");
		meet();
		reload_stock(sock);
		meet();
		hear(sock, "for the new life");
	}
	greet(sock);
}

TEST_HARNESS_MAIN
