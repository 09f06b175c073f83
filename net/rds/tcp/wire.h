/* SPDX-License-Identifier: GPL-2.0 */
/* The formats that only TCP has: the header on a base stream, and the opening of any stream. */
#ifndef RDS_TCP_WIRE_H
#define RDS_TCP_WIRE_H

#include "transport.h"

#define RDS_TCP_PORT		16385
#define RDS_TCP_LANES		8	/* streams between two stock hosts */

/* An opening is the first frame from a host that offers the extended protocol. Its base header
 * announces a congestion map of the wrong length, which stock discards. After the header come a
 * magic number, a struct rds_wire_join if the stream is a join, and a greeting record.
 */
#define RDS_OPENING_MAGIC	(RDS_FEATURES_MAGIC | RDS_FEATURE_EXTENDED)
#define RDS_JOIN_MAGIC		(RDS_OPENING_MAGIC | RDS_FEATURE_JOIN)
#define RDS_OPENING_MAX		256	/* the most bytes that follow an opening's header */

/* This names the peer and the channel that a join is for; see struct rds_handshake. */
struct rds_wire_join {
	u8 source[16];
	u8 destination[16];
	u8 tos;
	u8 transport;
	u8 channel;
	u8 zero;
	__be64 token;
} __packed;

void rds_wire_put_stream(struct rds_wire_base *wire, const struct rds_header *header);
int rds_wire_get_stream(const struct rds_wire_base *wire, struct rds_header *header);
void rds_wire_put_generation(struct rds_wire_base *wire, u32 generation);
u32 rds_wire_get_generation(const struct rds_wire_base *wire);

u32 rds_wire_put_opening(void *to, const struct rds_handshake *join,
			 const struct rds_greeting *greeting);
bool rds_header_may_be_opening(const struct rds_header *header);
bool rds_wire_get_join(const void *payload, u32 size, struct rds_handshake *join);
int rds_wire_get_opening(const void *payload, u32 size, bool join, struct rds_greeting *greeting);

#endif
