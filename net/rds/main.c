// SPDX-License-Identifier: GPL-2.0
/* Reliable Datagram Sockets: starts and stops the parts of the core module. */
#include <linux/module.h>

#include "admin/admin.h"
#include "counters.h"
#include "netns.h"
#include "peer/peer.h"
#include "settings.h"
#include "socket/sock.h"

static int send_batch_count = 1024;
module_param(send_batch_count, int, 0444);
MODULE_PARM_DESC(send_batch_count, "Accepted for compatibility; has no effect");

static int __net_init rds_net_init(struct net *net)
{
	struct rds_net *rn = rds_net(net);
	int err;

	rn->net = net;
	rn->counters = alloc_percpu(struct rds_counters);
	if (!rn->counters)
		return -ENOMEM;
	err = rds_sockets_net_init(rn);
	if (err)
		goto free_counters;
	err = rds_peers_net_init(rn);
	if (err)
		goto exit_sockets;
	return 0;

exit_sockets:
	rds_sockets_net_exit(rn);
free_counters:
	free_percpu(rn->counters);
	return err;
}

static void __net_exit rds_net_exit(struct net *net)
{
	struct rds_net *rn = rds_net(net);

	rds_zones_net_exit(rn);
	rds_peers_net_exit(rn);
	rds_sockets_net_exit(rn);
	free_percpu(rn->counters);
}

static struct pernet_operations rds_net_ops = {
	.init = rds_net_init,
	.exit = rds_net_exit,
	.id = &rds_net_id,
	.size = sizeof(struct rds_net),
};

static int __init rds_init(void)
{
	int err;

	rds_settings_init();
	err = rds_channel_owners_init();
	if (err)
		return err;
	err = register_pernet_subsys(&rds_net_ops);
	if (err)
		goto exit_owners;
	err = rds_notifiers_init();
	if (err)
		goto unregister_pernet;
	err = rds_sysctl_init();
	if (err)
		goto exit_notifiers;
	err = rds_netlink_init();
	if (err)
		goto exit_sysctl;
	err = rds_family_init();
	if (err)
		goto exit_netlink;
	return 0;

exit_netlink:
	rds_netlink_exit();
exit_sysctl:
	rds_sysctl_exit();
exit_notifiers:
	rds_notifiers_exit();
unregister_pernet:
	unregister_pernet_subsys(&rds_net_ops);
exit_owners:
	rds_channel_owners_exit();
	return err;
}

static void __exit rds_exit(void)
{
	rds_family_exit();
	rds_netlink_exit();
	rds_sysctl_exit();
	rds_notifiers_exit();
	unregister_pernet_subsys(&rds_net_ops);
	rds_channel_owners_exit();
}

module_init(rds_init);
module_exit(rds_exit);

MODULE_DESCRIPTION("Reliable Datagram Sockets");
MODULE_VERSION("4.0");
MODULE_LICENSE("GPL");
