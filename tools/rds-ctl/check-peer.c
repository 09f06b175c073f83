// SPDX-License-Identifier: GPL-2.0
/* Whether a peer answers pings, and large ones too. Where a hop drops large packets, a link comes
 * up and then falls silent at its first large message, which looks like a dead host.
 */
#include <errno.h>
#include <stdio.h>
#include <unistd.h>

#include "common/socket.h"
#include "check.h"

/* The first ping may have to make the link, and so may the one after a loss. */
#define LINK_WAIT_MS	10000
#define PING_WAIT_MS	3000

/* With its headers, each size needs the next larger RoCE packet. The last fills any packet. */
static const size_t sizes[] = { 256, 768, 1280, 3072, 65536 };

struct path {
	union rds_address local;
	union rds_address remote;
	enum rds_via transport;
};

/*
 * Each ping has its own socket, so that a late answer cannot pass for the next one. Closing the
 * socket cancels the ping.
 */
static bool is_answered(const struct path *path, size_t size, int wait_ms)
{
	static char payload[65536];
	int fd = socket_open_bound(&path->local, path->transport, 0);
	struct rds_inbox *inbox = rds_inbox_new(fd, 0, 1);
	const struct rds_event *event;
	bool answered;

	if (!inbox || rds_send(fd, &path->remote, payload, size, NULL, MSG_DONTWAIT))
		die("cannot ping %s: %s", address_name(&path->remote), rds_strerror(errno));
	event = rds_wait_event(inbox, wait_ms);
	if (!event && errno != ETIMEDOUT)
		die("cannot receive: %s", rds_strerror(errno));
	answered = event;
	rds_inbox_free(inbox);
	close(fd);
	return answered;
}

static struct finding find_largest(const struct path *path, const char *name)
{
	struct finding finding;
	size_t passed = 0, i;

	for (i = 0; i < ARRAY_SIZE(sizes) && is_answered(path, sizes[i], PING_WAIT_MS); i++)
		passed = sizes[i];
	if (i == ARRAY_SIZE(sizes))
		return finding_new("path", name, "whole", "pings of up to %zu bytes arrive",
				   passed);

	if (!is_answered(path, 0, LINK_WAIT_MS)) {
		finding = finding_new("path", name, "silent", "it has stopped answering");
		finding_blame(&finding, LEVEL_PROBLEM, "see `rds-ctl peer`, and check again");
		return finding;
	}
	finding = finding_new("path", name, "mtu", "a ping of %zu bytes arrives, but not one of %zu",
			      passed, sizes[i]);
	finding_blame(&finding, LEVEL_PROBLEM,
		      "large packets are lost on the way: give both hosts and every switch between them the same MTU");
	return finding;
}

void check_peer(const union rds_address *local, const union rds_address *remote)
{
	struct address_text name = address_format(remote);
	struct path path = { *local, *remote, RDS_VIA_ANY };
	struct finding finding;
	int fd;

	/* Opening a socket could load stock. Earlier checks have reported what is missing. */
	if (!module_loaded("rds") || !try_binding(local))
		return;
	fd = socket_open_bound(&path.local, RDS_VIA_ANY, 0);
	/* Naming the transport keeps a fallback to TCP from hiding a fault of RDMA. */
	if (rds_get_transport(fd) == RDS_VIA_RDMA)
		path.transport = RDS_VIA_RDMA;

	finding = finding_new("peer", name.text, "up", "it answers %s over %s",
			      address_name(&path.local), socket_transport_name(fd));
	if (is_answered(&path, 0, LINK_WAIT_MS)) {
		finding_print(&finding);
		finding = find_largest(&path, name.text);
	} else {
		finding = finding_new("peer", name.text, "down", "it does not answer %s over %s",
				      address_name(&path.local), socket_transport_name(fd));
		finding_blame(&finding, LEVEL_PROBLEM,
			      "run `rds-ctl check` there, and see `rds-ctl peer` here");
	}
	finding_print(&finding);
	close(fd);
}
