// SPDX-License-Identifier: GPL-2.0
/*
 * rds-info: shows the RDS_INFO_* records of this network namespace. Scripts
 * parse stdout, so without -a or --json it has the classic tables and nothing
 * else. Those have no room for IPv6, so a line on stderr says what they omit.
 */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "common/socket.h"
#include "common/util.h"
#include "options.h"
#include "print.h"
#include "prometheus.h"
#include "watch.h"

static struct options options;

/* Most hosts load one transport, so a missing one is mentioned only if sections were chosen. */
static void explain_error(const struct listing *listing)
{
	const struct section *section = listing->section;

	if (listing->obstacle)
		notice("cannot read the %s: %s", section->title, listing->obstacle);
	else if (listing->error != ENOPROTOOPT || !section->module)
		notice("cannot read the %s: %s", section->title, strerror(listing->error));
	else if (options.any_chosen)
		notice("no %s, since that transport is not loaded: run `modprobe %s`",
		       section->title, section->module);
}

static void explain_omissions(const struct listing *listings, size_t count)
{
	size_t hidden = 0;

	for (size_t i = 0; i < count; i++) {
		if (listing_failed(&listings[i]))
			explain_error(&listings[i]);
		hidden += listings[i].hidden;
	}
	if (hidden)
		notice("%zu IPv6 %s not shown: add -a", hidden,
		       hidden == 1 ? "row is" : "rows are");
}

static void print_object(const char *error, const struct listing *listings,
			 size_t count)
{
	json_open_result(error);
	for (size_t i = 0; i < count; i++)
		print_json(&listings[i]);
	json_close();
}

static void print_failure(const char *reason)
{
	print_object(reason, NULL, 0);
}

static void show_sections(void)
{
	struct listing listings[SECTION_COUNT];
	size_t count = 0;
	int fd;

	/*
	 * Read every section before any output, so that a slow reader does not spread them in time.
	 */
	fd = socket_open(RDS_VIA_ANY);
	for (size_t i = 0; i < SECTION_COUNT; i++) {
		if (options.chosen[i] || (!options.any_chosen && !sections[i].only_if_chosen))
			listings[count++] = listing_read(&sections[i], fd,
							 options.ipv6 || options.json);
	}

	if (options.json)
		print_object(NULL, listings, count);
	for (size_t i = 0; i < count && !options.json; i++)
		print_table(&listings[i], options.ipv6, options.verbose);
	fflush(stdout);
	explain_omissions(listings, count);
}

int main(int argc, char **argv)
{
	options_parse(&options, argc, argv);
	if (options.json)
		on_death(print_failure);

	if (options.interval)
		watch(options.interval, options.count, options.json);
	else if (options.prometheus)
		prometheus_print();
	else
		show_sections();
	return EXIT_SUCCESS;
}
