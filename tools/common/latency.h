/* SPDX-License-Identifier: GPL-2.0 */
/* A histogram of round trips. Its size is constant, and its percentiles are right to within 1%. */
#ifndef TOOLS_LATENCY_H
#define TOOLS_LATENCY_H

#include <stdint.h>

#define LATENCY_STEP_BITS	6
#define LATENCY_STEPS		(1 << LATENCY_STEP_BITS)
#define LATENCY_OCTAVES		32
#define LATENCY_BUCKETS		(LATENCY_OCTAVES * LATENCY_STEPS)

/* Initialise it to all zeroes. Times are in nanoseconds. */
struct latency {
	uint64_t count;
	uint64_t sum;
	uint64_t min;
	uint64_t max;
	uint64_t buckets[LATENCY_BUCKETS];
};

void latency_record(struct latency *latency, uint64_t time);
void latency_merge(struct latency *total, const struct latency *part);
uint64_t latency_count_below(const struct latency *latency, uint64_t time);
uint64_t latency_percentile(const struct latency *latency, unsigned int permille);
void latency_print(const struct latency *latency);
void latency_print_json(const struct latency *latency);

#endif
