/* SPDX-License-Identifier: GPL-2.0 */
/* A peer in a namespace of its own. Its routes are the module's code, and the rest is stubs. */
#ifndef FUZZ_LIB_PEER_H
#define FUZZ_LIB_PEER_H

#include "counters.h"
#include "lib/fuzz.h"
#include "peer/peer.h"

struct lone_peer {
	struct rds_counters counters;
	struct rds_net rn;
	struct rds_laddr laddr;
	struct rds_peer peer;
};

/* @local has all of the host's addresses. The first is the peer's local address. */
void lone_peer_init(struct lone_peer *lone, u8 transport, const struct rds_addresses *local,
		    const struct in6_addr *remote);

bool has_address(const struct rds_addresses *addresses, const struct in6_addr *ip);

/* Checks what must hold of a peer's routes whatever the other end has sent. */
void check_routes(struct rds_peer *peer);

#endif
