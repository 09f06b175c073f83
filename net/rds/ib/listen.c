// SPDX-License-Identifier: GPL-2.0
/* A namespace's listeners: one for each address family, on every InfiniBand and RoCE adapter. */
#include "ib/device.h"
#include "ib/link.h"

/* Fixed when the module is loaded, so that all namespaces agree on it. */
static bool rds_ib_ipv6_is_taken;

bool rds_ib_serves_ipv6(void)
{
	return ipv6_mod_enabled() && !rds_ib_ipv6_is_taken;
}

/* An older kernel's listeners cannot be kept off iWARP devices. On Soft-iWARP, ours for IPv6
 * would then be a TCP socket on the port that rds_tcp needs.
 */
void rds_ib_listeners_init(void)
{
	rds_ib_ipv6_is_taken = !RDS_CAN_RESTRICT_NODE_TYPE && rds_ib_has_soft_iwarp();
	if (rds_ib_ipv6_is_taken)
		pr_warn("rds_rdma: on this kernel a siw device rules out RDMA over IPv6, which will use TCP\n");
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
	unsigned int i, count = rds_ib_serves_ipv6() ? 2 : 1;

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
