// SPDX-License-Identifier: GPL-2.0
/* RDS over TCP: starts and stops the transport in each namespace. */
#include <linux/module.h>
#include <net/netns/generic.h>

#include "tcp/link.h"

/* It is per-CPU, so that a link's worker runs on the CPU that received the link's packets. */
struct workqueue_struct *rds_tcp_wq;

static unsigned int rds_tcp_net_id __read_mostly;

struct rds_tcp_net *rds_tcp_net(const struct net *net)
{
	return net_generic(net, rds_tcp_net_id);
}

static int rds_tcp_check_address(struct net *net, const struct rds_addr *addr)
{
	if (!rds_tcp_net(net)->acceptq.listener || !rds_addr_is_local(net, addr))
		return -EADDRNOTAVAIL;
	return 0;
}

const struct rds_transport rds_tcp_transport = {
	.name = "tcp",
	.type = RDS_TRANS_TCP,
	.can_drain = true,
	.owner = THIS_MODULE,
	.check_address = rds_tcp_check_address,
	.create = rds_tcp_link_create,
	.dial = rds_tcp_link_dial,
	.accept = rds_tcp_link_accept,
	.check = rds_tcp_link_check,
	.peer_greeted = rds_tcp_stock_peer_greeted,
	.close = rds_tcp_link_close,
	.free = rds_tcp_link_free,
	.kick = rds_tcp_kick,
	.busy_poll = rds_tcp_busy_poll,
	.transmit = rds_tcp_transmit,
	.describe = rds_tcp_link_describe,
};

/* The handler of both sysctls. A stream's buffers are sized when it is made, so a write resets the
 * namespace's links. @table->extra2 holds the namespace, and is not an upper bound.
 */
static int rds_tcp_set_buffer(rds_ctl_table *table, int write, void *buffer, size_t *len,
			      loff_t *position)
{
	struct rds_peer_filter streams = { .transport = &rds_tcp_transport };
	struct ctl_table bounded = *table;
	int err;

	bounded.extra2 = NULL;
	err = proc_dointvec_minmax(&bounded, write, buffer, len, position);
	if (err)
		return err;
	if (write)
		rds_peers_reset(table->extra2, &streams, RDS_CAUSE_ADMIN);
	return 0;
}

static int rds_tcp_min_sndbuf = SOCK_MIN_SNDBUF;
static int rds_tcp_min_rcvbuf = SOCK_MIN_RCVBUF;

static struct ctl_table rds_tcp_sysctl(struct net *net, const char *name, int *value, int *min)
{
	return (struct ctl_table) {
		.procname = name,
		.data = value,
		.maxlen = sizeof(*value),
		.mode = 0644,
		.proc_handler = rds_tcp_set_buffer,
		.extra1 = min,
		.extra2 = net,
	};
}

static int __net_init rds_tcp_net_init(struct net *net)
{
	struct rds_tcp_net *tn = rds_tcp_net(net);
	int err;

	tn->net = net;
	tn->table[0] = rds_tcp_sysctl(net, "rds_tcp_sndbuf", &tn->sndbuf, &rds_tcp_min_sndbuf);
	tn->table[1] = rds_tcp_sysctl(net, "rds_tcp_rcvbuf", &tn->rcvbuf, &rds_tcp_min_rcvbuf);
	tn->sysctls = register_net_sysctl(net, "net/rds/tcp", tn->table);
	if (!tn->sysctls && IS_ENABLED(CONFIG_SYSCTL))
		return -ENOMEM;

	err = rds_tcp_acceptq_open(tn);
	/* If a container uses the port for something else, only that container goes without TCP. */
	if (err == -EADDRINUSE) {
		pr_warn_ratelimited("rds_tcp: TCP port %d is taken in network namespace %u\n",
				    RDS_TCP_PORT, net->ns.inum);
		if (!net_eq(net, &init_net))
			return 0;
	}
	if (err) {
		unregister_net_sysctl_table(tn->sysctls);
		return err;
	}
	rds_peers_set_fallback(net, &rds_tcp_transport);
	return 0;
}

static void __net_exit rds_tcp_net_exit(struct net *net)
{
	struct rds_tcp_net *tn = rds_tcp_net(net);

	unregister_net_sysctl_table(tn->sysctls);
	rds_tcp_acceptq_close(tn);
	rds_peers_stop(net, &rds_tcp_transport);
}

/* These are registered as a device, and not as a subsystem. The exit then runs while the namespace
 * still has its interfaces, so that the resets of its streams can get out.
 */
static struct pernet_operations rds_tcp_net_ops = {
	.init = rds_tcp_net_init,
	.exit = rds_tcp_net_exit,
	.id = &rds_tcp_net_id,
	.size = sizeof(struct rds_tcp_net),
};

/* The core calls rds_tcp_kick() under RCU, so a call may outlast rds_peers_stop(). */
static void rds_tcp_quiesce(void)
{
	synchronize_rcu();
	destroy_workqueue(rds_tcp_wq);
}

static int __init rds_tcp_init(void)
{
	int err;

	rds_tcp_wq = alloc_workqueue("rds_tcp", WQ_PERCPU, 0);
	if (!rds_tcp_wq)
		return -ENOMEM;
	err = register_pernet_device(&rds_tcp_net_ops);
	if (err) {
		rds_tcp_quiesce();
		return err;
	}
	rds_transport_register(&rds_tcp_transport);
	return 0;
}

static void __exit rds_tcp_exit(void)
{
	rds_transport_unregister(&rds_tcp_transport);
	unregister_pernet_device(&rds_tcp_net_ops);
	rds_tcp_quiesce();
}

module_init(rds_tcp_init);
module_exit(rds_tcp_exit);

MODULE_DESCRIPTION("RDS over TCP");
MODULE_LICENSE("GPL");
