// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>
#include <stdlib.h>

#include "common/parse.h"
#include "common/socket.h"
#include "common/util.h"
#include "common/wait.h"
#include "options.h"

#define DEFAULT_SOCKETS	8
#define MAX_SOCKETS	32768
#define MAX_SIZE	(1 << 20)
#define DEFAULT_TIMEOUT	(3 * SEC)
/* The ports below this one are the kernel's own. */
#define FIRST_PORT	2

enum { OPTION_HELP = 256, OPTION_JSON, OPTION_STRICT, OPTION_TRANSPORT };

static const struct option long_options[] = {
	{ "port", required_argument, NULL, 'p' },
	{ "size", required_argument, NULL, 's' },
	{ "timeout", required_argument, NULL, 'W' },
	{ "help", no_argument, NULL, OPTION_HELP },
	{ "json", no_argument, NULL, OPTION_JSON },
	{ "strict", no_argument, NULL, OPTION_STRICT },
	{ "transport", required_argument, NULL, OPTION_TRANSPORT },
	{}
};

static noreturn void usage(FILE *stream, int status)
{
	fputs("Usage: rds-ping [OPTION]... DESTINATION\n"
	      "Time the answers of a host's RDS layer, over IPv4 or IPv6.\n\n"
	      "  -c COUNT            send this many probes (default: no limit)\n"
	      "  -i TIME             between probes: 0.5, 20ms, 100us (default 1)\n"
	      "  -I ADDRESS          local address (default: from the routing table)\n"
	      "  -Q TOS              type of service (default 0)\n"
	      "  -n SOCKETS          sockets used in rotation (default 8)\n"
	      "  -p, --port PORT     ask how that port is: once, unless -c is given\n"
	      "  -s, --size SIZE     payload of each probe, up to 1M (default 0)\n"
	      "  -W, --timeout TIME  wait this long for a reply (default 3, but one\n"
	      "                      interval after the last probe)\n"
	      "      --transport T   rdma or tcp (default: rdma where the address has it)\n"
	      "      --strict        fail unless every probe is answered\n"
	      "      --json          print one JSON object and no other output\n"
	      "      --help          show this text\n\n"
	      "Exit status: 0 if a reply came, otherwise 1. With --port: 0 listening, 1 error,\n"
	      "2 host down, 3 nobody listening, 4 congested, 5 a stock host that is up,\n"
	      "6 stuck.\n",
	      stream);
	exit(status);
}

static void parse_flag(struct options *options, int flag)
{
	switch (flag) {
	case 'c':
		options->count = parse_number("-c", optarg, 0, UINT32_MAX);
		options->count_given = true;
		break;
	case 'i':
		options->interval = parse_duration("-i", optarg);
		break;
	case 'I':
		options->source = optarg;
		break;
	case 'Q':
		options->tos = parse_number("-Q", optarg, 0, UINT8_MAX);
		break;
	case 'n':
		options->sockets = parse_number("-n", optarg, 1, MAX_SOCKETS);
		break;
	case 'p':
		options->port = parse_number("--port", optarg, FIRST_PORT, UINT16_MAX);
		break;
	case 's':
		options->size = parse_number("-s", optarg, 0, MAX_SIZE);
		break;
	case 'W':
		options->timeout = parse_duration("-W", optarg);
		if (!options->timeout)
			die("-W takes a time above 0");
		break;
	case OPTION_JSON:
		options->json = true;
		break;
	case OPTION_STRICT:
		options->strict = true;
		break;
	case OPTION_TRANSPORT:
		options->transport = transport_parse(optarg);
		break;
	case OPTION_HELP:
		usage(stdout, EXIT_SUCCESS);
	default:
		usage(stderr, EXIT_FAILURE);
	}
}

void options_parse(struct options *options, int argc, char **argv)
{
	int flag;

	*options = (struct options){
		.interval = SEC,
		.transport = RDS_VIA_ANY,
	};
	while ((flag = next_option(argc, argv, "c:i:I:Q:n:p:s:W:h", long_options)) != -1)
		parse_flag(options, flag);
	if (optind != argc - 1)
		usage(stderr, EXIT_FAILURE);

	if (options->port && options->sockets)
		die("--port has one probe out at a time, so it does not go with -n");
	if (options->port && options->size)
		die("--port gives the socket nothing, so it does not go with -s");
	if (options->port && !options->count_given)
		options->count = 1;

	options->destination = argv[optind];
	options->sockets = options->sockets ?: DEFAULT_SOCKETS;
	options->last_wait = options->timeout ?: options->interval;
	options->timeout = options->timeout ?: DEFAULT_TIMEOUT;
}
