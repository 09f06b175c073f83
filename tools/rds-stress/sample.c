// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <stdio.h>

#include "children.h"
#include "common/wait.h"
#include "options.h"
#include "sample.h"

static void read_proc_stat(struct sample *sample)
{
	/* user, nice, system, idle, iowait, irq, softirq */
	static const enum cpu_share columns[] = {
		CPU_USER, CPU_USER, CPU_SYSTEM, CPU_IDLE, CPU_IDLE, CPU_IRQ,
		CPU_IRQ,
	};
	FILE *file = fopen("/proc/stat", "r");
	char line[256];
	uint64_t ticks;

	if (!file)
		return;
	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		if (fscanf(file, "%*[cpu ]%" SCNu64, &ticks) == 1)
			sample->cpu_ticks[columns[i]] += ticks;
	}
	while (fgets(line, sizeof(line), file)) {
		if (sscanf(line, "intr %" SCNu64, &sample->interrupts) == 1)
			break;
	}
	fclose(file);
}

struct sample sample_take(void)
{
	struct sample sample = { .time = clock_now() };

	for (int i = 0; i < COUNTERS; i++)
		sample.counters[i] = children_total(i);
	if (options.report_cpu || options.show_perfdata)
		read_proc_stat(&sample);
	return sample;
}

struct sample sample_span(const struct sample *from, const struct sample *to)
{
	struct sample span = {
		.time = to->time - from->time,
		.interrupts = to->interrupts - from->interrupts,
	};

	for (int i = 0; i < COUNTERS; i++)
		span.counters[i] = to->counters[i] - from->counters[i];
	for (int i = 0; i < CPU_SHARES; i++)
		span.cpu_ticks[i] = to->cpu_ticks[i] - from->cpu_ticks[i];
	return span;
}

static double ratio(double amount, double divisor)
{
	return divisor ? amount / divisor : 0;
}

double sample_per_second(const struct sample *span, double amount)
{
	return ratio(amount * SEC, span->time);
}

double sample_cpu_percent(const struct sample *span, enum cpu_share share)
{
	uint64_t total = 0;

	for (int i = 0; i < CPU_SHARES; i++)
		total += span->cpu_ticks[i];
	return ratio(100.0 * span->cpu_ticks[share], total);
}

uint64_t sample_bytes_sent(const struct sample *sample)
{
	return sample->counters[REQUESTS_SENT] * options.request_size +
	       sample->counters[ACKS_SENT] * options.ack_size;
}

uint64_t sample_bytes_received(const struct sample *sample)
{
	return sample->counters[REQUESTS_RECEIVED] * options.request_size +
	       sample->counters[ACKS_RECEIVED] * options.ack_size;
}

static double busy_percent(const struct sample *span)
{
	return sample_cpu_percent(span, CPU_USER) +
	       sample_cpu_percent(span, CPU_SYSTEM) +
	       sample_cpu_percent(span, CPU_IRQ);
}

/* The classic RDMA columns count one segment of each transfer. */
struct rates sample_rates(const struct sample *span)
{
	const uint64_t *n = span->counters;
	double each = sample_per_second(span, 1), kib = each / 1024;
	double segment_kib = kib * options.segment_size;

	return (struct rates){
		.requests_sent = each * n[REQUESTS_SENT],
		.requests_received = each * n[REQUESTS_RECEIVED],
		.messages_kib = kib * (sample_bytes_sent(span) +
				       sample_bytes_received(span)),
		.rdma_in_kib = segment_kib *
			       (n[RDMA_READS] + n[PEER_RDMA_WRITES]),
		.rdma_out_kib = segment_kib *
				(n[RDMA_WRITES] + n[PEER_RDMA_READS]),
		.send_usec = ratio(n[SEND_TIME], n[REQUESTS_SENT]) / USEC,
		.round_trip_usec = ratio(n[ROUND_TRIP_TIME], n[ACKS_RECEIVED]) /
				   USEC,
		.cpu_percent = options.report_cpu ? busy_percent(span) : -1,
	};
}
