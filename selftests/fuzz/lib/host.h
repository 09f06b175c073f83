/* SPDX-License-Identifier: GPL-2.0 */
/* A host that receives on one new link. The receivers of both transports, reassembly,
 * the serving of operations and the peer's map are the module's. Sockets, the send queue
 * and the peer's owner are stand-ins, which check and record what reaches them.
 */
#ifndef FUZZ_LIB_HOST_H
#define FUZZ_LIB_HOST_H

#include "lib/fuzz.h"

enum weather {
	CALM,		/* a stream comes in one piece, and nothing is refused */
	ROUGH,		/* all that must make no difference: see lib/host.c */
	STARVED,	/* and any allocation may fail */
};

/* An input starts with this. Then comes a stream, or frames that each have a __be16 size. */
struct link_setup {
	u8 extended;	/* bit 0 */
	u32 dice;
} __packed;

struct outcome {
	u64 messages;	/* a digest of those delivered */
	u64 effects;	/* and one of operations, replies, pongs, acks and cleared ports */
	u64 map;	/* and one of the peer's congestion map, at the end */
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
