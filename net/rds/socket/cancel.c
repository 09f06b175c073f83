// SPDX-License-Identifier: GPL-2.0
/* Taking back what a socket has sent: by a cancel, at a deadline, or at close. */
#include <linux/list_sort.h>

#include "peer/peer.h"
#include "socket/sock.h"

/* What a visit to some messages has found. */
struct rds_visit {
	struct list_head withdrawn;
	bool canceled;
	bool transmitted;	/* one that is canceled had been */
	bool on_base_link;	/* one that is still in use is */
};

/* Returns whether @msg is still the link's. */
typedef bool (*rds_outbox_visitor)(struct rds_message *msg, struct rds_visit *visit);

/* Moves each message of @from to the front of @to, newest first, and calls
 * @visitor on it with no lock held. The lists are the caller's own, but a message
 * can be settled at any time, so they too are under the socket's lock.
 *
 * Those that @visitor withdraws are settled together, so that they are reported oldest first.
 */
static struct rds_visit rds_outbox_visit(struct rds_sock *rs, struct list_head *from,
					 struct list_head *to, rds_outbox_visitor visitor)
{
	struct rds_visit visit = {};

	INIT_LIST_HEAD(&visit.withdrawn);
	spin_lock_bh(&rs->lock);
	while (!list_empty(from)) {
		struct rds_message *msg;
		bool keep;

		msg = rds_message_get(list_last_entry(from, struct rds_message, sender_node));
		rds_sndbuf_hold_flow(rs, msg->flow);
		list_move(&msg->sender_node, to);
		spin_unlock_bh(&rs->lock);

		keep = visitor(msg, &visit);
		cond_resched();

		spin_lock_bh(&rs->lock);
		if (!keep && !list_empty(&msg->sender_node))
			list_move(&msg->sender_node, &rs->outbox.messages);
		rds_sndbuf_put_flow(rs, msg->flow);
		rds_message_put(msg);
	}
	spin_unlock_bh(&rs->lock);
	rds_sock_settle(&visit.withdrawn);
	return visit;
}

static bool rds_outbox_cancel_one(struct rds_message *msg, struct rds_visit *visit)
{
	struct rds_channel *channel = rds_flow_lock(msg->flow);
	bool was_stalled = msg->flow->stalled;
	bool in_use = rds_message_cancel(msg, channel, &visit->withdrawn);
	/* What was behind it may have been waiting for it, or for the window that it took. */
	bool unblocked = channel->backlog && !in_use && !msg->flow->stalled &&
			 (was_stalled || msg->transmitted);

	visit->canceled |= msg->canceled;
	visit->transmitted |= msg->canceled && msg->transmitted;
	visit->on_base_link |= in_use && channel->declines;
	spin_unlock_bh(&channel->lock);
	if (unblocked)
		rds_channel_post(channel, RDS_EVENT_WANTED);
	return in_use;
}

static bool rds_outbox_transmit(struct rds_message *msg, struct rds_visit *visit)
{
	struct rds_flow *flow = msg->flow;
	struct rds_channel *channel = rds_flow_lock(flow);
	bool queued = msg->state == RDS_MESSAGE_QUEUED;

	if (!flow->closing)
		rds_flow_stall(flow, false);
	flow->closing = true;
	spin_unlock_bh(&channel->lock);
	if (queued)
		rds_channel_transmit(channel, true);
	return true;
}

static bool rds_outbox_break_link(struct rds_message *msg, struct rds_visit *visit)
{
	if (READ_ONCE(msg->state) == RDS_MESSAGE_SENT)
		rds_channel_reset(READ_ONCE(msg->flow->channel), RDS_CAUSE_CANCEL);
	return true;
}

/* The newest go first, or a link could send a message whose predecessor is gone.
 * On return the links have let go of their buffers. They normally do so within a
 * round trip; if not, closing them makes them, and that waits for no peer.
 *
 * Returns -ENOENT if none is canceled, and -EALREADY if one that is had been transmitted.
 */
static int rds_outbox_withdraw(struct rds_sock *rs, struct list_head *messages)
{
	struct rds_visit visit;
	LIST_HEAD(posted);
	LIST_HEAD(stuck);

	lockdep_assert_held(&rs->cancel_lock);
	visit = rds_outbox_visit(rs, messages, &posted, rds_outbox_cancel_one);
	if (!wait_event_timeout(rs->outbox.released, rds_outbox_is_empty(rs, &posted),
				visit.on_base_link ? RDS_CANCEL_PATIENCE :
						     RDS_CANCEL_PATIENCE_EXTENDED)) {
		rds_outbox_visit(rs, &posted, &stuck, rds_outbox_break_link);
		wait_event(rs->outbox.released, rds_outbox_is_empty(rs, &stuck));
	}
	if (visit.transmitted)
		return -EALREADY;
	return visit.canceled ? 0 : -ENOENT;
}

