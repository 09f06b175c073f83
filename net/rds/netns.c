// SPDX-License-Identifier: GPL-2.0
/* Finding what RDS keeps for a network namespace. */
#include <linux/export.h>
#include <net/netns/generic.h>

#include "netns.h"

unsigned int rds_net_id __read_mostly;

/**
 * rds_net() - get the core's state for a namespace
 * @net: the namespace
 *
 * Context: Any context.
 * Return: the state, which lasts as long as @net.
 */
struct rds_net *rds_net(const struct net *net)
{
	return net_generic(net, rds_net_id);
}

/**
 * rds_net_counters() - get the counters of a namespace
 * @net: the namespace
 *
 * Context: Any context.
 * Return: the counters, which last as long as @net.
 */
struct rds_counters __percpu *rds_net_counters(const struct net *net)
{
	return rds_net(net)->counters;
}
EXPORT_SYMBOL_GPL(rds_net_counters);
