/* SPDX-License-Identifier: GPL-2.0 */
/* A protection zone: a lane of the RDMA transport whose keys work nowhere else.
 * Throughout, NULL stands for the default zone, which is all other lanes.
 */
#ifndef RDS_MEMORY_ZONE_H
#define RDS_MEMORY_ZONE_H

#include <linux/in6.h>
#include <linux/rds_netlink.h>
#include <linux/refcount.h>
#include <linux/uidgid.h>

struct rds_net;

struct rds_prefix {
	struct in6_addr ip;
	u8 len;
};

/* The namespace's list holds a reference, and so does each socket in the zone, until it
 * has let go of its regions. References are taken under rn->zones_lock. Links hold none:
 * they are closed when it is deleted. Only @refs and @pinned ever change.
 */
struct rds_zone {
	struct list_head node;
	refcount_t refs;
	atomic_long_t pinned;		/* pages, of regions */

	const struct rds_transport *transport;	/* held */
	char name[RDS_ZONE_NAME_SIZE];
	u8 tos;
	kuid_t owner;
	unsigned long budget;		/* for @pinned; RDS_NO_BUDGET if there is none */
	unsigned int nr_peers;		/* 0: any host */
	struct rds_prefix peers[RDS_ZONE_MAX_PEERS];
};

#define RDS_NO_BUDGET	ULONG_MAX

struct rds_zone *rds_zone_on_lane(struct rds_net *rn, u8 tos);
struct rds_zone *rds_zone_named(struct rds_net *rn, const char *name);
int rds_zone_check_caller(const struct rds_zone *zone);
bool rds_zone_admits(const struct rds_zone *zone, const struct in6_addr *host);

#endif
