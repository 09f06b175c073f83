/* SPDX-License-Identifier: GPL-2.0 */
/* What the RDMA transport keeps for one network namespace. */
#ifndef RDS_IB_NETNS_H
#define RDS_IB_NETNS_H

#include <rdma/rdma_cm.h>

#include "transport.h"

#define RDS_IB_ADDR_CACHE_BITS	4

/**
 * struct rds_ib_addr_entry - a cached result of asking rdma_cm which adapter has an address
 * @addr: the local address
 * @ib: the adapter; it may have been removed, so the pointer is only ever compared
 * @expires: when the entry stops being valid, in 64-bit jiffies
 */
struct rds_ib_addr_entry {
	struct rds_addr addr;
	const struct ib_device *ib;
	u64 expires;
};

/**
 * struct rds_ib_net - the transport's state in one namespace
 * @net: the namespace
 * @lock: protects the members from @users to @quiesce
 * @users: how many sockets are bound, including those that linger after close
 * @listening: the namespace may have links; also read without @lock
 * @listeners: the listening ids for IPv4 and IPv6, each of which holds a reference to @net
 * @quiesce: destroys the listeners and fails the links once @users has dropped to 0
 * @node: the entry in the list of namespaces that have domains, or empty if it has none
 * @domains: the namespace's domains
 * @index: the same domains, for readers under RCU
 * @zones: the namespace's zones, indexed by TOS
 * @addr_cache_lock: protects @addr_cache
 * @addr_cache: a direct-mapped cache from local addresses to adapters
 *
 * This lives as long as the namespace. The locks in ib/domain.c protect @node to @zones.
 *
 * Lock order: @lock, then rds_ib_config_mutex.
 */
struct rds_ib_net {
	struct net *net;

	struct mutex lock;		/* protects this group */
	unsigned int users;
	bool listening;
	struct rdma_cm_id *listeners[2];
	struct delayed_work quiesce;

	struct list_head node;
	struct list_head domains;
	struct hlist_head index;
	const struct rds_zone *zones[U8_MAX + 1];

	seqlock_t addr_cache_lock;
	struct rds_ib_addr_entry addr_cache[1 << RDS_IB_ADDR_CACHE_BITS];
};

struct rds_ib_net *rds_ib_net(const struct net *net);
int rds_ib_net_attach(struct net *net);
void rds_ib_net_detach(struct net *net);
int rds_ib_nets_init(void);
void rds_ib_nets_exit(void);

#endif
