// SPDX-License-Identifier: GPL-2.0
/* Finding out whether an address belongs to this host. */
#include <linux/inetdevice.h>
#include <net/addrconf.h>
#include <net/route.h>

#include "addr.h"

static bool rds_addr_is_local_v6(struct net *net, const struct rds_addr *addr)
{
	struct net_device *dev;
	bool local = false;

	if (!IS_ENABLED(CONFIG_IPV6))
		return false;
	rcu_read_lock();
	if (addr->scope) {
		dev = dev_get_by_index_rcu(net, addr->scope);
		if (dev && !netif_is_l3_slave(dev))
			local = ipv6_chk_addr(net, &addr->ip, dev, 0);
	} else {
		local = ipv6_chk_addr(net, &addr->ip, NULL, 0);
	}
	rcu_read_unlock();
	return local;
}

/**
 * rds_addr_is_local() - test whether an address is this host's
 * @net: the namespace to look in
 * @addr: the address
 *
 * An address in a VRF does not count, because links are routed by the main table.
 *
 * Context: Any context.
 * Return: true for a loopback address, or one that is configured in @net.
 */
bool rds_addr_is_local(struct net *net, const struct rds_addr *addr)
{
	if (!rds_addr_family_is_enabled(addr))
		return false;
	if (rds_addr_is_loopback(addr))
		return true;
	if (rds_addr_is_v4(addr))
		return inet_addr_type(net, rds_addr_v4(addr)) == RTN_LOCAL;
	return rds_addr_is_local_v6(net, addr);
}
EXPORT_SYMBOL_GPL(rds_addr_is_local);

/* Test whether @addr is configured on the interface @ifindex of @net. */
bool rds_addr_is_on_interface(struct net *net, const struct rds_addr *addr, int ifindex)
{
	struct net_device *dev;
	bool is_on = false;

	rcu_read_lock();
	dev = dev_get_by_index_rcu(net, ifindex);
	if (dev && rds_addr_is_v4(addr))
		is_on = __ip_dev_find(net, rds_addr_v4(addr), false) == dev;
	else if (dev && IS_ENABLED(CONFIG_IPV6) && rds_addr_family_is_enabled(addr))
		is_on = ipv6_chk_addr(net, &addr->ip, dev, 1);
	rcu_read_unlock();
	return is_on;
}
