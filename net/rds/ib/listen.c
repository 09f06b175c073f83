// SPDX-License-Identifier: GPL-2.0
/* A namespace's listeners: one for each address family, on every InfiniBand and RoCE adapter.
 *
 * An older kernel cannot keep them off iWARP devices, where they would take TCP ports. With siw,
 * the one for IPv6 would take that of rds_tcp. With others, two namespaces' would clash. So on
 * such a kernel RDMA gives way, and those addresses get TCP.
 */
#include "ib/driver.h"
#include "ib/link.h"

static atomic_t rds_ib_iwarp_adapters;
static bool rds_ib_ipv6_is_taken;	/* never changes once anything listens */

/* Whether listeners would work for that family in @net. */
bool rds_ib_can_listen(const struct net *net, bool v4)
{
	if (!net_eq(net, &init_net) && atomic_read(&rds_ib_iwarp_adapters))
		return false;
	return v4 || (ipv6_mod_enabled() && !rds_ib_ipv6_is_taken);
}

/* Returns whether rds_ib_listeners_forget_iwarp() is due when @ib goes. */
bool rds_ib_listeners_note_iwarp(struct ib_device *ib)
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

void rds_ib_listeners_forget_iwarp(void)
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
	err = rdma_set_afonly(id, 1) ?: rdma_bind_addr(id, &name.any) ?: rdma_listen(id, 0);
	if (!err)
		return id;

	rdma_destroy_id(id);
	if (err == -EADDRINUSE)
		pr_warn_ratelimited("rds_rdma: RDMA port %d is taken in network namespace %u\n",
				    rds_ib_port(v4), net->ns.inum);
	return ERR_PTR(err);
}

/* Makes those that are missing. Call rds_ib_unlisten() even if this fails. */
int rds_ib_listen(struct rds_ib_net *in)
{
	unsigned int i, count = rds_ib_can_listen(in->net, false) ? 2 : 1;

	lockdep_assert_held(&in->lock);
	for (i = 0; i < count; i++) {
		struct rdma_cm_id *id = in->listeners[i] ?: rds_ib_listen_on(in->net, i == 0);

		if (IS_ERR(id))
			return PTR_ERR(id);
		in->listeners[i] = id;
	}
	return 0;
}

/* No request is being handled on return. */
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
