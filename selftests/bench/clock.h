/* SPDX-License-Identifier: GPL-2.0 */
/* The time for which this host was busy. If it counts instructions, those are its unit. */
#ifndef BENCH_CLOCK_H
#define BENCH_CLOCK_H

#include <stdio.h>

#include "lib/case.h"

/* In nanoseconds. */
struct cost {
	double elapsed;
	double busy;
};

/* Unlike the process's CPU time, this includes what is left to interrupts and workers. */
static inline struct cost read_clocks(void)
{
	FILE *file = fopen("/proc/timer_list", "r");
	double now = 0, idle = 0, value;
	char line[256];

	if (!file)
		fail("/proc/timer_list: %m");
	while (fgets(line, sizeof(line), file)) {
		if (sscanf(line, "now at %lf", &value) == 1)
			now = value;
		if (sscanf(line, " .idle_sleeptime : %lf", &value) == 1 ||
		    sscanf(line, " .iowait_sleeptime: %lf", &value) == 1)
			idle += value;
	}
	fclose(file);
	if (!now || !idle)
		fail("/proc/timer_list lacks the time or the idle time");
	return (struct cost){ now, now - idle };
}

#endif
