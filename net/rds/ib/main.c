// SPDX-License-Identifier: GPL-2.0
/* RDS over InfiniBand and RoCE: starts and stops the parts of the transport. */
#include <linux/module.h>

#include "ib/device.h"
#include "ib/link.h"

/* This is per CPU, so that a link's worker runs on the CPU that took the link's interrupt. */
struct workqueue_struct *rds_ib_wq;

const struct rds_transport rds_ib_transport = {
	.name = "infiniband",
	.type = RDS_TRANS_IB,
	.owner = THIS_MODULE,
	.keys = &rds_ib_key_ops,
	.fabric = &rds_ib_fabric_ops,
	.check_address = rds_ib_check_address,
	.attach = rds_ib_net_attach,
	.detach = rds_ib_net_detach,
	.create = rds_ib_link_create,
	.dial = rds_ib_dial,
	.accept = rds_ib_accept,
	.advance = rds_ib_advance,
	.close = rds_ib_link_close,
	.free = rds_ib_link_free,
	.kick = rds_ib_kick,
	.busy_poll = rds_ib_busy_poll,
	.allows = rds_ib_link_allows,
	.describe = rds_ib_link_describe,
};

static void rds_ib_stop(void)
{
	rds_ib_nets_exit();
	/* The links are closed, but the core may still be calling us on one under RCU. */
	synchronize_rcu();
	rds_ib_devices_exit();
}

static int __init rds_ib_init(void)
{
	int err;

	rds_ib_wq = alloc_workqueue("rds_rdma", WQ_PERCPU, 0);
	if (!rds_ib_wq)
		return -ENOMEM;
	err = rds_ib_nets_init();
	if (err)
		goto destroy_wq;
	err = rds_ib_devices_init();
	if (err) {
		rds_ib_nets_exit();
		goto destroy_wq;
	}
	/* This is never detached, so the initial namespace always listens. */
	err = rds_ib_net_attach(&init_net);
	if (err)
		goto stop;
	err = rds_ib_sysctl_init();
	if (err)
		goto stop;
	rds_transport_register(&rds_ib_transport);
	return 0;

stop:
	rds_ib_stop();
destroy_wq:
	destroy_workqueue(rds_ib_wq);
	return err;
}

static void __exit rds_ib_exit(void)
{
	rds_transport_unregister(&rds_ib_transport);
	rds_ib_sysctl_exit();
	rds_ib_stop();
	destroy_workqueue(rds_ib_wq);
}

module_init(rds_ib_init);
module_exit(rds_ib_exit);

MODULE_DESCRIPTION("RDS over InfiniBand and RoCE");
MODULE_LICENSE("GPL");
