// SPDX-License-Identifier: GPL-2.0
/* Closing an idle link to free its memory. The channel and its sequence numbers remain.
 *
 * A plain close would look like a fault to the other end, and could interrupt a message or a
 * transfer that it has just begun. So the two ends agree first:
 *
 * 1. The end that finds the link idle starts no more messages on it, and sends a goodbye.
 * 2. The other end also starts no more, waits until all that it has sent is acknowledged, and
 *    closes the link.
 * 3. An end that has a message to send by then dials again.
 *
 * Stock has no goodbye, and would dial again at once, so base links are never closed for idleness.
 */
#include <linux/string.h>

#include "peer/peer.h"

/* A link without traffic is still needed to watch the peer, or while a port at either end is
 * congested, since it has to carry the update that clears the port.
 */
static bool rds_link_is_needed(const struct rds_link *link)
{
	const struct rds_channel *channel = link->channel;
	const struct rds_peer *peer = channel->peer;

	return rds_link_is_waiting(link) || channel->nr_messages ||
	       (!channel->index && READ_ONCE(peer->watch.watchers)) ||
	       memchr_inv(link->local_map, 0, RDS_MAP_BYTES);
}

/* The owner calls this at intervals. It sends a goodbye if no message has been sent or received
 * since the previous call, and returns whether it did.
 */
bool rds_link_close_if_idle(struct rds_link *link)
{
	struct rds_channel *channel = link->channel;
	u64 progress;
	bool idle;

	spin_lock_bh(&channel->lock);
	progress = link->locked.last_sent + atomic64_read(&link->rx.received);
	idle = progress == link->locked.progress && !rds_link_is_needed(link);
	link->locked.progress = progress;
	if (idle) {
		WRITE_ONCE(link->locked.open, false);
		rds_link_set_cause(link, RDS_CAUSE_IDLE);
	}
	spin_unlock_bh(&channel->lock);

	if (idle)
		rds_channel_announce(channel, RDS_UPDATE_GOODBYE);
	return idle;
}

/* Finishes step 2. The receiver calls this whenever messages may have been retired. */
void rds_link_close_if_drained(struct rds_link *link)
{
	lockdep_assert_held(&link->channel->lock);
	if (link->locked.goodbye_received && !rds_link_has_unacked(link))
		rds_link_fail(link, RDS_CAUSE_IDLE);
}

/* The receiver calls this when a goodbye arrives. */
void rds_link_take_goodbye(struct rds_link *link)
{
	spin_lock_bh(&link->channel->lock);
	WRITE_ONCE(link->locked.open, false);
	link->locked.goodbye_received = true;
	rds_link_set_cause(link, RDS_CAUSE_IDLE);
	rds_link_close_if_drained(link);
	spin_unlock_bh(&link->channel->lock);
	rds_link_post(link, RDS_EVENT_GOODBYE);
}
