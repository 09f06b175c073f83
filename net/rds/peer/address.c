// SPDX-License-Identifier: GPL-2.0
/* The local addresses that are offered to peers, for their routes.
 *
 * Besides a home's own, they are the addresses in its subnet on other interfaces, which need no
 * set-up, and those that an administrator has added. No other network is ever offered.
 *
 * A scan is due when peer/notifier.c has counted a change. Whoever needs the list first makes it.
 */
#include <linux/inetdevice.h>
#include <net/addrconf.h>

#include "peer/peer.h"

#define RDS_MAX_NEIGHBORS	(RDS_MAX_ADDRESSES - RDS_MAX_ADDED_ADDRESSES - 1)
#define RDS_V4_PREFIX		96	/* the bits of a mapped address before the IPv4 ones */

/* A scan in progress. The interfaces are visited twice: first for the addresses that are known,
 * and then for the others in the subnet of the first.
 */
struct rds_scan {
	const struct rds_home *home;
	struct rds_addresses own;	/* the home's, and then those in its subnet */
	struct rds_addresses added;
	int ifindex;			/* that has the home's address, or last had it */
	int last_ifindex;		/* that has given an address in the subnet */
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

static void rds_scan_interfaces(struct rds_scan *scan, rds_address_visitor visit)
{
	const struct rds_addr *own = &scan->home->addr;
	struct net_device *dev;

	rcu_read_lock();
	for_each_netdev_rcu(scan->home->rn->net, dev) {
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

static void rds_scan_known(struct rds_scan *scan, const struct net_device *dev,
			   const struct rds_address *address)
{
	struct rds_address *added = rds_addresses_find(&scan->added, &address->ip);

	if (added)
		*added = *address;
	if (!ipv6_addr_equal(&address->ip, &scan->home->addr.ip))
		return;
	scan->own.list[0] = *address;
	scan->ifindex = dev->ifindex;
}

static void rds_scan_subnet(struct rds_scan *scan, const struct net_device *dev,
			    const struct rds_address *address)
{
	const struct rds_address *own = &scan->own.list[0];

	if (dev->ifindex == scan->ifindex || dev->ifindex == scan->last_ifindex ||
	    (dev->flags & IFF_LOOPBACK) || scan->own.count > RDS_MAX_NEIGHBORS ||
	    !ipv6_prefix_equal(&address->ip, &own->ip, own->prefix_len) ||
	    rds_addresses_find(&scan->own, &address->ip) ||
	    rds_addresses_find(&scan->added, &address->ip))
		return;
	scan->own.list[scan->own.count++] = *address;
	scan->last_ifindex = dev->ifindex;
}

static void rds_scan_list_added(struct rds_scan *scan)
{
	const struct rds_addr *own = &scan->home->addr;
	struct rds_net *rn = scan->home->rn;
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

static void rds_scan_transports(const struct rds_home *home, struct rds_address *address)
{
	struct rds_addr addr = { .ip = address->ip, .scope = home->addr.scope };
	struct net *net = home->rn->net;

	/* No event says when it has become usable. */
	if ((address->flags & RDS_ADDRESS_TENTATIVE) && (address->flags & RDS_ADDRESS_CARRIER))
		rds_addresses_recheck();
	address->flags &= ~RDS_ADDRESS_TENTATIVE;

	if ((address->flags & RDS_ADDRESS_CARRIER) &&
	    rds_transport_serves(RDS_TRANS_IB, net, &addr))
		address->flags |= RDS_ADDRESS_RDMA;
	if (rds_transport_serves(RDS_TRANS_TCP, net, &addr))
		address->flags |= RDS_ADDRESS_TCP;
}

static void rds_home_rescan(struct rds_home *home)
{
	struct rds_scan scan = { .home = home, .own.count = 1, .ifindex = home->ifindex };
	struct rds_addresses *all = &scan.own;
	unsigned int i;

	/* If the home's address has gone, its subnet and port are still those that it had. */
	all->list[0] = home->addresses.list[0];
	all->list[0].flags = 0;
	rds_scan_list_added(&scan);
	rds_scan_interfaces(&scan, rds_scan_known);
	rds_scan_interfaces(&scan, rds_scan_subnet);
	home->ifindex = scan.ifindex;

	for (i = 0; i < scan.added.count; i++) {
		scan.added.list[i].flags |= RDS_ADDRESS_ADDED;
		all->list[all->count++] = scan.added.list[i];
	}
	for (i = 0; i < all->count; i++)
		rds_scan_transports(home, &all->list[i]);

	if (rds_addresses_hash(all) == rds_addresses_hash(&home->addresses))
		return;
	spin_lock_bh(&home->lock);
	home->addresses = *all;
	WRITE_ONCE(home->version, home->version + 1);
	spin_unlock_bh(&home->lock);
}

/* Brings @home->addresses up to date, unless the namespace is on its way out. */
void rds_home_scan(struct rds_home *home)
{
	struct net *net = home->rn->net;
	int changes;

	mutex_lock(&home->scan_lock);
	changes = atomic_read(&home->rn->address_changes);
	if (home->scanned != changes && maybe_get_net(net)) {
		rds_home_rescan(home);
		home->scanned = changes;
		put_net(net);
	}
	mutex_unlock(&home->scan_lock);
}

bool rds_home_offers(struct rds_home *home, const struct in6_addr *ip)
{
	bool offered;

	spin_lock_bh(&home->lock);
	offered = rds_addresses_find(&home->addresses, ip);
	spin_unlock_bh(&home->lock);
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

/* Returns -EEXIST or -ENOSPC if it cannot. */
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

int rds_address_del(struct rds_net *rn, const struct in6_addr *ip)
{
	int index;

	mutex_lock(&rn->added_lock);
	index = rds_added_index(rn, ip);
	if (index >= 0)
		memmove(&rn->added[index], &rn->added[index + 1],
			(--rn->nr_added - index) * sizeof(*ip));
	mutex_unlock(&rn->added_lock);

	if (index < 0)
		return index;
	rds_addresses_changed(rn->net);
	return 0;
}
