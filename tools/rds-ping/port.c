// SPDX-License-Identifier: GPL-2.0
/* One probe is out at a time, each on a new socket, so that no answer can pass for another. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "common/inert.h"
#include "common/json.h"
#include "common/latency.h"
#include "common/socket.h"
#include "common/util.h"
#include "common/wait.h"
#include "port.h"
#include "probe.h"

static const struct {
	int status;		/* the program's exit status; 1 is for errors */
	const char *key;	/* in JSON */
	const char *words;
	const char *meaning;
} states[PORT_STATES] = {
	[PORT_LISTENING] = { 0, "listening", "listening",
		"a socket is bound to it, and takes messages" },
	[PORT_HOST_DOWN] = { 2, "host_down", "host down",
		"check that it is up with that transport loaded, try --transport, or raise -W" },
	[PORT_CLOSED] = { 3, "nobody_listening", "nobody listening",
		"the host is up, but no socket is bound to that port" },
	[PORT_CONGESTED] = { 4, "congested", "congested",
		"the host is up, but the program on that port is behind with its reading" },
	[PORT_UNKNOWN] = { 5, "host_up", "host up",
		"the port is not congested, but its modules cannot say whether anyone listens" },
	[PORT_STUCK] = { 6, "stuck", "stuck",
		"a socket is bound to it, but its program has left a message unread for seconds" },
};

static const struct options *options;
static union rds_address source, destination;
static const char *transport;

static struct {
	uint64_t started_at;
	uint64_t probes;
	uint64_t found[PORT_STATES];
	struct finding verdict;		/* once there has been a probe */
	struct latency replies;
} tally;

static void print_line(const struct finding *finding)
{
	printf(" %3" PRIu64 ": ", tally.probes);
	if (finding->state != PORT_HOST_DOWN)
		printf("%" PRIu64 " usec, ", finding->round_trip / USEC);
	printf("%s", states[finding->state].words);
	if (finding->state == PORT_STUCK)
		printf(" (its oldest unread message has waited for %u s)",
		       finding->unread_ms / 1000);
	puts(finding->was_congested ? " (congested when last heard from)" : "");
}

static void record(const struct finding *finding)
{
	if (!tally.probes++ || !options->strict || finding->state != PORT_LISTENING)
		tally.verdict = *finding;
	tally.found[finding->state]++;
	if (finding->state != PORT_HOST_DOWN)
		latency_record(&tally.replies, finding->round_trip);
	if (!options->json)
		print_line(finding);
}

static int open_socket(void)
{
	return socket_open_bound(&source, options->transport, options->tos);
}

static void ping(int fd)
{
	tally.started_at = clock_now();
	while (!interrupts_seen()) {
		uint64_t now = clock_now();
		struct finding finding = probe_port(fd, &destination, now + options->timeout);
		int old = fd;

		/* A silence that Ctrl-C cut short shows nothing. */
		if (finding.state == PORT_HOST_DOWN && interrupts_seen())
			break;
		record(&finding);
		if (tally.probes == options->count)
			break;
		/* Open the new socket first, so that it cannot get the old one's port. */
		fd = open_socket();
		close(old);
		if (!interrupts_seen())
			sleep_until(now + options->interval);
	}
	close(fd);
}

static void print_json(const char *error)
{
	json_open_result(error);
	json_string("local", address_name(&source));
	json_string("remote", address_name(&destination));
	json_count("port", options->port);
	json_string("transport", transport);
	json_count("tos", options->tos);
	json_string("state", tally.probes ? states[tally.verdict.state].key : NULL);
	json_bool("was_congested", tally.verdict.was_congested);
	if (tally.verdict.state == PORT_STUCK)
		json_count("unread_ms", tally.verdict.unread_ms);
	json_real("seconds", tally.started_at ? (double)(clock_now() - tally.started_at) / SEC : 0);
	json_count("probes", tally.probes);
	json_open("found");
	for (size_t i = 0; i < PORT_STATES; i++)
		json_count(states[i].key, tally.found[i]);
	json_close();
	latency_print_json(&tally.replies);
	json_close();
}

static int conclude(void)
{
	enum port_state state = tally.verdict.state;
	char text[REASON_SIZE];

	snprintf(text, sizeof(text), "%s port %u over %s: %s: %s", address_name(&destination),
		 options->port, transport ?: "RDS", states[state].words, states[state].meaning);
	if (options->json) {
		print_json(states[state].status ? text : NULL);
	} else {
		inert_fprintf(stderr, "%s\n", text);
		if (tally.replies.count > 1)
			latency_print(&tally.replies);
	}
	return states[state].status;
}

int port_ping(const struct options *given)
{
	int fd;

	options = given;
	if (options->json)
		on_death(print_json);
	address_resolve_pair(options->source, options->destination, &source, &destination);
	destination = address_at_port(&destination, options->port);

	fd = open_socket();
	transport = socket_transport_name(fd);
	if (!socket_has_extensions(fd))
		die("the rds module that is loaded is the stock one or an old one, which cannot ask about a port: run without --port, or load the one that came with this program");

	interrupts_catch();
	ping(fd);
	if (!tally.probes)
		die("interrupted before any answer");
	return conclude();
}
