/* SPDX-License-Identifier: GPL-2.0 */
/* What peers and channels note down for operators. */
#ifndef RDS_PEER_JOURNAL_H
#define RDS_PEER_JOURNAL_H

#include "channel/link.h"

struct rds_traffic {
	u64 messages;
	u64 bytes;
};

/* Times are in jiffies, and a cause is an RDS_CAUSE_*, or 0 for none. */
struct rds_channel_journal {
	/* The owner writes these, under the peer's lock. */
	u8 state;		/* RDS_LINK_* */
	u64 state_at;
	bool has_route;
	struct rds_route_id route;	/* of the latest link that came up */
	u8 left_for;		/* the cause that explains a move from that */

	/* These two are under the channel's lock. */
	struct rds_traffic sent;
	u64 resent;
	struct rds_traffic received;	/* the receiver alone writes it */
};

/* Under the peer's lock. */
struct rds_peer_journal {
	u8 state;		/* the best of its channels' */
	bool has_protocol;
	u8 failure;		/* the cause that the last attempt failed of */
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

/* By the owner. */
void rds_journal_state(struct rds_channel *channel);
void rds_journal_route(struct rds_link *link);
void rds_journal_end(struct rds_link *link, int cause);

void rds_journal_refusal(struct rds_peer *peer, const struct rds_message *msg, u64 token);

static inline void rds_traffic_add(struct rds_traffic *traffic, u32 len)
{
	WRITE_ONCE(traffic->messages, traffic->messages + 1);
	WRITE_ONCE(traffic->bytes, traffic->bytes + len);
}

#endif
