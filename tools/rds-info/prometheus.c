// SPDX-License-Identifier: GPL-2.0
/* The metrics that come from the RDS_INFO_* records, which the stock modules have too. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "common/counters.h"
#include "cell.h"
#include "common/socket.h"
#include "common/util.h"
#include "dumps.h"
#include "metrics.h"
#include "module.h"
#include "prometheus.h"

static const struct metric module_loaded = {
	.name = "module_loaded", .help = "Whether the rds module is loaded."
};

static const struct metric module_extended = {
	.name = "module_extended", .help = "Whether it has the extensions, which stock lacks."
};

static const struct metric connections = {
	.name = "connections", .help = "Connections between two addresses, by their state."
};

static const struct metric sockets = {
	.name = "sockets", .help = "Sockets that are bound."
};

static const struct metric queue_messages = {
	.name = "queue_messages", .help = "Messages that are unread, unsent or unacknowledged."
};

static const struct metric queue_bytes = {
	.name = "queue_bytes", .help = "Payload that is unread, unsent or unacknowledged."
};

static struct listing read_section(int fd, char letter)
{
	struct listing listing = listing_read(section_find(letter), fd, true);

	if (listing.error)
		die("cannot read the %s: %s", listing.section->title, strerror(listing.error));
	return listing;
}

static uint64_t number_named(const struct listing *listing, size_t index, const char *key)
{
	return strtoull(cell_named(listing, index, key).text, NULL, 10);
}

static void collect_counters(int fd)
{
	struct counters counters = counters_read(fd);
	char name[sizeof(counters.each->name) + sizeof("_total")];
	struct metric metric = { .name = name, .help = "A counter of rds-info -c." };

	for (size_t i = 0; i < counters.count; i++) {
		sprintf(name, "%s_total", counters.each[i].name);
		metric_add(&metric, NULL, counters.each[i].value);
	}
	free(counters.each);
}

static const char *state_of(const char *flags)
{
	if (strchr(flags, 'C'))
		return "up";
	return strchr(flags, 'c') ? "connecting" : "down";
}

/* The records lack an IPv6 connection's TOS and interface, so they are counted, not named. */
static void collect_connection(const struct listing *listing, size_t index)
{
	static const char * const states[] = { "up", "connecting", "down" };
	const char *state = state_of(cell_named(listing, index, "flags").text);
	struct cell transport = cell_named(listing, index, "transport");
	struct labels path = {};

	labels_add(&path, "local", cell_named(listing, index, "local_addr").text);
	labels_add(&path, "remote", cell_named(listing, index, "remote_addr").text);
	labels_add(&path, "transport", strcmp(transport.text, "infiniband") ?
				       transport.text : rds_transport_name(RDS_VIA_RDMA));
	for (size_t i = 0; i < ARRAY_SIZE(states); i++) {
		struct labels labels = path;

		labels_add(&labels, "state", states[i]);
		metric_add(&connections, &labels, !strcmp(state, states[i]));
	}
}

static void collect_connections(int fd)
{
	struct listing listing = read_section(fd, 'n');

	for (size_t i = 0; i < listing.count; i++)
		collect_connection(&listing, i);
	free(listing.rows);
}

static void collect_sockets(int fd)
{
	struct listing listing = read_section(fd, 'k');
	uint64_t bound = 0;

	for (size_t i = 0; i < listing.count; i++)
		bound += !!number_named(&listing, i, "bound_port");
	metric_set(&sockets, NULL, bound);
	free(listing.rows);
}

static void collect_queue(int fd, char letter, const char *name)
{
	struct listing listing = read_section(fd, letter);
	struct labels labels = {};
	uint64_t bytes = 0;

	for (size_t i = 0; i < listing.count; i++)
		bytes += number_named(&listing, i, "bytes");
	labels_add(&labels, "queue", name);
	metric_set(&queue_messages, &labels, listing.count);
	metric_set(&queue_bytes, &labels, bytes);
	free(listing.rows);
}

static void collect(int fd)
{
	bool extended = socket_has_extensions(fd);

	metric_set(&module_extended, NULL, extended);
	collect_counters(fd);
	collect_connections(fd);
	collect_sockets(fd);
	collect_queue(fd, 'r', "receive");
	collect_queue(fd, 's', "send");
	collect_queue(fd, 't', "retransmit");
	if (extended)
		dumps_collect();
}

/*
 * A missing module is reported as a metric. After a failure, the collector would keep its last
 * file.
 */
void prometheus_print(void)
{
	int fd = module_open(NULL);

	metric_set(&module_loaded, NULL, fd >= 0);
	if (fd >= 0) {
		collect(fd);
		close(fd);
	}
	metrics_print();
	flush_or_die();
}
