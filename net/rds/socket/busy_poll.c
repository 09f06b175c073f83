// SPDX-License-Identifier: GPL-2.0
/* SO_BUSY_POLL: before it sleeps, a reader polls the link that brought its latest message. That
 * spares it the interrupt and the wake-up, and any other link still has those.
 */
#include <net/busy_poll.h>

#include "peer/peer.h"
#include "socket/sock.h"

/* The link itself may go at any time, so this notes how to find its successor too. */
void rds_busy_poll_note(struct rds_sock *rs, const struct rds_channel *channel)
{
	lockdep_assert_held(&rs->lock);
	if (!channel || !READ_ONCE(rs->sk.sk_ll_usec))
		return;
	rs->inbox.latest_peer = channel->peer->id;
	rs->inbox.latest_channel = channel->index;
}

/* Returns false if there is no link to poll. */
static bool rds_busy_poll_channel(struct rds_channel *channel)
{
	struct rds_link *link;

	rcu_read_lock();
	link = rcu_dereference(channel->link);
	if (link && link->transport->busy_poll)
		link->transport->busy_poll(link);
	rcu_read_unlock();
	return link;
}

/* Polls once, or if it may @wait, until the socket is readable or its time is up. */
void rds_busy_poll(struct rds_sock *rs, bool wait)
{
	unsigned long start = busy_loop_current_time();
	struct rds_channel *channel;
	struct rds_peer *peer;
	struct rds_peer_id id;
	unsigned int index;

	spin_lock_bh(&rs->lock);
	id = rs->inbox.latest_peer;
	index = rs->inbox.latest_channel;
	spin_unlock_bh(&rs->lock);
	peer = rds_peer_find(rs->rn, &id);
	if (!peer)
		return;

	channel = rds_peer_channel(peer, index);
	while (channel && rds_busy_poll_channel(channel) && wait && !rds_sock_is_readable(rs) &&
	       !signal_pending(current) && !sk_busy_loop_timeout(&rs->sk, start)) {
		cond_resched();
		cpu_relax();
	}
	rds_peer_put(peer);
}
