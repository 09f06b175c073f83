// SPDX-License-Identifier: GPL-2.0
/* Finding the addresses that this host offers to its peers, which build routes from them.
 *
 * Each local address has its own list, in this order:
 *
 * 1. The local address itself.
 * 2. Addresses in its subnet on other interfaces, at most one for each. RDS finds these itself.
 * 3. Addresses of the same family that an administrator has added.
 *
 * An address in another network is never offered unless it has been added, because that network may
 * not be meant for this traffic.
 *
 * peer/notifier.c counts the events that may have changed a list. Whoever next needs the list then
 * calls rds_laddr_scan() to rebuild it.
 */
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "peer/peer.h"

/* The most addresses that are offered because they are in the local address's subnet. */
#define RDS_MAX_NEIGHBORS	(RDS_MAX_ADDRESSES - RDS_MAX_ADDED_ADDRESSES - 1)
#define RDS_V4_PREFIX		96	/* the bits of a mapped address before the IPv4 ones */

/**
 * struct rds_scan - a scan of the interfaces in progress
 * @laddr: the local address whose list is being built
 * @own: that address, followed by the others that have been found in its subnet
 * @added: the addresses that an administrator has added
 * @ifindex: the interface that has the local address, or that last had it
 * @last_ifindex: the latest interface to have contributed an address in the subnet
 *
 * A scan makes two passes. The first finds the prefix and state of the local address and the added
 * ones. The second can then look for other addresses in the local address's subnet.
 */
struct rds_scan {
	const struct rds_laddr *laddr;
	struct rds_addresses own;
	struct rds_addresses added;
	int ifindex;
	int last_ifindex;
};

typedef void (*rds_address_visitor)(struct rds_scan *scan, const struct net_device *dev,
				    const struct rds_address *address);

static u8 rds_interface_flags(const struct net_device *dev)
{
	return netif_running(dev) && netif_carrier_ok(dev) ? RDS_ADDRESS_CARRIER : 0;
}

static void rds_scan_v4(struct rds_scan *scan, struct net_device *dev, rds_address_visitor visit)
{
	struct rds_address address = { .flags = rds_interface_flags(dev) };
	struct in_device *in_dev = __in_dev_get_rcu(dev);
	const struct in_ifaddr *ifa;

	if (!in_dev)
		return;
	in_dev_for_each_ifa_rcu(ifa, in_dev) {
		ipv6_addr_set_v4mapped(ifa->ifa_local, &address.ip);
		address.prefix_len = RDS_V4_PREFIX + ifa->ifa_prefixlen;
		visit(scan, dev, &address);
	}
}

static void rds_scan_v6(struct rds_scan *scan, struct net_device *dev, rds_address_visitor visit)
{
#if IS_ENABLED(CONFIG_IPV6)
	struct inet6_dev *in6_dev = __in6_dev_get(dev);
	const struct inet6_ifaddr *ifa;

	if (!in6_dev)
		return;
	read_lock_bh(&in6_dev->lock);
	list_for_each_entry(ifa, &in6_dev->addr_list, if_list) {
		struct rds_address address = { .ip = ifa->addr, .prefix_len = ifa->prefix_len };
		u32 dad = READ_ONCE(ifa->flags) & (IFA_F_TENTATIVE | IFA_F_DADFAILED);

		address.flags = rds_interface_flags(dev);
		if (dad == IFA_F_TENTATIVE)
			address.flags |= RDS_ADDRESS_TENTATIVE;
		visit(scan, dev, &address);
	}
	read_unlock_bh(&in6_dev->lock);
#endif
}

/* Calls @visit for each address of the local address's family. Interfaces in a VRF are skipped, and
 * a link-local address looks only at its own interface.
 */
