// SPDX-License-Identifier: GPL-2.0
/* Links and the network misbehave under load, and nothing is lost, repeated or damaged. */
#include <stdlib.h>

#include "lib/pair.h"
#include "lib/recovery.h"
#include "lib/starve.h"

#define SEED 20261225
#define RESETS 5
#define RECONNECTS asked_for("RDS_RECONNECTS", scaled(50))
#define STARVED_FAILURES 15
#define STARVED_PERCENT 10

/* Each host runs @disturb in a child, and the load lasts until both have ended. */
static void weather(const struct sock *sock, void (*disturb)(const struct sock *sock))
{
	long pinned = pinned_pages();
	struct load load = load_begin(sock);
	pid_t child = child_start();
	bool calm = false;

	if (!child) {
		disturb(sock);
		_exit(0);
	}
	do {
		load_round(&load);
		calm = calm || child_has_finished(child);
	} while (!(swap(calm) && calm));
	load_end(&load);
	load_release(&load);
	expect_all_returned(pinned);
}

static void reset_at_random(const struct sock *sock)
{
	uint64_t resets = counter("conn_reset");

	if (is_stock(this_side()))
		return;
	srandom(SEED + this_side());
	for (int i = 0; i < RESETS; i++) {
		sleep_ms(50 + random() % 451);
		must(reset_link(sock));
	}
	wait_until(counter("conn_reset") > resets);
}

TEST_F(linked, both_hosts_reset_the_link_at_random)
{
	weather(&self->sock, reset_at_random);
}

/* The two race, so resets also hit links that are half made, and requests cross. */
static void reset_once_it_is_up(const struct sock *sock)
{
	for (unsigned int i = 0; i < RECONNECTS / 2; i++) {
		wait_until(link_is_up(sock));
		must(reset_link(sock));
		sleep_ms(i % 4);
	}
}

TEST_F_TIMEOUT(extended, a_link_that_is_reset_as_soon_as_it_is_up_always_comes_back,
	       TEST_TIMEOUT_DEFAULT + RECONNECTS * slowness())
{
	weather(&self->sock, reset_once_it_is_up);
	if (over_tcp(&self->sock))
		wait_until(count_streams(&self->sock) == 1);
}

static void reset_while_workers_starve(const struct sock *sock)
{
	for (unsigned int failures = 0; failures < STARVED_FAILURES;) {
		wait_until(link_is_up(sock));
		workers_starve(STARVED_PERCENT);
		must(reset_link(sock));
		sleep_ms(1000);
		failures += workers_feed();
	}
}

TEST_F(extended, allocations_fail_while_links_are_made_and_used)
{
	workers_prepare();
	weather(&self->sock, reset_while_workers_starve);
}

#define OUTAGE_MS 8000
#define RECOVERY_MS 2000

/* It outlasts both links, and so the attempts to replace them. */
TEST_F(on_rdma, traffic_flows_again_soon_after_a_long_outage)
{
	struct sock socks[] = { self->sock, pair_link(RDS_TRANS_TCP, AF_INET) };
	struct sock last[ARRAY_SIZE(socks)];
	struct load loads[ARRAY_SIZE(socks)];
	long pinned = pinned_pages();
	uint64_t took;

	for (size_t i = 0; i < ARRAY_SIZE(socks); i++) {
		last[i] = pair_open_beside(&socks[i]);
		loads[i] = load_begin(&socks[i]);
		outage_begin(socks[i].transport);
	}
	meet();
	for (size_t i = 0; i < ARRAY_SIZE(socks); i++) {
		load_launch(&loads[i]);
		say(&last[i], "behind the load");
	}
	sleep_ms(OUTAGE_MS);
	for (size_t i = 0; i < ARRAY_SIZE(socks); i++)
		outage_end();
	meet();
	took = now_ms();
	for (size_t i = 0; i < ARRAY_SIZE(socks); i++)
		hear(&last[i], "behind the load");
	took = now_ms() - took;
	TH_LOG("both transports delivered after %lu ms", took);
	if (!is_stock(A) && !is_stock(B))
		EXPECT_LT(took, RECOVERY_MS * slowness());
	for (size_t i = 0; i < ARRAY_SIZE(socks); i++) {
		load_land(&loads[i]);
		load_end(&loads[i]);
		load_release(&loads[i]);
	}
	expect_all_returned(pinned);
}

/* Soft-RoCE waits 0.54 s after some losses, so this is few rounds, but a thousand packets. */
#define IMPAIRED_ROUNDS 12
/* Soft-RoCE prints a warning if a late ack splits the packets of a READ. This is one packet. */
#define IMPAIRED_READ_SIZE KIB

TEST_F(on_rdma, packets_are_lost_doubled_and_overtaken)
{
	struct sock tcp = pair_link(RDS_TRANS_TCP, AF_INET);
	long pinned = pinned_pages();
	struct load loads[2];

	network_impair("delay 2ms loss 1% duplicate 2% reorder 5%");
	greet(&self->sock);
	loads[0] = load_begin(&self->sock);
	loads[0].read_size = IMPAIRED_READ_SIZE;
	loads[1] = load_begin(&tcp);
	for (int round = 0; round < IMPAIRED_ROUNDS; round++)
		for (size_t i = 0; i < ARRAY_SIZE(loads); i++)
			load_round(&loads[i]);
	for (size_t i = 0; i < ARRAY_SIZE(loads); i++) {
		load_end(&loads[i]);
		load_release(&loads[i]);
	}
	expect_all_returned(pinned);
}

TEST_HARNESS_MAIN
