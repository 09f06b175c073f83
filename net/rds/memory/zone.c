// SPDX-License-Identifier: GPL-2.0
/* Finding a namespace's zones, and checking which users and hosts a zone lets in. */
#include <linux/capability.h>
#include <linux/cred.h>
#include <net/ipv6.h>

#include "memory/zone.h"
#include "netns.h"

/* Returns the zone that reserves lane @tos, without a reference, or NULL if there is none. */
struct rds_zone *rds_zone_on_lane(struct rds_net *rn, u8 tos)
{
	struct rds_zone *zone;

	lockdep_assert_held(&rn->zones_lock);
	list_for_each_entry(zone, &rn->zones, node)
		if (zone->tos == tos)
			return zone;
	return NULL;
}

/* Returns the zone called @name, without a reference, or NULL if there is none. */
struct rds_zone *rds_zone_named(struct rds_net *rn, const char *name)
{
	struct rds_zone *zone;

	lockdep_assert_held(&rn->zones_lock);
	list_for_each_entry(zone, &rn->zones, node)
		if (!strcmp(zone->name, name))
			return zone;
	return NULL;
}

/* Returns 0 if the current task may use @zone, or -EACCES. An administrator may, since there is no
 * point in keeping out someone who can redefine the zone.
 */
int rds_zone_check_caller(const struct rds_zone *zone)
{
	if (!zone || uid_eq(zone->owner, current_euid()) || capable(CAP_NET_ADMIN))
		return 0;
	return -EACCES;
}

/**
 * rds_zone_admits() - check a remote host against a zone's list of peers
 * @zone: the zone, or NULL for the default zone
 * @host: the host's IP address, in mapped form if it is IPv4, or its GID
 *
 * Context: Any context. Takes no lock, because the list never changes. The caller keeps @zone from
 * being deleted.
 * Return: true if @host matches one of the zone's prefixes, or if the zone lists none. The default
 * zone admits every host.
 */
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
