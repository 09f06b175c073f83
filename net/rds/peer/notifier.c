// SPDX-License-Identifier: GPL-2.0
/* Notifying channels when an interface, an address or an adapter comes or goes. Without this, a
 * channel would notice a dead route only by its silence, which takes about a second.
 *
 * An event can arrive in atomic context, so it only increments the namespace's count of changes and
 * queues a work item. The work item rescans each local address (peer/address.c). If the list of
 * addresses to offer has changed, it has the channels review their routes.
 */
#include <linux/inetdevice.h>
#include <linux/rtnetlink.h>
#include <net/addrconf.h>

#include "peer/peer.h"

#define RDS_RECHECK_TIME	(HZ / 2)

/* Set when a change may concern every namespace, as that of an adapter or a transport does. */
static atomic_t rds_changed_everywhere;

static void rds_laddr_notify_channels(struct rds_laddr *laddr)
{
	struct rds_peer *peer;
	unsigned int version;

	if (list_empty(&laddr->peers))
		return;
	rds_laddr_scan(laddr);
	version = READ_ONCE(laddr->version);
	if (laddr->version_announced == version)
		return;
	laddr->version_announced = version;

	mutex_lock(&laddr->rn->peers_lock);
	list_for_each_entry(peer, &laddr->peers, laddr_node)
		if (READ_ONCE(peer->routes))
			rds_peer_post(peer, RDS_EVENT_ROUTES);
	mutex_unlock(&laddr->rn->peers_lock);
}

/* Most changes, such as a container's new interface, alter no local address's list, and so wake no
 * channel.
 */
static void rds_net_notify_channels(struct rds_net *rn)
{
	int changes = atomic_read(&rn->address_changes);
	struct rds_laddr *laddr = NULL;
	unsigned int bucket = 0;

	if (rn->address_changes_announced == changes)
		return;
	rn->address_changes_announced = changes;
	while ((laddr = rds_laddr_next(rn, laddr, &bucket)))
		rds_laddr_notify_channels(laddr);
}

/* One work item serves all namespaces, so that a namespace need not stop it when it is destroyed.
 */
static void rds_notify_channels(struct work_struct *work)
{
	bool everywhere = atomic_xchg(&rds_changed_everywhere, 0);
	struct net *net;

	down_read(&net_rwsem);
	for_each_net(net) {
		if (everywhere)
			atomic_inc(&rds_net(net)->address_changes);
		rds_net_notify_channels(rds_net(net));
	}
	up_read(&net_rwsem);
}

static DECLARE_WORK(rds_notify_work, rds_notify_channels);

/**
 * rds_addresses_changed() - report that the addresses which a transport serves may have changed
 * @net: the namespace in which an interface, address or adapter has come or gone, or NULL if the
 *	change may concern any namespace
 *
 * A work item later rescans the local addresses, and channels leave the routes that have gone down.
 * Calls that come close together are merged, and a needless call is harmless.
 *
 * Context: Any context.
 */
void rds_addresses_changed(struct net *net)
{
	if (net)
		atomic_inc(&rds_net(net)->address_changes);
	else
		atomic_set(&rds_changed_everywhere, 1);
	queue_work(system_dfl_wq, &rds_notify_work);
}
EXPORT_SYMBOL_GPL(rds_addresses_changed);

static void rds_recheck(struct work_struct *work)
{
	rds_addresses_changed(NULL);
}

static DECLARE_DELAYED_WORK(rds_recheck_work, rds_recheck);

/* Has the addresses of all namespaces scanned again after RDS_RECHECK_TIME. */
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

/* The last two registrations can fail only if the block is already registered. */
int __init rds_notifiers_init(void)
{
	int err = register_netdevice_notifier(&rds_netdev_notifier);

	if (err) {
		cancel_work_sync(&rds_notify_work);
		return err;
	}
	register_inetaddr_notifier(&rds_inetaddr_notifier);
	register_inet6addr_notifier(&rds_inet6addr_notifier);
	return 0;
}

/* The transports have been unloaded, so no scan can queue the recheck again. */
void rds_notifiers_exit(void)
{
	unregister_inet6addr_notifier(&rds_inet6addr_notifier);
	unregister_inetaddr_notifier(&rds_inetaddr_notifier);
	unregister_netdevice_notifier(&rds_netdev_notifier);
	cancel_delayed_work_sync(&rds_recheck_work);
	cancel_work_sync(&rds_notify_work);
}
