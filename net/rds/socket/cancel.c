// SPDX-License-Identifier: GPL-2.0
/* Canceling messages that a socket has sent: on request, at a deadline, or at close.
 *
 * Most messages can be withdrawn from their channel at once. But a link may be using the
 * application's memory, for an operation or a zero-copy payload, and a cancel must not return until
 * the application can reuse that memory. So a cancel takes these steps:
 *
 * 1. Move the chosen messages from the outbox to a private list.
 * 2. Cancel each under its channel's lock. The newest go first, because otherwise a link could send
 *    a message whose predecessor has been withdrawn.
 * 3. Complete the messages that no link is using.
 * 4. Wait for the links to finish with the rest, which normally takes one round trip.
 * 5. If that times out, reset those links and wait again. Closing a link does not depend on the
 *    remote host, so this wait is bounded.
 *
 * The socket's cancel_lock is held throughout, since a second cancel would not find the messages
 * that are on the first one's private list.
 */
#include <linux/list_sort.h>

#include "peer/peer.h"
#include "socket/sock.h"

/**
 * struct rds_visit - the results of one rds_outbox_visit()
 * @withdrawn: the messages that were taken from their channels; valid only during the visit
 * @canceled: at least one message is canceled
 * @transmitted: a canceled message had been transmitted, and so may still arrive
 * @on_base_link: a message is still in use by a link that speaks the base protocol
 *
 * The struct is private to the visiting task.
 */
struct rds_visit {
	struct list_head withdrawn;
	bool canceled;
	bool transmitted;
	bool on_base_link;
};

/* A visitor returns true to leave @msg on the visit's output list, and false to have it put back in
 * the outbox.
 */
typedef bool (*rds_outbox_visitor)(struct rds_message *msg, struct rds_visit *visit);

/* Calls @visitor on each message of @from, newest first, and moves the message to the front of @to.
 *
 * A visitor may take the channel's lock, so the socket's lock is dropped around each call. A
 * message can complete at any time, which unlinks it from whichever list it is on. That is why even
 * the caller's private lists are under the socket's lock, and why the message and its flow are held
 * during the call.
 *
 * The messages that @visitor withdraws are completed together at the end, so that they are reported
 * oldest first.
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
	rds_sock_complete(&visit.withdrawn);
	return visit;
}

/* A visitor that cancels @msg. Returns true if a link is still using the message's memory. */
static bool rds_outbox_cancel_one(struct rds_message *msg, struct rds_visit *visit)
{
	struct rds_channel *channel;
	bool was_stalled, in_use;
	bool unblocked;

	channel = rds_flow_lock(msg->flow);
	was_stalled = msg->flow->stalled;
	in_use = rds_message_cancel(msg, channel, &visit->withdrawn);

	/* Later messages may have been waiting for @msg, or for the part of the window it took. */
	unblocked = channel->backlog && !in_use && !msg->flow->stalled &&
		    (was_stalled || msg->transmitted);

	visit->canceled |= msg->canceled;
	visit->transmitted |= msg->canceled && msg->transmitted;
	visit->on_base_link |= in_use && channel->declines;
	spin_unlock_bh(&channel->lock);

	if (unblocked)
		rds_channel_post(channel, RDS_EVENT_WANTED);
	return in_use;
}

/* A visitor that marks the flow of @msg as closing, and pushes the message out if it is queued. */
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

/* A visitor that resets the link which @msg is on, if there is one. */
static bool rds_outbox_break_link(struct rds_message *msg, struct rds_visit *visit)
{
	if (READ_ONCE(msg->state) == RDS_MESSAGE_SENT)
		rds_channel_reset(READ_ONCE(msg->flow->channel), RDS_CAUSE_CANCEL);
	return true;
}

/* Cancels @messages, which the caller has taken from the outbox, by steps 2 to 5 above. On return,
 * no link is using their memory.
 *
 * Returns 0 if none of the canceled messages will arrive, -EALREADY if one had been transmitted,
 * or -ENOENT if there was nothing to cancel.
 */
