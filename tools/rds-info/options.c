// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/parse.h"
#include "common/util.h"
#include "common/wait.h"
#include "options.h"

enum { OPTION_HELP = 256, OPTION_COUNT, OPTION_JSON, OPTION_PROMETHEUS, OPTION_WATCH };

static const struct option long_options[] = {
	{ "count", required_argument, NULL, OPTION_COUNT },
	{ "help", no_argument, NULL, OPTION_HELP },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "prometheus", no_argument, NULL, OPTION_PROMETHEUS },
	{ "watch", optional_argument, NULL, OPTION_WATCH },
	{}
};

static noreturn void usage(FILE *stream, int status)
{
	fputs("Usage: rds-info [OPTION]...\n"
	      "Show the state of RDS in this network namespace: the chosen sections, or all but -p.\n\n",
	      stream);
	for (size_t i = 0; i < SECTION_COUNT; i++)
		fprintf(stream, "  -%c      %s\n", sections[i].letter, sections[i].title);
	fputs("\n  -a      show IPv6 too, in wider columns\n"
	      "  -v      add the queue and region sizes to -I\n"
	      "  --json  print one JSON object, with all that -a and -v add\n"
	      "  --help  show this text\n\n"
	      "In place of the sections:\n"
	      "  --watch[=TIME]  rates of the counters that move, every TIME (default 1)\n"
	      "  --count N       stop watching after N intervals\n"
	      "  --prometheus    metrics, for the node exporter's textfile collector\n\n"
	      "Exit status: 1 for an unknown flag or without the rds module, otherwise 0.\n",
	      stream);
	exit(status);
}

static void choose_section(struct options *options, int letter)
{
	const struct section *section = section_find(letter);

	if (!section)
		usage(stderr, EXIT_FAILURE);
	options->chosen[section - sections] = true;
	options->any_chosen = true;
}

static void parse_flag(struct options *options, int flag)
{
	switch (flag) {
	case 'a':
		options->ipv6 = true;
		break;
	case 'v':
		options->verbose = true;
		break;
	case OPTION_COUNT:
		options->count = parse_number("--count", optarg, 1, UINT32_MAX);
		break;
	case OPTION_JSON:
		options->json = true;
		break;
	case OPTION_PROMETHEUS:
		options->prometheus = true;
		break;
	case OPTION_WATCH:
		options->interval = optarg ? parse_duration("--watch", optarg) : SEC;
		if (options->interval < MSEC)
			die("--watch takes a time of 1ms or more");
		break;
	case OPTION_HELP:
		usage(stdout, EXIT_SUCCESS);
	default:
		choose_section(options, flag);
	}
}

static void check_mixture(const struct options *options)
{
	if (options->count && !options->interval)
		die("--count needs --watch");
	if (options->prometheus && (options->interval || options->json || options->any_chosen))
		die("--prometheus does not go with --watch, --json or a section");
	for (size_t i = 0; i < SECTION_COUNT; i++) {
		if (options->interval && options->chosen[i] && sections[i].letter != 'c')
			die("--watch shows only counters, so it does not go with -%c",
			    sections[i].letter);
	}
}

void options_parse(struct options *options, int argc, char **argv)
{
	char letters[sizeof("ahv") + SECTION_COUNT] = "ahv";
	int flag;

	*options = (struct options){};
	for (size_t i = 0; i < SECTION_COUNT; i++)
		letters[strlen(letters)] = sections[i].letter;
	while ((flag = next_option(argc, argv, letters, long_options)) != -1)
		parse_flag(options, flag);
	check_mixture(options);
	if (optind == argc)
		return;
	if (options->interval)
		die("unexpected argument '%s': an interval is written --watch=TIME", argv[optind]);
	if (options->prometheus)
		die("unexpected argument '%s': the metrics go to standard output", argv[optind]);
	notice("ignoring the argument '%s': see --help", argv[optind]);
}
