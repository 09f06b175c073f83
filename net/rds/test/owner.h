/* SPDX-License-Identifier: GPL-2.0 */
/* A peer whose owners run only when a test says so, and whose deadlines pass only then. */
#ifndef RDS_TEST_OWNER_H
#define RDS_TEST_OWNER_H

#include "peer/peer.h"

/* How far rds_test_run_owner() postpones a deadline. */
#define RDS_TEST_NEVER	(24L * 3600 * HZ)
/* The most RDMA ports that a host has. The first has the address that identifies the peer. */
#define RDS_TEST_PORTS	2

void rds_test_stay_on_cpu(void);
struct rds_addr rds_test_address(bool lower, unsigned int port);
struct rds_addresses rds_test_addresses(bool lower, unsigned int nr_ports, unsigned long down);
void rds_test_set_addresses(struct rds_laddr *laddr, const struct rds_addresses *addresses);
struct rds_peer_id rds_test_peer_id(bool lower, u8 transport);
struct rds_peer *rds_test_peer(const struct rds_peer_id *id,
			       const struct rds_transport *transport);
struct rds_channel *rds_test_channel(struct rds_peer *peer, unsigned int index);
void rds_test_run_owner(struct rds_channel *channel, bool overdue);
void rds_test_stop_peer(struct rds_peer *peer);

/* A channel's link cannot change while its owner is held, so this needs no lock. */
static inline struct rds_link *rds_test_link(struct rds_channel *channel)
{
	return rcu_dereference_protected(channel->link, true);
}

#endif
