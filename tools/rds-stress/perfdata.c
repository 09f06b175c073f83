// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/socket.h"
#include "crew.h"
#include "options.h"
#include "perfdata.h"

static int info_socket;
static struct rds_info_counter *previous;
/* Fixed at the heading, even if a transport with more is loaded later. */
static size_t columns;

static struct rds_info_counter *read_counters(size_t *count)
{
	struct rds_info_counter *counters = NULL;
	socklen_t size = 0;

	while (getsockopt(info_socket, SOL_RDS, RDS_INFO_COUNTERS, counters,
			  &size) < 0) {
		if (errno != ENOSPC)
			die("cannot read the RDS counters (%m): run without --show-perfdata");
		free(counters);
		counters = allocate(1, size);
	}
	*count = size / sizeof(*counters);
	return counters;
}

/* Like the classic heading, this has one name for the two RDMA columns. */
void perfdata_heading(void)
{
	info_socket = rds_socket();
	previous = read_counters(&columns);

	printf("::tasks,req_bytes,ack_bytes,rdma_bytes,requests_sent");
	printf(",tx+rx K/s,rdma K/s,tx us/c,rtt us,cpu %%");
	for (size_t i = 0; i < columns; i++)
		printf(",%.*s", (int)sizeof(previous->name), previous[i].name);
	puts(",user %,system %,idle %,irq %,interrupts/s");
}

static void print_counters(const struct sample *span)
{
	size_t count;
	struct rds_info_counter *current = read_counters(&count);

	for (size_t i = 0; i < columns; i++) {
		uint64_t value = i < count ? current[i].value :
					     previous[i].value;

		printf(",%.2f",
		       sample_per_second(span, value - previous[i].value));
		previous[i].value = value;
	}
	free(current);
}

void perfdata_row(const struct sample *span)
{
	struct rates rates = sample_rates(span);

	printf("::%u,%u,%u,%u,%" PRIu64 ",%.2f,%.2f,%.2f,%.2f,%.2f,%.2f",
	       crew_running(), options.request_size, options.ack_size,
	       options.segment_size, span->counters[REQUESTS_SENT],
	       rates.messages_kib, rates.rdma_in_kib, rates.rdma_out_kib,
	       rates.send_usec, rates.round_trip_usec, rates.cpu_percent);
	print_counters(span);
	for (int i = 0; i < CPU_SHARES; i++)
		printf(",%.2f", sample_cpu_percent(span, i));
	printf(",%.0f\n", sample_per_second(span, span->interrupts));
}