static void rds_scan_interfaces(struct rds_scan *scan, rds_address_visitor visit)
{
	const struct rds_addr *own = &scan->laddr->addr;
	struct net_device *dev;

	rcu_read_lock();
	for_each_netdev_rcu(scan->laddr->rn->net, dev) {
		if (netif_is_l3_slave(dev) || (own->scope && own->scope != dev->ifindex))
			continue;
		if (rds_addr_is_v4(own))
			rds_scan_v4(scan, dev, visit);
		else
			rds_scan_v6(scan, dev, visit);
	}
	rcu_read_unlock();
}

static struct rds_address *rds_addresses_find(struct rds_addresses *addresses,
					      const struct in6_addr *ip)
{
	unsigned int i;

	for (i = 0; i < addresses->count; i++)
		if (ipv6_addr_equal(&addresses->list[i].ip, ip))
			return &addresses->list[i];
	return NULL;
}

/* The first pass fills in the entries for the local address and the added ones. */
static void rds_scan_known(struct rds_scan *scan, const struct net_device *dev,
			   const struct rds_address *address)
{
	struct rds_address *added = rds_addresses_find(&scan->added, &address->ip);

	if (added)
		*added = *address;
	if (!ipv6_addr_equal(&address->ip, &scan->laddr->addr.ip))
		return;
	scan->own.list[0] = *address;
	scan->ifindex = dev->ifindex;
}

/* The second pass takes one address in the subnet from each other interface. */
static void rds_scan_subnet(struct rds_scan *scan, const struct net_device *dev,
			    const struct rds_address *address)
{
	const struct rds_address *own = &scan->own.list[0];

	if (dev->ifindex == scan->ifindex || dev->ifindex == scan->last_ifindex)
		return;
	if ((dev->flags & IFF_LOOPBACK) || scan->own.count > RDS_MAX_NEIGHBORS)
		return;
	if (!ipv6_prefix_equal(&address->ip, &own->ip, own->prefix_len))
		return;
	if (rds_addresses_find(&scan->own, &address->ip) ||
	    rds_addresses_find(&scan->added, &address->ip))
		return;

	scan->own.list[scan->own.count++] = *address;
	scan->last_ifindex = dev->ifindex;
}

/* Lists the added addresses of the local address's family. A link-local address gets none. */
static void rds_scan_list_added(struct rds_scan *scan)
{
	const struct rds_addr *own = &scan->laddr->addr;
	struct rds_net *rn = scan->laddr->rn;
	unsigned int i;

	mutex_lock(&rn->added_lock);
	for (i = 0; i < rn->nr_added && !own->scope; i++)
		if (ipv6_addr_v4mapped(&rn->added[i]) == rds_addr_is_v4(own) &&
		    !ipv6_addr_equal(&rn->added[i], &own->ip))
			scan->added.list[scan->added.count++] = (struct rds_address) {
				.ip = rn->added[i],
				.prefix_len = 128,
			};
	mutex_unlock(&rn->added_lock);
}

/* Sets the flags that say which transports serve @address. */
static void rds_scan_transports(const struct rds_laddr *laddr, struct rds_address *address)
{
	struct rds_addr addr = { .ip = address->ip, .scope = laddr->addr.scope };
	struct net *net = laddr->rn->net;

	/* No event reports the end of duplicate address detection, so poll for it. */
	if ((address->flags & RDS_ADDRESS_TENTATIVE) && (address->flags & RDS_ADDRESS_CARRIER))
		rds_addresses_recheck();
	address->flags &= ~RDS_ADDRESS_TENTATIVE;

	if ((address->flags & RDS_ADDRESS_CARRIER) &&
	    rds_transport_serves(RDS_TRANS_FABRIC, net, &addr))
		address->flags |= rds_trans_address_flag(RDS_TRANS_FABRIC);
	if (rds_transport_serves(RDS_TRANS_FALLBACK, net, &addr))
		address->flags |= rds_trans_address_flag(RDS_TRANS_FALLBACK);
}

