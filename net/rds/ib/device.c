// SPDX-License-Identifier: GPL-2.0
/* Adapters coming and going, and which of them is under a local address.
 *
 * Removal waits for no application. Links are closed and their messages wait for
 * another adapter; keys are revoked and stay behind as handles to be freed.
 */
#include <linux/hash.h>

#include "ib/device.h"
#include "ib/link.h"
#include "ib/pool.h"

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

static LIST_HEAD(rds_ib_devices);
static DEFINE_SPINLOCK(rds_ib_devices_lock);	/* covers both of the above */

struct rds_ib_device *rds_ib_device_get(const struct ib_device *ib)
{
	struct rds_ib_device *dev, *found = NULL;

	spin_lock(&rds_ib_devices_lock);
	list_for_each_entry(dev, &rds_ib_devices, node)
		if (dev->ib == ib)
			found = dev;
	if (found)
		kref_get(&found->refs);
	spin_unlock(&rds_ib_devices_lock);
	return found;
}

static void rds_ib_device_free(struct kref *refs)
{
	kfree(container_of(refs, struct rds_ib_device, refs));
}

void rds_ib_device_put(struct rds_ib_device *dev)
{
	kref_put(&dev->refs, rds_ib_device_free);
}

static int rds_ib_ignore_event(struct rdma_cm_id *id, struct rdma_cm_event *event)
{
	return 0;
}

/* An id that knows the adapter, port and GID under @addr; or NULL. Destroy it
 * soon, for it holds up the adapter's removal.
 */
struct rdma_cm_id *rds_ib_bind_id(const struct rds_addr *addr)
{
	union rds_sockaddr name;
	struct rdma_cm_id *id;

	id = rdma_create_id(&init_net, rds_ib_ignore_event, NULL, RDMA_PS_TCP,
			    IB_QPT_RC);
	if (IS_ERR(id))
		return NULL;
	rds_addr_to_sockaddr(addr, 0, &name);
	if (!rdma_bind_addr(id, &name.any) && id->device)
		return id;
	rdma_destroy_id(id);
	return NULL;
}

static struct rds_ib_answer *rds_ib_answer_for(const struct rds_addr *addr)
{
	return &rds_ib_answers[hash_32(ipv6_addr_hash(&addr->ip), RDS_IB_ANSWER_BITS)];
}

static struct rds_ib_device *rds_ib_device_ask(const struct rds_addr *addr)
{
	struct rdma_cm_id *id = rds_ib_bind_id(addr);
	struct rds_ib_device *dev;

	if (!id)
		return NULL;
	dev = rds_ib_device_get(id->device);

	spin_lock(&rds_ib_devices_lock);
	*rds_ib_answer_for(addr) = (struct rds_ib_answer) {
		.addr = *addr,
		.ib = id->device,
		.expires = get_jiffies_64() + RDS_IB_ANSWER_TIME,
	};
	spin_unlock(&rds_ib_devices_lock);
	rdma_destroy_id(id);
	return dev;
}

/* The adapter under a local address, with a reference; or NULL. */
struct rds_ib_device *rds_ib_device_under(const struct rds_addr *addr)
{
	struct rds_ib_device *dev = NULL;
	struct rds_ib_answer answer;

	spin_lock(&rds_ib_devices_lock);
	answer = *rds_ib_answer_for(addr);
	spin_unlock(&rds_ib_devices_lock);

	if (rds_addr_equal(&answer.addr, addr) &&
	    time_is_after_jiffies64(answer.expires))
		dev = rds_ib_device_get(answer.ib);
	return dev ?: rds_ib_device_ask(addr);
}

bool rds_ib_owns_address(struct net *net, const struct rds_addr *addr)
{
	struct rds_ib_device *dev;

	dev = net_eq(net, &init_net) ? rds_ib_device_ask(addr) : NULL;
	if (dev)
		rds_ib_device_put(dev);
	return dev;
}

static struct ib_client rds_ib_client;

/* InfiniBand or RoCE, with fast registration and room for a header beside data. */
static bool rds_ib_device_suits(const struct ib_device *ib)
{
	return ib->node_type == RDMA_NODE_IB_CA && ib->attrs.max_send_sge >= 2 &&
	       (ib->attrs.device_cap_flags & IB_DEVICE_MEM_MGT_EXTENSIONS);
}

static int rds_ib_device_add(struct ib_device *ib)
{
	struct rds_ib_device *dev;
	struct ib_pd *pd;

	if (!rds_ib_device_suits(ib))
		return -EOPNOTSUPP;
	dev = kzalloc(sizeof(*dev), GFP_KERNEL);
	if (!dev)
		return -ENOMEM;
	pd = ib_alloc_pd(ib, 0);
	if (IS_ERR(pd)) {
		kfree(dev);
		return PTR_ERR(pd);
	}

	kref_init(&dev->refs);
	dev->ib = ib;
	dev->pd = pd;
	init_rwsem(&dev->presence);
	mutex_init(&dev->lock);
	INIT_LIST_HEAD(&dev->links);
	init_waitqueue_head(&dev->link_gone);
	rds_ib_control_init(&dev->control);
	rds_ib_keys_init(&dev->keys);
	ib_set_client_data(ib, &rds_ib_client, dev);

	spin_lock(&rds_ib_devices_lock);
	list_add(&dev->node, &rds_ib_devices);
	spin_unlock(&rds_ib_devices_lock);
	return 0;
}

static void rds_ib_device_stop_intake(struct rds_ib_device *dev)
{
	struct rds_ib_link *link;

	down_write(&dev->presence);
	mutex_lock(&dev->lock);
	dev->removed = true;
	list_for_each_entry(link, &dev->links, device_node)
		rds_link_fail(&link->core);
	mutex_unlock(&dev->lock);

	rds_ib_keys_exit(dev);
	rds_ib_control_exit(&dev->control);
	up_write(&dev->presence);
}

static void rds_ib_device_remove(struct ib_device *ib, void *data)
{
	struct rds_ib_device *dev = data;

	spin_lock(&rds_ib_devices_lock);
	list_del(&dev->node);
	spin_unlock(&rds_ib_devices_lock);

	rds_ib_device_stop_intake(dev);
	wait_event(dev->link_gone, list_empty(&dev->links));

	mutex_lock(&dev->lock);
	rds_ib_pool_retire(dev);
	mutex_unlock(&dev->lock);
	ib_dealloc_pd(dev->pd);
	rds_ib_device_put(dev);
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
