// SPDX-License-Identifier: GPL-2.0
/* Links and the network misbehave under load, and nothing is lost, repeated or damaged. */
#include <stdlib.h>

#include "lib/load.h"
#include "lib/pair.h"

#define SEED 20261225
#define RESETS 5
#define RECONNECTS 50

/* Each host runs @disturb in a child, and the load lasts until both have ended. */
static void weather(const struct sock *sock, void (*disturb)(const struct sock *sock))
{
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
	for (unsigned int i = 0; i < scaled(RECONNECTS) / 2; i++) {
		wait_until(link_is_up(sock));
		must(reset_link(sock));
		sleep_ms(i % 4);
	}
}

TEST_F(extended, a_link_that_is_reset_as_soon_as_it_is_up_always_comes_back)
{
	weather(&self->sock, reset_once_it_is_up);
	if (over_tcp(&self->sock))
		wait_until(count_streams(&self->sock) == 1);
}

/* Soft-RoCE waits 0.54 s after some losses, so this is few rounds, but a thousand packets. */
#define SPOILT_ROUNDS 12

TEST_F(on_rdma, packets_are_lost_doubled_and_overtaken)
{
	struct sock tcp = pair_link(RDS_TRANS_TCP, AF_INET);
	struct load loads[2];

	skip_if_any_stock("may never recover from it");
	network_spoil("delay 2ms loss 1% duplicate 2% reorder 5%");
	greet(&self->sock);
	loads[0] = load_begin(&self->sock);
	loads[1] = load_begin(&tcp);
	for (int round = 0; round < SPOILT_ROUNDS; round++)
		for (size_t i = 0; i < ARRAY_SIZE(loads); i++)
			load_round(&loads[i]);
	for (size_t i = 0; i < ARRAY_SIZE(loads); i++)
		load_end(&loads[i]);
}

TEST_HARNESS_MAIN
