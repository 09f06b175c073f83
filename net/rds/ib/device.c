// SPDX-License-Identifier: GPL-2.0
/* Adding and removing adapters, and finding the adapter that has a local address. */
#include <linux/hash.h>
#include <net/l3mdev.h>
#include <rdma/ib_cache.h>

#include "ib/device.h"
#include "ib/driver.h"
#include "ib/link.h"

/* Asking rdma_cm for an address's adapter costs more than a registration, so the result is cached.
 * The time is short, so that we soon follow an address that moves to another adapter.
 */
#define RDS_IB_ADDR_CACHE_TIME	HZ

static int rds_ib_ignore_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/* Links are routed by the main table, so an address on an interface in a VRF cannot have any. */
bool rds_ib_is_in_vrf(const struct rdma_cm_id *id)
{
	const struct rdma_dev_addr *interface = &id->route.addr.dev_addr;

	return l3mdev_master_ifindex_by_index(interface->net, interface->bound_dev_if);
}

/* Tests whether the GID that @id is bound to belongs to an interface in the id's namespace. For an
 * address on a loopback interface, rdma_cm takes any GID that matches. Without this check, a
 * namespace could give itself the host's address and so get the host's adapter.
 */
static bool rds_ib_gid_is_ours(const struct rdma_cm_id *id)
{
	const struct rdma_dev_addr *interface = &id->route.addr.dev_addr;
	struct net_device *dev;
	bool ours;

	if (!rdma_protocol_roce(id->device, id->port_num))
		return true;
	rcu_read_lock();
	dev = rdma_read_gid_attr_ndev_rcu(interface->sgid_attr);
	ours = !IS_ERR(dev) && net_eq(dev_net(dev), interface->net);
	rcu_read_unlock();
	return ours;
}

/**
 * rds_ib_bind_id() - find the adapter, port and GID of a local address
 * @net: the namespace
 * @addr: the address
 *
 * The caller must destroy the id soon, because it delays the removal of the adapter.
 *
 * Context: May sleep.
 * Return: an rdma_cm id that is bound to @addr, or an ERR_PTR(): -ENODEV if the address has no
 * adapter that we may use, or -ENOMEM.
 */
