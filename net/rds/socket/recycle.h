/* SPDX-License-Identifier: GPL-2.0 */
/* A cache of the messages that a socket has finished with, for reuse as its next ones. */
#ifndef RDS_SOCKET_RECYCLE_H
#define RDS_SOCKET_RECYCLE_H

#include <linux/workqueue.h>

#include "message.h"

/**
 * struct rds_recycler - a socket's cache of messages for one direction
 * @lock: disables softirqs; no other lock of RDS is taken under it
 * @messages: the cached messages, most recently used first
 * @memory: the bytes that they take
 * @unused: the lowest that @memory has been since the last trim, which the next trim frees
 * @closed: the socket has been closed, so nothing more is cached
 * @trim: runs periodically while any message is cached
 */
struct rds_recycler {
	spinlock_t lock;		/* covers this group */
	struct list_head messages;
	size_t memory;
	size_t unused;
	bool closed;

	struct delayed_work trim;
};

void rds_recycler_init(struct rds_recycler *recycler);
void rds_recycler_close(struct rds_recycler *recycler);
struct rds_message *rds_recycler_take(struct rds_recycler *recycler, u32 len);
void rds_recycler_give(struct rds_recycler *recycler, struct rds_message *msg, size_t limit);

#endif
