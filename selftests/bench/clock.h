/* SPDX-License-Identifier: GPL-2.0 */
/* Reads this host's busy time. Under QEMU's -icount, each nanosecond is one instruction. */
#ifndef BENCH_CLOCK_H
#define BENCH_CLOCK_H

#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "lib/case.h"

/* Both times are in nanoseconds. */
struct cost {
	double elapsed;
	double busy;
};

/*
 * Unlike the process's CPU time, the busy time includes interrupts and kernel workers. Idle time is
 * known only in ticks, so a measurement during which the CPU idles should last for many ticks.
 */
static inline struct cost read_clocks(void)
{
	FILE *file = fopen("/proc/stat", "r");
	double now, idle, iowait;
	struct timespec time;

	if (!file || fscanf(file, "cpu %*s %*s %*s %lf %lf", &idle, &iowait) != 2)
		fail("cannot read the idle time from /proc/stat");
	fclose(file);
	must(clock_gettime(CLOCK_MONOTONIC, &time));
	now = time.tv_sec * 1e9 + time.tv_nsec;
	return (struct cost){ now, now - (idle + iowait) * 1e9 / sysconf(_SC_CLK_TCK) };
}

#endif
