// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <sys/time.h>

#include "host.h"
#include "info.h"
#include "stock.h"

#define WHILE_MS 300
#define STREAMS 8

static const char *awaited;

static void give_up(int number)
{
	if (awaited)
		fail("stock never gives %s", awaited);
	fail("stock is still waiting");
}

void stock_deadline(unsigned int ms)
{
	uint64_t us = 1000ULL * ms * slowness();
	struct itimerval timer = { .it_value = { us / 1000000, us % 1000000 } };

	if (!is_stock(this_side()))
		return;
	signal(SIGALRM, give_up);
	must(setitimer(ITIMER_REAL, &timer, NULL));
}

void stock_never_gives(const char *what)
{
	awaited = what;
	stock_deadline(WHILE_MS);
}

unsigned int timeout_unless_stock_ms(void)
{
	return is_stock(this_side()) ? WHILE_MS * slowness() : timeout_ms();
}

static size_t streams_at(const struct cable_end *end)
{
	netns_enter(end->netns);
	return info_count(RDS6_INFO_TCP_SOCKETS);
}

/*
 * Stock opens more streams only for a socket whose port maps to one of them, so each call sends
 * from a new port.
 */
static void ask_for_streams(const struct cable *cable)
{
	struct sock low, high;

	cable_open_ends(cable, &low, &high);
	sock_close(&high);
	must(send_bytes(&low, "", 0, MSG_DONTWAIT));
	sock_close(&low);
}

void stock_await_streams(const struct cable *cable)
{
	if (!is_stock(this_side()))
		return;
	while (streams_at(&cable->high) < STREAMS ||
	       streams_at(&cable->low) < STREAMS) {
		ask_for_streams(cable);
		sleep_ms(5);
	}
	/* Leave time for the congestion map that begins each stream. */
	sleep_ms(10 * slowness());
}
