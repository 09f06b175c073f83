// SPDX-License-Identifier: GPL-2.0
/* Starts and stops the transport in each namespace.
 *
 * Every id of the connection manager holds its namespace, so one that listened from its start
 * could never be deleted. A namespace therefore listens and has links only while it has a bound
 * socket. Its peers and domains do not hold it, and stay, so the other hosts see only a link
 * that closes. The initial namespace never goes, and always listens.
 */
#include <net/netns/generic.h>

#include "ib/domain.h"
#include "ib/link.h"

/* Lets the last acks go out, and spares a series of short programs a new link each. */
#define RDS_IB_QUIESCE_DELAY	HZ

static unsigned int rds_ib_net_id __read_mostly;

struct rds_ib_net *rds_ib_net(const struct net *net)
{
	return net_generic(net, rds_ib_net_id);
}

static int rds_ib_net_start(struct rds_ib_net *in)
{
	int err;

	lockdep_assert_held(&in->lock);
	err = rds_ib_domains_add_net(in);
	if (err)
		return err;
	WRITE_ONCE(in->listening, true);
	err = rds_ib_listen(in);
	if (err)
		queue_delayed_work(system_dfl_wq, &in->quiesce, 0);
	return err;
}

/* The caller holds @net. */
int rds_ib_net_attach(struct net *net)
{
	struct rds_ib_net *in = rds_ib_net(net);
	int err = 0;

	mutex_lock(&in->lock);
	if (!in->users)
		err = rds_ib_net_start(in);
	if (!err)
		in->users++;
	mutex_unlock(&in->lock);
	return err;
}

void rds_ib_net_detach(struct net *net)
{
	struct rds_ib_net *in = rds_ib_net(net);

	mutex_lock(&in->lock);
	if (!--in->users)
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

/* Unless the module is being unloaded, nothing listens and no peer has a link by now. */
static void __net_exit rds_ib_net_exit(struct net *net)
{
	struct rds_ib_net *in = rds_ib_net(net);

	mutex_lock(&in->lock);
	WRITE_ONCE(in->listening, false);
	rds_ib_unlisten(in);
	mutex_unlock(&in->lock);
	rds_peers_stop(net, &rds_ib_transport);
	/* Only now, since ending a lingering socket queues it. */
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
	seqlock_init(&in->answers_lock);
	/* It has no adapter yet. Each is added by itself, so that a bad one spoils no other. */
	return net_eq(net, &init_net) ? rds_ib_domains_add_net(in) : 0;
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
