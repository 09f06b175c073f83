// SPDX-License-Identifier: GPL-2.0
/*
 * rds-info: shows the RDS_INFO_* records of this network namespace. Scripts
 * parse stdout, so without -a or --json it has the classic tables and nothing
 * else. Those have no room for IPv6, so a line on stderr says what they omit.
 */
#include <errno.h>
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/json.h"
#include "common/socket.h"
#include "common/util.h"
#include "print.h"

enum { OPTION_HELP = 256, OPTION_JSON };

static const struct option long_options[] = {
	{ "help", no_argument, NULL, OPTION_HELP },
	{ "json", no_argument, NULL, OPTION_JSON },
	{}
};

static struct {
	bool chosen[SECTION_COUNT];
	bool any_chosen;
	bool ipv6;
	bool verbose;
	bool json;
} options;

static noreturn void usage(FILE *stream, int status)
{
	fputs("Usage: rds-info [OPTION]...\n"
	      "Show the state of RDS in this network namespace: the chosen sections, or all.\n\n",
	      stream);
	for (size_t i = 0; i < SECTION_COUNT; i++)
		fprintf(stream, "  -%c      %s\n", sections[i].letter, sections[i].title);
	fputs("\n  -a      show IPv6 too, in wider columns\n"
	      "  -v      add the queue and region sizes to -I\n"
	      "  --json  print one JSON object, with all that -a and -v add\n"
	      "  --help  show this text\n\n"
	      "Exit status: 1 for an unknown flag or without the rds module, otherwise 0.\n",
	      stream);
	exit(status);
}

static void choose_section(int letter)
{
	for (size_t i = 0; i < SECTION_COUNT; i++) {
		if (sections[i].letter == letter) {
			options.chosen[i] = true;
			options.any_chosen = true;
			return;
		}
	}
	usage(stderr, EXIT_FAILURE);
}

static void parse_options(int argc, char **argv)
{
	char letters[sizeof("ahv") + SECTION_COUNT] = "ahv";
	int flag;

	for (size_t i = 0; i < SECTION_COUNT; i++)
		letters[strlen(letters)] = sections[i].letter;
	while ((flag = getopt_long(argc, argv, letters, long_options, NULL)) != -1) {
		if (flag == 'a')
			options.ipv6 = true;
		else if (flag == 'v')
			options.verbose = true;
		else if (flag == OPTION_JSON)
			options.json = true;
		else if (flag == OPTION_HELP)
			usage(stdout, EXIT_SUCCESS);
		else
			choose_section(flag);
	}
	if (optind < argc)
		notice("ignoring the argument '%s': see --help", argv[optind]);
}

/* Most hosts load one transport, so the other's absence is no news unless asked for. */
static void explain_error(const struct listing *listing)
{
	const struct section *section = listing->section;

	if (listing->error != ENOPROTOOPT || !section->module)
		notice("cannot read the %s: %s", section->title, strerror(listing->error));
	else if (options.any_chosen)
		notice("no %s, since that transport is not loaded: run `modprobe %s`",
		       section->title, section->module);
}

static void explain_omissions(const struct listing *listings, size_t count)
{
	size_t hidden = 0;

	for (size_t i = 0; i < count; i++) {
		if (listings[i].error)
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

int main(int argc, char **argv)
{
	struct listing listings[SECTION_COUNT];
	size_t count = 0;
	int fd;

	parse_options(argc, argv);
	if (options.json)
		on_death(print_failure);

	/* All before any output, so that a slow reader does not spread them in time. */
	fd = socket_open(RDS_VIA_ANY);
	for (size_t i = 0; i < SECTION_COUNT; i++) {
		if (options.chosen[i] || !options.any_chosen)
			listings[count++] = listing_read(&sections[i], fd,
							 options.ipv6 || options.json);
	}

	if (options.json)
		print_object(NULL, listings, count);
	for (size_t i = 0; i < count && !options.json; i++)
		print_table(&listings[i], options.ipv6, options.verbose);
	fflush(stdout);
	explain_omissions(listings, count);
	return EXIT_SUCCESS;
}
