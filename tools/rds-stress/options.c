// SPDX-License-Identifier: GPL-2.0
/*
 * One table describes every setting. Parsing, --help, --show-params, the JSON
 * parameters and the option block are all driven by it.
 */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/parse.h"
#include "common/socket.h"
#include "common/util.h"
#include "header.h"
#include "options.h"

#define EXIT_USAGE	2
#define MAX_MESSAGE	(1 << 20)
#define MAX_TRANSFER	(1 << 20)
#define MAX_SEGMENTS	512
#define FIRST_LONG_ONLY	256
/* These are rough costs in bytes, by which a run that cannot fit in memory is refused. */
#define TASK_COST	(256 << 10)
#define SLOT_COST	256

#define MEMBER(name)		.member = offsetof(struct options, name)
#define FLAG(name)		.kind = SETTING_FLAG, MEMBER(name), .max = 1
#define BOOL(name)		.kind = SETTING_BOOL, MEMBER(name), .max = 1
#define TEXT(name)		.kind = SETTING_TEXT, MEMBER(name)
#define UP_TO(name, limit)	.kind = SETTING_NUMBER, MEMBER(name), .max = (limit)
#define NUMBER(name)		UP_TO(name, UINT32_MAX)
#define SENT(offset, size)	.wire_offset = (offset), .wire_size = (size)
#define LOCAL			.wire_size = 0

struct options options = {
	.port = 4000,
	.tasks = 1,
	.depth = 1,
	.request_size = 1024,
	.ack_size = HEADER_SIZE_V4,
	.segments = 1,
	.cong_monitor = 1,
	.use_fence = 1,
	.timeout = 15,
	.peer_version = "2.0.7",
	.transport = RDS_VIA_ANY,
};

const struct setting settings[] = {
	{ "send-addr", 's', TEXT(send_name), LOCAL,
	  "address of the passive side; makes this side active" },
	{ "recv-addr", 'r', TEXT(receive_name), LOCAL,
	  "own address (default: that of the control connection)" },
	{ "transport", 0, TEXT(transport_name), LOCAL,
	  "rdma or tcp; give it on both sides (default: by address)" },
	{ "port", 'p', UP_TO(port, UINT16_MAX), SENT(24, 2),
	  "base port; give it on both sides" },
	{ "tasks", 't', UP_TO(tasks, UINT16_MAX), SENT(26, 2),
	  "tasks on each side" },
	{ "depth", 'd', UP_TO(depth, UINT16_MAX + 1), SENT(0, 4),
	  "outstanding requests for each pair of tasks" },
	{ "req-bytes", 'q', UP_TO(request_size, MAX_MESSAGE), SENT(4, 4),
	  "request size, header included" },
	{ "ack-bytes", 'a', UP_TO(ack_size, MAX_MESSAGE), SENT(8, 4),
	  "ack size; the header alone is 96 over IPv6" },
	{ "time", 'T', NUMBER(seconds), SENT(28, 4),
	  "seconds to measure (default: until Ctrl-C)" },
	{ "one-way", 'o', FLAG(one_way), SENT(45, 1),
	  "only the active side makes requests" },
	{ "tos", 'Q', UP_TO(tos, UINT8_MAX), SENT(59, 1), "type of service" },
	{ "verify", 'v', FLAG(verify), SENT(35, 1),
	  "fill and check messages and RDMA data" },
	{ "rdma-bytes", 'D', UP_TO(segment_size, MAX_TRANSFER), SENT(12, 4),
	  "bytes in an RDMA segment (default: no RDMA)" },
	{ "rdma-segments", 'I', UP_TO(segments, MAX_SEGMENTS), SENT(47, 4),
	  "segments in a transfer; also --rdma-buffers", .alias = "rdma-buffers" },
	{ "rdma-mode", 'M', UP_TO(rdma_mode, MODE_WRITE), SENT(46, 1),
	  "0 alternate, 1 reads only, 2 writes only" },
	{ "windows", 0, FLAG(windows), LOCAL,
	  "on this side, add one region and bind a window for each request" },
	{ "rdma-use-once", 0, BOOL(use_once), SENT(39, 1),
	  "register with RDS_RDMA_USE_ONCE" },
	{ "rdma-use-get-mr", 0, BOOL(use_get_mr), SENT(40, 1),
	  "register with RDS_GET_MR" },
	{ "rdma-cache-mrs", 0, BOOL(cache_mrs), SENT(42, 1),
	  "keep regions registered" },
	{ "rdma-use-fence", 0, BOOL(use_fence), SENT(41, 1), "fence reads" },
	{ "rdma-alignment", 0, NUMBER(alignment), SENT(51, 4),
	  "offset of the buffers from a page boundary" },
	{ "rdma-key-o-meter", 0, FLAG(key_o_meter), SENT(43, 1), "no effect" },
	{ "rdma-use-notify", 0, BOOL(use_notify), LOCAL, "no effect" },
	{ "use-cong-monitor", 0, BOOL(cong_monitor), SENT(38, 1),
	  "use RDS_CONG_MONITOR" },
	{ "async", 0, FLAG(async), SENT(60, 1),
	  "ask for a status on every message" },
	{ "rtprio", 'R', FLAG(realtime), SENT(33, 1),
	  "report at real-time priority" },
	{ "trace", 'V', FLAG(trace), SENT(34, 1), "trace messages on stderr" },
	{ "report-summary", 'z', FLAG(summary_only), SENT(32, 1),
	  "print no row each second" },
	{ "report-cpu", 'c', FLAG(report_cpu), LOCAL, "measure CPU use" },
	{ "show-params", 0, FLAG(show_params), SENT(36, 1),
	  "print the settings" },
	{ "show-perfdata", 0, FLAG(show_perfdata), SENT(37, 1),
	  "print CSV rows with the kernel's counters" },
	{ "show-histogram", 0, FLAG(show_histogram), LOCAL,
	  "print a histogram of round trips" },
	{ "show-outliers", 0, NUMBER(outlier_usec), LOCAL,
	  "report round trips above N microseconds" },
	{ "json", 0, FLAG(json), LOCAL,
	  "print one JSON object and no other output" },
	{ "quick", 0, FLAG(quick), LOCAL,
	  "skip the 4 s start-up if the peer can" },
	{ "connect-retries", 0, NUMBER(connect_retries), SENT(55, 4),
	  "seconds to keep trying the control connection" },
	{ "timeout", 0, NUMBER(timeout), LOCAL,
	  "fail after N seconds of silence; 0 never" },
	{ "accept-timeout", 0, NUMBER(accept_timeout), LOCAL,
	  "fail if no active side comes in N seconds" },
	{ "peer-version", 0, TEXT(peer_version), LOCAL,
	  "version to claim in a long option block (2.0.7)" },
	{ "reset", 0, FLAG(reset), LOCAL,
	  "reset the connection named by -r, -s and -Q, and exit" },
	{ "help", 0, FLAG(help), LOCAL, "show this text" },
	{}
};

