// SPDX-License-Identifier: GPL-2.0
/* Creating, finding and removing domains.
 *
 * From its first bind, a namespace has a domain for each of its zones, including the default zone,
 * on each adapter that it may use. A key is registered in its socket's domain, and a link's queue
 * pair is created in its lane's domain. So the adapter itself keeps zones and namespaces apart.
 *
 * A domain is removed with its adapter, its zone or its namespace. That must not wait for any
 * application, so it goes in these steps:
 *
 * 1. Take the domain off its namespace's lists, so that no lookup finds it.
 * 2. Mark it as removed, and fail its links. Their messages wait for other links.
 * 3. Deregister its MRs, and destroy its control queue pairs.
 * 4. Wait until the channels' owners have closed the links.
 * 5. Free the receive queues and the protection domain.
 *
 * The struct itself stays until the last window has freed its key.
 */
#include "ib/domain.h"
#include "ib/driver.h"
#include "ib/link.h"
#include "ib/srq.h"

/* This is held to add or remove an adapter, a zone or a namespace, and protects the two sets below.
 * Its holder waits for links to close, so no link or key may ever wait for it.
 */
static DEFINE_MUTEX(rds_ib_config_mutex);
static DEFINE_XARRAY(rds_ib_adapters);	/* the adapters in use, by device index */
static LIST_HEAD(rds_ib_nets);		/* the namespaces that have domains */

/* A namespace's lists of domains change under both this lock and rds_ib_config_mutex. A domain's
 * zone stays valid for as long as the domain is listed.
 */
static DEFINE_SPINLOCK(rds_ib_domains_lock);

/* Frees what rds_ib_domain_init() has allocated. */
void rds_ib_domain_fini(struct rds_ib_domain *domain)
{
	percpu_free_rwsem(&domain->removal_sem);
	kvfree(domain->keys.shards);
}

static void rds_ib_domain_free(struct kref *refs)
{
	struct rds_ib_domain *domain = container_of(refs, struct rds_ib_domain, refs);

	rds_ib_domain_fini(domain);
	kfree_rcu(domain, rcu);
}

void rds_ib_domain_put(struct rds_ib_domain *domain)
{
	kref_put(&domain->refs, rds_ib_domain_free);
}

/* Returns the domain of @zone on @ib, with a reference, or NULL. @ib is only compared, so it may be
 * an adapter that has been removed.
 */
struct rds_ib_domain *rds_ib_domain_get(struct net *net, const struct ib_device *ib,
					const struct rds_zone *zone)
{
	struct rds_ib_domain *domain, *found = NULL;

	rcu_read_lock();
	hlist_for_each_entry_rcu(domain, &rds_ib_net(net)->index, index_node) {
		if (domain->ib != ib || domain->zone != zone)
			continue;
		if (kref_get_unless_zero(&domain->refs)) {
			found = domain;
			break;
		}
	}
	rcu_read_unlock();
	return found;
}

static struct rds_ib_domain *rds_ib_domain_of_lane(struct net *net, const struct ib_device *ib,
						   u8 tos)
{
	struct rds_ib_domain *domain, *default_domain = NULL;

	lockdep_assert_held(&rds_ib_domains_lock);
	list_for_each_entry(domain, &rds_ib_net(net)->domains, node) {
		if (domain->ib != ib)
			continue;
		if (!domain->zone)
			default_domain = domain;
		else if (domain->zone->tos == tos)
			return domain;
	}
	return default_domain;
}

/* Returns the domain on @ib of the zone that has lane @tos, or else that of the default zone, with
 * a reference. Returns NULL if the namespace has no domain on @ib.
 */
struct rds_ib_domain *rds_ib_domain_get_by_lane(struct net *net, const struct ib_device *ib,
						u8 tos)
{
	struct rds_ib_domain *domain;

	spin_lock(&rds_ib_domains_lock);
	domain = rds_ib_domain_of_lane(net, ib, tos);
	if (domain)
		kref_get(&domain->refs);
	spin_unlock(&rds_ib_domains_lock);
	return domain;
}

/* Returns 0 if the domain's zone admits a link to @peer over @id, whose route is resolved.
 * Otherwise returns -EACCES.
 *
 * The sender of a request can claim any address, so the path's GID is checked too. On RoCE, that is
 * where our packets go. Inside an InfiniBand subnet they go by LID, and only partitions can stop a
 * forged request.
 */
