/* SPDX-License-Identifier: GPL-2.0 */
/* A namespace's zone on one adapter: a protection domain, and all that is made in it. */
#ifndef RDS_IB_DOMAIN_H
#define RDS_IB_DOMAIN_H

#include <linux/percpu-rwsem.h>
#include <rdma/rdma_cm.h>

#include "fabric.h"
#include "ib/key.h"
#include "ib/netns.h"
#include "channel/link.h"

/* A reference keeps only this struct. @net, @ib, @pd and @zone can be used by a link for as
 * long as it is on @links, and by others under either lock while it is not @removed.
 *
 * Lock order: @presence, then @lock, then a pool's.
 */
struct rds_ib_domain {
	struct kref refs;
	struct list_head node;		/* in its namespace's list */
	struct hlist_node index_node;
	struct rcu_head rcu;
	struct net *net;
	struct ib_device *ib;
	const struct rds_zone *zone;
	struct ib_pd *pd;

	struct percpu_rw_semaphore presence;
	bool removed;			/* written under both locks */

	struct mutex lock;		/* covers this group */
	struct list_head links;
	wait_queue_head_t link_gone;
	struct list_head pools;		/* the shared ones, newest first */
	struct rds_ib_pool *pool;	/* of those, the common one for new links; or NULL */
	unsigned int srq_depth;		/* for all of them */
	unsigned int srq_limit;
	bool srq_refused;		/* by the adapter */

	atomic_t controls_unfit;	/* so keys are registered on links */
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
