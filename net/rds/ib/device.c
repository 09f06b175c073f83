// SPDX-License-Identifier: GPL-2.0
/* Adapters coming and going, and which of them is under a local address. */
#include <linux/hash.h>

#include "ib/device.h"

/* Asking the connection manager costs more than a registration, so its answer is
 * kept for a moment: short enough to follow an address that moves.
 */
#define RDS_IB_ANSWER_BITS	4
#define RDS_IB_ANSWER_TIME	HZ

static struct rds_ib_answer {
	struct rds_addr addr;
	const struct ib_device *ib;	/* only ever compared */
	u64 expires;
} rds_ib_answers[1 << RDS_IB_ANSWER_BITS];

static DEFINE_SPINLOCK(rds_ib_answers_lock);

static int rds_ib_ignore_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/* An id that knows the adapter, port and GID under @addr; or -ENODEV or -ENOMEM.
 * Destroy it soon, for it holds up the adapter's removal.
 */
struct rdma_cm_id *rds_ib_bind_id(const struct rds_addr *addr)
{
	union rds_sockaddr name;
	struct rdma_cm_id *id;
	int err;

	id = rdma_create_id(&init_net, rds_ib_ignore_event, NULL, RDMA_PS_TCP,
			    IB_QPT_RC);
	if (IS_ERR(id))
		return id;
	rds_addr_to_sockaddr(addr, 0, &name);
	err = rdma_bind_addr(id, &name.any);
	if (!err && id->device)
		return id;
	rdma_destroy_id(id);
	return ERR_PTR(err == -ENOMEM ? err : -ENODEV);
}

static struct rds_ib_answer *rds_ib_answer_for(const struct rds_addr *addr)
{
	return &rds_ib_answers[hash_32(ipv6_addr_hash(&addr->ip), RDS_IB_ANSWER_BITS)];
}

static struct rds_ib_domain *rds_ib_domain_ask(const struct rds_addr *addr,
					       const struct rds_zone *zone)
{
	struct rdma_cm_id *id = rds_ib_bind_id(addr);
	struct rds_ib_domain *domain;

	if (IS_ERR(id))
		return ERR_CAST(id);
	domain = rds_ib_domain_get(id->device, zone);

	spin_lock(&rds_ib_answers_lock);
	*rds_ib_answer_for(addr) = (struct rds_ib_answer) {
		.addr = *addr,
		.ib = id->device,
		.expires = get_jiffies_64() + RDS_IB_ANSWER_TIME,
	};
	spin_unlock(&rds_ib_answers_lock);
	rdma_destroy_id(id);
	return domain ?: ERR_PTR(-ENODEV);
}

/* That of @zone on the adapter under a local address, with a reference; or an error. */
struct rds_ib_domain *rds_ib_domain_under(const struct rds_addr *addr, const struct rds_zone *zone)
{
	struct rds_ib_domain *domain = NULL;
	struct rds_ib_answer answer;

	spin_lock(&rds_ib_answers_lock);
	answer = *rds_ib_answer_for(addr);
	spin_unlock(&rds_ib_answers_lock);

	if (rds_addr_equal(&answer.addr, addr) &&
	    time_is_after_jiffies64(answer.expires))
		domain = rds_ib_domain_get(answer.ib, zone);
	return domain ?: rds_ib_domain_ask(addr, zone);
}

int rds_ib_check_address(struct net *net, const struct rds_addr *addr)
{
	struct rds_ib_domain *domain;

	if (!net_eq(net, &init_net))
		return -EADDRNOTAVAIL;
	domain = rds_ib_domain_ask(addr, NULL);
	if (IS_ERR(domain))
		return PTR_ERR(domain) == -ENOMEM ? -ENOMEM : -EADDRNOTAVAIL;
	rds_ib_domain_put(domain);
	return 0;
}

/* InfiniBand or RoCE, with fast registration and room for a header beside data. */
static bool rds_ib_device_suits(const struct ib_device *ib)
{
	return ib->node_type == RDMA_NODE_IB_CA && ib->attrs.max_send_sge >= 2 &&
	       (ib->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS);
}

static int rds_ib_device_add(struct ib_device *ib)
{
	int err;

	if (!rds_ib_device_suits(ib))
		return -EOPNOTSUPP;
	/* The caller tells nobody, and the device's addresses would quietly get TCP. */
	err = rds_ib_domains_add_adapter(ib);
	if (err)
		ibdev_warn(ib, "not used by RDS: error %d. Reload rds_rdma to try again\n", err);
	return err;
}

static void rds_ib_device_remove(struct ib_device *ib, void *data)
{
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
