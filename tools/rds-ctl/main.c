// SPDX-License-Identifier: GPL-2.0
/* rds-ctl: checks a host, shows what RDS is doing on it, and sets zones and receive queues. */
#include <stdio.h>
#include <stdlib.h>

#include "common/parse.h"
#include "objects.h"
#include "words.h"

static const struct option long_options[] = {
	{ "help", no_argument, NULL, 'h' },
	{ "json", no_argument, NULL, 'j' },
	{}
};

static noreturn void exit_with_help(FILE *stream, int status)
{
	fputs("Usage: rds-ctl [OPTION]... check|socket|peer|monitor|zone|srq|region [COMMAND]\n"
	      "Show what RDS is doing, and control its links, protection zones and receive queues.\n\n"
	      "  check      (why RDS will not work on this host, and what to do)\n"
	      "  socket show [local ADDRESS] [port N] [pid N]\n"
	      "  peer show [ADDRESS] [local ADDRESS] [tos N]\n"
	      "  peer reset ADDRESS [local ADDRESS] [tos N]\n"
	      "  monitor    (a line whenever a link changes)\n"
	      "  zone add NAME tos N owner USER|UID [budget SIZE] [peer ADDRESS[/PREFIX]]...\n"
	      "  zone del NAME\n"
	      "  zone show [NAME]\n"
	      "  srq set dev DEVICE [zone NAME] [depth N] [limit N]\n"
	      "  srq show [dev DEVICE] [zone NAME]\n"
	      "  region show [zone NAME]\n\n"
	      "  local   an address of this host\n"
	      "  tos     a lane; one that becomes a zone is from 1 to 255\n"
	      "  owner   the user whose sockets may enter it\n"
	      "  budget  the most that its regions may pin, with K, M, G or T; by default no limit\n"
	      "  peer    a host or network that may link to it, up to 64 of them; by default any\n"
	      "  depth   the buffers that the queue may grow to\n"
	      "  limit   it grows when fewer are left; 0 for never\n\n"
	      "  -j, --json  print one JSON array; with monitor, an object for each event\n"
	      "  -h, --help  show this text\n\n"
	      "The default command is show, which anyone may run. Changes need CAP_NET_ADMIN.\n"
	      "The lanes that are in no zone are called the zone 'default'.\n"
	      "Exit status: 0, 1 for a failure or a problem that check found, 2 for bad usage.\n",
	      stream);
	exit(status);
}

static bool parse_options(int argc, char **argv)
{
	bool json = false;
	int flag;

	while ((flag = next_option(argc, argv, "hj", long_options)) != -1) {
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

static int show(struct table table, bool json)
{
	table_sort(&table);
	if (json)
		table_print_json(&table);
	else
		table_print(&table);
	return EXIT_SUCCESS;
}

/* Takes the next word if it is @object. */
static bool is_chosen(const char *object)
{
	if (!word_is(object))
		return false;
	if (word_is("help"))
		exit_with_help(stdout, EXIT_SUCCESS);
	return true;
}

static int run_command(bool json)
{
	static const struct {
		const char *name;
		struct table (*run)(void);
	} listings[] = {
		{ "socket", socket_command }, { "peer", peer_command }, { "zone", zone_command },
		{ "srq", srq_command }, { "region", region_command },
	};
	static const struct {
		const char *name;
		int (*run)(bool json);
	} reports[] = {
		{ "check", check_command }, { "monitor", monitor_command },
	};

	if (!words_left())
		exit_with_help(stderr, EXIT_USAGE);
	if (word_is("help"))
		exit_with_help(stdout, EXIT_SUCCESS);
	for (size_t i = 0; i < ARRAY_SIZE(listings); i++)
		if (is_chosen(listings[i].name))
			return show(listings[i].run(), json);
	for (size_t i = 0; i < ARRAY_SIZE(reports); i++)
		if (is_chosen(reports[i].name))
			return reports[i].run(json);
	word_unexpected("check, socket, peer, monitor, zone, srq or region");
}

int main(int argc, char **argv)
{
	int status = run_command(parse_options(argc, argv));

	flush_or_die();
	return status;
}
