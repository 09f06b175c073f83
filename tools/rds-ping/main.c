// SPDX-License-Identifier: GPL-2.0
/*
 * rds-ping: a probe is a datagram to port 0, which the remote kernel
 * answers. A reply carries nothing that names its probe, so each socket has
 * one probe out at a time, and the sockets take turns. When its turn finds a
 * socket still unanswered after the timeout, a new socket replaces it: that
 * cancels the probe, and a late reply cannot pass for the next one.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/inert.h"
#include "common/json.h"
#include "common/latency.h"
#include "common/socket.h"
#include "common/util.h"
#include "common/wait.h"
#include "options.h"
#include "port.h"

/* The latest probe of one socket. */
struct probe {
	unsigned int number;
	uint64_t sent_at;
	bool unanswered;
};

static struct options options;
static union rds_address source, destination;
static const char *transport;
static struct pollfd *sockets;
static struct rds_inbox **inboxes;
static struct probe *probes;
static void *payload;

static struct {
	uint64_t sent;
	uint64_t duplicates;
	uint64_t errors;
	uint64_t first_sent_at;
	uint64_t last_sent_at;
	struct latency replies;
} tally;

static void open_socket(unsigned int turn)
{
	sockets[turn].fd = socket_open_bound(&source, options.transport, options.tos);
	sockets[turn].events = POLLIN;
	rds_inbox_free(inboxes[turn]);
	inboxes[turn] = rds_inbox_new(sockets[turn].fd, 0, 1);
	if (!inboxes[turn])
		die("cannot make an inbox: %m");
}

static void abandon_probe(unsigned int turn)
{
	int old = sockets[turn].fd;

	if (!options.json)
		notice("no reply to probe %u", probes[turn].number);
	/* Open the new socket first, so that it cannot get the old one's port. */
	open_socket(turn);
	close(old);
}

static void send_probe(void)
{
	unsigned int turn = tally.sent % options.sockets;
	struct probe *probe = &probes[turn];

	if (probe->unanswered)
		abandon_probe(turn);

	probe->number = ++tally.sent;
	probe->sent_at = clock_now();
	probe->unanswered = !rds_send(sockets[turn].fd, &destination, payload, options.size, NULL,
				      MSG_DONTWAIT);
	tally.last_sent_at = probe->sent_at;
	tally.first_sent_at = tally.first_sent_at ?: probe->sent_at;
	if (probe->unanswered)
		return;
	tally.errors++;
	if (!options.json)
		printf(" %3u: ERROR: %m\n", probe->number);
}

static void print_reply(const struct probe *probe, uint64_t round_trip,
			const struct rds_event *reply, int error)
{
	printf(" %3u: %" PRIu64 " usec", probe->number, round_trip / USEC);
	if (error) {
		errno = error;
		printf(" ERROR: %m\n");
		return;
	}
	if (!rds_same_host(&reply->message.from, &destination))
		inert_fprintf(stdout, " (%s)", address_name(&reply->message.from));
	puts(probe->unanswered ? "" : " DUP!");
}

/* These sockets ask for no other events, so each is a message, and none stays in the inbox. */
static void receive_reply(unsigned int turn)
{
	const struct rds_event *reply = rds_next_event(inboxes[turn], MSG_DONTWAIT);
	struct probe *probe = &probes[turn];
	int error = reply ? 0 : errno;
	uint64_t round_trip;

	/* A congestion update raises POLLIN with nothing to read. */
	if (error == EAGAIN || !probe->number)
		return;

	round_trip = clock_now() - probe->sent_at;
	if (!options.json)
		print_reply(probe, round_trip, reply, error);
	if (error)
		tally.errors++;
	else if (probe->unanswered)
		latency_record(&tally.replies, round_trip);
	else
		tally.duplicates++;
	probe->unanswered = false;
}

static bool all_sent(void)
{
	return options.count && tally.sent == options.count;
}

static bool all_answered(void)
{
	return options.count && tally.replies.count == options.count;
}

/* Returns when to send the next probe or, after the last one, when to stop. */
static uint64_t next_step_at(void)
{
	const struct probe *probe = &probes[tally.sent % options.sockets];
	uint64_t due = tally.last_sent_at + options.interval;

	if (all_sent())
		return tally.last_sent_at + options.last_wait;
	if (probe->unanswered)
		return MAX(due, probe->sent_at + options.timeout);
	return due;
}

static void receive_until(uint64_t deadline)
{
	if (!wait_for_any(sockets, options.sockets, deadline))
		return;
	for (unsigned int turn = 0; turn < options.sockets; turn++) {
		if (sockets[turn].revents)
			receive_reply(turn);
	}
}

static void ping(void)
{
	send_probe();
	for (;;) {
		receive_until(next_step_at());
		if (interrupts_seen() || all_answered())
			return;
		if (clock_now() < next_step_at())
			continue;
		if (all_sent())
			return;
		send_probe();
	}
}

static uint64_t lost(void)
{
	return tally.sent - tally.replies.count;
}

static void print_json(const char *error)
{
	uint64_t elapsed = tally.sent ? clock_now() - tally.first_sent_at : 0;

	json_open_result(error);
	json_string("local", address_name(&source));
	json_string("remote", address_name(&destination));
	json_string("transport", transport);
	json_count("tos", options.tos);
	json_count("size", options.size);
	json_real("seconds", (double)elapsed / SEC);
	json_count("sent", tally.sent);
	json_count("received", tally.replies.count);
	json_count("lost", lost());
	json_count("duplicates", tally.duplicates);
	json_count("errors", tally.errors);
	latency_print_json(&tally.replies);
	json_close();
}

static void print_summary(const char *error)
{
	if (options.json) {
		print_json(error);
	} else if (tally.sent) {
		inert_fprintf(stderr,
			      "%s: %" PRIu64 " sent, %" PRIu64 " received, %" PRIu64 " lost\n",
			      address_name(&destination), tally.sent, tally.replies.count, lost());
		latency_print(&tally.replies);
	}
}

int main(int argc, char **argv)
{
	setlinebuf(stdout);
	options_parse(&options, argc, argv);
	if (options.port)
		return port_ping(&options);
	on_death(print_summary);
	address_resolve_pair(options.source, options.destination, &source,
			     &destination);

	sockets = allocate(options.sockets, sizeof(*sockets));
	inboxes = allocate(options.sockets, sizeof(*inboxes));
	probes = allocate(options.sockets, sizeof(*probes));
	payload = allocate(options.size + 1, 1);
	for (unsigned int turn = 0; turn < options.sockets; turn++)
		open_socket(turn);
	transport = socket_transport_name(sockets[0].fd);

	interrupts_catch();
	ping();

	if (!tally.replies.count && options.size)
		die("no reply from %s over %s to %u bytes: if it answers without -s, large packets are lost on the way, so compare the MTUs of both hosts and the switches",
		    address_name(&destination), transport ?: "RDS", options.size);
	if (!tally.replies.count)
		die("no reply from %s over %s: check that it is up with that transport loaded, try --transport, or raise -W",
		    address_name(&destination), transport ?: "RDS");
	if (options.strict && lost())
		die("not every probe was answered");
	print_summary(NULL);
	return EXIT_SUCCESS;
}
