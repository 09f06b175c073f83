/* SPDX-License-Identifier: GPL-2.0 */
/* Messages that a socket has finished with, kept for its next ones. */
#ifndef RDS_SOCKET_RECYCLE_H
#define RDS_SOCKET_RECYCLE_H

#include <linux/workqueue.h>

#include "message.h"

/* A socket has one for each direction. No other lock of ours is taken under @lock. */
struct rds_recycler {
	spinlock_t lock;		/* covers this group */
	struct list_head messages;	/* the most recently used first */
	size_t memory;
	size_t unused;			/* the least that @memory has been since the last trim */
	bool closed;

	struct delayed_work trim;
};

void rds_recycler_init(struct rds_recycler *recycler);
void rds_recycler_close(struct rds_recycler *recycler);
struct rds_message *rds_recycler_take(struct rds_recycler *recycler, u32 len);
void rds_recycler_give(struct rds_recycler *recycler, struct rds_message *msg, size_t limit);

#endif
