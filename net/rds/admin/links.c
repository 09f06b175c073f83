// SPDX-License-Identifier: GPL-2.0
/* The RDS_INFO_* records of peers and their links. */
#include "admin/snapshot.h"
#include "peer/peer.h"

static_assert(sizeof(struct rds_info_connection) == 42);
static_assert(sizeof(struct rds6_info_connection) == 65);
static_assert(sizeof(struct rds_info_tcp_socket) == 41);
static_assert(sizeof(struct rds6_info_tcp_socket) == 64);
static_assert(sizeof(struct rds_info_rdma_connection) == 68);
static_assert(sizeof(struct rds6_info_rdma_connection) == 92);

/* Calls @add for each peer of the namespace, under the mutex that keeps the peers on their list. */
void rds_snapshot_peers(struct rds_snapshot *snap,
			void (*add)(struct rds_snapshot *snap, struct rds_peer *peer))
{
	struct rds_peer *peer;

	mutex_lock(&snap->rn->peers_lock);
	list_for_each_entry(peer, &snap->rn->peers, net_node)
		add(snap, peer);
	mutex_unlock(&snap->rn->peers_lock);
}

/* The flags come from the link and not from the channel's state, because messages can flow before
 * the channel's owner has learned that the link is up.
 */
static u8 rds_info_channel_flags(const struct rds_channel *channel)
{
	const struct rds_link *link;
	u8 flags = 0;

	rcu_read_lock();
	link = rcu_dereference(channel->link);
	if (link && !READ_ONCE(link->locked.open)) {
		flags = RDS_INFO_CONNECTION_FLAG_CONNECTING;
	} else if (link) {
		flags = RDS_INFO_CONNECTION_FLAG_CONNECTED;
		if (READ_ONCE(channel->backlog))
			flags |= RDS_INFO_CONNECTION_FLAG_SENDING;
	}
	rcu_read_unlock();
	return flags;
}

/* A peer has one record, which shows the sequence numbers and flags of its channel 0. */
static void rds_info_peer(struct rds_snapshot *snap, struct rds_peer *peer)
{
	const char *transport = peer->id.transport == RDS_TRANS_IB ? "infiniband" : "tcp";
	const struct rds_channel *channel = &peer->first;
	struct rds6_info_connection v6 = {
		.next_tx_seq = READ_ONCE(channel->next_seq) + READ_ONCE(channel->nr_unsequenced),
		.next_rx_seq = READ_ONCE(channel->expected),
		.laddr = peer->id.local.ip,
		.faddr = peer->id.remote.ip,
		.flags = rds_info_channel_flags(channel),
	};
	struct rds_info_connection v4 = {
		.next_tx_seq = v6.next_tx_seq,
		.next_rx_seq = v6.next_rx_seq,
		.laddr = rds_addr_v4(&peer->id.local),
		.faddr = rds_addr_v4(&peer->id.remote),
		.flags = v6.flags,
		.tos = peer->id.tos,
	};

	strscpy(v6.transport, transport, sizeof(v6.transport));
	strscpy(v4.transport, transport, sizeof(v4.transport));
	rds_snapshot_add_either(snap, &peer->id.local, &v4, &v6);
}

void rds_info_peers(struct rds_snapshot *snap)
{
	rds_snapshot_peers(snap, rds_info_peer);
}

/* Has the transport describe the channel's link in @info, and copies its route to @route. Returns
 * false, with @info zeroed, if the channel has no open link on a transport of this @type.
 */
static bool rds_info_describe(struct rds_channel *channel, unsigned int type,
			      union rds_link_info *info, struct rds_route_id *route)
{
	struct rds_link *link;
	bool up;

	memset(info, 0, sizeof(*info));
	rcu_read_lock();
	link = rcu_dereference(channel->link);
	up = link && READ_ONCE(link->locked.open) && link->route.transport == type;
	if (up) {
		link->transport->describe(link, info);
		*route = link->route;
	}
	rcu_read_unlock();
	return up;
}

/* A channel has a TCP record only while it has an open TCP link. */
static void rds_info_stream(struct rds_snapshot *snap, struct rds_channel *channel)
{
	struct rds_info_tcp_socket v4;
	struct rds_route_id route;
	union rds_link_info v6;

	if (!rds_info_describe(channel, RDS_TRANS_TCP, &v6, &route))
		return;
	v6.tcp.local_addr = route.local.ip;
	v6.tcp.peer_addr = route.remote.ip;
	v4 = (struct rds_info_tcp_socket) {
		.local_addr = rds_addr_v4(&route.local),
		.local_port = v6.tcp.local_port,
		.peer_addr = rds_addr_v4(&route.remote),
		.peer_port = v6.tcp.peer_port,
		.hdr_rem = v6.tcp.hdr_rem,
		.data_rem = v6.tcp.data_rem,
		.last_sent_nxt = v6.tcp.last_sent_nxt,
		.last_expected_una = v6.tcp.last_expected_una,
		.last_seen_una = v6.tcp.last_seen_una,
	};
	rds_snapshot_add_either(snap, &route.local, &v4, &v6.tcp);
}

static void rds_info_peer_streams(struct rds_snapshot *snap, struct rds_peer *peer)
{
	struct rds_channel *channel;

	rds_for_each_channel(channel, peer)
		rds_info_stream(snap, channel);
}

void rds_info_streams(struct rds_snapshot *snap)
{
	rds_snapshot_peers(snap, rds_info_peer_streams);
}

/* Channel 0 of an RDMA peer always has a record. Any other channel has one only while it has an
 * open RDMA link. After the addresses the two forms have the same layout, so one is copied to the
 * other.
 */
static void rds_info_qp(struct rds_snapshot *snap, struct rds_channel *channel)
{
	const size_t v4_rest = offsetof(struct rds_info_rdma_connection, src_gid);
	const size_t v6_rest = offsetof(struct rds6_info_rdma_connection, src_gid);
	const struct rds_peer *peer = channel->peer;
	struct rds_info_rdma_connection v4;
	struct rds_route_id route;
	union rds_link_info v6;

	if (!rds_info_describe(channel, RDS_TRANS_IB, &v6, &route) && channel->index)
		return;
	v6.ib.src_addr = peer->id.local.ip;
	v6.ib.dst_addr = peer->id.remote.ip;
	v6.ib.tos = peer->id.tos;
	v6.ib.sl = rds_service_level(peer->id.tos);
	v4.src_addr = rds_addr_v4(&peer->id.local);
	v4.dst_addr = rds_addr_v4(&peer->id.remote);
	memcpy((void *)&v4 + v4_rest, (void *)&v6.ib + v6_rest, sizeof(v4) - v4_rest);
	rds_snapshot_add_either(snap, &peer->id.local, &v4, &v6.ib);
}

static void rds_info_peer_qps(struct rds_snapshot *snap, struct rds_peer *peer)
{
	struct rds_channel *channel;

	if (peer->id.transport != RDS_TRANS_IB)
		return;
	rds_for_each_channel(channel, peer)
		rds_info_qp(snap, channel);
}

void rds_info_qps(struct rds_snapshot *snap)
{
	rds_snapshot_peers(snap, rds_info_peer_qps);
}
