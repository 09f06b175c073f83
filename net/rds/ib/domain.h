/* SPDX-License-Identifier: GPL-2.0 */
/* A domain is one zone of one namespace on one adapter: a protection domain and its contents. */
#ifndef RDS_IB_DOMAIN_H
#define RDS_IB_DOMAIN_H

#include <linux/percpu-rwsem.h>
#include <rdma/rdma_cm.h>

#include "ib/key.h"
#include "ib/netns.h"
#include "transport.h"

/**
 * struct rds_ib_domain - a protection domain, with its links, keys and receive queues
 * @refs: held by the namespace's list, by each link and each window's key, and by lookups
 * @node: the entry in the namespace's list of domains
 * @index_node: the entry in the namespace's RCU list of domains
 * @rcu: delays freeing for the readers of that list
 * @net: the namespace
 * @ib: the adapter
 * @zone: the zone, or NULL for the default zone
 * @pd: the protection domain
 * @removal_sem: held for reading to create or revoke a key, and for writing to remove the domain
 * @removed: the domain takes no new link or key; written under both @removal_sem and @lock
 * @lock: protects the members from @links to @srq_unsupported
 * @links: the links that have joined the domain
 * @link_gone: woken when a link leaves @links
 * @pools: the shared receive queues, newest first
 * @pool: the common queue among @pools, or NULL
 * @srq_depth: how many buffers each shared queue may grow to
 * @srq_limit: a shared queue grows when fewer buffers than this are posted
 * @srq_unsupported: the adapter has refused to create a shared queue
 * @control_fallback: the control queue pairs do not work, so keys are registered on links
 * @control_failed_at: the time of the latest failure that caused a fallback, in jiffies
 * @keys: the keys, and the control queue pairs
 *
 * A reference keeps only this struct. A link may use @net, @ib, @pd and @zone for as long as it is
 * on @links. Anyone else must hold @removal_sem or @lock, and check that @removed is clear, or else
 * hold one of the locks of ib/domain.c that keep the domain on its lists.
 *
 * Lock order: @removal_sem, then @lock, then a pool's lock.
 */
struct rds_ib_domain {
	struct kref refs;
	struct list_head node;
	struct hlist_node index_node;
	struct rcu_head rcu;
	struct net *net;
	struct ib_device *ib;
	const struct rds_zone *zone;
	struct ib_pd *pd;

	struct percpu_rw_semaphore removal_sem;
	bool removed;

	struct mutex lock;		/* protects this group */
	struct list_head links;
	wait_queue_head_t link_gone;
	struct list_head pools;
	struct rds_ib_pool *pool;
	unsigned int srq_depth;
	unsigned int srq_limit;
	bool srq_unsupported;

	atomic_t control_fallback;
	unsigned long control_failed_at;
	struct rds_ib_keys keys;
};

extern const struct rds_fabric_ops rds_ib_fabric_ops;

int rds_ib_domain_init(struct rds_ib_domain *domain, struct net *net, struct ib_pd *pd,
		       const struct rds_zone *zone);
void rds_ib_domain_fini(struct rds_ib_domain *domain);
int rds_ib_domains_add_adapter(struct ib_device *ib);
void rds_ib_domains_remove_adapter(struct ib_device *ib);
bool rds_ib_adapter_is_used(const struct ib_device *ib);
int rds_ib_domains_add_net(struct rds_ib_net *in);
void rds_ib_domains_remove_net(struct rds_ib_net *in);
void rds_ib_domains_close_links(struct rds_ib_net *in);

struct rds_ib_domain *rds_ib_domain_get(struct net *net, const struct ib_device *ib,
					const struct rds_zone *zone);
struct rds_ib_domain *rds_ib_domain_get_by_lane(struct net *net, const struct ib_device *ib,
						u8 tos);
void rds_ib_domain_put(struct rds_ib_domain *domain);

int rds_ib_domain_admit(const struct rds_ib_domain *domain, const struct rdma_cm_id *id,
			const struct rds_peer_id *peer);
int rds_ib_admit_request(const struct rdma_cm_id *id, const struct rds_peer_id *peer);

#endif
