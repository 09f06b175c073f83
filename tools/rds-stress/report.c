// SPDX-License-Identifier: GPL-2.0
/*
 * Scripts parse stdout, so it carries the classic lines and no others, or the
 * JSON object alone. What this program has to add goes to stderr.
 */
#include <inttypes.h>
#include <stdio.h>

#include "children.h"
#include "common/wait.h"
#include "options.h"
#include "output.h"
#include "peer.h"
#include "perfdata.h"
#include "report.h"

#define HISTOGRAM_ROWS 16

static struct sample first, latest;
static struct result result;

void report_params(void)
{
	output_text("Options:\n");
	output_text("  %-18s %s\n", "recv-addr", address_name(&options.local));
	output_text("  %-18s %s\n", "send-addr", address_name(&options.remote));
	for_each_setting() {
		if (setting->wire_size)
			output_text("  %-18s %u\n", setting->name,
				    *setting_value(setting));
	}
}

static bool prints_csv(void)
{
	return options.show_perfdata && !options.json;
}

static void print_row(unsigned int tasks, const struct sample *span,
		      const char *suffix)
{
	struct rates rates = sample_rates(span);

	output_text("%4u %6u %6u %10.2f %10.2f %10.2f %7.2f %8.2f %5.2f%s\n",
		    tasks, (unsigned int)rates.requests_sent,
		    (unsigned int)rates.requests_received, rates.messages_kib,
		    rates.rdma_in_kib, rates.rdma_out_kib, rates.send_usec,
		    rates.round_trip_usec, rates.cpu_percent, suffix);
}

/* Prints the heading and starts the measurement. */
void report_begin(void)
{
	if (prints_csv())
		perfdata_heading();
	else
		output_text("%4s %6s %6s %10s %10s %10s %7s %8s %5s\n", "tsks",
			    "tx/s", "rx/s", "tx+rx K/s", "mbi K/s", "mbo K/s",
			    "tx us/c", "rtt us", "cpu %");
	first = sample_take();
	latest = first;
	shared->measuring = true;
}

void report_second(void)
{
	struct sample now, span;

	if (options.summary_only || options.json)
		return;
	now = sample_take();
	span = sample_span(&latest, &now);
	latest = now;
	if (prints_csv())
		perfdata_row(&span);
	else
		print_row(children_running(), &span, "");
}

/* Ends the measurement, if one is going on. */
void report_end(void)
{
	if (!first.time || !shared->measuring)
		return;
	shared->measuring = false;
	latest = sample_take();
	result.measured = sample_span(&first, &latest);
}

/* The first and last rows also take what lies beyond them. */
static void print_histogram(const struct latency *latency)
{
	uint64_t shown = 0;

	output_text("\n");
	output_text("RTT histogram\n");
	output_text("%-17s %10s\n", "RTT (us)", "Count");
	for (unsigned int row = 0; row < HISTOGRAM_ROWS; row++) {
		unsigned int low = 1 << row, high = 2 * low;
		uint64_t below = latency_count_below(latency, high * USEC);

		if (row == HISTOGRAM_ROWS - 1)
			below = latency->count;
		output_text("[%6u - %6u] %10" PRIu64 "\n", low, high,
			    below - shown);
		shown = below;
	}
}

static void print_checks(const uint64_t *total)
{
	if (options.verify)
		fprintf(stderr,
			"verified %" PRIu64 " message bytes and %" PRIu64 " RDMA bytes%s\n",
			total[MESSAGE_BYTES_VERIFIED],
			total[RDMA_BYTES_VERIFIED],
			peer.extended || !options.segment_size ? "" :
			" (a classic peer fills only the first segment)");
	fprintf(stderr,
		"%" PRIu64 " mismatches, %" PRIu64 " lost, %" PRIu64 " failed transfers\n",
		total[MISMATCHES], total[LOSSES], total[FAILED_TRANSFERS]);
}

static void print_summary(void)
{
	if (!options.summary_only)
		output_text("---------------------------------------------\n");
	print_row(options.tasks, &result.measured, "  (average)");
	if (options.show_histogram)
		print_histogram(&result.latency);
	latency_print(&result.latency);
	print_checks(result.total.counters);
}

/* Prints the result. Call it once the tasks have ended. */
void report_result(const char *error)
{
	result.error = error;
	result.total = sample_take();
	children_latency(&result.latency);
	if (options.json)
		report_json(&result);
	else if (first.time || !error)
		print_summary();
}
