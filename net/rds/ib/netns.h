/* SPDX-License-Identifier: GPL-2.0 */
/* What the RDMA transport keeps for one network namespace. */
#ifndef RDS_IB_NETNS_H
#define RDS_IB_NETNS_H

#include <rdma/rdma_cm.h>

#include "addr.h"
#include "memory/zone.h"

#define RDS_IB_ANSWER_BITS	4

/* Which adapter the connection manager has found under an address. */
struct rds_ib_answer {
	struct rds_addr addr;
	const struct ib_device *ib;	/* only ever compared */
	u64 expires;
};

/* It lives as long as the namespace, which @listeners keep alive.
 * Lock order: @lock, then the lock under which domains come and go.
 */
struct rds_ib_net {
	struct net *net;

	struct mutex lock;		/* covers this group */
	unsigned int users;		/* bound sockets, also while they linger */
	bool listening;			/* and only then may it have links */
	struct rdma_cm_id *listeners[2];
	struct delayed_work quiesce;

	/* The locks in ib/domain.c cover this group. */
	struct list_head node;		/* empty until its first bind */
	struct list_head domains;
	struct hlist_head index;	/* the same domains, for readers under RCU */
	const struct rds_zone *zones[U8_MAX + 1];	/* by TOS */

	seqlock_t answers_lock;		/* covers @answers */
	struct rds_ib_answer answers[1 << RDS_IB_ANSWER_BITS];
};

struct rds_ib_net *rds_ib_net(const struct net *net);
int rds_ib_net_attach(struct net *net);
void rds_ib_net_detach(struct net *net);
int rds_ib_nets_init(void);
void rds_ib_nets_exit(void);

#endif
