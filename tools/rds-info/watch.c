// SPDX-License-Identifier: GPL-2.0
/* No socket stays open between samples, since it would keep the module from being unloaded. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "common/counters.h"
#include "common/json.h"
#include "common/socket.h"
#include "common/util.h"
#include "common/wait.h"
#include "module.h"
#include "watch.h"

struct sample {
	uint64_t taken_at;
	time_t date;
	bool loaded;
	ino_t load;
	struct counters counters;	/* none unless loaded */
};

struct interval {
	struct sample start;
	struct sample end;
};

static struct sample take_sample(void)
{
	struct sample sample = {};
	int fd = module_open(&sample.load);

	sample.taken_at = clock_now();
	sample.date = time(NULL);
	sample.loaded = fd >= 0;
	if (sample.loaded) {
		sample.counters = counters_read(fd);
		close(fd);
	}
	return sample;
}

static double seconds_of(const struct interval *interval)
{
	return (double)(interval->end.taken_at - interval->start.taken_at) / SEC;
}

static bool was_reloaded(const struct interval *interval)
{
	return interval->end.loaded &&
	       (!interval->start.loaded || interval->start.load != interval->end.load);
}

/*
 * A transport's counters are listed only while it is loaded. Ours keep their values over a reload,
 * so the change of one that has just appeared is unknown. Stock's start again from 0, so they can
 * fall.
 */
static uint64_t change_of(const struct interval *interval, const struct counter *counter)
{
	const struct counter *before = counters_find(&interval->start.counters, counter->name);

	if (was_reloaded(interval))
		return counter->value;
	if (!before)
		return 0;
	return counter->value < before->value ? counter->value : counter->value - before->value;
}

static void print_changes(const struct interval *interval,
			  void (*print)(const struct counter *, uint64_t change, double rate))
{
	for (size_t i = 0; i < interval->end.counters.count; i++) {
		const struct counter *counter = &interval->end.counters.each[i];
		uint64_t change = change_of(interval, counter);

		if (change)
			print(counter, change, change / seconds_of(interval));
	}
}

static void print_row(const struct counter *counter, uint64_t change, double rate)
{
	printf("%25s %16.2f %16" PRIu64 " %16" PRIu64 "\n", counter->name, rate, change,
	       counter->value);
}

static void print_table(const struct interval *interval)
{
	char clock[sizeof("00:00:00")];

	strftime(clock, sizeof(clock), "%T", localtime(&interval->end.date));
	if (!interval->end.loaded) {
		printf("\nRates at %s: " NO_MODULE "\n", clock);
		return;
	}
	printf("\nRates at %s, over %.3f s%s:\n", clock, seconds_of(interval),
	       was_reloaded(interval) ? ", in which the rds module was loaded anew" : "");
	printf("%25s %16s %16s %16s\n", "CounterName", "PerSecond", "Change", "Value");
	print_changes(interval, print_row);
}

/* The number is printed as a string, as the values of -c are. */
static void print_digits(const char *key, uint64_t number)
{
	char digits[sizeof("18446744073709551615")];

	sprintf(digits, "%" PRIu64, number);
	json_string(key, digits);
}

static void print_member(const struct counter *counter, uint64_t change, double rate)
{
	json_open(NULL);
	json_string("name", counter->name);
	json_real("per_second", rate);
	print_digits("change", change);
	print_digits("value", counter->value);
	json_close();
}

static void print_object(const struct interval *interval)
{
	json_open_result(interval->end.loaded ? NULL : NO_MODULE);
	json_count("time", interval->end.date);
	json_real("seconds", seconds_of(interval));
	json_bool("reloaded", was_reloaded(interval));
	json_open_array("counters");
	print_changes(interval, print_member);
	json_close_array();
	json_close();
}

/*
 * Returns when the next interval ends. Intervals that were missed, while this process was stopped
 * or blocked on output, are skipped.
 */
static uint64_t next_beat(uint64_t first, uint64_t length)
{
	return first + ((clock_now() - first) / length + 1) * length;
}

void watch(uint64_t length, uint32_t count, bool json)
{
	struct interval interval = { .end = take_sample() };
	uint64_t first = interval.end.taken_at;

	if (!interval.end.loaded)
		die(NO_MODULE_CURE);
	interrupts_catch();
	for (uint64_t done = 0; (!count || done < count) && !interrupts_seen(); done++) {
		sleep_until(next_beat(first, length));
		if (interrupts_seen())
			break;
		free(interval.start.counters.each);
		interval.start = interval.end;
		interval.end = take_sample();
		if (json)
			print_object(&interval);
		else
			print_table(&interval);
		flush_or_die();
	}
	free(interval.start.counters.each);
	free(interval.end.counters.each);
}
