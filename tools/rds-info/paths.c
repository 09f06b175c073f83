// SPDX-License-Identifier: GPL-2.0
#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "common/socket.h"
#include "common/util.h"
#include "netlink/kernel.h"
#include "netlink/names.h"
#include "paths.h"

static_assert(sizeof(struct path) <= RECORD_ROOM, "a path must fit into a row");

static struct row row_of(const struct nlmsghdr *channel)
{
	const struct nlattr *over = record_find(channel, RDS_A_PEER_ROUTE_TRANSPORT);
	struct row row = { .form = FORM_IPV6, .size = sizeof(struct path) };
	struct path path = {
		.local = record_address(channel, RDS_A_PEER_LOCAL),
		.remote = record_address(channel, RDS_A_PEER_ADDRESS),
		.tos = record_number(channel, RDS_A_PEER_TOS),
		.channel = record_number(channel, RDS_A_PEER_CHANNEL),
		.route_local = record_address(channel, RDS_A_PEER_ROUTE_LOCAL),
		.route_remote = record_address(channel, RDS_A_PEER_ROUTE_REMOTE),
	};

	snprintf(path.transport, sizeof(path.transport), "%s",
		 transport_name(record_find(channel, RDS_A_PEER_TRANSPORT)));
	snprintf(path.state, sizeof(path.state), "%.11s",
		 link_state_name(record_find(channel, RDS_A_PEER_STATE)).text);
	if (over)
		snprintf(path.route_transport, sizeof(path.route_transport), "%s",
			 transport_name(over));
	else
		row.size = offsetof(struct path, route_local);
	memcpy(row.record, &path, row.size);
	return row;
}

void paths_read(struct listing *listing, int fd, bool with_ipv6)
{
	struct records channels;

	if (!socket_has_extensions(fd)) {
		listing->obstacle = "the rds module that is loaded is the stock one";
		return;
	}
	channels = kernel_dump(RDS_CMD_CHANNEL_GET, "the paths");
	listing->rows = allocate(channels.count + 1, sizeof(struct row));
	for (size_t i = 0; i < channels.count; i++) {
		struct in6_addr local = record_address(channels.each[i], RDS_A_PEER_LOCAL);

		if (with_ipv6 || IN6_IS_ADDR_V4MAPPED(&local))
			listing->rows[listing->count++] = row_of(channels.each[i]);
		else
			listing->hidden++;
	}
}
