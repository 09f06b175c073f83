/* SPDX-License-Identifier: GPL-2.0 */
/* The states, failures and traffic that peers and channels record for operators. admin/ reports
 * them to rds-ctl.
 */
#ifndef RDS_PEER_HISTORY_H
#define RDS_PEER_HISTORY_H

#include "netns.h"
#include "registry.h"

/**
 * struct rds_traffic - the traffic of a channel in one direction
 * @messages: the number of messages
 * @bytes: the total length of their payloads
 *
 * There is one writer at a time, and readers take no lock.
 */
struct rds_traffic {
	u64 messages;
	u64 bytes;
};

/**
 * struct rds_channel_history - what operators can see of a channel
 * @state: the channel's state, as an RDS_LINK_* value
 * @state_at: when @state last changed, in jiffies
 * @has_route: a link has come up, so @route is valid
 * @route: the route of the latest link that came up
 * @leave_cause: the RDS_CAUSE_* value of the first link to end since then, other than for being
 *	idle, or 0. It explains the move if the next link comes up on another route.
 * @sent: the messages sent, not counting resends
 * @resent: the number of resends
 * @received: the messages received, not counting duplicates
 *
 * The owner writes the members up to @leave_cause under the peer's lock. The channel's lock
 * protects @sent and @resent. Only the receiver writes @received.
 */
struct rds_channel_history {
	u8 state;
	u64 state_at;
	bool has_route;
	struct rds_route_id route;
	u8 leave_cause;

	struct rds_traffic sent;
	u64 resent;
	struct rds_traffic received;
};

/**
 * struct rds_peer_history - what operators can see of a peer
 * @state: the best RDS_LINK_* state of any channel that carries messages
 * @has_protocol: a link has shown which protocol the other host speaks
 * @failure: why the latest attempt failed, or 0 if the peer has come up since
 * @reset_cause: why an established link last ended
 * @move_cause: why a channel last moved to another route
 * @state_at: when @state last changed
 * @resets: how many established links have ended, other than when idle or for a better route
 * @reset_at: when the latest of those ended
 * @moves: how often a channel has moved to another route
 * @move_at: when one last did
 * @refusals: how many operations the other host has refused because of their keys
 * @refusal_at: when it last refused one
 * @refused_token: the token that the application gave to that operation
 * @refused_port: the local port that sent it
 *
 * Times are in jiffies, and a cause is an RDS_CAUSE_* value, or 0 for none. The peer's lock
 * protects all members.
 */
struct rds_peer_history {
	u8 state;
	bool has_protocol;
	u8 failure;
	u8 reset_cause;
	u8 move_cause;
	u64 state_at;
	u64 resets;
	u64 reset_at;
	u64 moves;
	u64 move_at;

	u64 refusals;
	u64 refusal_at;
	u64 refused_token;
	u16 refused_port;
};

/* Only the channel's owner calls these three. */
void rds_history_state(struct rds_channel *channel);
void rds_history_route(struct rds_link *link);
void rds_history_end(struct rds_link *link, int cause);

void rds_history_refusal(struct rds_peer *peer, const struct rds_message *msg, u64 token);

static inline void rds_traffic_add(struct rds_traffic *traffic, u32 len)
{
	WRITE_ONCE(traffic->messages, traffic->messages + 1);
	WRITE_ONCE(traffic->bytes, traffic->bytes + len);
}

#endif
