/* SPDX-License-Identifier: GPL-2.0 */
/* A peer whose owner runs only when a test says so, and whose deadlines pass only then. */
#ifndef RDS_TEST_OWNER_H
#define RDS_TEST_OWNER_H

#include "peer/peer.h"

/* How far rds_test_run_owner() puts off a deadline. */
#define RDS_TEST_NEVER	(24L * 3600 * HZ)

void rds_test_stay_on_cpu(void);
struct rds_peer_id rds_test_peer_id(bool lower, u8 transport);
struct rds_peer *rds_test_peer(const struct rds_peer_id *id,
			       const struct rds_transport *transport);
void rds_test_run_owner(struct rds_peer *peer, bool overdue);
void rds_test_stop_peer(struct rds_peer *peer);

/* It cannot change while the owner is held. */
static inline struct rds_link *rds_test_link(struct rds_peer *peer)
{
	return rcu_dereference_protected(peer->link, true);
}

#endif
