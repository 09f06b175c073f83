// SPDX-License-Identifier: GPL-2.0
/* Closing a link that nobody uses, for the sake of its memory. Its channel stays.
 *
 * A plain close would look like a fault, and could cut what the other end has just begun. So:
 *
 * 1. The end that finds the link idle stops taking messages for it, and says goodbye.
 * 2. The other end stops too, waits until all that it has sent is acknowledged, and closes.
 * 3. Whichever end has a message by then dials again.
 *
 * Stock knows no goodbye, and would dial again at once, so its links stay.
 */
#include <linux/string.h>

#include "peer/peer.h"

/* Congestion, at either end, needs a link to bring the news of its end. */
static bool rds_link_is_needed(const struct rds_link *link)
{
	const struct rds_channel *channel = link->channel;
	const struct rds_peer *peer = channel->peer;

	return rds_link_is_waiting(link) || channel->nr_messages ||
	       (!channel->index && READ_ONCE(peer->watch.watchers)) ||
	       memchr_inv(link->local_map, 0, RDS_MAP_BYTES);
}

/* By the owner, at intervals. Says goodbye if no message has gone either way since the last
 * call, and returns whether it did.
 */
bool rds_link_close_if_idle(struct rds_link *link)
{
	struct rds_channel *channel = link->channel;
	u64 progress;
	bool idle;

	spin_lock_bh(&channel->lock);
	progress = link->last_sent + atomic64_read(&link->received);
	idle = progress == link->progress && !rds_link_is_needed(link);
	link->progress = progress;
	if (idle) {
		WRITE_ONCE(link->open, false);
		rds_link_blame(link, RDS_CAUSE_IDLE);
	}
	spin_unlock_bh(&channel->lock);

	if (idle)
		rds_channel_announce(channel, RDS_UPDATE_GOODBYE);
	return idle;
}

/* By the receiver, whenever messages have been retired. */
void rds_link_close_if_drained(struct rds_link *link)
{
	lockdep_assert_held(&link->channel->lock);
	if (link->goodbye_heard && !rds_link_has_unacked(link))
		rds_link_fail(link, RDS_CAUSE_IDLE);
}

/* By the receiver. */
void rds_link_take_goodbye(struct rds_link *link)
{
	spin_lock_bh(&link->channel->lock);
	WRITE_ONCE(link->open, false);
	link->goodbye_heard = true;
	rds_link_blame(link, RDS_CAUSE_IDLE);
	rds_link_close_if_drained(link);
	spin_unlock_bh(&link->channel->lock);
	rds_link_post(link, RDS_EVENT_GOODBYE);
}
