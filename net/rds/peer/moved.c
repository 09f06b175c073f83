// SPDX-License-Identifier: GPL-2.0
/* A peer whose address has moved to this host, as a service's does when it fails over.
 *
 * No link can reach it any more, so its queued messages are delivered here. To them the move is
 * a restart of the peer, with the rules of channel/replay.c.
 *
 * A port can be bound only after its address has arrived. So a message waits a while for its
 * socket, but it never stays behind a newer message to the same port.
 */
#include <linux/rds.h>

#include "counters.h"
#include "peer/peer.h"

#define RDS_BIND_TIME	(10 * HZ)
#define RDS_ALL_PORTS	(-1)

/* Every send asks this. For IPv4 it takes a route look-up, so that is done only after a change
 * to the routes. IPv6 has no counter that follows its addresses closely enough.
 */
bool rds_peer_has_moved_here(struct rds_peer *peer)
{
	int generation = rt_genid_ipv4(peer->rn->net);

	if (rds_addr_is_v4(&peer->id.remote) && READ_ONCE(peer->remote_as_of) == generation)
		return false;
	if (rds_addr_is_local(peer->rn->net, &peer->id.remote))
		return true;
	WRITE_ONCE(peer->remote_as_of, generation);
	return false;
}

/* The messages that leave a channel. */
struct rds_move {
	int port;
	struct list_head dropped;
	struct list_head taken;
};

static bool rds_channel_sort_moved(struct rds_channel *channel, struct rds_message *msg, void *arg)
{
	struct rds_move *move = arg;

	if (rds_message_has_operation(msg)) {
		rds_count(channel->peer->rn, send_drop_restart);
		rds_message_drop(msg, RDS_DROP_RESTART, &move->dropped);
	} else if (!msg->sender) {
		rds_message_retire(msg, RDS_RDMA_DROPPED, &move->dropped);
	} else if (move->port == RDS_ALL_PORTS || msg->header.dport == move->port) {
		rds_message_retire(msg, RDS_RDMA_SUCCESS, &move->taken);
	}
	return false;
}

/* Delivers what is queued for @port. The mutex keeps one caller from overtaking another. */
static void rds_channel_deliver_here(struct rds_channel *channel, int port)
{
	struct rds_move move = { .port = port };
	struct rds_message *msg;

	INIT_LIST_HEAD(&move.dropped);
	INIT_LIST_HEAD(&move.taken);
	mutex_lock(&channel->peer->moved_lock);
	spin_lock_bh(&channel->lock);
	rds_channel_drop_in_doubt(channel, &move.dropped);
	rds_channel_visit_unsent(channel, rds_channel_sort_moved, &move);
	rds_channel_unlock_and_settle(channel, &move.dropped);

	list_for_each_entry(msg, &move.taken, node)
		rds_sock_deliver_moved(msg);
	rds_sock_settle(&move.taken);
	mutex_unlock(&channel->peer->moved_lock);
}

static bool rds_peer_port_is_bound(struct rds_peer *peer, u16 port)
{
	return port == RDS_PORT_PING || rds_sock_is_at(peer->rn, &peer->id.remote, port, NULL);
}

/* For a sender. Returns true if its message can go straight to @port, and false if it is to be
 * queued, behind others that wait for their sockets.
 */
bool rds_peer_make_way(struct rds_peer *peer, u16 port)
{
	struct rds_channel *channel;
	bool has_messages = false;

	/* Whatever a link took from now on would be lost with it. */
	rcu_read_lock();
	rds_for_each_channel(channel, peer) {
		struct rds_link *link = rcu_dereference(channel->link);

		if (link)
			rds_link_fail(link, RDS_CAUSE_REMOVED);
		has_messages |= READ_ONCE(channel->nr_messages);
	}
	rcu_read_unlock();

	if (has_messages && !rds_peer_port_is_bound(peer, port))
		return false;
	/* From the last, since a channel that gets no link hands its flows to channel 0. */
	for (int index = READ_ONCE(peer->nr_channels) - 1; index >= 0; index--) {
		channel = rds_peer_channel(peer, index);
		if (channel)
			rds_channel_deliver_here(channel, port);
	}
	return true;
}

static bool rds_channel_note_bound_port(struct rds_channel *channel, struct rds_message *msg,
					void *port)
{
	*(u16 *)port = msg->header.dport;
	return rds_peer_port_is_bound(channel->peer, msg->header.dport);
}

/* Finds a port that has both a queued message and a socket. */
static bool rds_channel_find_bound_port(struct rds_channel *channel, u16 *port)
{
	bool found;

	spin_lock_bh(&channel->lock);
	found = rds_channel_visit_unsent(channel, rds_channel_note_bound_port, port);
	spin_unlock_bh(&channel->lock);
	return found;
}

/* By the owner, in place of dialling. Returns true if messages are left waiting for sockets. */
bool rds_channel_follow_move(struct rds_channel *channel)
{
	u16 port;

	if (!channel->moved_at)
		channel->moved_at = jiffies ?: 1;
	if (time_is_before_jiffies(channel->moved_at + RDS_BIND_TIME) ||
	    !READ_ONCE(channel->nr_messages))
		rds_channel_deliver_here(channel, RDS_ALL_PORTS);
	while (rds_channel_find_bound_port(channel, &port)) {
		rds_channel_deliver_here(channel, port);
		cond_resched();
	}
	return READ_ONCE(channel->nr_messages);
}