static bool rds_outbox_expire_one(struct rds_message *msg, struct rds_visit *visit)
{
	if (msg->canceled)
		rds_outbox_break_link(msg, visit);
	else
		rds_outbox_cancel_one(msg, visit);
	return false;
}

/* Cancels @messages without waiting for a link to let go of any. One that comes here for a second
 * time has its link broken.
 */
void rds_outbox_expire(struct rds_sock *rs, struct list_head *messages)
{
	LIST_HEAD(visiting);

	lockdep_assert_held(&rs->cancel_lock);
	rds_outbox_visit(rs, messages, &visiting, rds_outbox_expire_one);
}

/* Cancels what is unacknowledged for @port at @host. Either may be NULL, for any. */
static void rds_outbox_cancel_some(struct rds_sock *rs, const struct in6_addr *host,
				   const u16 *port)
{
	struct rds_message *msg, *next;
	LIST_HEAD(chosen);

	mutex_lock(&rs->cancel_lock);
	spin_lock_bh(&rs->lock);
	list_for_each_entry_safe(msg, next, &rs->outbox.messages, sender_node)
		if ((!port || msg->header.dport == *port) &&
		    (!host || ipv6_addr_equal(&msg->peer->id.remote.ip, host)))
			list_move_tail(&msg->sender_node, &chosen);
	spin_unlock_bh(&rs->lock);

	rds_outbox_withdraw(rs, &chosen);
	mutex_unlock(&rs->cancel_lock);
}

/* Cancels what is unacknowledged for one port of one address; if NULL, for all. */
void rds_outbox_cancel(struct rds_sock *rs, const struct rds_endpoint *to)
{
	rds_outbox_cancel_some(rs, to ? &to->addr.ip : NULL, to ? &to->port : NULL);
}

void rds_outbox_cancel_host(struct rds_sock *rs, const struct rds_addr *host)
{
	rds_outbox_cancel_some(rs, &host->ip, NULL);
}

/* Returns 0 if no message with @token will arrive, -EALREADY if one may, or -ENOENT. */
int rds_outbox_cancel_token(struct rds_sock *rs, u64 token)
{
	LIST_HEAD(chosen);
	int result;

	mutex_lock(&rs->cancel_lock);
	spin_lock_bh(&rs->lock);
	rds_tokens_choose(rs, token, &chosen);
	spin_unlock_bh(&rs->lock);

	result = rds_outbox_withdraw(rs, &chosen);
	mutex_unlock(&rs->cancel_lock);
	return result;
}

/* At close. Has the links take the messages that were only held back for packing or pacing. */
void rds_outbox_push(struct rds_sock *rs)
{
	LIST_HEAD(pushed);

	mutex_lock(&rs->cancel_lock);
	rds_outbox_visit(rs, &rs->outbox.messages, &pushed, rds_outbox_transmit);
	spin_lock_bh(&rs->lock);
	list_splice(&pushed, &rs->outbox.messages);
	spin_unlock_bh(&rs->lock);
	mutex_unlock(&rs->cancel_lock);
}

/* An operation only ever leaves its message, so reading without the peer's lock is safe. */
static bool rds_message_is_plain(const struct rds_message *msg)
{
	return !READ_ONCE(msg->transfer) && !READ_ONCE(msg->atomic) && !msg->zerocopy &&
	       !msg->header.cookie;
}

static int rds_compare_destinations(void *unused, const struct list_head *first,
				    const struct list_head *second)
{
	const struct rds_message *a = list_entry(first, struct rds_message, sender_node);
	const struct rds_message *b = list_entry(second, struct rds_message, sender_node);

	if (a->peer != b->peer)
		return a->peer < b->peer ? -1 : 1;
	return a->header.dport - b->header.dport;
}

/* For close: cancels each message that uses or offers the application's memory. So that no
 * receiver sees a gap, it also cancels all that follow one to the same socket.
 */
void rds_outbox_keep_plain(struct rds_sock *rs)
{
	struct rds_message *msg, *next;
	LIST_HEAD(chosen);

	mutex_lock(&rs->cancel_lock);
	spin_lock_bh(&rs->lock);
	/* The sort is stable, so each destination's messages keep their order. */
	list_sort(NULL, &rs->outbox.messages, rds_compare_destinations);
	list_for_each_entry_safe(msg, next, &rs->outbox.messages, sender_node) {
		bool follows = !list_empty(&chosen) &&
			       !rds_compare_destinations(NULL, chosen.prev, &msg->sender_node);

		if (follows || !rds_message_is_plain(msg))
			list_move_tail(&msg->sender_node, &chosen);
	}
	spin_unlock_bh(&rs->lock);
	rds_outbox_withdraw(rs, &chosen);
	mutex_unlock(&rs->cancel_lock);

	/* One that has just left its message may not have been unpinned yet. */
	wait_event(rs->outbox.released, rds_outbox_is_empty(rs, &rs->outbox.operations));
}