static int rds_outbox_withdraw(struct rds_sock *rs, struct list_head *messages)
{
	struct rds_visit visit;
	LIST_HEAD(in_use);
	LIST_HEAD(stuck);
	long timeout;

	lockdep_assert_held(&rs->cancel_lock);
	visit = rds_outbox_visit(rs, messages, &in_use, rds_outbox_cancel_one);

	/* Resetting a base link can fail other sockets' transfers, so it gets more time. */
	timeout = visit.on_base_link ? RDS_CANCEL_TIMEOUT : RDS_CANCEL_TIMEOUT_EXTENDED;
	if (!wait_event_timeout(rs->outbox.released, rds_outbox_is_empty(rs, &in_use), timeout)) {
		rds_outbox_visit(rs, &in_use, &stuck, rds_outbox_break_link);
		wait_event(rs->outbox.released, rds_outbox_is_empty(rs, &stuck));
	}

	if (visit.transmitted)
		return -EALREADY;
	if (!visit.canceled)
		return -ENOENT;
	return 0;
}

static bool rds_outbox_expire_one(struct rds_message *msg, struct rds_visit *visit)
{
	if (msg->canceled)
		rds_outbox_break_link(msg, visit);
	else
		rds_outbox_cancel_one(msg, visit);
	return false;
}

/* Cancels @messages, whose deadlines have passed, without waiting for any link. A message that a
 * link is still using goes back to the outbox. If it is passed here again, that link is reset.
 */
void rds_outbox_expire(struct rds_sock *rs, struct list_head *messages)
{
	LIST_HEAD(visiting);

	lockdep_assert_held(&rs->cancel_lock);
	rds_outbox_visit(rs, messages, &visiting, rds_outbox_expire_one);
}

/* Cancels the unacknowledged messages for @port at @host. NULL matches any port, or any host. */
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

/* Cancels the unacknowledged messages for @to, or all of the socket's if @to is NULL. May sleep. */
void rds_outbox_cancel(struct rds_sock *rs, const struct rds_endpoint *to)
{
	if (to)
		rds_outbox_cancel_some(rs, &to->addr.ip, &to->port);
	else
		rds_outbox_cancel_some(rs, NULL, NULL);
}

/* Cancels the unacknowledged messages for every port of @host. May sleep. */
void rds_outbox_cancel_host(struct rds_sock *rs, const struct rds_addr *host)
{
	rds_outbox_cancel_some(rs, &host->ip, NULL);
}

/* Cancels the messages that have @token. Returns 0 if none of them will arrive, -EALREADY if one
 * may, or -ENOENT if there were none. May sleep.
 */
int rds_outbox_cancel_token(struct rds_sock *rs, u64 token)
{
	LIST_HEAD(chosen);
	int result;

	mutex_lock(&rs->cancel_lock);
	spin_lock_bh(&rs->lock);
	rds_tokens_collect(rs, token, &chosen);
	spin_unlock_bh(&rs->lock);

	result = rds_outbox_withdraw(rs, &chosen);
	mutex_unlock(&rs->cancel_lock);
	return result;
}

/* At close, makes the links send the messages that were held back only for batching or pacing. */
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

/* Returns true if @msg neither uses nor offers the application's memory. The channel's lock is not
 * needed, because an operation is only ever removed from a queued message. At worst, a message
 * whose operation has just ended is canceled too.
 */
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

/* At close, cancels every message that uses or offers the application's memory, since that memory
 * is about to be released. All later messages to the same destination socket are canceled as well,
 * so that no receiver sees a gap. On return, all of the socket's operations have ended.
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

	/* An operation that has just been taken off its message may not have been unpinned yet. */
	wait_event(rs->outbox.released, rds_outbox_is_empty(rs, &rs->outbox.operations));
}