static struct options defaults;
static bool ack_size_given;

static void describe(FILE *stream, const struct setting *setting)
{
	static const char * const arguments[] = {
		[SETTING_FLAG] = "", [SETTING_BOOL] = "0|1",
		[SETTING_NUMBER] = "N", [SETTING_TEXT] = "NAME",
	};
	char form[32];

	snprintf(form, sizeof(form), "--%s %s", setting->name,
		 arguments[setting->kind]);
	if (setting->letter)
		fprintf(stream, "  -%c, ", setting->letter);
	else
		fputs("      ", stream);
	fprintf(stream, "%-22s %s", form, setting->help);
	if (setting->kind != SETTING_TEXT && *setting_value(setting))
		fprintf(stream, " (%u)", *setting_value(setting));
	fputc('\n', stream);
}

static noreturn void usage(FILE *stream, int status)
{
	options = defaults;
	fputs("Usage: rds-stress [OPTION]...             passive: serve one run\n"
	      "       rds-stress -s ADDRESS [OPTION]...  active: dictate the run\n"
	      "Exchange RDS requests and acks, with or without RDMA, and report the rates.\n"
	      "Numbers may end in K, M or G. Defaults are in brackets.\n\n",
	      stream);
	for_each_setting()
		describe(stream, setting);
	fputs("\nExit status: 0 after a clean run, 2 for an unknown flag, otherwise 1.\n",
	      stream);
	exit(status);
}

static int getopt_code(const struct setting *setting)
{
	return setting->letter ?: FIRST_LONG_ONLY + (setting - settings);
}

static void build_getopt_tables(struct option *longs, char *letters)
{
	*letters++ = 'h';
	for_each_setting() {
		longs->name = setting->name;
		longs->has_arg = setting->kind != SETTING_FLAG;
		longs->val = getopt_code(setting);
		if (setting->letter)
			*letters++ = setting->letter;
		if (setting->letter && longs->has_arg)
			*letters++ = ':';
		longs++;
		if (setting->alias) {
			*longs = longs[-1];
			longs->name = setting->alias;
			longs++;
		}
	}
}

