// SPDX-License-Identifier: GPL-2.0
/* rds-ctl: shows and sets protection zones and receive queues, and shows regions. */
#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>

#include "objects.h"
#include "words.h"

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "json", no_argument, NULL, 'j' },
	{}
};

static noreturn void exit_with_help(FILE *stream, int status)
{
	fputs("Usage: rds-ctl [OPTION]... zone|srq|region [COMMAND]\n"
	      "Control the protection zones and shared receive queues of RDS, and show its regions.\n\n"
	      "  zone add NAME tos N owner USER|UID [budget SIZE] [peer ADDRESS[/PREFIX]]...\n"
	      "  zone del NAME\n"
	      "  zone show [NAME]\n"
	      "  srq set dev DEVICE [zone NAME] [depth N] [limit N]\n"
	      "  srq show [dev DEVICE] [zone NAME]\n"
	      "  region show [zone NAME]\n\n"
	      "  tos     the lane that becomes the zone, from 1 to 255\n"
	      "  owner   the user whose sockets may enter it\n"
	      "  budget  the most that its regions may pin, with K, M, G or T; by default no limit\n"
	      "  peer    a host or network that may link to it, up to 64 of them; by default any\n"
	      "  depth   the buffers that the queue may grow to\n"
	      "  limit   it grows when fewer are left; 0 for never\n\n"
	      "  -j, --json  print one JSON array\n"
	      "  -h, --help  show this text\n\n"
	      "The default command is show, which anyone may run. The others need CAP_NET_ADMIN.\n"
	      "The lanes that are in no zone are called the zone 'default'.\n"
	      "Exit status: 0, 1 for a failure, 2 for bad usage.\n",
	      stream);
	exit(status);
}

static bool parse_options(int argc, char **argv)
{
	bool json = false;
	int flag;

	while ((flag = getopt_long(argc, argv, "hj", long_options, NULL)) != -1) {
		if (flag == 'j')
			json = true;
		else if (flag == 'h')
			exit_with_help(stdout, EXIT_SUCCESS);
		else
			exit_with_help(stderr, EXIT_USAGE);
	}
	words_start(argv + optind);
	return json;
}

static struct table run_command(void)
{
	static const struct {
		const char *name;
		struct table (*run)(void);
	} objects[] = {
		{ "zone", zone_command }, { "srq", srq_command }, { "region", region_command },
	};

	if (!words_left())
		exit_with_help(stderr, EXIT_USAGE);
	if (word_is("help"))
		exit_with_help(stdout, EXIT_SUCCESS);
	for (size_t i = 0; i < ARRAY_SIZE(objects); i++) {
		if (!word_is(objects[i].name))
			continue;
		if (word_is("help"))
			exit_with_help(stdout, EXIT_SUCCESS);
		return objects[i].run();
	}
	word_unexpected("zone, srq or region");
}

int main(int argc, char **argv)
{
	bool json = parse_options(argc, argv);
	struct table table = run_command();

	table_sort(&table);
	if (json)
		table_print_json(&table);
	else
		table_print(&table);
	if (fflush(stdout) || ferror(stdout))
		die("cannot write the output: %m");
	return EXIT_SUCCESS;
}
