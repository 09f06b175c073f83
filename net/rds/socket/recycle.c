// SPDX-License-Identifier: GPL-2.0
/* Allocating a message, charging it to a cgroup and zeroing it can cost more than copying its
 * payload. So a socket uses its messages again, and frees what it has not needed for a moment.
 *
 * A message stays with its socket and its direction, so the same cgroup goes on paying for it. The
 * old payload never shows: a message is used only when all of the new one has been written.
 */
#include <net/sock.h>

#include "socket/recycle.h"

#define RDS_RECYCLE_TIME	(HZ / 10)

static void rds_recycler_remove(struct rds_recycler *recycler, struct rds_message *msg)
{
	lockdep_assert_held(&recycler->lock);
	list_del(&msg->node);
	recycler->memory -= msg->truesize;
	recycler->unused = min(recycler->unused, recycler->memory);
}

/* Like rds_message_alloc(), but returns NULL if the latest message does not fit. */
struct rds_message *rds_recycler_take(struct rds_recycler *recycler, u32 len)
{
	struct rds_message *msg;

	if (list_empty(&recycler->messages))
		return NULL;
	spin_lock_bh(&recycler->lock);
	msg = list_first_entry_or_null(&recycler->messages, struct rds_message, node);
	if (msg)
		rds_recycler_remove(recycler, msg);
	spin_unlock_bh(&recycler->lock);

	if (!msg || rds_message_reuse(msg, len))
		return msg;
	rds_message_put(msg);
	return NULL;
}

/* Like rds_message_put(), but keeps @msg while that takes less than @limit bytes in all. */
void rds_recycler_give(struct rds_recycler *recycler, struct rds_message *msg, size_t limit)
{
	struct sock *sender = msg->outgoing ? msg->sender : NULL;
	bool kept;

	if (!rds_message_is_reusable(msg)) {
		rds_message_put(msg);
		return;
	}

	spin_lock_bh(&recycler->lock);
	kept = !recycler->closed && recycler->memory + msg->truesize <= limit;
	if (kept) {
		msg->outgoing = false;
		list_add(&msg->node, &recycler->messages);
		recycler->memory += msg->truesize;
		if (!delayed_work_pending(&recycler->trim))
			queue_delayed_work(system_dfl_wq, &recycler->trim, RDS_RECYCLE_TIME);
	}
	spin_unlock_bh(&recycler->lock);

	if (!kept)
		rds_message_put(msg);
	else if (sender)
		sock_put(sender);
}

/* Frees the oldest message, unless the rest have all been needed since the last trim. */
static bool rds_recycler_free_one(struct rds_recycler *recycler)
{
	struct rds_message *msg = NULL;

	spin_lock_bh(&recycler->lock);
	if (recycler->unused) {
		msg = list_last_entry(&recycler->messages, struct rds_message, node);
		recycler->unused -= min_t(size_t, recycler->unused, msg->truesize);
		rds_recycler_remove(recycler, msg);
	} else if (recycler->memory) {
		recycler->unused = recycler->memory;
		queue_delayed_work(system_dfl_wq, &recycler->trim, RDS_RECYCLE_TIME);
	}
	spin_unlock_bh(&recycler->lock);

	if (msg)
		rds_message_put(msg);
	return msg;
}

static void rds_recycler_trim(struct work_struct *work)
{
	while (rds_recycler_free_one(container_of(work, struct rds_recycler, trim.work)))
		cond_resched();
}

void rds_recycler_init(struct rds_recycler *recycler)
{
	spin_lock_init(&recycler->lock);
	INIT_LIST_HEAD(&recycler->messages);
	INIT_DELAYED_WORK(&recycler->trim, rds_recycler_trim);
}

/* Messages that are given afterwards are freed. */
void rds_recycler_close(struct rds_recycler *recycler)
{
	spin_lock_bh(&recycler->lock);
	recycler->closed = true;
	spin_unlock_bh(&recycler->lock);
	cancel_delayed_work_sync(&recycler->trim);

	spin_lock_bh(&recycler->lock);
	recycler->unused = recycler->memory;
	spin_unlock_bh(&recycler->lock);
	rds_recycler_trim(&recycler->trim.work);
}
