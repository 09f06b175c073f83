/* SPDX-License-Identifier: GPL-2.0 */
/* What peers are told about a local address: its ports' maps, and the other addresses by which
 * it can be reached.
 */
#ifndef RDS_PEER_HOME_H
#define RDS_PEER_HOME_H

#include "addr.h"
#include "netns.h"
#include "record.h"

/* Flags of a local address, beside those of record.h. They do not travel. */
#define RDS_ADDRESS_TENTATIVE	0x40	/* IPv6 is still looking for a duplicate */
#define RDS_ADDRESS_CARRIER	0x80

/* A local address in use. Each socket bound to it and each peer reached from it
 * holds a reference.
 */
struct rds_home {
	struct hlist_node node;		/* under rn->homes_lock */
	refcount_t refs;
	struct rds_net *rn;
	struct rds_addr addr;
	struct list_head peers;		/* under rn->peers_lock, or RCU */
	__le64 *maps[RDS_NR_MAPS];	/* a port's bits are under its socket's lock */
	atomic_t nr_flexible;		/* RDMA sockets that may also use TCP */

	/* Set for good once a peer has had such a route besides its primary one. */
	bool has_spare_rdma;
	bool has_spare_tcp;

	struct mutex scan_lock;		/* held for a scan, and so to change the rest */
	spinlock_t lock;		/* covers @addresses */
	struct rds_addresses addresses;
	int ifindex;			/* where @addr was last seen, or 0 */
	int scanned;			/* rn->address_changes, when the last scan began */
	unsigned int version;		/* counts the changes that scans have found */
	unsigned int version_told;	/* to its peers; only peer/notifier.c's work uses it */
};

/* home.c */
struct rds_home *rds_home_get(struct rds_net *rn, const struct rds_addr *addr);
struct rds_home *rds_home_next(struct rds_net *rn, struct rds_home *previous, unsigned int *bucket);
void rds_home_put(struct rds_home *home);
void rds_home_mark(struct rds_home *home, enum rds_map_kind kind, u16 port, bool set);
void rds_home_announce(struct rds_home *home, enum rds_map_kind kind);

/* address.c */
void rds_home_scan(struct rds_home *home);
bool rds_home_offers(struct rds_home *home, const struct in6_addr *ip);
int rds_address_add(struct rds_net *rn, const struct in6_addr *ip);
int rds_address_del(struct rds_net *rn, const struct in6_addr *ip);

/* notifier.c */
int rds_notifiers_init(void);
void rds_notifiers_exit(void);
void rds_addresses_recheck(void);

#endif
