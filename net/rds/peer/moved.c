// SPDX-License-Identifier: GPL-2.0
/* A peer whose address has moved to this host, as a service's does when it fails over.
 *
 * No link can reach it any more, so its queued messages are delivered here. To them the move is
 * a restart of the peer, and rds_peer_drop_stale() has the rules for that.
 *
 * A port can be bound only after its address has arrived. So a message waits a while for its
 * socket, but it never stays behind a newer message to the same port.
 */
#include <linux/rds.h>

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

/* Delivers what is queued for @port. The mutex keeps one caller from overtaking another. */
static void rds_peer_deliver_here(struct rds_peer *peer, int port)
{
	struct rds_message *msg, *next;
	LIST_HEAD(dropped);
	LIST_HEAD(taken);

	mutex_lock(&peer->moved_lock);
	spin_lock(&peer->lock);
	rds_peer_drop_stale(peer, &dropped);
	list_for_each_entry_safe(msg, next, &peer->unsent, node) {
		if (!msg->sender)
			rds_peer_retire(peer, msg, RDS_RDMA_DROPPED, &dropped);
		else if (port == RDS_ALL_PORTS || msg->header.dport == port)
			rds_peer_retire(peer, msg, RDS_RDMA_SUCCESS, &taken);
	}
	rds_peer_unlock_and_settle(peer, &dropped);

	list_for_each_entry(msg, &taken, node)
		rds_sock_deliver_moved(msg);
	rds_sock_settle(&taken);
	mutex_unlock(&peer->moved_lock);
}

static bool rds_peer_port_is_bound(struct rds_peer *peer, u16 port)
{
	return port == RDS_PORT_PING || rds_sock_is_at(peer->rn, &peer->id.remote, port);
}

/* For a sender. Returns true if its message can go straight to @port, and false if it is to be
 * queued, behind others that wait for their sockets.
 */
bool rds_peer_make_way(struct rds_peer *peer, u16 port)
{
	struct rds_link *link;

	/* Whatever a link took from now on would be lost with it. */
	rcu_read_lock();
	link = rcu_dereference(peer->link);
	if (link)
		rds_link_fail(link, RDS_CAUSE_REMOVED);
	rcu_read_unlock();

	if (READ_ONCE(peer->nr_messages) && !rds_peer_port_is_bound(peer, port))
		return false;
	rds_peer_deliver_here(peer, port);
	return true;
}

/* Finds a port that has both a queued message and a socket. */
static bool rds_peer_find_bound_port(struct rds_peer *peer, u16 *port)
{
	struct rds_message *msg;
	bool found = false;

	spin_lock(&peer->lock);
	list_for_each_entry(msg, &peer->unsent, node) {
		*port = msg->header.dport;
		found = rds_peer_port_is_bound(peer, *port);
		if (found)
			break;
	}
	spin_unlock(&peer->lock);
	return found;
}

/* By the owner, in place of dialling. Returns true if messages are left waiting for sockets. */
bool rds_peer_follow_move(struct rds_peer *peer)
{
	u16 port;

	if (!peer->moved_at)
		peer->moved_at = jiffies ?: 1;
	if (time_is_before_jiffies(peer->moved_at + RDS_BIND_TIME) || !READ_ONCE(peer->nr_messages))
		rds_peer_deliver_here(peer, RDS_ALL_PORTS);
	while (rds_peer_find_bound_port(peer, &port)) {
		rds_peer_deliver_here(peer, port);
		cond_resched();
	}
	return READ_ONCE(peer->nr_messages);
}
