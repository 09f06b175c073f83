// SPDX-License-Identifier: GPL-2.0
/* Operators see three states, so that an outage is one event and has one age, however
 * many attempts it takes. The channels that test routes show only in traces.
 */
#include "channel/state_trace.h"
#include "counters.h"
#include "peer/peer.h"

static u8 rds_public_state(const struct rds_channel *channel)
{
	switch (channel->state) {
	case RDS_CHANNEL_IDLE:
	case RDS_CHANNEL_STOPPED:
		return RDS_LINK_IDLE;
	case RDS_CHANNEL_UP:
		return RDS_LINK_UP;
	case RDS_CHANNEL_YIELDING:
	case RDS_CHANNEL_CLOSING:
		return channel->journal.state;
	default:
		return RDS_LINK_CONNECTING;
	}
}

/* Returns whether the peer's own state has changed. */
static bool rds_journal_sum_states(struct rds_peer *peer)
{
	struct rds_peer_journal *journal = &peer->journal;
	struct rds_channel *channel;
	u8 state = RDS_LINK_IDLE;
	unsigned int nr_up = 0;

	lockdep_assert_held(&peer->lock);
	rds_for_each_channel(channel, peer) {
		nr_up += channel->journal.state == RDS_LINK_UP;
		state = max(state, channel->journal.state);
	}
	WRITE_ONCE(peer->nr_up, nr_up);
	if (state == journal->state)
		return false;

	WRITE_ONCE(journal->state, state);
	journal->state_at = get_jiffies_64();
	if (state == RDS_LINK_UP)
		journal->failure = 0;
	return true;
}

/* The channel's state may have changed. */
void rds_journal_state(struct rds_channel *channel)
{
	u8 state = rds_public_state(channel);
	struct rds_peer *peer = channel->peer;
	bool changed;

	if (state == channel->journal.state || rds_channel_tests_routes(channel))
		return;
	spin_lock_bh(&peer->lock);
	channel->journal.state = state;
	channel->journal.state_at = get_jiffies_64();
	changed = rds_journal_sum_states(peer);
	spin_unlock_bh(&peer->lock);
	if (changed)
		rds_admin_peer_changed(peer);
}

/* @link has come up. A first link on another route than the primary one is no move. */
void rds_journal_route(struct rds_link *link)
{
	struct rds_channel_journal *journal = &link->channel->journal;
	bool moved = journal->has_route && !rds_route_id_equal(&journal->route, &link->route);
	int cause = journal->left_for ?: RDS_CAUSE_REPLACED;
	struct rds_peer *peer = link->channel->peer;
	bool announced_anyway;

	spin_lock_bh(&peer->lock);
	journal->has_route = true;
	journal->route = link->route;
	journal->left_for = 0;
	if (moved) {
		peer->journal.moves++;
		peer->journal.move_cause = cause;
		peer->journal.move_at = get_jiffies_64();
	}
	announced_anyway = peer->journal.state != RDS_LINK_UP;
	spin_unlock_bh(&peer->lock);
	if (!moved)
		return;

	rds_count(peer->rn, route_moves);
	trace_rds_channel_move(link->channel, &link->route, cause);
	if (!announced_anyway)
		rds_admin_peer_changed(peer);
}

/* An attempt that has timed out is a failure, even if its answer was read as it was closed. */
static bool rds_link_was_reset(const struct rds_link *link, int cause)
{
	enum rds_channel_state state = link->channel->state;

	if (cause == RDS_CAUSE_SILENCE &&
	    (state == RDS_CHANNEL_DIALING || state == RDS_CHANNEL_ACCEPTING))
		return false;
	return link->established && cause != RDS_CAUSE_BETTER_ROUTE;
}

/* @link is closed. An attempt that gives way to the other end's has not failed. */
void rds_journal_end(struct rds_link *link, int cause)
{
	struct rds_channel *channel = link->channel;
	struct rds_peer *peer = channel->peer;
	struct rds_peer_journal *journal = &peer->journal;

	trace_rds_link_end(channel, link->established, cause);
	if (cause == RDS_CAUSE_IDLE || rds_channel_tests_routes(channel))
		return;

	spin_lock_bh(&peer->lock);
	if (!channel->journal.left_for)
		channel->journal.left_for = cause;
	if (rds_link_was_reset(link, cause)) {
		rds_count(peer->rn, conn_reset);
		journal->resets++;
		journal->reset_cause = cause;
		journal->reset_at = get_jiffies_64();
	} else if (cause != RDS_CAUSE_REPLACED && journal->state != RDS_LINK_UP) {
		journal->failure = cause;
	}
	spin_unlock_bh(&peer->lock);
}

/* The other end has refused the key of an operation of @msg. */
void rds_journal_refusal(struct rds_peer *peer, const struct rds_message *msg, u64 token)
{
	struct rds_peer_journal *journal = &peer->journal;

	spin_lock_bh(&peer->lock);
	journal->refusals++;
	journal->refusal_at = get_jiffies_64();
	journal->refused_token = token;
	journal->refused_port = msg->header.sport;
	spin_unlock_bh(&peer->lock);
}
