/* SPDX-License-Identifier: GPL-2.0 */
/* A protection zone reserves one lane of the RDMA transport for one user and a list of hosts. It
 * has its own protection domain on each adapter, so its keys work on no other lane.
 *
 * All the lanes that are not reserved form the default zone. That has no struct: wherever a pointer
 * to a zone is passed or stored, NULL stands for the default zone.
 */
#ifndef RDS_TRANSPORT_ZONE_H
#define RDS_TRANSPORT_ZONE_H

#include <linux/in6.h>
#include <linux/rds_netlink.h>
#include <linux/refcount.h>
#include <linux/uidgid.h>

/**
 * struct rds_prefix - a range of addresses or GIDs
 * @ip: the prefix, with the remaining bits zero. IPv4 addresses are in their mapped form.
 * @len: the length of the prefix in bits, out of 128
 */
struct rds_prefix {
	struct in6_addr ip;
	u8 len;
};

/**
 * struct rds_zone - a protection zone
 * @node: links the zone into its namespace's list, under &rds_net.zones_lock
 * @refs: one reference for that list, and one for each socket in the zone
 * @pinned: the pages that the zone's regions are charged for
 * @transport: the RDMA transport, to which the zone holds a reference
 * @name: the administrator's name for the zone; unique in the namespace
 * @tos: the lane that the zone reserves; never 0
 * @owner: the user who may enter the zone without CAP_NET_ADMIN
 * @budget: the limit on @pinned, or RDS_NO_BUDGET
 * @nr_peers: the number of entries in @peers. With none, the zone admits any host.
 * @peers: the hosts that the zone admits
 *
 * admin/zones.c makes and frees zones, and refuses to delete one that has sockets. A socket takes
 * its reference under &rds_net.zones_lock, and keeps it until it has released its regions. Links
 * hold no reference, because deleting a zone closes them.
 *
 * Apart from @node, only @refs and @pinned ever change, so the rest can be read without a lock.
 */
struct rds_zone {
	struct list_head node;
	refcount_t refs;
	atomic_long_t pinned;

	const struct rds_transport *transport;
	char name[RDS_ZONE_NAME_SIZE];
	u8 tos;
	kuid_t owner;
	unsigned long budget;
	unsigned int nr_peers;
	struct rds_prefix peers[RDS_ZONE_MAX_PEERS];
};

#define RDS_NO_BUDGET	ULONG_MAX

bool rds_zone_admits(const struct rds_zone *zone, const struct in6_addr *host);

#endif
