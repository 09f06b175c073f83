// SPDX-License-Identifier: GPL-2.0
#include <stdlib.h>
#include <unistd.h>

#include "common/snapshot.h"
#include "common/socket.h"
#include "common/util.h"
#include "netlink/kernel.h"
#include "control.h"
#include "inventory.h"
#include "lane.h"
#include "plan.h"

#define LANES		256
/* The low two bits of a TOS are for ECN. */
#define ECN_VALUES	4

struct lanes {
	bool used[LANES];
};

static uint8_t our_transport(void)
{
	return plan.here.transport == RDS_VIA_RDMA ? RDS_TRANS_IB : RDS_TRANS_TCP;
}

static bool is_on_our_transport(const struct nlmsghdr *record, int type)
{
	return record_find(record, type) && record_number(record, type) == our_transport();
}

/* A link with no socket and no message is not in use: an earlier run leaves one. */
static void find_used(struct lanes *lanes)
{
	struct records sockets = kernel_dump(RDS_CMD_SOCKET_GET, "sockets");
	struct records peers = kernel_dump(RDS_CMD_PEER_GET, "peers");
	struct records zones = kernel_dump(RDS_CMD_ZONE_GET, "zones");

	for (size_t i = 0; i < sockets.count; i++)
		if (is_on_our_transport(sockets.each[i], RDS_A_SOCKET_TRANSPORT))
			lanes->used[record_number(sockets.each[i], RDS_A_SOCKET_TOS)] = true;
	for (size_t i = 0; i < peers.count; i++)
		if (is_on_our_transport(peers.each[i], RDS_A_PEER_TRANSPORT) &&
		    (record_number(peers.each[i], RDS_A_PEER_UNSENT) ||
		     record_number(peers.each[i], RDS_A_PEER_UNACKED)))
			lanes->used[record_number(peers.each[i], RDS_A_PEER_TOS)] = true;
	for (size_t i = 0; i < zones.count; i++)
		lanes->used[record_number(zones.each[i], RDS_A_ZONE_TOS)] = true;
}

/* Stock shows the lanes of its IPv4 connections, and of nothing else. */
static void find_used_on_stock(struct lanes *lanes)
{
	struct rds_info_connection connection;
	int fd = socket_open(RDS_VIA_ANY);
	struct snapshot snapshot = {};

	snapshot_take(&snapshot, fd, RDS_INFO_CONNECTIONS);
	for (size_t i = 0; i < snapshot.count; i++) {
		snapshot_get(&snapshot, i, &connection, sizeof(connection));
		lanes->used[connection.tos] = true;
	}
	free(snapshot.records);
	close(fd);
}

static struct lanes read_lanes(void)
{
	struct lanes lanes = {};

	if (plan.here.stock)
		find_used_on_stock(&lanes);
	else
		find_used(&lanes);
	return lanes;
}

static bool is_used_by_either(const struct lanes *lanes, uint8_t tos)
{
	return !control_least(!lanes->used[tos]);
}

bool lane_is_shared(void)
{
	struct lanes lanes = read_lanes();

	return is_used_by_either(&lanes, plan.tos);
}

/*
 * Lane 0 is never chosen on RDMA, since any program may start to use it. The best substitute is a
 * lane in the traffic class that lane 0 would get, which is often the only lossless one. The next
 * best is a lane with the same service level.
 */
uint8_t lane_choose(void)
{
	uint8_t ours = inventory_default_tos(), theirs = control_swap(ours);
	uint8_t usual = plan.leads ? ours : theirs;
	struct lanes lanes = read_lanes();

	if (plan.here.transport == RDS_VIA_TCP) {
		if (is_used_by_either(&lanes, 0))
			die("other sockets use TCP, which has only one lane: give `tos 0` to disturb them");
		return 0;
	}
	for (int ecn = 0; usual >= ECN_VALUES && ecn < ECN_VALUES; ecn++)
		if (!is_used_by_either(&lanes, usual ^ ecn))
			return usual ^ ecn;
	for (int level = 0; level < SERVICE_LEVELS; level++)
		for (int tos = level; tos < LANES; tos += SERVICE_LEVELS)
			if (tos && !is_used_by_either(&lanes, tos))
				return tos;
	die("every lane is in use: name one to disturb with `tos`");
}

static struct nlmsghdr *name_link(uint8_t command)
{
	struct in6_addr peer = address_mapped(&plan.peer.address);
	struct in6_addr local = address_mapped(&plan.here.address);
	struct nlmsghdr *request = kernel_request(command);

	mnl_attr_put(request, RDS_A_PEER_ADDRESS, sizeof(peer), &peer);
	mnl_attr_put(request, RDS_A_PEER_LOCAL, sizeof(local), &local);
	mnl_attr_put_u8(request, RDS_A_PEER_TOS, plan.tos);
	return request;
}

void lane_reset(void)
{
	kernel_change(name_link(RDS_CMD_PEER_RESET), "reset peer",
		      address_name(&plan.peer.address));
}

bool lane_is_extended(void)
{
	struct records peers = kernel_dump(RDS_CMD_PEER_GET, "peers");
	struct nlmsghdr *pattern = name_link(RDS_CMD_PEER_GET);

	mnl_attr_put_u8(pattern, RDS_A_PEER_TRANSPORT, our_transport());
	mnl_attr_put_u8(pattern, RDS_A_PEER_PROTOCOL, RDS_PROTOCOL_EXTENDED);
	records_keep_like(&peers, pattern);
	return control_least(peers.count > 0);
}

static uint64_t sum_over_peers(int type)
{
	struct records peers = kernel_dump(RDS_CMD_PEER_GET, "peers");
	uint64_t sum = 0;

	records_keep_like(&peers, name_link(RDS_CMD_PEER_GET));
	for (size_t i = 0; i < peers.count; i++)
		sum += record_number(peers.each[i], type);
	return sum;
}

uint64_t lane_count_resets(void)
{
	return sum_over_peers(RDS_A_PEER_RESETS);
}

uint64_t lane_count_moves(void)
{
	return sum_over_peers(RDS_A_PEER_MOVES);
}

bool lane_has_other_route(void)
{
	struct records routes = kernel_dump(RDS_CMD_ROUTE_GET, "routes");
	struct nlmsghdr *pattern = name_link(RDS_CMD_ROUTE_GET);

	mnl_attr_put_u8(pattern, RDS_A_PEER_TRANSPORT, our_transport());
	mnl_attr_put_u8(pattern, RDS_A_PEER_ROUTE_TRANSPORT, our_transport());
	records_keep_like(&routes, pattern);
	return routes.count > 1;
}