struct rdma_cm_id *rds_ib_bind_id(struct net *net, const struct rds_addr *addr)
{
	union rds_sockaddr name;
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(net, rds_ib_ignore_event, NULL, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return id;
	rds_addr_to_sockaddr(addr, 0, &name);
	rdma_restrict_node_type(id, RDMA_NODE_IB_CA);
	err = rdma_bind_addr(id, &name.any);
	if (!err && id->device && rds_ib_gid_is_ours(id) && !rds_ib_is_in_vrf(id))
		return id;
	rdma_destroy_id(id);
	return ERR_PTR(err == -ENOMEM ? err : -ENODEV);
}

static struct rds_ib_addr_entry *rds_ib_addr_cache_slot(struct rds_ib_net *in,
							const struct rds_addr *addr)
{
	return &in->addr_cache[hash_32(ipv6_addr_hash(&addr->ip), RDS_IB_ADDR_CACHE_BITS)];
}

static void rds_ib_addr_cache_store(struct rds_ib_net *in, const struct rds_addr *addr,
				    const struct ib_device *ib)
{
	write_seqlock(&in->addr_cache_lock);
	*rds_ib_addr_cache_slot(in, addr) = (struct rds_ib_addr_entry) {
		.addr = *addr,
		.ib = ib,
		.expires = get_jiffies_64() + RDS_IB_ADDR_CACHE_TIME,
	};
	write_sequnlock(&in->addr_cache_lock);
}

/**
 * rds_ib_domain_get_by_addr() - find a zone's domain on the adapter of a local address
 * @net: the namespace
 * @addr: the address
 * @zone: the zone, or NULL for the default zone
 *
 * Context: May sleep. Not from an rdma_cm handler.
 * Return: the domain, with a reference, or ERR_PTR(-ENODEV) or ERR_PTR(-ENOMEM).
 */
struct rds_ib_domain *rds_ib_domain_get_by_addr(struct net *net, const struct rds_addr *addr,
						const struct rds_zone *zone)
{
	struct rds_ib_net *in = rds_ib_net(net);
	struct rds_ib_addr_entry entry;
	struct rds_ib_domain *domain;
	struct rdma_cm_id *id;
	unsigned int seq;

	do {
		seq = read_seqbegin(&in->addr_cache_lock);
		entry = *rds_ib_addr_cache_slot(in, addr);
	} while (read_seqretry(&in->addr_cache_lock, seq));
	if (rds_addr_equal(&entry.addr, addr) && time_is_after_jiffies64(entry.expires)) {
		domain = rds_ib_domain_get(net, entry.ib, zone);
		if (domain)
			return domain;
	}

	id = rds_ib_bind_id(net, addr);
	if (IS_ERR(id))
		return ERR_CAST(id);
	domain = rds_ib_domain_get(net, id->device, zone);
	rds_ib_addr_cache_store(in, addr, id->device);
	rdma_destroy_id(id);
	if (!domain)
		return ERR_PTR(-ENODEV);
	return domain;
}

int rds_ib_check_address(struct net *net, const struct rds_addr *addr)
{
	struct rds_ib_net *in = rds_ib_net(net);
	struct rdma_cm_id *id;
	bool used;

	if (!rds_ib_can_listen(net, rds_addr_is_v4(addr)))
		return -EADDRNOTAVAIL;
	id = rds_ib_bind_id(net, addr);
	if (IS_ERR(id))
		return PTR_ERR(id) == -ENOMEM ? -ENOMEM : -EADDRNOTAVAIL;
	used = rds_ib_adapter_is_used(id->device) && rds_ib_works_in(id->device, net);
	rds_ib_addr_cache_store(in, addr, id->device);
	rdma_destroy_id(id);
	return used ? 0 : -EADDRNOTAVAIL;
}

/* Returns why RDS cannot use the adapter, or NULL if it can. */
static const char *rds_ib_unsupported_reason(const struct ib_device *ib)
{
	if (ib->node_type != RDMA_NODE_IB_CA)
		return "it is neither InfiniBand nor RoCE";
	if (!(ib->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS))
		return "it has no fast registration";
	if (!rds_ib_mr_page_size(ib) || rds_ib_mr_max_pages(ib) < 2)
		return "it cannot register this host's pages";
	if (ib->attrs.max_send_sge < 2)
		return "it cannot send a header and data from separate buffers";
	return NULL;
}

static struct ib_client rds_ib_client;

/* An address becomes usable only when it has a GID, which is some time after its interface gets it.
 * So the core must look at its addresses again after these events too.
 */
static void rds_ib_device_event(struct ib_event_handler *handler, struct ib_event *event)
{
	if (event->event == IB_EVENT_GID_CHANGE || event->event == IB_EVENT_PORT_ACTIVE ||
	    event->event == IB_EVENT_PORT_ERR)
		rds_addresses_changed(NULL);
}

static int rds_ib_adapter_add(struct ib_device *ib)
{
	struct ib_event_handler *handler = kzalloc_obj(*handler);
	int err;

	if (!handler)
		return -ENOMEM;
	err = rds_ib_domains_add_adapter(ib);
	if (err) {
		kfree(handler);
		return err;
	}
	INIT_IB_EVENT_HANDLER(handler, ib, rds_ib_device_event);
	ib_register_event_handler(handler);
	ib_set_client_data(ib, &rds_ib_client, handler);
	rds_addresses_changed(NULL);
	return 0;
}

/* The RDMA core does not log a client's refusal of a device. We do, because the device's addresses
 * would otherwise get TCP with no explanation.
 */
static int rds_ib_device_add(struct ib_device *ib)
{
	const char *reason = rds_ib_unsupported_reason(ib);
	int err;

	if (reason) {
		ibdev_info(ib, "not used by RDS: %s\n", reason);
		if (ib->node_type != RDMA_NODE_RNIC)
			return -EOPNOTSUPP;
		/* Only a device that we accept gets a call to rds_ib_device_remove(). */
		return rds_ib_listeners_add_iwarp(ib) ? 0 : -EOPNOTSUPP;
	}
	err = rds_ib_adapter_add(ib);
	if (err)
		ibdev_warn(ib, "not used by RDS: error %d. Reload rds_rdma to try again\n", err);
	return err;
}

static void rds_ib_device_remove(struct ib_device *ib, void *handler)
{
	if (ib->node_type == RDMA_NODE_RNIC) {
		rds_ib_listeners_remove_iwarp();
		return;
	}
	ib_unregister_event_handler(handler);
	kfree(handler);
	rds_ib_domains_remove_adapter(ib);
}

static struct ib_client rds_ib_client = {
	.name = "rds_rdma",
	.add = rds_ib_device_add,
	.remove = rds_ib_device_remove,
};

int rds_ib_devices_init(void)
{
	return ib_register_client(&rds_ib_client);
}

void rds_ib_devices_exit(void)
{
	ib_unregister_client(&rds_ib_client);
}
