// SPDX-License-Identifier: GPL-2.0
/* Allocating a message, charging it to a cgroup and zeroing it can cost more than copying its
 * payload. So a socket caches its messages for reuse, and frees those that it has not needed for
 * RDS_RECYCLE_TIME.
 *
 * A message stays with its socket and its direction, so the same cgroup goes on paying for it. A
 * cache for the whole host could not move the charge from one cgroup to another. The old payload
 * cannot leak, because a message is used only once all of its new payload has been written.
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

/* Returns a message like one from rds_message_alloc(), or NULL. Only the most recently cached
 * message is tried, and it is freed if it does not suit @len.
 */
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

	if (!msg)
		return NULL;
	if (rds_message_reuse(msg, len))
		return msg;
	rds_message_put(msg);
	return NULL;
}

/* Like rds_message_put(), but caches @msg if the cache then takes at most @limit bytes. A cached
 * message does not hold its sender.
 */
void rds_recycler_give(struct rds_recycler *recycler, struct rds_message *msg, size_t limit)
{
	struct sock *sender = msg->outgoing ? msg->sender : NULL;
	bool cached;

	if (!rds_message_is_reusable(msg)) {
		rds_message_put(msg);
		return;
	}

	spin_lock_bh(&recycler->lock);
	cached = !recycler->closed && recycler->memory + msg->truesize <= limit;
	if (cached) {
		msg->outgoing = false;
		list_add(&msg->node, &recycler->messages);
		recycler->memory += msg->truesize;
		if (!delayed_work_pending(&recycler->trim))
			queue_delayed_work(system_dfl_wq, &recycler->trim, RDS_RECYCLE_TIME);
	}
	spin_unlock_bh(&recycler->lock);

	if (!cached)
		rds_message_put(msg);
	else if (sender)
		sock_put(sender);
}

/* Frees the oldest message and returns true, if any memory has been unused since the last trim.
 * Otherwise it schedules the next trim, unless the cache is empty.
 */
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

/* Empties the cache. A message that is given to it afterwards is freed at once. */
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
