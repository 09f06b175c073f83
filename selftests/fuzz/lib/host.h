/* SPDX-License-Identifier: GPL-2.0 */
/* A host that receives on one new link, in one thread. It runs the modules' own code for both
 * transports' receivers, reassembly, carried operations, saved replies, maps and routes. Sockets,
 * the send queue and the channel's owner are stubs, which check and record what reaches them.
 */
#ifndef FUZZ_LIB_HOST_H
#define FUZZ_LIB_HOST_H

#include "lib/fuzz.h"

/* How much the host disturbs the receiver. Each level includes the one before it. */
enum stress {
	STRESS_NONE,		/* a stream comes in one piece, and nothing is refused */
	STRESS_BENIGN,		/* disturbances that must not change the outcome: see lib/host.c */
	STRESS_NO_MEMORY,	/* any allocation may fail */
};

#define LINK_EXTENDED	0x01
#define LINK_DIALED	0x02	/* the receiving host dialled the link */
#define LINK_JOINS	0x04	/* the link is a join, and so is extended too */

/* The only incarnation with which a channel other than 0 can be greeted. */
#define KNOWN_INCARNATION	1

/* An input starts with this struct. A TCP stream follows, or RDMA frames that each start with a
 * __be16 size.
 */
struct link_setup {
	u8 flags;
	u8 channel;	/* a join's channel, modulo RDS_NR_CHANNELS */
	u32 rng;
} __packed;

static inline bool setup_is_extended(const struct link_setup *setup)
{
	return setup->flags & (LINK_EXTENDED | LINK_JOINS);
}

/* What an input did to the host. All members but the last two are digests. */
struct outcome {
	u64 messages;		/* the messages that were delivered */
	u64 replies;		/* the replies that the host made */
	u64 effects;		/* operations, replies taken, pongs, acks and cleared ports */
	u64 maps[RDS_NR_MAPS];	/* the final maps; 0 for an empty one */
	u64 routes;		/* the final routes; 0 if no addresses came */
	u64 ack;
	u64 failed;
};

struct outcome receive_stream(const u8 *data, u32 size, enum stress stress);
struct outcome receive_frames(const u8 *data, u32 size, enum stress stress);

void digest_add_header(u64 *digest, const struct rds_header *header);

static inline bool same_outcome(struct outcome a, struct outcome b)
{
	return !memcmp(&a, &b, sizeof(a));
}

#endif