int rds_ib_domain_admit(const struct rds_ib_domain *domain, const struct rdma_cm_id *id,
			const struct rds_peer_id *peer)
{
	struct in6_addr gid;

	memcpy(&gid, &id->route.path_rec->dgid, sizeof(gid));
	if (rds_zone_admits(domain->zone, &peer->remote.ip) && rds_zone_admits(domain->zone, &gid))
		return 0;
	rds_counters_inc(rds_net_counters(domain->net), ib_zone_refused);
	return -EACCES;
}

/* Checks a connect request against its lane's zone. rds_ib_link_build() checks again, but by then
 * the request has made the core close the peer's current link. A host outside the zone must not be
 * able to cause that.
 */
int rds_ib_admit_request(const struct rdma_cm_id *id, const struct rds_peer_id *peer)
{
	struct rds_ib_domain *domain;
	int err;

	spin_lock(&rds_ib_domains_lock);
	domain = rds_ib_domain_of_lane(id->route.addr.dev_addr.net, id->device, peer->tos);
	if (domain)
		err = rds_ib_domain_admit(domain, id, peer);
	else
		err = -ENODEV;
	spin_unlock(&rds_ib_domains_lock);
	return err;
}

/* Sets up a zeroed @domain around @pd, with one reference. Returns 0 or -ENOMEM. */
int rds_ib_domain_init(struct rds_ib_domain *domain, struct net *net, struct ib_pd *pd,
		       const struct rds_zone *zone)
{
	if (rds_ib_keys_init(&domain->keys))
		goto fini;
	if (percpu_init_rwsem(&domain->removal_sem))
		goto fini;

	kref_init(&domain->refs);
	domain->net = net;
	domain->ib = pd->device;
	domain->zone = zone;
	domain->pd = pd;
	mutex_init(&domain->lock);
	INIT_LIST_HEAD(&domain->links);
	init_waitqueue_head(&domain->link_gone);
	rds_ib_srqs_init(domain);
	return 0;

fini:
	rds_ib_domain_fini(domain);
	return -ENOMEM;
}

/* Creates a domain, and adds it to the caller's @created list. */
static int rds_ib_domain_create(struct rds_ib_net *in, struct ib_device *ib,
				const struct rds_zone *zone, struct list_head *created)
{
	struct rds_ib_domain *domain = kzalloc_obj(*domain);
	struct ib_pd *pd;
	int err;

	if (!domain)
		return -ENOMEM;
	pd = ib_alloc_pd(ib, 0);
	if (IS_ERR(pd)) {
		err = PTR_ERR(pd);
		goto free_domain;
	}
	err = rds_ib_domain_init(domain, in->net, pd, zone);
	if (err)
		goto dealloc_pd;
	list_add_tail(&domain->node, created);
	return 0;

dealloc_pd:
	ib_dealloc_pd(pd);
free_domain:
	kfree(domain);
	return err;
}

static void rds_ib_domain_fail_links(struct rds_ib_domain *domain, int cause)
{
	struct rds_ib_link *link;

	lockdep_assert_held(&domain->lock);
	list_for_each_entry(link, &domain->links, domain_node)
		rds_link_fail(&link->core, cause);
}

static void rds_ib_domain_shut_down(struct rds_ib_domain *domain)
{
	percpu_down_write(&domain->removal_sem);
	mutex_lock(&domain->lock);
	domain->removed = true;
	rds_ib_domain_fail_links(domain, RDS_CAUSE_REMOVED);
	mutex_unlock(&domain->lock);

	rds_ib_keys_exit(domain);
	rds_ib_keys_close_controls(&domain->keys);
	percpu_up_write(&domain->removal_sem);
}

/* Removes the domains on @dead, which no lookup can find. All are shut down before any is waited
 * for, so that their links close in parallel.
 */
static void rds_ib_domains_destroy(struct list_head *dead)
{
	struct rds_ib_domain *domain, *next;

	list_for_each_entry(domain, dead, node)
		rds_ib_domain_shut_down(domain);

	list_for_each_entry_safe(domain, next, dead, node) {
		wait_event(domain->link_gone, list_empty(&domain->links));
		rds_ib_srqs_exit(domain);
		ib_dealloc_pd(domain->pd);
		rds_ib_domain_put(domain);
	}
}

