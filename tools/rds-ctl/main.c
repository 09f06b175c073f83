// SPDX-License-Identifier: GPL-2.0
/* rds-ctl: checks a host, shows what RDS is doing on it, and sets routes, zones and queues. */
#include <stdio.h>
#include <stdlib.h>

#include "common/parse.h"
#include "netns.h"
#include "objects.h"
#include "words.h"

struct options {
	bool json;
	bool all_netns;
	const char *netns;
};

static const struct option long_options[] = {
	{ "all-netns", no_argument, NULL, 'a' },
	{ "help", no_argument, NULL, 'h' },
	{ "json", no_argument, NULL, 'j' },
	{ "netns", required_argument, NULL, 'n' },
	{}
};

static noreturn void exit_with_help(FILE *stream, int status)
{
	fputs("Usage: rds-ctl [OPTION]... OBJECT [COMMAND]\n"
	      "Show what RDS is doing, and control its links, routes, zones and receive queues.\n\n"
	      "  check [PEER]    (why RDS will not work on this host or to that one, and what to do)\n"
	      "  qualify PEER [local ADDRESS] [tos N] [port N] [time SECONDS] [wait SECONDS]\n"
	      "          [archive FILE]    (test two hosts' adapters: run it on both)\n"
	      "  socket show [local ADDRESS] [port N] [pid N]\n"
	      "  peer show [ADDRESS] [local ADDRESS] [tos N]\n"
	      "  peer reset ADDRESS [local ADDRESS] [tos N]\n"
	      "  route add ADDRESS    (offer an address of this host to peers, for more routes)\n"
	      "  route del ADDRESS\n"
	      "  route show [ADDRESS] [local ADDRESS] [tos N]\n"
	      "  channel show [ADDRESS] [local ADDRESS] [tos N]\n"
	      "  monitor    (a line whenever a link changes, or traffic moves to another route)\n"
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
	      "  -a, --all-netns       show every network namespace\n"
	      "  -n, --netns NAME|PID  act in that network namespace, or in that of the process\n"
	      "  -j, --json            print one JSON array; with monitor, an object for each event\n"
	      "  -h, --help            show this text\n\n"
	      "The default command is show, which anyone may run. Changes need CAP_NET_ADMIN.\n"
	      "The lanes that are in no zone are called the zone 'default'.\n"
	      "Exit status: 0, 1 for a failure, a problem that check found or a verdict other than\n"
	      "passed, 2 for bad usage.\n",
	      stream);
	exit(status);
}

static struct options parse_options(int argc, char **argv)
{
	struct options options = {};
	int flag;

	while ((flag = next_option(argc, argv, "ahjn:", long_options)) != -1) {
		if (flag == 'a')
			options.all_netns = true;
		else if (flag == 'n')
			options.netns = optarg;
		else if (flag == 'j')
			options.json = true;
		else if (flag == 'h')
			exit_with_help(stdout, EXIT_SUCCESS);
		else
			exit_with_help(stderr, EXIT_USAGE);
	}
	if (options.all_netns && options.netns)
		misuse("give --all-netns or --netns, not both");
	words_start(argv + optind);
	return options;
}

static int run_listing(struct table (*command)(void), const struct options *options)
{
	struct table table;

	if (options->all_netns && words_left() && !word_is_next("show"))
		word_unexpected("show with --all-netns");
	if (options->all_netns)
		netns_choose_all();
	if (options->netns)
		netns_enter(options->netns);

	table = command();
	if (options->all_netns)
		table.columns = netns_add_column(table.columns);
	table_sort(&table);
	if (options->json)
		table_print_json(&table);
	else
		table_print(&table);
	return EXIT_SUCCESS;
}

/*
 * Runs check, qualify or monitor. Only monitor takes --netns: the others read /sys, which goes on
 * showing the namespace in which it was mounted.
 */
static int run_report(int (*command)(bool json), const struct options *options)
{
	if (options->all_netns)
		misuse("--all-netns is only for the show commands");
	if (options->netns && command != monitor_command)
		misuse("check and qualify take no --netns: run them under `ip netns exec`");
	if (options->netns)
		netns_enter(options->netns);
	return command(options->json);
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

static int run_command(const struct options *options)
{
	static const struct {
		const char *name;
		struct table (*run)(void);
	} listings[] = {
		{ "socket", socket_command }, { "peer", peer_command }, { "route", route_command },
		{ "channel", channel_command }, { "zone", zone_command }, { "srq", srq_command },
		{ "region", region_command },
	};
	static const struct {
		const char *name;
		int (*run)(bool json);
	} reports[] = {
		{ "check", check_command }, { "qualify", qualify_command },
		{ "monitor", monitor_command },
	};

	if (!words_left())
		exit_with_help(stderr, EXIT_USAGE);
	if (word_is("help"))
		exit_with_help(stdout, EXIT_SUCCESS);
	for (size_t i = 0; i < ARRAY_SIZE(listings); i++)
		if (is_chosen(listings[i].name))
			return run_listing(listings[i].run, options);
	for (size_t i = 0; i < ARRAY_SIZE(reports); i++)
		if (is_chosen(reports[i].name))
			return run_report(reports[i].run, options);
	word_unexpected("check, qualify, socket, peer, route, channel, monitor, zone, srq or region");
}

int main(int argc, char **argv)
{
	struct options options = parse_options(argc, argv);
	int status = run_command(&options);

	flush_or_die();
	return status;
}
