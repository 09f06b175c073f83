/* SPDX-License-Identifier: GPL-2.0 */
/* A peer in a namespace of its own. Its routes are the module's, and the rest is a stand-in. */
#ifndef FUZZ_LIB_PEER_H
#define FUZZ_LIB_PEER_H

#include "counters.h"
#include "lib/fuzz.h"
#include "peer/peer.h"

struct lone_peer {
	struct rds_counters counters;
	struct rds_net rn;
	struct rds_home home;
	struct rds_peer peer;
};

/* @local are all the addresses of its host, and the first is the peer's own. */
void lone_peer_init(struct lone_peer *lone, u8 transport, const struct rds_addresses *local,
		    const struct in6_addr *remote);

bool has_address(const struct rds_addresses *addresses, const struct in6_addr *ip);

/* Checks what must hold of a peer's routes whatever the other end has sent. */
void check_routes(struct rds_peer *peer);

#endif
