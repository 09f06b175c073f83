// SPDX-License-Identifier: GPL-2.0
/* The RDS_INFO_* options: a namespace's state as arrays of fixed-size records. */
#include <linux/rds.h>
#include <linux/slab.h>
#include <linux/uaccess.h>

#include "admin/counters.h"
#include "admin/info.h"
#include "peer/peer.h"
#include "socket/sock.h"

static_assert(sizeof(struct rds_info_counter) == 40);
static_assert(sizeof(struct rds_info_connection) == 42);
static_assert(sizeof(struct rds6_info_connection) == 65);
static_assert(sizeof(struct rds_info_socket) == 28);
static_assert(sizeof(struct rds6_info_socket) == 52);

/* @needed counts on past @room, so that a snapshot with no room measures. */
struct rds_snapshot {
	void *records;
	size_t record_size;
	size_t room;
	size_t needed;
	bool v6;	/* the RDS6_ form, which lists both families */
};

static void rds_snapshot_add(struct rds_snapshot *snap, const void *record)
{
	if (snap->needed + snap->record_size <= snap->room)
		memcpy(snap->records + snap->needed, record, snap->record_size);
	snap->needed += snap->record_size;
}

static void rds_info_counters(struct rds_net *rn, struct rds_snapshot *snap)
{
	unsigned int i;

	for (i = 0; i < RDS_NR_COUNTERS; i++) {
		struct rds_info_counter record = {
			.value = rds_counter_sum(rn, i),
		};

		strscpy(record.name, rds_counter_name(i), sizeof(record.name));
		rds_snapshot_add(snap, &record);
	}
}

static u8 rds_info_peer_flags(const struct rds_peer *peer)
{
	switch (READ_ONCE(peer->state)) {
	case RDS_PEER_DIALING:
	case RDS_PEER_ACCEPTING:
		return RDS_INFO_CONNECTION_FLAG_CONNECTING;
	case RDS_PEER_UP:
		return RDS_INFO_CONNECTION_FLAG_CONNECTED;
	default:
		return 0;
	}
}

static void rds_info_peer(const struct rds_peer *peer, struct rds_snapshot *snap)
{
	struct rds6_info_connection v6 = {
		.next_tx_seq = READ_ONCE(peer->next_seq),
		.next_rx_seq = READ_ONCE(peer->expected),
		.laddr = peer->id.local.ip,
		.faddr = peer->id.remote.ip,
		.flags = rds_info_peer_flags(peer),
	};
	struct rds_info_connection v4 = {
		.next_tx_seq = v6.next_tx_seq,
		.next_rx_seq = v6.next_rx_seq,
		.laddr = rds_addr_v4(&peer->id.local),
		.faddr = rds_addr_v4(&peer->id.remote),
		.flags = v6.flags,
		.tos = peer->id.tos,
	};

	strscpy(v6.transport, peer->transport->name, sizeof(v6.transport));
	strscpy(v4.transport, peer->transport->name, sizeof(v4.transport));
	if (snap->v6)
		rds_snapshot_add(snap, &v6);
	else if (rds_addr_is_v4(&peer->id.local))
		rds_snapshot_add(snap, &v4);
}

static void rds_info_peers(struct rds_net *rn, struct rds_snapshot *snap)
{
	struct rds_peer *peer;

	mutex_lock(&rn->peers_lock);
	list_for_each_entry(peer, &rn->peers, net_node)
		rds_info_peer(peer, snap);
	mutex_unlock(&rn->peers_lock);
}

static void rds_info_socket(struct rds_sock *rs, struct rds_snapshot *snap)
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

	if (snap->v6)
		rds_snapshot_add(snap, &v6);
	else if (rds_addr_is_v4(&bound.addr))
		rds_snapshot_add(snap, &v4);
}

static void rds_info_sockets(struct rds_net *rn, struct rds_snapshot *snap)
{
	struct rds_sock *rs;

	mutex_lock(&rn->sockets_lock);
	list_for_each_entry(rs, &rn->sockets, net_node)
		rds_info_socket(rs, snap);
	mutex_unlock(&rn->sockets_lock);
}

static const struct rds_info_kind {
	int option;
	size_t record_size;
	void (*take)(struct rds_net *rn, struct rds_snapshot *snap);
} rds_info_kinds[] = {
	{ RDS_INFO_COUNTERS, sizeof(struct rds_info_counter), rds_info_counters },
	{ RDS_INFO_CONNECTIONS, sizeof(struct rds_info_connection), rds_info_peers },
	{ RDS6_INFO_CONNECTIONS, sizeof(struct rds6_info_connection), rds_info_peers },
	{ RDS_INFO_SOCKETS, sizeof(struct rds_info_socket), rds_info_sockets },
	{ RDS6_INFO_SOCKETS, sizeof(struct rds6_info_socket), rds_info_sockets },
};

/* Allocates what the records need rather than what the caller offers, and goes
 * round again if they have grown since they were measured.
 */
static int rds_snapshot_take(struct rds_net *rn, const struct rds_info_kind *kind,
			     struct rds_snapshot *snap, size_t limit)
{
	for (;;) {
		snap->needed = 0;
		kind->take(rn, snap);
		if (snap->needed <= snap->room)
			return 0;
		if (snap->needed > limit)
			return -ENOSPC;

		kvfree(snap->records);
		snap->room = snap->needed;
		snap->records = kvzalloc(snap->room, GFP_KERNEL);
		if (!snap->records)
			return -ENOMEM;
	}
}

static int rds_info_copy(struct rds_net *rn, const struct rds_info_kind *kind,
			 char __user *to, int room, int __user *used)
{
	struct rds_snapshot snap = {
		.record_size = kind->record_size,
		.v6 = kind->option >= RDS6_INFO_CONNECTIONS,
	};
	int err = rds_snapshot_take(rn, kind, &snap, room);

	if (!err && copy_to_user(to, snap.records, snap.needed))
		err = -EAGAIN;
	if ((!err || err == -ENOSPC) && put_user(snap.needed, used))
		err = -EFAULT;
	kvfree(snap.records);
	return err ?: kind->record_size;
}

/* Unlike any other option, these return the size of one record on success. */
int rds_info_get(struct rds_net *rn, int option, char __user *to, int room,
		 int __user *used)
{
	unsigned long start = (unsigned long)to;
	unsigned int i;

	if (room < 0 || room > INT_MAX - PAGE_SIZE + 1 || start + room < start)
		return -EINVAL;
	for (i = 0; i < ARRAY_SIZE(rds_info_kinds); i++)
		if (rds_info_kinds[i].option == option)
			return rds_info_copy(rn, &rds_info_kinds[i], to, room, used);
	return -ENOPROTOOPT;
}
