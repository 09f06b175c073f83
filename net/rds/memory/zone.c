// SPDX-License-Identifier: GPL-2.0
#include <linux/capability.h>
#include <linux/cred.h>
#include <net/ipv6.h>

#include "memory/zone.h"
#include "netns.h"

struct rds_zone *rds_zone_on_lane(struct rds_net *rn, u8 tos)
{
	struct rds_zone *zone;

	lockdep_assert_held(&rn->zones_lock);
	list_for_each_entry(zone, &rn->zones, node)
		if (zone->tos == tos)
			return zone;
	return NULL;
}

struct rds_zone *rds_zone_named(struct rds_net *rn, const char *name)
{
	struct rds_zone *zone;

	lockdep_assert_held(&rn->zones_lock);
	list_for_each_entry(zone, &rn->zones, node)
		if (!strcmp(zone->name, name))
			return zone;
	return NULL;
}

/* Whoever may redefine a zone need not be kept out of it. */
int rds_zone_check_caller(const struct rds_zone *zone)
{
	return !zone || uid_eq(zone->owner, current_euid()) || capable(CAP_NET_ADMIN) ? 0 : -EACCES;
}

/* @host is an address or a GID. */
bool rds_zone_admits(const struct rds_zone *zone, const struct in6_addr *host)
{
	unsigned int i;

	if (!zone || !zone->nr_peers)
		return true;
	for (i = 0; i < zone->nr_peers; i++)
		if (ipv6_prefix_equal(host, &zone->peers[i].ip, zone->peers[i].len))
			return true;
	return false;
}
EXPORT_SYMBOL_GPL(rds_zone_admits);
