// SPDX-License-Identifier: GPL-2.0
/* Adapters coming and going, and which of them is under a local address. */
#include <linux/hash.h>
#include <net/l3mdev.h>
#include <rdma/ib_cache.h>

#include "ib/device.h"
#include "ib/driver.h"
#include "ib/link.h"

/* Asking the connection manager costs more than a registration, so its answer is
 * kept for a moment: short enough to follow an address that moves.
 */
#define RDS_IB_ANSWER_TIME	HZ

static int rds_ib_ignore_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/* Links are routed by the main table, so none could be made from there. */
bool rds_ib_is_in_vrf(const struct rdma_cm_id *id)
{
	const struct rdma_dev_addr *interface = &id->route.addr.dev_addr;

	return l3mdev_master_ifindex_by_index(interface->net, interface->bound_dev_if);
}

/* For an address on a loopback interface, the connection manager takes any GID that matches. A
 * namespace could thus give itself the host's address, and get the host's adapter.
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

/* An id that knows the adapter, port and GID under @addr; or -ENODEV or -ENOMEM.
 * Destroy it soon, for it holds up the adapter's removal.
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

static struct rds_ib_answer *rds_ib_answer_for(struct rds_ib_net *in, const struct rds_addr *addr)
{
	return &in->answers[hash_32(ipv6_addr_hash(&addr->ip), RDS_IB_ANSWER_BITS)];
}

static void rds_ib_note_answer(struct rds_ib_net *in, const struct rds_addr *addr,
			       const struct ib_device *ib)
{
	write_seqlock(&in->answers_lock);
	*rds_ib_answer_for(in, addr) = (struct rds_ib_answer) {
		.addr = *addr,
		.ib = ib,
		.expires = get_jiffies_64() + RDS_IB_ANSWER_TIME,
	};
	write_sequnlock(&in->answers_lock);
}

/* That of @zone on the adapter under a local address, with a reference; or an error. */
struct rds_ib_domain *rds_ib_domain_under(struct net *net, const struct rds_addr *addr,
					  const struct rds_zone *zone)
{
	struct rds_ib_net *in = rds_ib_net(net);
	struct rds_ib_answer answer;
	struct rds_ib_domain *domain;
	struct rdma_cm_id *id;
	unsigned int seq;

	do {
		seq = read_seqbegin(&in->answers_lock);
		answer = *rds_ib_answer_for(in, addr);
	} while (read_seqretry(&in->answers_lock, seq));
	if (rds_addr_equal(&answer.addr, addr) && time_is_after_jiffies64(answer.expires)) {
		domain = rds_ib_domain_get(net, answer.ib, zone);
		if (domain)
			return domain;
	}

	id = rds_ib_bind_id(net, addr);
	if (IS_ERR(id))
		return ERR_CAST(id);
	domain = rds_ib_domain_get(net, id->device, zone);
	rds_ib_note_answer(in, addr, id->device);
	rdma_destroy_id(id);
	return domain ?: ERR_PTR(-ENODEV);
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
	rds_ib_note_answer(in, addr, id->device);
	rdma_destroy_id(id);
	return used ? 0 : -EADDRNOTAVAIL;
}

/* Returns NULL if nothing is wrong with it. */
static const char *rds_ib_device_flaw(const struct ib_device *ib)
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

/* An address gets its GID some time after the interface has got the address. */
static void rds_ib_device_event(struct ib_event_handler *handler, struct ib_event *event)
{
	if (event->event == IB_EVENT_GID_CHANGE || event->event == IB_EVENT_PORT_ACTIVE ||
	    event->event == IB_EVENT_PORT_ERR)
		rds_addresses_changed(NULL);
}

static int rds_ib_adapter_add(struct ib_device *ib)
{
	struct ib_event_handler *handler = kzalloc_obj(*handler);
	int err = handler ? rds_ib_domains_add_adapter(ib) : -ENOMEM;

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

/* The caller tells nobody of a refusal, and the device's addresses would quietly get TCP. */
static int rds_ib_device_add(struct ib_device *ib)
{
	const char *flaw = rds_ib_device_flaw(ib);
	int err;

	if (flaw) {
		ibdev_info(ib, "not used by RDS: %s\n", flaw);
		if (ib->node_type == RDMA_NODE_RNIC && rds_ib_listeners_note_iwarp(ib))
			return 0;
		return -EOPNOTSUPP;
	}
	err = rds_ib_adapter_add(ib);
	if (err)
		ibdev_warn(ib, "not used by RDS: error %d. Reload rds_rdma to try again\n", err);
	return err;
}

static void rds_ib_device_remove(struct ib_device *ib, void *handler)
{
	if (ib->node_type == RDMA_NODE_RNIC) {
		rds_ib_listeners_forget_iwarp();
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
