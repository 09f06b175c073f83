// SPDX-License-Identifier: GPL-2.0
/* Every adapter has a domain for every zone, the default one included. A key is made in
 * its socket's domain, and a link in its lane's, so it is the adapter that keeps zones apart.
 *
 * A domain goes with its adapter or its zone, and waits for no application. Its links are
 * closed, and their messages wait for another; its keys are revoked, and stay behind as
 * handles to be freed.
 */
#include "counters.h"
#include "ib/domain.h"
#include "ib/link.h"
#include "ib/srq.h"

/* Held while adapters or zones come or go. No link or key ever waits for it. */
static DEFINE_MUTEX(rds_ib_changes);
static const struct rds_zone *rds_ib_zones[U8_MAX + 1];	/* by TOS */

/* Changed under both locks. A listed domain's zone is alive. */
static DEFINE_SPINLOCK(rds_ib_domains_lock);
static LIST_HEAD(rds_ib_domains);

static void rds_ib_domain_free(struct kref *refs)
{
	kfree(container_of(refs, struct rds_ib_domain, refs));
}

void rds_ib_domain_put(struct rds_ib_domain *domain)
{
	kref_put(&domain->refs, rds_ib_domain_free);
}

/* With a reference; or NULL. */
struct rds_ib_domain *rds_ib_domain_get(const struct ib_device *ib, const struct rds_zone *zone)
{
	struct rds_ib_domain *domain, *found = NULL;

	spin_lock(&rds_ib_domains_lock);
	list_for_each_entry(domain, &rds_ib_domains, node)
		if (domain->ib == ib && domain->zone == zone)
			found = domain;
	if (found)
		kref_get(&found->refs);
	spin_unlock(&rds_ib_domains_lock);
	return found;
}

static struct rds_ib_domain *rds_ib_domain_of_lane(const struct ib_device *ib, u8 tos)
{
	struct rds_ib_domain *domain, *by_default = NULL;

	lockdep_assert_held(&rds_ib_domains_lock);
	list_for_each_entry(domain, &rds_ib_domains, node) {
		if (domain->ib != ib)
			continue;
		if (!domain->zone)
			by_default = domain;
		else if (domain->zone->tos == tos)
			return domain;
	}
	return by_default;
}

/* With a reference; or NULL. */
struct rds_ib_domain *rds_ib_domain_get_by_lane(const struct ib_device *ib, u8 tos)
{
	struct rds_ib_domain *domain;

	spin_lock(&rds_ib_domains_lock);
	domain = rds_ib_domain_of_lane(ib, tos);
	if (domain)
		kref_get(&domain->refs);
	spin_unlock(&rds_ib_domains_lock);
	return domain;
}

/* Whether @domain's zone takes a link to @peer by @id, whose route is known.
 *
 * The address in a request is only a claim. On RoCE, the path's GID is where our packets go.
 * Inside an InfiniBand subnet they go by LID, and only partitions can stop a forged request.
 */
int rds_ib_domain_admit(const struct rds_ib_domain *domain, const struct rdma_cm_id *id,
			const struct rds_peer_id *peer)
{
	struct in6_addr gid;

	memcpy(&gid, &id->route.path_rec->dgid, sizeof(gid));
	if (rds_zone_admits(domain->zone, &peer->remote.ip) && rds_zone_admits(domain->zone, &gid))
		return 0;
	rds_count(rds_net(&init_net), ib_zone_refused);
	return -EACCES;
}

/* Building the link checks this again. But by then an offer has ended the peer's present
 * link, which a host outside the zone must not be able to do.
 */
int rds_ib_admit_request(const struct rdma_cm_id *id, const struct rds_peer_id *peer)
{
	struct rds_ib_domain *domain;
	int err;

	spin_lock(&rds_ib_domains_lock);
	domain = rds_ib_domain_of_lane(id->device, peer->tos);
	err = domain ? rds_ib_domain_admit(domain, id, peer) : -ENODEV;
	spin_unlock(&rds_ib_domains_lock);
	return err;
}

/* @domain is zeroed. */
void rds_ib_domain_init(struct rds_ib_domain *domain, struct ib_pd *pd,
			const struct rds_zone *zone)
{
	kref_init(&domain->refs);
	domain->ib = pd->device;
	domain->zone = zone;
	domain->pd = pd;
	init_rwsem(&domain->presence);
	mutex_init(&domain->lock);
	INIT_LIST_HEAD(&domain->links);
	init_waitqueue_head(&domain->link_gone);
	rds_ib_control_init(&domain->control);
	rds_ib_keys_init(&domain->keys);
	rds_ib_srqs_init(domain);
}

static int rds_ib_domain_create(struct ib_device *ib, const struct rds_zone *zone,
				struct list_head *created)
{
	struct rds_ib_domain *domain = kzalloc_obj(*domain);
	struct ib_pd *pd;

	if (!domain)
		return -ENOMEM;
	pd = ib_alloc_pd(ib, 0);
	if (IS_ERR(pd)) {
		kfree(domain);
		return PTR_ERR(pd);
	}
	rds_ib_domain_init(domain, pd, zone);
	list_add_tail(&domain->node, created);
	return 0;
}

