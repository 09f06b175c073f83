// SPDX-License-Identifier: GPL-2.0
/*
 * Each power of two is cut into LATENCY_STEPS equal buckets. The unit is a
 * binary fraction of a microsecond, so that 1, 2, 4 ... microseconds are bucket
 * edges and the classic histogram of rds-stress comes out exact.
 */
#include <stdio.h>
#include <sys/param.h>

#include "common/json.h"
#include "common/latency.h"
#include "common/util.h"
#include "common/wait.h"

#define TICKS_PER_USEC 128

static const struct {
	const char *name;
	unsigned int permille;
} percentiles[] = {
	{ "min", 0 }, { "p50", 500 }, { "p90", 900 }, { "p99", 990 },
	{ "p999", 999 }, { "max", 1000 },
};

static unsigned int bucket_of(uint64_t time)
{
	uint64_t ticks = time * TICKS_PER_USEC / USEC;
	unsigned int top_bit = 63 - __builtin_clzll(ticks | LATENCY_STEPS);
	unsigned int shift = top_bit - LATENCY_STEP_BITS;

	return MIN(shift * LATENCY_STEPS + (ticks >> shift),
		   LATENCY_BUCKETS - 1);
}

static uint64_t bucket_start(unsigned int bucket)
{
	unsigned int shift = MAX(bucket / LATENCY_STEPS, 1) - 1;
	uint64_t ticks = (uint64_t)(bucket - shift * LATENCY_STEPS) << shift;

	return ticks * USEC / TICKS_PER_USEC;
}

void latency_record(struct latency *latency, uint64_t time)
{
	latency->min = latency->count ? MIN(latency->min, time) : time;
	latency->max = MAX(latency->max, time);
	latency->sum += time;
	latency->count++;
	latency->buckets[bucket_of(time)]++;
}

void latency_merge(struct latency *total, const struct latency *part)
{
	if (!part->count)
		return;
	total->min = total->count ? MIN(total->min, part->min) : part->min;
	total->max = MAX(total->max, part->max);
	total->sum += part->sum;
	total->count += part->count;
	for (unsigned int i = 0; i < LATENCY_BUCKETS; i++)
		total->buckets[i] += part->buckets[i];
}

uint64_t latency_count_below(const struct latency *latency, uint64_t time)
{
	uint64_t count = 0;

	for (unsigned int i = 0; i < bucket_of(time); i++)
		count += latency->buckets[i];
	return count;
}

/* Finds the sample by the nearest-rank method, and returns the middle of its bucket. */
uint64_t latency_percentile(const struct latency *latency, unsigned int permille)
{
	uint64_t rank = howmany(latency->count * permille, 1000);
	uint64_t seen = 0, middle;
	unsigned int next = 0;

	if (rank <= 1)
		return latency->min;
	if (rank == latency->count)
		return latency->max;
	while (seen < rank && next < LATENCY_BUCKETS)
		seen += latency->buckets[next++];
	middle = (bucket_start(next - 1) + bucket_start(next)) / 2;
	return MIN(MAX(middle, latency->min), latency->max);
}

static double percentile_usec(const struct latency *latency, size_t which)
{
	return (double)latency_percentile(latency, percentiles[which].permille) / USEC;
}

static double mean_usec(const struct latency *latency)
{
	return (double)latency->sum / MAX(latency->count, 1) / USEC;
}

/* This prints on stderr, because scripts parse the classic lines on stdout. */
void latency_print(const struct latency *latency)
{
	if (!latency->count)
		return;
	fprintf(stderr, "round trip in us: mean %.1f", mean_usec(latency));
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
		fprintf(stderr, ", %s %.1f", percentiles[i].name,
			percentile_usec(latency, i));
	fputc('\n', stderr);
}

void latency_print_json(const struct latency *latency)
{
	json_open("rtt_us");
	json_count("samples", latency->count);
	json_real("mean", mean_usec(latency));
	for (size_t i = 0; i < ARRAY_SIZE(percentiles); i++)
		json_real(percentiles[i].name, percentile_usec(latency, i));
	json_close();
}
