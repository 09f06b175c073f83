// SPDX-License-Identifier: GPL-2.0
/* Starting and stopping the transport in each network namespace.
 *
 * Every rdma_cm id holds a reference to its namespace, so a namespace that always listened could
 * never be deleted. A namespace therefore has listeners and links only while it has a bound socket.
 * Its peers and domains hold no reference and stay, so other hosts see only a link that closes, and
 * not a restart. The initial namespace is never deleted, and always listens.
 */
#include <net/netns/generic.h>

#include "ib/domain.h"
#include "ib/link.h"

/* How long listeners and links outlast the last socket. This lets the last acks go out, and lets a
 * series of short programs use the same link.
 */
#define RDS_IB_QUIESCE_DELAY	HZ

static unsigned int rds_ib_net_id __read_mostly;

struct rds_ib_net *rds_ib_net(const struct net *net)
{
	return net_generic(net, rds_ib_net_id);
}

/**
 * rds_ib_net_attach() - count a socket that is being bound, and listen if it is the first
 * @net: the socket's namespace, to which the caller holds a reference
 *
 * Context: May sleep.
 * Return: 0, or the error from creating the namespace's domains or listeners.
 */
int rds_ib_net_attach(struct net *net)
{
	struct rds_ib_net *in = rds_ib_net(net);
	int err = 0;

	mutex_lock(&in->lock);
	if (!in->users) {
		err = rds_ib_domains_add_net(in);
		if (err)
			goto unlock;
		WRITE_ONCE(in->listening, true);
		err = rds_ib_listen(in);
		if (err) {
			/* One listener may exist, and may already have brought links. */
			queue_delayed_work(system_dfl_wq, &in->quiesce, 0);
			goto unlock;
		}
	}
	in->users++;
unlock:
	mutex_unlock(&in->lock);
	return err;
}

void rds_ib_net_detach(struct net *net)
{
	struct rds_ib_net *in = rds_ib_net(net);

	mutex_lock(&in->lock);
	in->users--;
	if (!in->users)
		mod_delayed_work(system_dfl_wq, &in->quiesce, RDS_IB_QUIESCE_DELAY);
	mutex_unlock(&in->lock);
}

static void rds_ib_net_quiesce(struct work_struct *work)
{
	struct rds_ib_net *in = container_of(work, struct rds_ib_net, quiesce.work);

	mutex_lock(&in->lock);
	if (!in->users) {
		WRITE_ONCE(in->listening, false);
		rds_ib_unlisten(in);
		rds_ib_domains_close_links(in);
	}
	mutex_unlock(&in->lock);
}

/* A dying namespace has no listener or link left. They exist here only at module unload. */
static void __net_exit rds_ib_net_exit(struct net *net)
{
	struct rds_ib_net *in = rds_ib_net(net);

	mutex_lock(&in->lock);
	WRITE_ONCE(in->listening, false);
	rds_ib_unlisten(in);
	mutex_unlock(&in->lock);
	rds_peers_stop(net, &rds_ib_transport);
	/* Stopping the peers can end a lingering socket, whose detach queues this work. */
	cancel_delayed_work_sync(&in->quiesce);
	rds_ib_domains_remove_net(in);
}

static int __net_init rds_ib_net_init(struct net *net)
{
	struct rds_ib_net *in = rds_ib_net(net);

	in->net = net;
	mutex_init(&in->lock);
	INIT_DELAYED_WORK(&in->quiesce, rds_ib_net_quiesce);
	INIT_LIST_HEAD(&in->node);
	INIT_LIST_HEAD(&in->domains);
	seqlock_init(&in->addr_cache_lock);
	if (!net_eq(net, &init_net))
		return 0;

	/* The initial namespace is added before any adapter is known. Its domains are then created
	 * one adapter at a time, so an adapter that fails does not keep the others from being used.
	 */
	return rds_ib_domains_add_net(in);
}

static struct pernet_operations rds_ib_net_ops = {
	.init = rds_ib_net_init,
	.exit = rds_ib_net_exit,
	.id = &rds_ib_net_id,
	.size = sizeof(struct rds_ib_net),
};

int rds_ib_nets_init(void)
{
	return register_pernet_subsys(&rds_ib_net_ops);
}

void rds_ib_nets_exit(void)
{
	unregister_pernet_subsys(&rds_ib_net_ops);
}
