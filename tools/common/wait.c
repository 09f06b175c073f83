// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <time.h>

#include "common/util.h"
#include "common/wait.h"

/* A signal that lands just before ppoll() is noticed within this time. */
#define LONGEST_SLEEP	(250 * MSEC)
/* Signals within this time count as one, since timeout(1) signals its child and then its group. */
#define INTERRUPT_ECHO	(200 * MSEC)

static atomic_uint interrupts;

uint64_t clock_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * SEC + now.tv_nsec;
}

/* A timeout of 0 never passes. */
uint64_t deadline_after(uint64_t timeout)
{
	return timeout ? clock_now() + timeout : NEVER;
}

static void count_interrupt(int signal)
{
	static uint64_t quiet_until;
	uint64_t now = clock_now();

	(void)signal;
	if (now >= quiet_until)
		interrupts++;
	quiet_until = now + INTERRUPT_ECHO;
}

void interrupts_catch(void)
{
	struct sigaction action = {
		.sa_handler = count_interrupt,
		.sa_flags = SA_RESTART,
	};

	sigfillset(&action.sa_mask);
	sigaction(SIGINT, &action, NULL);
	sigaction(SIGTERM, &action, NULL);
}

unsigned int interrupts_seen(void)
{
	return interrupts;
}

/*
 * Returns false at the deadline, or on an interrupt that came during the call.
 * The descriptors are polled at least once.
 */
bool wait_for_any(struct pollfd *fds, unsigned int count, uint64_t deadline)
{
	unsigned int earlier = interrupts_seen();
	uint64_t now = clock_now();

	do {
		uint64_t left = deadline > now ? deadline - now : 0;
		struct timespec nap = { .tv_nsec = MIN(left, LONGEST_SLEEP) };
		int ready = ppoll(fds, count, &nap, NULL);

		if (ready > 0)
			return true;
		if (ready < 0 && errno != EINTR)
			die("poll: %m");
		now = clock_now();
	} while (now < deadline && interrupts_seen() == earlier);
	return false;
}

bool wait_for(int fd, short events, uint64_t deadline)
{
	struct pollfd pollfd = { .fd = fd, .events = events };

	return wait_for_any(&pollfd, 1, deadline);
}

void sleep_until(uint64_t deadline)
{
	wait_for_any(NULL, 0, deadline);
}
