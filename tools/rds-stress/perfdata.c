// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "children.h"
#include "common/inert.h"
#include "common/snapshot.h"
#include "common/socket.h"
#include "options.h"
#include "perfdata.h"

static int info_socket;
static struct snapshot snapshot;
/* The columns are fixed at the heading, even if a transport comes or goes later. */
static struct rds_info_counter *previous;
static size_t columns;

static void read_counters(void)
{
	errno = snapshot_take(&snapshot, info_socket, RDS_INFO_COUNTERS);
	if (errno)
		die("cannot read the RDS counters (%m): run without --show-perfdata");
}

/*
 * Looks the counter up by name, since loading a transport moves the counters that follow its own.
 */
static uint64_t current_value(const struct rds_info_counter *earlier)
{
	struct rds_info_counter counter;

	for (size_t i = 0; i < snapshot.count; i++) {
		snapshot_get(&snapshot, i, &counter, sizeof(counter));
		if (!strncmp((char *)counter.name, (char *)earlier->name,
			     sizeof(counter.name)))
			return counter.value;
	}
	return earlier->value;
}

/* Like the classic heading, this has one name for the two RDMA columns. */
void perfdata_heading(void)
{
	info_socket = socket_open(RDS_VIA_ANY);
	read_counters();
	columns = snapshot.count;
	previous = allocate(columns, sizeof(*previous));
	for (size_t i = 0; i < columns; i++)
		snapshot_get(&snapshot, i, &previous[i], sizeof(*previous));

	printf("::tasks,req_bytes,ack_bytes,rdma_bytes,requests_sent");
	printf(",tx+rx K/s,rdma K/s,tx us/c,rtt us,cpu %%");
	for (size_t i = 0; i < columns; i++)
		inert_fprintf(stdout, ",%.*s", (int)sizeof(previous->name), previous[i].name);
	puts(",user %,system %,idle %,irq %,interrupts/s");
}

static void print_counters(const struct sample *span)
{
	read_counters();
	for (size_t i = 0; i < columns; i++) {
		uint64_t value = current_value(&previous[i]);

		printf(",%.2f",
		       sample_per_second(span, value - previous[i].value));
		previous[i].value = value;
	}
}

void perfdata_row(const struct sample *span)
{
	struct rates rates = sample_rates(span);

	printf("::%u,%u,%u,%u,%" PRIu64 ",%.2f,%.2f,%.2f,%.2f,%.2f,%.2f",
	       children_running(), options.request_size, options.ack_size,
	       options.segment_size, span->counters[REQUESTS_SENT],
	       rates.messages_kib, rates.rdma_in_kib, rates.rdma_out_kib,
	       rates.send_usec, rates.round_trip_usec, rates.cpu_percent);
	print_counters(span);
	for (int i = 0; i < CPU_SHARES; i++)
		printf(",%.2f", sample_cpu_percent(span, i));
	printf(",%.0f\n", sample_per_second(span, span->interrupts));
}
