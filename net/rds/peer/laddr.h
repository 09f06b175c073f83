/* SPDX-License-Identifier: GPL-2.0 */
/* A local address, with the state that is announced to its peers: which of its ports are congested
 * or full, and by which other addresses this host can be reached.
 */
#ifndef RDS_PEER_LADDR_H
#define RDS_PEER_LADDR_H

#include "addr.h"
#include "netns.h"
#include "record.h"

/* Flags of struct rds_address, besides those in record.h. These are never sent. */
#define RDS_ADDRESS_TENTATIVE	0x40	/* IPv6 duplicate address detection has not finished */
#define RDS_ADDRESS_CARRIER	0x80	/* the interface is up and has a carrier */

/**
 * struct rds_laddr - a local address that is in use
 * @node: its entry in rn->laddrs, under rn->laddrs_lock
 * @refs: the reference count
 * @rn: the namespace
 * @addr: the address
 * @peers: the peers that have this local address. Writers hold rn->peers_lock, and readers hold
 *	that lock or use RCU.
 * @maps: the bitmaps of congested and of full ports. A port's bits are changed atomically, under
 *	the lock of its socket.
 * @nr_may_fall_back: the number of RDMA sockets bound here that did not insist on RDMA
 * @has_spare_fabric: an RDMA peer has had a usable RDMA route besides its primary one. This is
 *	never cleared. It tells sockets that their keys may have to outlive an adapter.
 * @has_spare_fallback: like @has_spare_fabric, for a TCP route of an RDMA peer
 * @scan_lock: held during a scan, and so for any change to @addresses, @ifindex, @scanned or
 *	@version
 * @lock: protects @addresses from readers that do not hold @scan_lock
 * @addresses: the addresses to offer to peers, starting with @addr; see peer/address.c
 * @ifindex: the interface on which @addr was last seen, or 0
 * @scanned: the value of rn->address_changes when the last scan began
 * @version: counts the changes that scans have made to @addresses
 * @version_announced: the @version that the peers were last notified of. Only the work item in
 *	peer/notifier.c uses it.
 *
 * Each socket that is bound to the address holds a reference, and so does each of its peers.
 */
struct rds_laddr {
	struct hlist_node node;
	refcount_t refs;
	struct rds_net *rn;
	struct rds_addr addr;
	struct list_head peers;
	__le64 *maps[RDS_NR_MAPS];
	atomic_t nr_may_fall_back;

	bool has_spare_fabric;
	bool has_spare_fallback;

	struct mutex scan_lock;		/* serialises scans */
	spinlock_t lock;		/* protects @addresses */
	struct rds_addresses addresses;
	int ifindex;
	int scanned;
	unsigned int version;
	unsigned int version_announced;
};

/* laddr.c */
struct rds_laddr *rds_laddr_get(struct rds_net *rn, const struct rds_addr *addr);
struct rds_laddr *rds_laddr_next(struct rds_net *rn, struct rds_laddr *previous,
				 unsigned int *bucket);
void rds_laddr_put(struct rds_laddr *laddr);
void rds_laddr_mark(struct rds_laddr *laddr, enum rds_map_kind kind, u16 port, bool set);
void rds_laddr_announce(struct rds_laddr *laddr, enum rds_map_kind kind);

/* address.c */
void rds_laddr_scan(struct rds_laddr *laddr);
bool rds_laddr_offers(struct rds_laddr *laddr, const struct in6_addr *ip);
int rds_address_add(struct rds_net *rn, const struct in6_addr *ip);
int rds_address_del(struct rds_net *rn, const struct in6_addr *ip);

/* notifier.c */
int rds_notifiers_init(void);
void rds_notifiers_exit(void);
void rds_addresses_recheck(void);

#endif
