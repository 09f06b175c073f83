// SPDX-License-Identifier: GPL-2.0
/* RDS_CMSG_DEADLINE: canceling a message that has no outcome after a given time.
 *
 * Each socket keeps its messages' deadlines in a tree, and has one delayed work item for the
 * earliest. The work goes on while a closed socket lingers. It does not wait for a link as an
 * ordinary cancel does, because that would delay the socket's other deadlines. Instead, a deadline
 * can fire twice:
 *
 * 1. The first time, the message is canceled, and the deadline is set again to the timeout of an
 *    ordinary cancel. Most messages complete at once, which removes the deadline.
 * 2. The second time, a link is still using the message's memory, so that link is reset.
 */
#include "peer/peer.h"
#include "socket/sock.h"

/**
 * struct rds_deadline - the deadline of one outgoing message
 * @node: in the outbox's tree of deadlines, from when the message is on its flow until it
 *	completes or the deadline fires for the second time
 * @expires: when the deadline fires, in 64-bit jiffies
 * @msg: the message, which owns this struct and frees it
 *
 * @node and @expires are under the socket's lock.
 */
struct rds_deadline {
	struct rb_node node;
	u64 expires;
	struct rds_message *msg;
};

static struct rds_deadline *rds_deadline_of(const struct rb_node *node)
{
	return rb_entry_safe(node, struct rds_deadline, node);
}

static bool rds_deadline_is_before(struct rb_node *a, const struct rb_node *b)
{
	return rds_deadline_of(a)->expires < rds_deadline_of(b)->expires;
}

int rds_deadline_create(struct rds_message *msg)
{
	msg->deadline = kmalloc_obj(*msg->deadline, GFP_KERNEL_ACCOUNT);
	if (!msg->deadline)
		return -ENOMEM;
	RB_CLEAR_NODE(&msg->deadline->node);
	msg->deadline->msg = msg;
	msg->truesize += sizeof(*msg->deadline);
	return 0;
}

/* Starts the deadline of @msg. The message must already have been queued on its flow, since a
 * cancel would have no effect before that. It may even have completed since.
 */
void rds_deadline_start(struct rds_sock *rs, struct rds_message *msg, u32 ms)
{
	/* Part of the current jiffy has passed, so add one in order never to fire early. */
	unsigned long delay = msecs_to_jiffies(ms) + 1;
	struct rds_deadline *deadline = msg->deadline;
	struct rds_outbox *outbox = &rs->outbox;

	spin_lock_bh(&rs->lock);
	deadline->expires = get_jiffies_64() + delay;
	if (!list_empty(&msg->sender_node)) {
		bool is_earliest;

		is_earliest = rb_add_cached(&deadline->node, &outbox->deadlines,
					    rds_deadline_is_before);
		if (is_earliest)
			mod_delayed_work(system_dfl_wq, &outbox->expiry, delay);
	}
	spin_unlock_bh(&rs->lock);
}

/* Takes @deadline out of the tree, if it is there. The work item is left alone, because letting it
 * run for nothing is cheaper than rescheduling it for every message that completes.
 */
void rds_deadline_remove(struct rds_sock *rs, struct rds_deadline *deadline)
{
	lockdep_assert_held(&rs->lock);
	if (RB_EMPTY_NODE(&deadline->node))
		return;
	rb_erase_cached(&deadline->node, &rs->outbox.deadlines);
	RB_CLEAR_NODE(&deadline->node);
}

/* Removes a deadline that has passed. The first time, this marks the message as timed out, and sets
 * the deadline again for the link that may be using the message's memory.
 */
static void rds_deadline_fire(struct rds_sock *rs, struct rds_deadline *deadline, u64 now)
{
	struct rds_message *msg = deadline->msg;

	rds_deadline_remove(rs, deadline);
	if (msg->timed_out)
		return;
	WRITE_ONCE(msg->timed_out, true);
	if (READ_ONCE(msg->peer->extended))
		deadline->expires = now + RDS_CANCEL_TIMEOUT_EXTENDED;
	else
		deadline->expires = now + RDS_CANCEL_TIMEOUT;
	rb_add_cached(&deadline->node, &rs->outbox.deadlines, rds_deadline_is_before);
}

static void rds_deadlines_expire(struct work_struct *work)
{
	struct rds_sock *rs = container_of(work, struct rds_sock, outbox.expiry.work);
	struct rds_deadline *first;
	LIST_HEAD(expired);
	u64 now;

	mutex_lock(&rs->cancel_lock);
	spin_lock_bh(&rs->lock);
	now = get_jiffies_64();
	for (;;) {
		first = rds_deadline_of(rb_first_cached(&rs->outbox.deadlines));
		if (!first || first->expires > now)
			break;
		rds_deadline_fire(rs, first, now);
		list_move_tail(&first->msg->sender_node, &expired);
	}
	if (first)
		mod_delayed_work(system_dfl_wq, &rs->outbox.expiry, first->expires - now);
	spin_unlock_bh(&rs->lock);

	rds_outbox_expire(rs, &expired);
	mutex_unlock(&rs->cancel_lock);
}

void rds_deadlines_init(struct rds_sock *rs)
{
	INIT_DELAYED_WORK(&rs->outbox.expiry, rds_deadlines_expire);
}

/* Stops the work item. The socket is closed and has no messages, so nothing will queue it again. */
void rds_deadlines_exit(struct rds_sock *rs)
{
	cancel_delayed_work_sync(&rs->outbox.expiry);
}
