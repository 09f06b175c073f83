/* SPDX-License-Identifier: GPL-2.0 */
/* A host that receives on one new link. The receivers of both transports, reassembly,
 * the serving of operations, saved replies, the maps and the routes are the module's. Sockets,
 * the send queue and the channel's owner are stand-ins, which check and record what reaches them.
 */
#ifndef FUZZ_LIB_HOST_H
#define FUZZ_LIB_HOST_H

#include "lib/fuzz.h"

enum weather {
	CALM,		/* a stream comes in one piece, and nothing is refused */
	ROUGH,		/* all that must make no difference: see lib/host.c */
	STARVED,	/* and any allocation may fail */
};

#define LINK_EXTENDED	0x01
#define LINK_DIALED	0x02	/* by the host that receives */
#define LINK_JOINS	0x04	/* which makes it extended too */

/* The only incarnation with which a channel other than 0 can be greeted. */
#define KNOWN_INCARNATION	1

/* An input starts with this. Then comes a stream, or frames that each have a __be16 size. */
struct link_setup {
	u8 flags;
	u8 channel;	/* of a join, modulo RDS_NR_CHANNELS */
	u32 dice;
} __packed;

static inline bool setup_is_extended(const struct link_setup *setup)
{
	return setup->flags & (LINK_EXTENDED | LINK_JOINS);
}

/* All but the last two are digests. */
struct outcome {
	u64 messages;		/* that were delivered */
	u64 replies;		/* that the host made */
	u64 effects;		/* operations, replies taken, pongs, acks and cleared ports */
	u64 maps[RDS_NR_MAPS];	/* at the end; 0 for an empty one */
	u64 routes;		/* at the end; 0 if no addresses came */
	u64 ack;
	u64 failed;
};

struct outcome receive_stream(const u8 *data, u32 size, enum weather weather);
struct outcome receive_frames(const u8 *data, u32 size, enum weather weather);

void digest_add_header(u64 *digest, const struct rds_header *header);

static inline bool same_outcome(struct outcome a, struct outcome b)
{
	return !memcmp(&a, &b, sizeof(a));
}

#endif
