// SPDX-License-Identifier: GPL-2.0
/* Operators see three states, so that an outage is one event and has one age, however
 * many attempts it takes.
 */
#include "counters.h"
#include "peer/peer.h"
#include "peer/state_trace.h"

static u8 rds_public_state(const struct rds_peer *peer)
{
	switch (peer->state) {
	case RDS_PEER_IDLE:
	case RDS_PEER_STOPPED:
		return RDS_LINK_IDLE;
	case RDS_PEER_UP:
		return RDS_LINK_UP;
	case RDS_PEER_YIELDING:
	case RDS_PEER_CLOSING:
		return peer->journal.state;
	default:
		return RDS_LINK_CONNECTING;
	}
}

/* The peer's state may have changed. */
void rds_journal_state(struct rds_peer *peer)
{
	struct rds_journal *journal = &peer->journal;
	u8 state = rds_public_state(peer);

	if (state == journal->state)
		return;
	spin_lock(&peer->lock);
	journal->state = state;
	journal->state_at = get_jiffies_64();
	if (state == RDS_LINK_UP)
		journal->failure = 0;
	spin_unlock(&peer->lock);
	rds_admin_peer_changed(peer);
}

/* The other end may hang up over a refused transfer before our adapter reports it. */
static int rds_link_cause(const struct rds_link *link)
{
	return link->refused ? RDS_CAUSE_BAD_KEY : atomic_read(&link->cause) ?: RDS_CAUSE_FAULT;
}

/* An attempt that has timed out is a failure, even if its answer was read as it was closed. */
static bool rds_link_was_reset(const struct rds_link *link, int cause)
{
	enum rds_peer_state state = link->peer->state;

	if (cause == RDS_CAUSE_SILENCE &&
	    (state == RDS_PEER_DIALING || state == RDS_PEER_ACCEPTING))
		return false;
	return link->established;
}

/* @link is closed. An attempt that gives way to the other end's has not failed. */
void rds_journal_end(struct rds_link *link)
{
	struct rds_peer *peer = link->peer;
	struct rds_journal *journal = &peer->journal;
	int cause = rds_link_cause(link);

	trace_rds_link_end(&peer->id, link->established, cause);
	if (cause == RDS_CAUSE_IDLE)
		return;
	spin_lock(&peer->lock);
	if (rds_link_was_reset(link, cause)) {
		rds_count(peer->rn, conn_reset);
		journal->resets++;
		journal->reset_cause = cause;
		journal->reset_at = get_jiffies_64();
	} else if (cause != RDS_CAUSE_REPLACED) {
		journal->failure = cause;
	}
	spin_unlock(&peer->lock);
}

/* The other end has refused the key of an operation of @msg. */
void rds_journal_refusal(struct rds_peer *peer, const struct rds_message *msg, u64 token)
{
	struct rds_journal *journal = &peer->journal;

	lockdep_assert_held(&peer->lock);
	journal->refusals++;
	journal->refusal_at = get_jiffies_64();
	journal->refused_token = token;
	journal->refused_port = msg->header.sport;
}