static void rds_laddr_rescan(struct rds_laddr *laddr)
{
	struct rds_scan scan = { .laddr = laddr, .own.count = 1, .ifindex = laddr->ifindex };
	struct rds_addresses *all = &scan.own;
	unsigned int i;

	/* If the local address has been removed, it keeps the prefix and interface that it had. */
	all->list[0] = laddr->addresses.list[0];
	all->list[0].flags = 0;
	rds_scan_list_added(&scan);
	rds_scan_interfaces(&scan, rds_scan_known);
	rds_scan_interfaces(&scan, rds_scan_subnet);
	laddr->ifindex = scan.ifindex;

	for (i = 0; i < scan.added.count; i++) {
		scan.added.list[i].flags |= RDS_ADDRESS_ADDED;
		all->list[all->count++] = scan.added.list[i];
	}
	for (i = 0; i < all->count; i++)
		rds_scan_transports(laddr, &all->list[i]);

	if (rds_addresses_hash(all) == rds_addresses_hash(&laddr->addresses))
		return;
	spin_lock_bh(&laddr->lock);
	laddr->addresses = *all;
	WRITE_ONCE(laddr->version, laddr->version + 1);
	spin_unlock_bh(&laddr->lock);
}

/* Brings @laddr->addresses up to date, unless the namespace is being destroyed. May sleep. */
void rds_laddr_scan(struct rds_laddr *laddr)
{
	struct net *net = laddr->rn->net;
	int changes;

	mutex_lock(&laddr->scan_lock);
	changes = atomic_read(&laddr->rn->address_changes);
	if (laddr->scanned == changes)
		goto unlock;
	if (!maybe_get_net(net))
		goto unlock;

	rds_laddr_rescan(laddr);
	laddr->scanned = changes;
	put_net(net);
unlock:
	mutex_unlock(&laddr->scan_lock);
}

/* Tests whether @ip was among the addresses to offer at the last scan. */
bool rds_laddr_offers(struct rds_laddr *laddr, const struct in6_addr *ip)
{
	bool offered;

	spin_lock_bh(&laddr->lock);
	offered = rds_addresses_find(&laddr->addresses, ip);
	spin_unlock_bh(&laddr->lock);
	return offered;
}

static int rds_added_index(const struct rds_net *rn, const struct in6_addr *ip)
{
	unsigned int i;

	lockdep_assert_held(&rn->added_lock);
	for (i = 0; i < rn->nr_added; i++)
		if (ipv6_addr_equal(&rn->added[i], ip))
			return i;
	return -ENOENT;
}

/* Adds @ip to the addresses that the namespace offers. The caller has checked that it is local.
 * Returns 0, -EEXIST if it has been added before, or -ENOSPC if its family has reached the limit.
 */
int rds_address_add(struct rds_net *rn, const struct in6_addr *ip)
{
	unsigned int i, of_family = 0;
	int err = 0;

	mutex_lock(&rn->added_lock);
	for (i = 0; i < rn->nr_added; i++)
		of_family += ipv6_addr_v4mapped(&rn->added[i]) == ipv6_addr_v4mapped(ip);
	if (rds_added_index(rn, ip) >= 0)
		err = -EEXIST;
	else if (of_family == RDS_MAX_ADDED_ADDRESSES)
		err = -ENOSPC;
	else
		rn->added[rn->nr_added++] = *ip;
	mutex_unlock(&rn->added_lock);

	if (!err)
		rds_addresses_changed(rn->net);
	return err;
}

/* Undoes rds_address_add(). Returns 0, or -ENOENT if @ip has not been added. */
int rds_address_del(struct rds_net *rn, const struct in6_addr *ip)
{
	int index;

	mutex_lock(&rn->added_lock);
	index = rds_added_index(rn, ip);
	if (index >= 0) {
		rn->nr_added--;
		memmove(&rn->added[index], &rn->added[index + 1],
			(rn->nr_added - index) * sizeof(*ip));
	}
	mutex_unlock(&rn->added_lock);

	if (index < 0)
		return index;
	rds_addresses_changed(rn->net);
	return 0;
}