/* Makes the domains on @created visible all at once. If a zone's domain were missing beside the
 * default one, the zone's lane could get a link in the default domain.
 */
static void rds_ib_domains_publish(struct rds_ib_net *in, struct list_head *created)
{
	struct rds_ib_domain *domain;

	lockdep_assert_held(&rds_ib_config_mutex);
	spin_lock(&rds_ib_domains_lock);
	list_for_each_entry(domain, created, node)
		hlist_add_head_rcu(&domain->index_node, &in->index);
	list_splice_tail(created, &in->domains);
	spin_unlock(&rds_ib_domains_lock);
}

/* Moves the namespace's domains that match @ib and @zone to @dead. NULL matches any. */
static void rds_ib_domains_unpublish(struct rds_ib_net *in, const struct ib_device *ib,
				     const struct rds_zone *zone, struct list_head *dead)
{
	struct rds_ib_domain *domain, *next;

	lockdep_assert_held(&rds_ib_config_mutex);
	spin_lock(&rds_ib_domains_lock);
	list_for_each_entry_safe(domain, next, &in->domains, node) {
		if ((!ib || domain->ib == ib) && (!zone || domain->zone == zone)) {
			hlist_del_rcu(&domain->index_node);
			list_move_tail(&domain->node, dead);
		}
	}
	spin_unlock(&rds_ib_domains_lock);
}

/* Creates the domains of all the namespace's zones on @ib, if the namespace may use that adapter.
 * The answer cannot change later, because an adapter that moves to another namespace is removed and
 * added again. On failure, the caller destroys what is on @created.
 */
static int rds_ib_domains_create(struct rds_ib_net *in, struct ib_device *ib,
				 struct list_head *created)
{
	unsigned int tos;
	int err;

	if (!rds_ib_works_in(ib, in->net))
		return 0;
	err = rds_ib_domain_create(in, ib, NULL, created);
	if (err)
		return err;
	for (tos = 0; tos < ARRAY_SIZE(in->zones); tos++) {
		if (!in->zones[tos])
			continue;
		err = rds_ib_domain_create(in, ib, in->zones[tos], created);
		if (err)
			return err;
	}
	return 0;
}

static void rds_ib_adapter_del(struct ib_device *ib)
{
	struct rds_ib_net *in;
	LIST_HEAD(dead);

	xa_erase(&rds_ib_adapters, ib->index);
	rds_addresses_changed(NULL);
	list_for_each_entry(in, &rds_ib_nets, node)
		rds_ib_domains_unpublish(in, ib, NULL, &dead);
	rds_ib_domains_destroy(&dead);
}

/* Creates the domains of a new adapter in every namespace that has domains, or on failure in none.
 */
int rds_ib_domains_add_adapter(struct ib_device *ib)
{
	struct rds_ib_net *in;
	int err;

	mutex_lock(&rds_ib_config_mutex);
	err = xa_insert(&rds_ib_adapters, ib->index, ib, GFP_KERNEL);
	if (err)
		goto del_adapter;
	list_for_each_entry(in, &rds_ib_nets, node) {
		LIST_HEAD(created);

		err = rds_ib_domains_create(in, ib, &created);
		if (err) {
			rds_ib_domains_destroy(&created);
			goto del_adapter;
		}
		rds_ib_domains_publish(in, &created);
	}
	mutex_unlock(&rds_ib_config_mutex);
	return 0;

del_adapter:
	rds_ib_adapter_del(ib);
	mutex_unlock(&rds_ib_config_mutex);
	return err;
}

void rds_ib_domains_remove_adapter(struct ib_device *ib)
{
	mutex_lock(&rds_ib_config_mutex);
	rds_ib_adapter_del(ib);
	mutex_unlock(&rds_ib_config_mutex);
}

bool rds_ib_adapter_is_used(const struct ib_device *ib)
{
	return xa_load(&rds_ib_adapters, ib->index) == ib;
}

