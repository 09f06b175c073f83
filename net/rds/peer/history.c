// SPDX-License-Identifier: GPL-2.0
/* Recording what happens to peers and channels, for operators.
 *
 * Operators see only three states: idle, connecting and up. An outage is therefore one event with
 * one age, however many attempts it takes. The channels that test routes appear only in traces.
 */
#include "channel/state_trace.h"
#include "counters.h"
#include "peer/peer.h"

/* A channel whose link is draining or closing keeps the state that operators last saw. */
static u8 rds_public_state(const struct rds_channel *channel)
{
	switch (channel->state) {
	case RDS_CHANNEL_IDLE:
	case RDS_CHANNEL_STOPPED:
		return RDS_LINK_IDLE;
	case RDS_CHANNEL_UP:
		return RDS_LINK_UP;
	case RDS_CHANNEL_DRAINING:
	case RDS_CHANNEL_CLOSING:
		return channel->history.state;
	default:
		return RDS_LINK_CONNECTING;
	}
}

/* Derives the peer's state from its channels' states. Returns true if it has changed. */
static bool rds_history_sum_states(struct rds_peer *peer)
{
	struct rds_peer_history *history = &peer->history;
	struct rds_channel *channel;
	u8 state = RDS_LINK_IDLE;
	unsigned int nr_up = 0;

	lockdep_assert_held(&peer->lock);
	rds_for_each_channel(channel, peer) {
		nr_up += channel->history.state == RDS_LINK_UP;
		state = max(state, channel->history.state);
	}
	WRITE_ONCE(peer->nr_up, nr_up);
	if (state == history->state)
		return false;

	WRITE_ONCE(history->state, state);
	history->state_at = get_jiffies_64();
	if (state == RDS_LINK_UP)
		history->failure = 0;
	return true;
}

/* Records the state of @channel, which may have changed, and reports any change to the peer's. */
void rds_history_state(struct rds_channel *channel)
{
	u8 state = rds_public_state(channel);
	struct rds_peer *peer = channel->peer;
	bool changed;

	if (state == channel->history.state || rds_channel_tests_routes(channel))
		return;
	spin_lock_bh(&peer->lock);
	channel->history.state = state;
	channel->history.state_at = get_jiffies_64();
	changed = rds_history_sum_states(peer);
	spin_unlock_bh(&peer->lock);
	if (changed)
		rds_admin_peer_changed(peer);
}

/* Records the route of @link, which has come up. If the channel's previous link had another route,
 * that counts as a move. Its first link never does, even if that is not on the primary route.
 */
void rds_history_route(struct rds_link *link)
{
	struct rds_channel_history *history = &link->channel->history;
	bool moved = history->has_route && !rds_route_id_equal(&history->route, &link->route);
	struct rds_peer *peer = link->channel->peer;
	int cause = history->leave_cause;
	bool announced_anyway;

	if (!cause)
		cause = RDS_CAUSE_REPLACED;

	spin_lock_bh(&peer->lock);
	history->has_route = true;
	history->route = link->route;
	history->leave_cause = 0;
	if (moved) {
		peer->history.moves++;
		peer->history.move_cause = cause;
		peer->history.move_at = get_jiffies_64();
	}
	/* If the peer is only now coming up, rds_history_state() is about to report that. */
	announced_anyway = peer->history.state != RDS_LINK_UP;
	spin_unlock_bh(&peer->lock);
	if (!moved)
		return;

	rds_count(peer->rn, route_moves);
	trace_rds_channel_move(link->channel, &link->route, cause);
	if (!announced_anyway)
		rds_admin_peer_changed(peer);
}

/* Tests whether the end of @link counts as the reset of a working link. An attempt that has timed
 * out does not, even if the other end's answer was read, and established it, while it was being
 * closed.
 */
static bool rds_link_was_reset(const struct rds_link *link, int cause)
{
	enum rds_channel_state state = link->channel->state;

	if (cause == RDS_CAUSE_SILENCE &&
	    (state == RDS_CHANNEL_DIALING || state == RDS_CHANNEL_ACCEPTING))
		return false;
	return link->rx.established && cause != RDS_CAUSE_BETTER_ROUTE;
}

/* Records why @link, which has been closed, ended. An attempt that was replaced by the other end's
 * does not count as a failure.
 */
void rds_history_end(struct rds_link *link, int cause)
{
	struct rds_channel *channel = link->channel;
	struct rds_peer *peer = channel->peer;
	struct rds_peer_history *history = &peer->history;

	trace_rds_link_end(channel, link->rx.established, cause);
	if (cause == RDS_CAUSE_IDLE || rds_channel_tests_routes(channel))
		return;

	spin_lock_bh(&peer->lock);
	if (!channel->history.leave_cause)
		channel->history.leave_cause = cause;
	if (rds_link_was_reset(link, cause)) {
		rds_count(peer->rn, conn_reset);
		history->resets++;
		history->reset_cause = cause;
		history->reset_at = get_jiffies_64();
	} else if (cause != RDS_CAUSE_REPLACED && history->state != RDS_LINK_UP) {
		history->failure = cause;
	}
	spin_unlock_bh(&peer->lock);
}

/* Records that the other end has refused the key of the operation of @msg that has @token. */
void rds_history_refusal(struct rds_peer *peer, const struct rds_message *msg, u64 token)
{
	struct rds_peer_history *history = &peer->history;

	spin_lock_bh(&peer->lock);
	history->refusals++;
	history->refusal_at = get_jiffies_64();
	history->refused_token = token;
	history->refused_port = msg->header.sport;
	spin_unlock_bh(&peer->lock);
}
