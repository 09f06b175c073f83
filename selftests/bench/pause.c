// SPDX-License-Identifier: GPL-2.0
/*
 * Measures how long traffic stops after a fault of the second cable, or how long it takes to start
 * over a slow cable. Start it on both hosts with the name of a row in failover.py. Host a prints
 * the milliseconds, or "never" if traffic has not resumed within 8 s. The sockets do not choose a
 * transport, except in the row tcp-contact.
 */
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "kselftest.h"
#include "lib/cable.h"
#include "lib/link.h"
#include "lib/memory.h"
#include "lib/partner.h"

#define GIVE_UP_MS 8000
/* In this time the hosts learn each other's routes. */
#define WARM_UP_MS 1000
#define SLOW_ROUND_TRIP_MS 600
#define ON_BOTH (1 << A | 1 << B)

static const struct fault {
	const char *name;
	enum cable_subnet subnet;
	unsigned int victims;
	void (*strike)(void);
} faults[] = {
	{ "own-port", SAME_SUBNET, 1 << A, cable_port_down },
	{ "far-port", SAME_SUBNET, 1 << B, cable_port_down },
	{ "silence", SAME_SUBNET, ON_BOTH, cable_drop_all },
	{ "rdma-silence", OTHER_SUBNET, ON_BOTH, cable_drop_rdma },
};

/* Shared with the process that makes the round trips. */
struct trips {
	_Atomic uint64_t count;
	_Atomic uint64_t longest_ms;
};

/* Makes round trips for ever. The receive has no time-out, so a pause of any length can be seen. */
static void bounce(const struct sock *sock, struct trips *trips)
{
	set_timeout(sock->fd, SO_RCVTIMEO, 0);
	for (uint64_t last = now_ms();; trips->count++) {
		uint64_t now;

		if (on(A))
			say(sock, "ball");
		hear(sock, "ball");
		if (on(B))
			say(sock, "ball");
		now = now_ms();
		if (now - last > trips->longest_ms)
			trips->longest_ms = now - last;
		last = now;
	}
}

/* Waits for three more round trips, because the next one's messages may predate the fault. */
static void print_pause(const struct trips *trips)
{
	uint64_t goal = trips->count + 3, since = now_ms();

	while (trips->count < goal && now_ms() - since < GIVE_UP_MS)
		sleep_ms(50);
	if (trips->count < goal)
		puts("never");
	else
		printf("%lu\n", trips->longest_ms);
}

static void measure_pause(const struct fault *fault)
{
	struct trips *trips = (void *)shared_pages(PAGE);
	struct sock sock;
	pid_t child;

	cable_begin(fault->subnet);
	sock = cable_open(RDS_TRANS_NONE);
	greet(&sock);
	child = child_start();
	if (!child)
		bounce(&sock, trips);
	sleep_ms(WARM_UP_MS);
	meet();
	trips->longest_ms = 0;
	meet();
	if (fault->victims & 1 << this_side())
		fault->strike();
	meet();
	if (on(A))
		print_pause(trips);
	meet();
	must(kill(child, SIGKILL));
	if (child_result(child) != 128 + SIGKILL)
		fail("the round trips have failed");
	sock_close(&sock);
}

/* Times the first answer from a new peer, which includes ARP. */
static void measure_first_contact(int transport)
{
	struct sock sock;
	uint64_t since;

	cable_begin_delayed(OTHER_SUBNET, SLOW_ROUND_TRIP_MS);
	sock = cable_open(transport);
	since = now_ms();
	if (on(A)) {
		say(&sock, "hello");
		hear(&sock, "hello to you");
		printf("%lu\n", now_ms() - since);
	} else {
		hear(&sock, "hello");
		say(&sock, "hello to you");
	}
	meet();
	sock_close(&sock);
}

static const struct fault *fault_named(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(faults); i++)
		if (!strcmp(faults[i].name, name))
			return &faults[i];
	fail("there is no row %s", name);
}

int main(int argc, char **argv)
{
	if (argc != 2)
		fail("the head of pause.c says how to call it");
	partner_join();
	if (!strcmp(argv[1], "contact"))
		measure_first_contact(RDS_TRANS_NONE);
	else if (!strcmp(argv[1], "tcp-contact"))
		measure_first_contact(RDS_TRANS_TCP);
	else
		measure_pause(fault_named(argv[1]));
	partner_leave();

	/*
	 * Stock can hang or crash when its device is removed. So on stock, exit without undoing
	 * anything. failover.py boots new guests for the next run.
	 */
	fflush(stdout);
	if (is_stock(this_side()))
		_exit(0);
	return 0;
}
