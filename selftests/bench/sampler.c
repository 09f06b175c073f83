// SPDX-License-Identifier: GPL-2.0
/*
 * sampler NANOSECONDS FIFO
 *
 * Samples the kernel's call stack on CPU 0 every NANOSECONDS, in the background, until a reader
 * opens FIFO. It then writes perf's records there. Unlike perf(1), it starts quickly and sleeps
 * while sampling, so it barely shows in the profile.
 */
#include <linux/perf_event.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "lib/case.h"

/* The size of perf's ring. Once the ring is full, samples are dropped. */
#define BUFFER (32 << 20)

static int start_sampling(unsigned long period)
{
	struct perf_event_attr attr = {
		.size = sizeof(attr),
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = period,
		.sample_type = PERF_SAMPLE_CALLCHAIN,
		.exclude_callchain_user = 1,
	};

	return must(syscall(SYS_perf_event_open, &attr, -1, 0, -1, 0));
}

int main(int argc, char **argv)
{
	struct perf_event_mmap_page *ring;
	FILE *fifo;
	int event;

	if (argc != 3)
		fail("usage: sampler NANOSECONDS FIFO");
	event = start_sampling(strtoul(argv[1], NULL, 0));
	must(daemon(1, 1));
	/* Map the ring after the fork, since a child does not inherit such a mapping. */
	ring = mmap(NULL, getpagesize() + BUFFER, PROT_READ | PROT_WRITE, MAP_SHARED, event, 0);
	fifo = fopen(argv[2], "w");
	if (ring == MAP_FAILED || !fifo)
		fail("cannot map the buffer or open %s: %m", argv[2]);

	must(ioctl(event, PERF_EVENT_IOC_DISABLE, 0));
	fwrite((char *)ring + ring->data_offset, 1, ring->data_head, fifo);
	must(fclose(fifo));
	return 0;
}
