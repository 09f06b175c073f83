// SPDX-License-Identifier: GPL-2.0
/* A namespace's listeners: one for each address family, on every InfiniBand and RoCE adapter.
 *
 * Without rdma_restrict_node_type(), a wildcard listener also listens on iWARP devices, where it
 * takes a TCP port. On siw, the IPv6 listener would take the port of rds_tcp. On an iWARP adapter,
 * the listeners of two namespaces would clash. So on such a kernel we do without the listeners in
 * question, and their addresses use TCP.
 */
#include "ib/driver.h"
#include "ib/link.h"

/* While there are iWARP adapters that we cannot avoid, only the initial namespace may listen. */
static atomic_t rds_ib_iwarp_adapters;
/* A siw device rules out the IPv6 listener. This never changes once any namespace listens. */
static bool rds_ib_ipv6_is_taken;

/* Tests whether @net can have a listener for IPv4 (@v4) or for IPv6. */
bool rds_ib_can_listen(const struct net *net, bool v4)
{
	if (!net_eq(net, &init_net) && atomic_read(&rds_ib_iwarp_adapters))
		return false;
	return v4 || (ipv6_mod_enabled() && !rds_ib_ipv6_is_taken);
}

/* Takes account of a new iWARP device. Returns true if the caller must call
 * rds_ib_listeners_remove_iwarp() when the device is removed.
 */
bool rds_ib_listeners_add_iwarp(struct ib_device *ib)
{
	if (RDS_CAN_RESTRICT_NODE_TYPE)
		return false;
	if (!rds_ib_is_soft_iwarp(ib)) {
		ibdev_warn(ib, "on this kernel, iWARP keeps RDS in containers to TCP\n");
		atomic_inc(&rds_ib_iwarp_adapters);
		return true;
	}
	if (READ_ONCE(rds_ib_net(&init_net)->listening)) {
		if (!rds_ib_ipv6_is_taken)
			ibdev_warn(ib, "on this kernel, add siw before loading rds_rdma\n");
		return false;
	}
	ibdev_warn(ib, "on this kernel, siw keeps RDS over IPv6 to TCP\n");
	rds_ib_ipv6_is_taken = true;
	return false;
}

void rds_ib_listeners_remove_iwarp(void)
{
	atomic_dec(&rds_ib_iwarp_adapters);
}

static struct rdma_cm_id *rds_ib_listen_on(struct net *net, bool v4)
{
	union rds_sockaddr name;
	struct rds_addr any = {};
	struct rdma_cm_id *id;
	int err;

	if (v4)
		rds_addr_set_v4(&any, htonl(INADDR_ANY));
	rds_addr_to_sockaddr(&any, rds_ib_port(v4), &name);

	id = rdma_create_id(net, rds_ib_cm_event, NULL, RDMA_PS_TCP, IB_QPT_RC);
	if (IS_ERR(id))
		return id;
	rdma_restrict_node_type(id, RDMA_NODE_IB_CA);
	err = rdma_set_afonly(id, 1);
	if (err)
		goto destroy_id;
	err = rdma_bind_addr(id, &name.any);
	if (err)
		goto destroy_id;
	err = rdma_listen(id, 0);
	if (err)
		goto destroy_id;
	return id;

destroy_id:
	rdma_destroy_id(id);
	if (err == -EADDRINUSE)
		pr_warn_ratelimited("rds_rdma: RDMA port %d is taken in network namespace %u\n",
				    rds_ib_port(v4), net->ns.inum);
	return ERR_PTR(err);
}

/* Creates the listeners that @in lacks. The caller must call rds_ib_unlisten() even on failure. */
int rds_ib_listen(struct rds_ib_net *in)
{
	unsigned int i, count = rds_ib_can_listen(in->net, false) ? 2 : 1;

	lockdep_assert_held(&in->lock);
	for (i = 0; i < count; i++) {
		struct rdma_cm_id *id;

		if (in->listeners[i])
			continue;
		id = rds_ib_listen_on(in->net, i == 0);
		if (IS_ERR(id))
			return PTR_ERR(id);
		in->listeners[i] = id;
	}
	return 0;
}

/* Destroys the listeners, and so waits for any connect request that is being handled. */
void rds_ib_unlisten(struct rds_ib_net *in)
{
	unsigned int i;

	lockdep_assert_held(&in->lock);
	for (i = 0; i < ARRAY_SIZE(in->listeners); i++) {
		if (in->listeners[i])
			rdma_destroy_id(in->listeners[i]);
		in->listeners[i] = NULL;
	}
}
