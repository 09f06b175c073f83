// SPDX-License-Identifier: GPL-2.0
/* The RDS_INFO_* records of sockets, and of the messages that are unread, unsent or unacked. */
#include "admin/snapshot.h"
#include "peer/peer.h"
#include "socket/sock.h"

static_assert(sizeof(struct rds_info_socket) == 28);
static_assert(sizeof(struct rds6_info_socket) == 52);
static_assert(sizeof(struct rds_info_message) == 26);
static_assert(sizeof(struct rds6_info_message) == 50);

static void rds_snapshot_sockets(struct rds_snapshot *snap,
				 void (*add)(struct rds_snapshot *snap, struct rds_sock *rs))
{
	struct rds_sock *rs;

	mutex_lock(&snap->rn->sockets_lock);
	list_for_each_entry(rs, &snap->rn->sockets, net_node)
		add(snap, rs);
	mutex_unlock(&snap->rn->sockets_lock);
}

static void rds_info_socket(struct rds_snapshot *snap, struct rds_sock *rs)
{
	struct rds_endpoint bound = rds_sock_name(rs);
	struct rds_endpoint connected = rds_sock_default_destination(rs);
	struct rds6_info_socket v6 = {
		.sndbuf = rds_sock_send_limit(rs),
		.bound_addr = bound.addr.ip,
		.connected_addr = connected.addr.ip,
		.bound_port = htons(bound.port),
		.connected_port = htons(connected.port),
		.rcvbuf = rds_sock_receive_limit(rs),
		.inum = sock_i_ino(&rs->sk),
	};
	struct rds_info_socket v4 = {
		.sndbuf = v6.sndbuf,
		.bound_addr = rds_addr_v4(&bound.addr),
		.connected_addr = rds_addr_v4(&connected.addr),
		.bound_port = v6.bound_port,
		.connected_port = v6.connected_port,
		.rcvbuf = v6.rcvbuf,
		.inum = v6.inum,
	};

	rds_snapshot_add_either(snap, &bound.addr, &v4, &v6);
}

void rds_info_sockets(struct rds_snapshot *snap)
{
	rds_snapshot_sockets(snap, rds_info_socket);
}

static void rds_info_message(struct rds_snapshot *snap, const struct rds_message *msg,
			     const struct rds_addr *local, const struct rds_addr *remote, u8 tos)
{
	struct rds6_info_message v6 = {
		.seq = msg->header.seq,
		.len = msg->header.len,
		.laddr = local->ip,
		.faddr = remote->ip,
		.lport = htons(msg->outgoing ? msg->header.sport : msg->header.dport),
		.fport = htons(msg->outgoing ? msg->header.dport : msg->header.sport),
		.tos = tos,
	};
	struct rds_info_message v4 = {
		.seq = v6.seq,
		.len = v6.len,
		.laddr = rds_addr_v4(local),
		.faddr = rds_addr_v4(remote),
		.lport = v6.lport,
		.fport = v6.fport,
		.tos = tos,
	};

	rds_snapshot_add_either(snap, local, &v4, &v6);
}

static void rds_info_inbox(struct rds_snapshot *snap, struct rds_sock *rs)
{
	struct rds_message *msg;

	spin_lock_bh(&rs->lock);
	list_for_each_entry(msg, &rs->inbox.messages, node)
		rds_info_message(snap, msg, &rs->name.addr, &msg->source, msg->tos);
	spin_unlock_bh(&rs->lock);
}

void rds_info_unread(struct rds_snapshot *snap)
{
	rds_snapshot_sockets(snap, rds_info_inbox);
}

/* Returns false, so that rds_channel_visit_unsent() goes on to the next message. */
static bool rds_info_outgoing(struct rds_channel *channel, struct rds_message *msg, void *snap)
{
	const struct rds_peer_id *id = &channel->peer->id;

	rds_info_message(snap, msg, &id->local, &id->remote, id->tos);
	return false;
}

static void rds_info_peer_unsent(struct rds_snapshot *snap, struct rds_peer *peer)
{
	struct rds_channel *channel;

	rds_for_each_channel(channel, peer) {
		spin_lock_bh(&channel->lock);
		rds_channel_visit_unsent(channel, rds_info_outgoing, snap);
		spin_unlock_bh(&channel->lock);
	}
}

void rds_info_unsent(struct rds_snapshot *snap)
{
	rds_snapshot_peers(snap, rds_info_peer_unsent);
}

static void rds_info_peer_unacked(struct rds_snapshot *snap, struct rds_peer *peer)
{
	struct rds_channel *channel;
	struct rds_message *msg;

	rds_for_each_channel(channel, peer) {
		spin_lock_bh(&channel->lock);
		list_for_each_entry(msg, &channel->unacked, node)
			rds_info_outgoing(channel, msg, snap);
		spin_unlock_bh(&channel->lock);
	}
}

void rds_info_unacked(struct rds_snapshot *snap)
{
	rds_snapshot_peers(snap, rds_info_peer_unacked);
}
