// SPDX-License-Identifier: GPL-2.0
/* RDS_CMSG_DEADLINE: a work item of the socket cancels the messages whose time is up. It goes on
 * doing so while the socket lingers.
 */
#include "peer/peer.h"
#include "socket/sock.h"

/* The message owns it. @node is under the socket's lock, and is in the socket's tree from when the
 * message is on its flow until it is settled, or has had its link broken.
 */
struct rds_deadline {
	struct rb_node node;
	u64 expires;		/* in jiffies */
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

/* Call when @msg is on its flow, since no cancel could find it earlier. It may be settled. */
void rds_deadline_start(struct rds_sock *rs, struct rds_message *msg, u32 ms)
{
	/* Part of the present jiffy has passed. */
	unsigned long delay = msecs_to_jiffies(ms) + 1;
	struct rds_deadline *deadline = msg->deadline;
	struct rds_outbox *outbox = &rs->outbox;

	spin_lock_bh(&rs->lock);
	deadline->expires = get_jiffies_64() + delay;
	if (!list_empty(&msg->sender_node) &&
	    rb_add_cached(&deadline->node, &outbox->deadlines, rds_deadline_is_before))
		mod_delayed_work(system_dfl_wq, &outbox->expiry, delay);
	spin_unlock_bh(&rs->lock);
}

/* The work may then run for nothing, which is cheaper than moving it for every message. */
void rds_deadline_remove(struct rds_sock *rs, struct rds_deadline *deadline)
{
	lockdep_assert_held(&rs->lock);
	if (RB_EMPTY_NODE(&deadline->node))
		return;
	rb_erase_cached(&deadline->node, &rs->outbox.deadlines);
	RB_CLEAR_NODE(&deadline->node);
}

/* A link may still be using the message's memory, and gets as long to let go as in any cancel. */
static void rds_deadline_pass(struct rds_sock *rs, struct rds_deadline *deadline, u64 now)
{
	struct rds_message *msg = deadline->msg;

	rds_deadline_remove(rs, deadline);
	if (msg->timed_out)
		return;
	WRITE_ONCE(msg->timed_out, true);
	deadline->expires = now + (READ_ONCE(msg->peer->extended) ? RDS_CANCEL_PATIENCE_EXTENDED :
								    RDS_CANCEL_PATIENCE);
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
	while ((first = rds_deadline_of(rb_first_cached(&rs->outbox.deadlines))) &&
	       first->expires <= now) {
		rds_deadline_pass(rs, first, now);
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

/* The socket is closed, and has no message left. */
void rds_deadlines_exit(struct rds_sock *rs)
{
	cancel_delayed_work_sync(&rs->outbox.expiry);
}
