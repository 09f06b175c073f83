// SPDX-License-Identifier: GPL-2.0
/* Telling channels that a port, an address or an adapter has come or gone. Silence alone would
 * take a second to show it.
 */
#include <linux/inetdevice.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>

#include "peer/peer.h"

#define RDS_RECHECK_TIME	(HZ / 2)

static atomic_t rds_changed_everywhere;

static void rds_home_tell_channels(struct rds_home *home)
{
	struct rds_peer *peer;
	unsigned int version;

	if (list_empty(&home->peers))
		return;
	rds_home_scan(home);
	version = READ_ONCE(home->version);
	if (home->version_told == version)
		return;
	home->version_told = version;

	mutex_lock(&home->rn->peers_lock);
	list_for_each_entry(peer, &home->peers, home_node)
		if (READ_ONCE(peer->routes))
			rds_peer_post(peer, RDS_EVENT_ROUTES);
	mutex_unlock(&home->rn->peers_lock);
}

/* Most changes, such as a container's new interface, concern no home and so wake no channel. */
static void rds_net_tell_channels(struct rds_net *rn)
{
	int changes = atomic_read(&rn->address_changes);
	struct rds_home *home = NULL;
	unsigned int bucket = 0;

	if (rn->address_changes_told == changes)
		return;
	rn->address_changes_told = changes;
	while ((home = rds_home_next(rn, home, &bucket)))
		rds_home_tell_channels(home);
}

/* One work item serves all namespaces, so that none of them has to stop it when it goes. */
static void rds_tell_channels(struct work_struct *work)
{
	bool everywhere = atomic_xchg(&rds_changed_everywhere, 0);
	struct net *net;

	down_read(&net_rwsem);
	for_each_net(net) {
		if (everywhere)
			atomic_inc(&rds_net(net)->address_changes);
		rds_net_tell_channels(rds_net(net));
	}
	up_read(&net_rwsem);
}

static DECLARE_WORK(rds_tell_work, rds_tell_channels);

void rds_addresses_changed(struct net *net)
{
	if (net)
		atomic_inc(&rds_net(net)->address_changes);
	else
		atomic_set(&rds_changed_everywhere, 1);
	queue_work(system_dfl_wq, &rds_tell_work);
}
EXPORT_SYMBOL_GPL(rds_addresses_changed);

static void rds_recheck(struct work_struct *work)
{
	rds_addresses_changed(NULL);
}

static DECLARE_DELAYED_WORK(rds_recheck_work, rds_recheck);

/* Has the addresses scanned again in a while. */
void rds_addresses_recheck(void)
{
	queue_delayed_work(system_dfl_wq, &rds_recheck_work, RDS_RECHECK_TIME);
}

static int rds_netdev_event(struct notifier_block *block, unsigned long event, void *info)
{
	if (event == NETDEV_UP || event == NETDEV_DOWN || event == NETDEV_CHANGE)
		rds_addresses_changed(dev_net(netdev_notifier_info_to_dev(info)));
	return NOTIFY_DONE;
}

static int rds_inetaddr_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct in_ifaddr *ifa = info;

	rds_addresses_changed(dev_net(ifa->ifa_dev->dev));
	return NOTIFY_DONE;
}

static int rds_inet6addr_event(struct notifier_block *block, unsigned long event, void *info)
{
	struct inet6_ifaddr *ifa = info;

	rds_addresses_changed(dev_net(ifa->idev->dev));
	return NOTIFY_DONE;
}

static struct notifier_block rds_netdev_notifier = { .notifier_call = rds_netdev_event };
static struct notifier_block rds_inetaddr_notifier = { .notifier_call = rds_inetaddr_event };
static struct notifier_block rds_inet6addr_notifier = { .notifier_call = rds_inet6addr_event };

/* Adding a block to the last two chains fails only if it is there already. */
int __init rds_notifiers_init(void)
{
	int err = register_netdevice_notifier(&rds_netdev_notifier);

	if (err) {
		cancel_work_sync(&rds_tell_work);
		return err;
	}
	register_inetaddr_notifier(&rds_inetaddr_notifier);
	register_inet6addr_notifier(&rds_inet6addr_notifier);
	return 0;
}

/* The transports have left, so nothing scans any more. */
void rds_notifiers_exit(void)
{
	unregister_inet6addr_notifier(&rds_inet6addr_notifier);
	unregister_inetaddr_notifier(&rds_inetaddr_notifier);
	unregister_netdevice_notifier(&rds_netdev_notifier);
	cancel_delayed_work_sync(&rds_recheck_work);
	cancel_work_sync(&rds_tell_work);
}