static void store(const struct setting *setting, const char *text)
{
	uint32_t *value = setting_value(setting);
	char what[32];

	snprintf(what, sizeof(what), "--%s", setting->name);
	if (setting->kind == SETTING_TEXT)
		memcpy(value, &text, sizeof(text));
	else if (setting->kind == SETTING_FLAG)
		*value = 1;
	else
		*value = parse_number(what, text, 0, setting->max);
	ack_size_given |= value == &options.ack_size;
}

static const struct setting *setting_for(int code)
{
	for_each_setting() {
		if (getopt_code(setting) == code)
			return setting;
	}
	usage(stderr, EXIT_USAGE);
}

void options_parse(int argc, char **argv)
{
	struct option longs[2 * ARRAY_SIZE(settings)] = {};
	char letters[2 * ARRAY_SIZE(settings)] = "";
	int code;

	defaults = options;
	build_getopt_tables(longs, letters);
	while ((code = next_option(argc, argv, letters, longs)) != -1)
		store(setting_for(code), optarg);
	if (options.help)
		usage(stdout, EXIT_SUCCESS);
	if (optind < argc)
		die("unexpected argument '%s': see --help", argv[optind]);
	if (strlen(options.peer_version) >= VERSION_SIZE)
		die("--peer-version takes fewer than %d characters",
		    VERSION_SIZE);
	if (options.transport_name)
		options.transport = transport_parse(options.transport_name);
}

/* Turns names into addresses, and sets the default that depends on them. */
void options_resolve(void)
{
	if (is_active_side()) {
		address_resolve_pair(options.receive_name, options.send_name,
				     &options.local, &options.remote);
	} else if (options.receive_name) {
		options.local = address_resolve(options.receive_name, AF_INET);
		address_inherit_scope(&options.local, &options.local);
	}
	if (!ack_size_given)
		options.ack_size = header_size();
}

/* Returns the memory that one RDMA buffer takes, in whole pages. */
size_t buffer_stride(void)
{
	if (!options.segment_size)
		return 0;
	return roundup(options.alignment + transfer_size(), getpagesize());
}

static bool fits_in_memory(void)
{
	double slots = (double)options.tasks * options.tasks * options.depth;
	double needed = slots * (SLOT_COST + 2.0 * buffer_stride()) +
			options.tasks * (TASK_COST + 3.0 * options.request_size +
					 3.0 * options.ack_size);

	return needed <= (double)sysconf(_SC_PHYS_PAGES) * getpagesize();
}

static const char *range_fault(void)
{
	static char fault[64];

	for_each_setting() {
		if (!setting->wire_size ||
		    *setting_value(setting) <= setting->max)
			continue;
		snprintf(fault, sizeof(fault), "--%s must be at most %u",
			 setting->name, setting->max);
		return fault;
	}
	return NULL;
}

static const char *rdma_fault(void)
{
	if (options.cache_mrs && (!options.use_get_mr || options.use_once))
		return "--rdma-cache-mrs needs --rdma-use-get-mr 1 and --rdma-use-once 0";
	if (options.windows && options.cache_mrs)
		return "--windows binds for each request, so it needs --rdma-cache-mrs 0";
	/* The passive side serves whatever run comes. */
	if (options.windows && !options.segment_size && is_active_side())
		return "--windows needs -D";
	if (!options.segment_size)
		return NULL;
	if (!options.segments)
		return "-I must be at least 1";
	if (transfer_size() > MAX_TRANSFER)
		return "a transfer (-D times -I) must be at most 1M";
	if (options.alignment > (uint32_t)getpagesize())
		return "--rdma-alignment must be at most one page";
	return NULL;
}

/* Says what makes the settings unusable, or returns NULL. */
const char *options_fault(void)
{
	const char *fault = range_fault();

	if (fault)
		return fault;
	fault = rdma_fault();
	if (fault)
		return fault;
	if (!options.tasks || !options.depth || !options.port)
		return "-t, -d and -p must be at least 1";
	if (first_port(true) + options.tasks - 1 > UINT16_MAX)
		return "-p plus -t must be at most 65535; on one address, -p plus twice -t";
	if (MIN(options.request_size, options.ack_size) < header_size())
		return "-q and -a must hold the header: 63 bytes, or 96 over IPv6";
	if (!fits_in_memory())
		return "the buffers exceed this host's memory: lower -t, -d or -D";
	return NULL;
}
