/* SPDX-License-Identifier: GPL-2.0 */
/* The tasks' counters and the host's CPU time, at a moment or over a span. */
#ifndef STRESS_SAMPLE_H
#define STRESS_SAMPLE_H

#include "shared.h"

enum cpu_share { CPU_USER, CPU_SYSTEM, CPU_IDLE, CPU_IRQ, CPU_SHARES };

struct sample {
	uint64_t time;
	uint64_t counters[COUNTERS];
	uint64_t cpu_ticks[CPU_SHARES];
	uint64_t interrupts;
};

/* The figures of one row of output. Data rates are KiB a second. */
struct rates {
	double requests_sent;
	double requests_received;
	double messages_kib;
	double rdma_in_kib;
	double rdma_out_kib;
	double send_usec;
	double round_trip_usec;
	double cpu_percent;	/* -1 without -c */
};

struct sample sample_take(void);
struct sample sample_span(const struct sample *from, const struct sample *to);
double sample_per_second(const struct sample *span, double amount);
double sample_cpu_percent(const struct sample *span, enum cpu_share share);
uint64_t sample_bytes_sent(const struct sample *sample);
uint64_t sample_bytes_received(const struct sample *sample);
struct rates sample_rates(const struct sample *span);

#endif
