// SPDX-License-Identifier: GPL-2.0
/* SO_BUSY_POLL: before it sleeps, a reader polls the link that brought its latest message. If the
 * next message comes the same way, that saves an interrupt and a wake-up. Messages on other links
 * arrive by interrupt as usual.
 */
#include <net/busy_poll.h>

#include "peer/peer.h"
#include "socket/sock.h"

/* A link may go at any time, so this records the peer and the channel, which lead to its successor
 * too. @channel is NULL for a message from this host.
 */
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

/* Polls once or, if @wait is set, until the socket is readable or its busy-poll time is up. */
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
	if (!channel)
		goto put_peer;
	while (rds_busy_poll_channel(channel)) {
		if (!wait || rds_sock_is_readable(rs))
			break;
		if (signal_pending(current) || sk_busy_loop_timeout(&rs->sk, start))
			break;
		cond_resched();
		cpu_relax();
	}
put_peer:
	rds_peer_put(peer);
}
