/* SPDX-License-Identifier: GPL-2.0 */
/* What a peer notes down for operators. Delivery never reads it. */
#ifndef RDS_PEER_JOURNAL_H
#define RDS_PEER_JOURNAL_H

#include <linux/types.h>

struct rds_link;
struct rds_message;
struct rds_peer;

struct rds_traffic {
	u64 messages;
	u64 bytes;
};

/* Under the peer's lock, but for @received, which the receiver alone writes. Times are in
 * jiffies, and a cause is an RDS_CAUSE_*, or 0 for none.
 */
struct rds_journal {
	u8 state;		/* RDS_LINK_* */
	bool has_protocol;
	bool extended;
	u8 failure;		/* the cause that the last attempt failed of */
	u8 reset_cause;
	u64 state_at;
	u64 resets;
	u64 reset_at;

	unsigned int unacked;
	struct rds_traffic sent;
	u64 resent;
	struct rds_traffic received;

	u64 refusals;
	u64 refusal_at;
	u64 refused_token;
	u16 refused_port;
};

/* By the owner. */
void rds_journal_state(struct rds_peer *peer);
void rds_journal_end(struct rds_link *link);

/* Under the peer's lock. */
void rds_journal_refusal(struct rds_peer *peer, const struct rds_message *msg, u64 token);

static inline void rds_traffic_add(struct rds_traffic *traffic, u32 len)
{
	WRITE_ONCE(traffic->messages, traffic->messages + 1);
	WRITE_ONCE(traffic->bytes, traffic->bytes + len);
}

#endif
