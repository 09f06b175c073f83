/* SPDX-License-Identifier: GPL-2.0 */
/* The sending host, which builds an input for lib/host.h with the module's encoders. */
#ifndef FUZZ_LIB_SENDER_H
#define FUZZ_LIB_SENDER_H

#include "lib/host.h"

#define SENDER_ROOM	SZ_4M

/* All senders share one buffer, so only the newest is valid. */
struct sender {
	bool tcp;
	bool extended;
	u32 rng;	/* decides where records and frames end */
	u8 *data;
	u32 size;
	u32 frame;	/* the offset of the current frame */
};

struct sender sender_open(bool tcp, struct link_setup setup);
void send_message(struct sender *sender, const struct rds_header *header, const u8 *payload);
/* The base protocol has only the map of congested ports. */
void send_map(struct sender *sender, enum rds_map_kind kind, const __le64 *map);

/* Adds seeds with messages, maps, operations, replies and addresses, each also a byte short. */
void add_link_seeds(bool tcp);

#endif