/* Creates a namespace's domains on every adapter, unless it already has them. */
int rds_ib_domains_add_net(struct rds_ib_net *in)
{
	struct ib_device *ib;
	unsigned long index;
	LIST_HEAD(created);
	int err = 0;

	mutex_lock(&rds_ib_config_mutex);
	if (!list_empty(&in->node))
		goto unlock;
	xa_for_each(&rds_ib_adapters, index, ib) {
		err = rds_ib_domains_create(in, ib, &created);
		if (err) {
			rds_ib_domains_destroy(&created);
			goto unlock;
		}
	}
	rds_ib_domains_publish(in, &created);
	list_add_tail(&in->node, &rds_ib_nets);
unlock:
	mutex_unlock(&rds_ib_config_mutex);
	return err;
}

void rds_ib_domains_remove_net(struct rds_ib_net *in)
{
	LIST_HEAD(dead);

	mutex_lock(&rds_ib_config_mutex);
	list_del_init(&in->node);
	rds_ib_domains_unpublish(in, NULL, NULL, &dead);
	rds_ib_domains_destroy(&dead);
	mutex_unlock(&rds_ib_config_mutex);
}

/* Fails all the namespace's links, without waiting for them to close. The namespace has stopped
 * listening, so no new link can join a domain.
 */
void rds_ib_domains_close_links(struct rds_ib_net *in)
{
	struct rds_ib_domain *domain;

	mutex_lock(&rds_ib_config_mutex);
	list_for_each_entry(domain, &in->domains, node) {
		mutex_lock(&domain->lock);
		rds_ib_domain_fail_links(domain, RDS_CAUSE_IDLE);
		mutex_unlock(&domain->lock);
	}
	mutex_unlock(&rds_ib_config_mutex);
}

static int rds_ib_add_zone(struct net *net, const struct rds_zone *zone)
{
	struct rds_ib_net *in = rds_ib_net(net);
	struct rds_ib_domain *domain;
	LIST_HEAD(created);
	int err = 0;

	mutex_lock(&rds_ib_config_mutex);
	/* The namespace has one default domain on each adapter that it uses. */
	list_for_each_entry(domain, &in->domains, node) {
		if (domain->zone)
			continue;
		err = rds_ib_domain_create(in, domain->ib, zone, &created);
		if (err) {
			rds_ib_domains_destroy(&created);
			goto unlock;
		}
	}
	rds_ib_domains_publish(in, &created);
	in->zones[zone->tos] = zone;
unlock:
	mutex_unlock(&rds_ib_config_mutex);
	return err;
}

static void rds_ib_del_zone(struct net *net, const struct rds_zone *zone)
{
	struct rds_ib_net *in = rds_ib_net(net);
	LIST_HEAD(dead);

	mutex_lock(&rds_ib_config_mutex);
	in->zones[zone->tos] = NULL;
	rds_ib_domains_unpublish(in, NULL, zone, &dead);
	rds_ib_domains_destroy(&dead);
	mutex_unlock(&rds_ib_config_mutex);
}

static bool rds_ib_describe_srq(struct net *net, unsigned int index, struct rds_srq_info *info)
{
	struct rds_ib_domain *domain;
	bool found = false;

	mutex_lock(&rds_ib_config_mutex);
	list_for_each_entry(domain, &rds_ib_net(net)->domains, node) {
		found = rds_ib_srqs_describe(domain, &index, info);
		if (found)
			break;
	}
	mutex_unlock(&rds_ib_config_mutex);
	return found;
}

static int rds_ib_change_srq(struct net *net, const struct rds_srq_change *change,
			     struct netlink_ext_ack *extack)
{
	struct rds_ib_domain *domain, *found = NULL;
	int err;

	mutex_lock(&rds_ib_config_mutex);
	list_for_each_entry(domain, &rds_ib_net(net)->domains, node)
		if (domain->zone == change->zone && !strcmp(domain->ib->name, change->device))
			found = domain;
	if (found)
		err = rds_ib_srqs_change(found, change, extack);
	else
		err = rds_refuse(extack, -ENODEV, "RDS uses no such device");
	mutex_unlock(&rds_ib_config_mutex);
	return err;
}

const struct rds_fabric_ops rds_ib_fabric_ops = {
	.add_zone = rds_ib_add_zone,
	.del_zone = rds_ib_del_zone,
	.describe_srq = rds_ib_describe_srq,
	.change_srq = rds_ib_change_srq,
};
