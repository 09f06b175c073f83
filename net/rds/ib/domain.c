// SPDX-License-Identifier: GPL-2.0
/* From its first bind, a namespace has a domain for each of its zones, the default one included,
 * on each adapter that it may use. A key is made in its socket's domain, and a link in its
 * lane's, so it is the adapter that keeps zones and namespaces apart.
 *
 * A domain goes with its adapter, its zone or its namespace, and waits for no application. Its
 * links are closed, and their messages wait for another; its keys are revoked, and stay behind
 * as handles to be freed.
 */
#include "counters.h"
#include "ib/domain.h"
#include "ib/driver.h"
#include "ib/link.h"
#include "ib/srq.h"

/* Held while adapters, zones or namespaces come or go. No link or key ever waits for it. */
static DEFINE_MUTEX(rds_ib_changes);
static DEFINE_XARRAY(rds_ib_adapters);	/* by their index */
static LIST_HEAD(rds_ib_nets);

/* A namespace's list of domains changes under both locks. A listed domain's zone is alive. */
static DEFINE_SPINLOCK(rds_ib_domains_lock);

/* Frees what rds_ib_domain_init() has allocated. */
void rds_ib_domain_fini(struct rds_ib_domain *domain)
{
	percpu_free_rwsem(&domain->presence);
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

/* With a reference; or NULL. */
struct rds_ib_domain *rds_ib_domain_get(struct net *net, const struct ib_device *ib,
					const struct rds_zone *zone)
{
	struct rds_ib_domain *domain, *found = NULL;

	rcu_read_lock();
	hlist_for_each_entry_rcu(domain, &rds_ib_net(net)->index, index_node) {
		if (domain->ib == ib && domain->zone == zone &&
		    kref_get_unless_zero(&domain->refs)) {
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
	struct rds_ib_domain *domain, *by_default = NULL;

	lockdep_assert_held(&rds_ib_domains_lock);
	list_for_each_entry(domain, &rds_ib_net(net)->domains, node) {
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
	rds_count(rds_net(domain->net), ib_zone_refused);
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
	domain = rds_ib_domain_of_lane(id->route.addr.dev_addr.net, id->device, peer->tos);
	err = domain ? rds_ib_domain_admit(domain, id, peer) : -ENODEV;
	spin_unlock(&rds_ib_domains_lock);
	return err;
}

/* @domain is zeroed. */
int rds_ib_domain_init(struct rds_ib_domain *domain, struct net *net, struct ib_pd *pd,
		       const struct rds_zone *zone)
{
	if (rds_ib_keys_init(&domain->keys) || percpu_init_rwsem(&domain->presence)) {
		rds_ib_domain_fini(domain);
		return -ENOMEM;
	}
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
}

static int rds_ib_domain_create(struct rds_ib_net *in, struct ib_device *ib,
				const struct rds_zone *zone, struct list_head *created)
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
	if (rds_ib_domain_init(domain, in->net, pd, zone)) {
		ib_dealloc_pd(pd);
		kfree(domain);
		return -ENOMEM;
	}
	list_add_tail(&domain->node, created);
	return 0;
}

static void rds_ib_domain_fail_links(struct rds_ib_domain *domain, int cause)
{
	struct rds_ib_link *link;

	lockdep_assert_held(&domain->lock);
	list_for_each_entry(link, &domain->links, domain_node)
		rds_link_fail(&link->core, cause);
}

static void rds_ib_domain_stop_intake(struct rds_ib_domain *domain)
{
	percpu_down_write(&domain->presence);
	mutex_lock(&domain->lock);
	domain->removed = true;
	rds_ib_domain_fail_links(domain, RDS_CAUSE_REMOVED);
	mutex_unlock(&domain->lock);

	rds_ib_keys_exit(domain);
	rds_ib_keys_close_controls(&domain->keys);
	percpu_up_write(&domain->presence);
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
static int rds_ib_domains_list(struct rds_ib_net *in, struct list_head *created, int err)
{
	struct rds_ib_domain *domain;

	lockdep_assert_held(&rds_ib_changes);
	if (err) {
		rds_ib_domains_destroy(created);
		return err;
	}
	spin_lock(&rds_ib_domains_lock);
	list_for_each_entry(domain, created, node)
		hlist_add_head_rcu(&domain->index_node, &in->index);
	list_splice_tail(created, &in->domains);
	spin_unlock(&rds_ib_domains_lock);
	return 0;
}

/* Takes those of @ib, or of @zone, or with neither all, off the list of @in. */
static void rds_ib_domains_unlist(struct rds_ib_net *in, const struct ib_device *ib,
				  const struct rds_zone *zone, struct list_head *unlisted)
{
	struct rds_ib_domain *domain, *next;

	lockdep_assert_held(&rds_ib_changes);
	spin_lock(&rds_ib_domains_lock);
	list_for_each_entry_safe(domain, next, &in->domains, node) {
		if ((!ib || domain->ib == ib) && (!zone || domain->zone == zone)) {
			hlist_del_rcu(&domain->index_node);
			list_move_tail(&domain->node, unlisted);
		}
	}
	spin_unlock(&rds_ib_domains_lock);
}

/* An adapter is removed and added again when it moves, so its namespace is fixed meanwhile. */
static int rds_ib_domains_create(struct rds_ib_net *in, struct ib_device *ib,
				 struct list_head *created)
{
	unsigned int tos;
	int err;

	if (!rds_ib_works_in(ib, in->net))
		return 0;
	err = rds_ib_domain_create(in, ib, NULL, created);
	for (tos = 0; tos < ARRAY_SIZE(in->zones) && !err; tos++)
		if (in->zones[tos])
			err = rds_ib_domain_create(in, ib, in->zones[tos], created);
	return err;
}

static void rds_ib_adapter_forget(struct ib_device *ib)
{
	struct rds_ib_net *in;
	LIST_HEAD(unlisted);

	xa_erase(&rds_ib_adapters, ib->index);
	rds_addresses_changed(NULL);
	list_for_each_entry(in, &rds_ib_nets, node)
		rds_ib_domains_unlist(in, ib, NULL, &unlisted);
	rds_ib_domains_destroy(&unlisted);
}

int rds_ib_domains_add_adapter(struct ib_device *ib)
{
	struct rds_ib_net *in;
	int err;

	mutex_lock(&rds_ib_changes);
	err = xa_insert(&rds_ib_adapters, ib->index, ib, GFP_KERNEL);
	list_for_each_entry(in, &rds_ib_nets, node) {
		LIST_HEAD(created);

		if (!err)
			err = rds_ib_domains_list(in, &created,
						  rds_ib_domains_create(in, ib, &created));
	}
	if (err)
		rds_ib_adapter_forget(ib);
	mutex_unlock(&rds_ib_changes);
	return err;
}

void rds_ib_domains_remove_adapter(struct ib_device *ib)
{
	mutex_lock(&rds_ib_changes);
	rds_ib_adapter_forget(ib);
	mutex_unlock(&rds_ib_changes);
}

bool rds_ib_adapter_is_used(const struct ib_device *ib)
{
	return xa_load(&rds_ib_adapters, ib->index) == ib;
}

/* Does nothing if it has been added before. */
int rds_ib_domains_add_net(struct rds_ib_net *in)
{
	struct ib_device *ib;
	unsigned long index;
	LIST_HEAD(created);
	int err = 0;

	mutex_lock(&rds_ib_changes);
	if (list_empty(&in->node)) {
		xa_for_each(&rds_ib_adapters, index, ib)
			if (!err)
				err = rds_ib_domains_create(in, ib, &created);
		if (!rds_ib_domains_list(in, &created, err))
			list_add_tail(&in->node, &rds_ib_nets);
	}
	mutex_unlock(&rds_ib_changes);
	return err;
}

void rds_ib_domains_remove_net(struct rds_ib_net *in)
{
	LIST_HEAD(unlisted);

	mutex_lock(&rds_ib_changes);
	list_del_init(&in->node);
	rds_ib_domains_unlist(in, NULL, NULL, &unlisted);
	rds_ib_domains_destroy(&unlisted);
	mutex_unlock(&rds_ib_changes);
}

/* The namespace has stopped listening, so no link joins afterwards. */
void rds_ib_domains_close_links(struct rds_ib_net *in)
{
	struct rds_ib_domain *domain;

	mutex_lock(&rds_ib_changes);
	list_for_each_entry(domain, &in->domains, node) {
		mutex_lock(&domain->lock);
		rds_ib_domain_fail_links(domain, RDS_CAUSE_IDLE);
		mutex_unlock(&domain->lock);
	}
	mutex_unlock(&rds_ib_changes);
}

static int rds_ib_add_zone(struct net *net, const struct rds_zone *zone)
{
	struct rds_ib_net *in = rds_ib_net(net);
	struct rds_ib_domain *domain;
	LIST_HEAD(created);
	int err = 0;

	mutex_lock(&rds_ib_changes);
	list_for_each_entry(domain, &in->domains, node)
		if (!domain->zone && !err)
			err = rds_ib_domain_create(in, domain->ib, zone, &created);
	if (!rds_ib_domains_list(in, &created, err))
		in->zones[zone->tos] = zone;
	mutex_unlock(&rds_ib_changes);
	return err;
}

static void rds_ib_del_zone(struct net *net, const struct rds_zone *zone)
{
	struct rds_ib_net *in = rds_ib_net(net);
	LIST_HEAD(unlisted);

	mutex_lock(&rds_ib_changes);
	in->zones[zone->tos] = NULL;
	rds_ib_domains_unlist(in, NULL, zone, &unlisted);
	rds_ib_domains_destroy(&unlisted);
	mutex_unlock(&rds_ib_changes);
}

static bool rds_ib_describe_srq(struct net *net, unsigned int index, struct rds_srq_info *info)
{
	struct rds_ib_domain *domain;
	bool found = false;

	mutex_lock(&rds_ib_changes);
	list_for_each_entry(domain, &rds_ib_net(net)->domains, node)
		found = found || rds_ib_srqs_describe(domain, &index, info);
	mutex_unlock(&rds_ib_changes);
	return found;
}

static int rds_ib_change_srq(struct net *net, const struct rds_srq_change *change,
			     struct netlink_ext_ack *extack)
{
	struct rds_ib_domain *domain, *found = NULL;
	int err;

	mutex_lock(&rds_ib_changes);
	list_for_each_entry(domain, &rds_ib_net(net)->domains, node)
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