static void rds_ib_domain_stop_intake(struct rds_ib_domain *domain)
{
	struct rds_ib_link *link;

	down_write(&domain->presence);
	mutex_lock(&domain->lock);
	domain->removed = true;
	list_for_each_entry(link, &domain->links, domain_node)
		rds_link_fail(&link->core, RDS_CAUSE_REMOVED);
	mutex_unlock(&domain->lock);

	rds_ib_keys_exit(domain);
	rds_ib_control_exit(&domain->control);
	up_write(&domain->presence);
}

static void rds_ib_domains_destroy(struct list_head *unlisted)
{
	struct rds_ib_domain *domain, *next;

	list_for_each_entry(domain, unlisted, node)
		rds_ib_domain_stop_intake(domain);

	list_for_each_entry_safe(domain, next, unlisted, node) {
		wait_event(domain->link_gone, list_empty(&domain->links));
		rds_ib_srqs_exit(domain);
		ib_dealloc_pd(domain->pd);
		rds_ib_domain_put(domain);
	}
}

/* All or none, or a zone's lane could get a link in the default domain. */
static int rds_ib_domains_list(struct list_head *created, int err)
{
	lockdep_assert_held(&rds_ib_changes);
	if (err) {
		rds_ib_domains_destroy(created);
		return err;
	}
	spin_lock(&rds_ib_domains_lock);
	list_splice_tail(created, &rds_ib_domains);
	spin_unlock(&rds_ib_domains_lock);
	return 0;
}

/* Those of @ib, or of @zone; the other is NULL. */
static void rds_ib_domains_remove(const struct ib_device *ib, const struct rds_zone *zone)
{
	struct rds_ib_domain *domain, *next;
	LIST_HEAD(unlisted);

	lockdep_assert_held(&rds_ib_changes);
	spin_lock(&rds_ib_domains_lock);
	list_for_each_entry_safe(domain, next, &rds_ib_domains, node)
		if (ib ? domain->ib == ib : domain->zone == zone)
			list_move_tail(&domain->node, &unlisted);
	spin_unlock(&rds_ib_domains_lock);
	rds_ib_domains_destroy(&unlisted);
}

int rds_ib_domains_add_adapter(struct ib_device *ib)
{
	LIST_HEAD(created);
	unsigned int tos;
	int err;

	mutex_lock(&rds_ib_changes);
	err = rds_ib_domain_create(ib, NULL, &created);
	for (tos = 0; tos < ARRAY_SIZE(rds_ib_zones) && !err; tos++)
		if (rds_ib_zones[tos])
			err = rds_ib_domain_create(ib, rds_ib_zones[tos], &created);
	err = rds_ib_domains_list(&created, err);
	mutex_unlock(&rds_ib_changes);
	return err;
}

void rds_ib_domains_remove_adapter(struct ib_device *ib)
{
	mutex_lock(&rds_ib_changes);
	rds_ib_domains_remove(ib, NULL);
	mutex_unlock(&rds_ib_changes);
}

static int rds_ib_add_zone(const struct rds_zone *zone)
{
	struct rds_ib_domain *domain;
	LIST_HEAD(created);
	int err = 0;

	mutex_lock(&rds_ib_changes);
	list_for_each_entry(domain, &rds_ib_domains, node)
		if (!domain->zone && !err)
			err = rds_ib_domain_create(domain->ib, zone, &created);
	if (!rds_ib_domains_list(&created, err))
		rds_ib_zones[zone->tos] = zone;
	mutex_unlock(&rds_ib_changes);
	return err;
}

static void rds_ib_del_zone(const struct rds_zone *zone)
{
	mutex_lock(&rds_ib_changes);
	rds_ib_zones[zone->tos] = NULL;
	rds_ib_domains_remove(NULL, zone);
	mutex_unlock(&rds_ib_changes);
}

static bool rds_ib_describe_srq(unsigned int index, struct rds_srq_info *info)
{
	struct rds_ib_domain *domain;
	bool found = false;

	mutex_lock(&rds_ib_changes);
	list_for_each_entry(domain, &rds_ib_domains, node)
		found = found || rds_ib_srqs_describe(domain, &index, info);
	mutex_unlock(&rds_ib_changes);
	return found;
}

static int rds_ib_change_srq(const struct rds_srq_change *change, struct netlink_ext_ack *extack)
{
	struct rds_ib_domain *domain, *found = NULL;
	int err;

	mutex_lock(&rds_ib_changes);
	list_for_each_entry(domain, &rds_ib_domains, node)
		if (domain->zone == change->zone && !strcmp(domain->ib->name, change->device))
			found = domain;
	err = found ? rds_ib_srqs_change(found, change, extack) :
		      rds_refuse(extack, -ENODEV, "RDS uses no such device");
	mutex_unlock(&rds_ib_changes);
	return err;
}

const struct rds_fabric_ops rds_ib_fabric_ops = {
	.add_zone = rds_ib_add_zone,
	.del_zone = rds_ib_del_zone,
	.describe_srq = rds_ib_describe_srq,
	.change_srq = rds_ib_change_srq,
};
