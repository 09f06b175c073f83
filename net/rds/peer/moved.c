// SPDX-License-Identifier: GPL-2.0
/* A peer whose address has moved to this host, as a service's address does when it fails over.
 *
 * No link can reach such a peer any more, so the messages that are queued for it are delivered to
 * local sockets. For those messages the move is a restart of the peer, and the rules of
 * channel/replay.c apply: a message that is in doubt is dropped, and so is one with an operation,
 * whose key belonged to the other host.
 *
 * The service can bind its port only after the address has arrived. A queued message therefore
 * waits up to RDS_BIND_TIME for its socket. Two paths deliver the messages:
 *
 * - The channel's owner polls for the sockets, instead of dialling.
 * - A sender first flushes the queued messages for its destination port, so that its new message
 *   does not overtake them.
 */
#include <linux/rds.h>

#include "counters.h"
#include "peer/peer.h"

#define RDS_BIND_TIME	(10 * HZ)
#define RDS_ALL_PORTS	(-1)

/* Tests whether the peer's remote address is now one of this host's. Every send calls this.
 *
 * For IPv4 the test needs a route lookup, so it is repeated only after the routing table has
 * changed. IPv6 has no counter that follows its addresses closely enough, and is always tested.
 */
bool rds_peer_has_moved_here(struct rds_peer *peer)
{
	int generation = rt_genid_ipv4(peer->rn->net);

	if (rds_addr_is_v4(&peer->id.remote) && READ_ONCE(peer->remote_genid) == generation)
		return false;
	if (rds_addr_is_local(peer->rn->net, &peer->id.remote))
		return true;
	WRITE_ONCE(peer->remote_genid, generation);
	return false;
}

/**
 * struct rds_move - the messages that are being taken off a channel
 * @port: the destination port whose messages are to be delivered, or RDS_ALL_PORTS
 * @dropped: the messages to complete without delivering them
 * @taken: the messages to deliver to local sockets
 */
struct rds_move {
	int port;
	struct list_head dropped;
	struct list_head taken;
};

/* Moves an unsent message to one of the lists in @arg, or leaves it queued if it is for another
 * port. A message with no sending socket is the kernel's own, and was meant only for the other
 * host.
 */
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

/* Delivers the queued messages for @port to this host. Delivery happens outside the channel's lock,
 * so moved_lock keeps one caller from overtaking another.
 */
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
	rds_channel_unlock_and_complete(channel, &move.dropped);

	list_for_each_entry(msg, &move.taken, node)
		rds_sock_deliver_moved(msg);
	rds_sock_complete(&move.taken);
	mutex_unlock(&channel->peer->moved_lock);
}

static bool rds_peer_port_is_bound(struct rds_peer *peer, u16 port)
{
	return port == RDS_PORT_PING || rds_sock_is_at(peer->rn, &peer->id.remote, port, NULL);
}

/* Prepares for a new message to @port of a peer that has moved here. May sleep.
 *
 * Returns true if the older messages for @port have been delivered, so that the caller can deliver
 * its own directly. Returns false if the caller must queue its message, because the port has no
 * socket yet and other messages are still waiting.
 */
bool rds_peer_flush_moved(struct rds_peer *peer, u16 port)
{
	struct rds_channel *channel;
	bool has_messages = false;

	/* Fail the links first, because any message that one took from here on would be lost. */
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
	/* Channel 0 comes last, because a channel that gets no link hands its flows to it. */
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

/* Delivers the queued messages whose ports have sockets, or all of them once RDS_BIND_TIME has
 * passed. The owner calls this instead of dialling. Returns true if messages are still waiting.
 */
bool rds_channel_follow_move(struct rds_channel *channel)
{
	u16 port;

	if (!channel->moved_at) {
		unsigned long now = jiffies;

		/* 0 stands for an address that has not moved. */
		channel->moved_at = max(now, 1UL);
	}
	if (time_is_before_jiffies(channel->moved_at + RDS_BIND_TIME) ||
	    !READ_ONCE(channel->nr_messages))
		rds_channel_deliver_here(channel, RDS_ALL_PORTS);
	while (rds_channel_find_bound_port(channel, &port)) {
		rds_channel_deliver_here(channel, port);
		cond_resched();
	}
	return READ_ONCE(channel->nr_messages);
}
