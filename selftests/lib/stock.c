// SPDX-License-Identifier: GPL-2.0
#include <signal.h>
#include <sys/time.h>

#include "case.h"
#include "host.h"
#include "stock.h"

#define WHILE_MS 400

static void give_up(int number)
{
	fail("stock is still waiting");
}

void stock_waits_in_vain(void)
{
	unsigned int ms = WHILE_MS * slowness();
	struct itimerval timer = { .it_value = { ms / 1000, ms % 1000 * 1000 } };

	if (!is_stock(this_side()))
		return;
	signal(SIGALRM, give_up);
	must(setitimer(ITIMER_REAL, &timer, NULL));
}
