// SPDX-License-Identifier: GPL-2.0
/* A socket's unread messages, and the back-pressure that limits them.
 *
 * Delivery is reliable, so a socket that is not read cannot drop messages. It should not refuse
 * them either, because that stops a link which other sockets share. Instead it stops its senders,
 * in three stages, and goes on accepting what they have already sent:
 *
 * 1. Congested. The unread payload exceeds the receive buffer. New sends to the port block or fail,
 *    until the payload is below half the buffer.
 * 2. Full. The payload exceeds the buffer by as much again, and by at least RDS_INBOX_MIN_SLACK.
 *    Extended peers also hold back what they have queued for the port, until the payload is back
 *    at the buffer's size. The window in our acks shrinks as the inbox nears this stage, so little
 *    is under way by then.
 * 3. Overrun. A stock peer holds nothing back, so as a last resort its messages are refused.
 *
 * The first two stages also apply to the kernel memory that the messages take, with the limit from
 * rds_memory_limit(). Both begin at once if the socket's cgroup is short of memory; see
 * socket/cgroup.c.
 *
 * A link delivers a message in these steps:
 *
 *   rds_sock_alloc_message()   the header has arrived, and the payload needs memory
 *   rds_sock_admit()           the socket may refuse the message
 *   rds_sock_deliver()         the payload has arrived, and the message is queued
 *   rds_sock_end_delivery()    the batch of messages has ended, and the reader is woken
 */
#include "counters.h"
#include "peer/peer.h"
#include "socket/memory.h"
#include "trace.h"

/* When an inbox is this far past its limit on memory, messages from other hosts are refused. They
 * stay with their senders, unacknowledged, and the whole link stops. Messages that a broken TCP
 * stream has already brought, and that will not be sent again, may go as far again.
 */
#define RDS_INBOX_OVERRUN	SZ_256M
/* The least by which an inbox must exceed its limit for the port to be full. */
#define RDS_INBOX_MIN_SLACK	SZ_1M

/* Congestion ends only below half the limit, so that the port's mark does not flap. */
static bool rds_inbox_is_congested(const struct rds_sock *rs)
{
	size_t payload = rds_sock_receive_limit(rs);
	size_t memory = rds_memory_limit(payload);
	const struct rds_inbox *inbox = &rs->inbox;

	if (inbox->congested)
		return inbox->payload >= payload / 2 || inbox->memory >= memory / 2;
	return inbox->payload > payload || inbox->memory > memory;
}

/* How far past its limit the inbox may go before the port is full. */
static size_t rds_inbox_slack(const struct rds_sock *rs)
{
	return max_t(size_t, rds_sock_receive_limit(rs), RDS_INBOX_MIN_SLACK);
}

/* How many more bytes the inbox can take before it is @slack past either of its limits. */
static size_t rds_inbox_room(const struct rds_sock *rs, size_t slack)
{
	size_t limit = rds_sock_receive_limit(rs);
	size_t payload = limit + slack, memory = rds_memory_limit(limit) + slack;

	if (rs->inbox.payload >= payload || rs->inbox.memory >= memory)
		return 0;
	return min(payload - rs->inbox.payload, memory - rs->inbox.memory);
}

/* Every change of the inbox ends here. This updates the port's marks, drops the socket's lock, and
 * then announces any change to the peers and to local senders. Returns how many more bytes the
 * inbox can take before the port is full.
 */
static size_t rds_inbox_unlock(struct rds_sock *rs)
	__releases(&rs->lock)
{
	size_t cgroup_room = rds_cgroup_update(rs);
	size_t room = min(cgroup_room, rds_inbox_room(rs, rds_inbox_slack(rs)));
	bool short_of_memory = !cgroup_room && rds_sock_is_bound(rs);
	bool congested = rds_inbox_is_congested(rs) || short_of_memory;
	bool was_congested = rs->inbox.congested, was_full = rs->inbox.full;
	/* A full port stays full for as long as the inbox is even one byte past its limit. */
	bool full = congested && (!room || (was_full && !rds_inbox_room(rs, 1)));

	WRITE_ONCE(rs->inbox.short_of_memory, short_of_memory);
	if (congested != was_congested) {
		WRITE_ONCE(rs->inbox.congested, congested);
		trace_rds_port_congestion(&rs->name, congested, rs->inbox.payload);
		rds_laddr_mark(rs->laddr, RDS_MAP_CONGESTED, rs->name.port, congested);
	}
	if (full != was_full) {
		rs->inbox.full = full;
		rds_laddr_mark(rs->laddr, RDS_MAP_FULL, rs->name.port, full);
	}
	spin_unlock_bh(&rs->lock);

	if (full != was_full)
		rds_laddr_announce(rs->laddr, RDS_MAP_FULL);
	if (congested != was_congested)
		rds_laddr_announce(rs->laddr, RDS_MAP_CONGESTED);
	if (was_congested && !congested)
		rds_sock_ports_cleared(rs->rn, RDS_CONG_MONITOR_MASK(rs->name.port));
	return room;
}

/* Updates the port's marks after a bind, or because the cgroup may have filled or drained. */
void rds_inbox_recheck(struct rds_sock *rs)
{
	spin_lock_bh(&rs->lock);
	rds_inbox_unlock(rs);
}

static void rds_inbox_charge(struct rds_sock *rs, const struct rds_message *msg)
{
	lockdep_assert_held(&rs->lock);
	rds_count_add(rs->rn, recv_bytes_added_to_sock, msg->header.len);
	rs->inbox.count++;
	rs->inbox.payload += msg->header.len;
	rs->inbox.memory += msg->truesize;
}

static void rds_inbox_remove(struct rds_sock *rs, struct rds_message *msg)
{
	lockdep_assert_held(&rs->lock);
	list_del(&msg->node);
	rds_count_add(rs->rn, recv_bytes_freed_fromsock, msg->header.len);
	rs->inbox.count--;
	rs->inbox.payload -= msg->header.len;
	rs->inbox.memory -= msg->truesize;
}

/* An extended peer stops by itself for a full port, so it is refused only beyond what all the peers
 * could rightly have had under way: a whole window and one more message each.
 */
static bool rds_inbox_is_overrun(const struct rds_sock *rs, const struct rds_delivery *delivery)
{
	size_t limit = rds_sock_receive_limit(rs);
	u64 allowed = (u64)rds_memory_limit(limit) + RDS_INBOX_OVERRUN;

	if (delivery->last_chance)
		allowed += RDS_INBOX_OVERRUN;
	if (delivery->has_window)
		allowed += (u64)READ_ONCE(rs->rn->nr_peers) *
			   (limit + rds_inbox_slack(rs) + RDS_MAX_PAYLOAD);
	return READ_ONCE(rs->inbox.memory) > allowed;
}

/* Queues @msg, or frees it if the socket's filter drops it. Returns false, and leaves @msg to the
 * caller, if the socket has been closed.
 */
static bool rds_inbox_add(struct rds_sock *rs, struct rds_message *msg,
			  struct rds_delivery *delivery)
{
	bool open;

	if (msg->header.used_key)
		msg->released_key = rds_cookie_used(rs, msg);
	if (msg->needs_filter && !rds_filter_passes(rs, msg)) {
		trace_rds_message_drop(&msg->source, &rs->name.addr, &msg->header,
				       RDS_DROP_FILTERED);
		rds_message_put(msg);
		return true;
	}
	msg->arrived_at = jiffies;
	if (rds_sock_stamps_arrivals(rs))
		msg->stamp = ktime_get_real();
	if (READ_ONCE(rs->trace))
		msg->queued = ktime_get_ns();

	spin_lock_bh(&rs->lock);
	open = !rs->closed;
	if (open) {
		trace_rds_message_deliver(&msg->source, &rs->name.addr, &msg->header);
		list_add_tail(&msg->node, &rs->inbox.messages);
		rds_inbox_charge(rs, msg);
		rds_busy_poll_note(rs, delivery->channel);
	}
	delivery->room = min_t(size_t, rds_inbox_unlock(rs), S32_MAX);
	return open;
}

/**
 * rds_sock_end_delivery() - end a batch of deliveries
 * @delivery: the batch, which may be empty, and may be used again afterwards
 *
 * Wakes the readers of the socket that @delivery holds, and drops the reference.
 *
 * Context: Process or softirq context. Does not sleep.
 */
void rds_sock_end_delivery(struct rds_delivery *delivery)
{
	if (!delivery->sk)
		return;
	rds_sock_wake(rds_sk(delivery->sk), EPOLLIN | EPOLLRDNORM);
	sock_put(delivery->sk);
	delivery->sk = NULL;
}

/* Returns the socket on @port, or NULL. @delivery holds the socket, so that consecutive messages
 * for one port need only one look-up and one wake-up.
 */
static struct rds_sock *rds_delivery_lookup(struct rds_delivery *delivery,
					    struct rds_net *rn, const struct rds_addr *to, u16 port)
{
	struct rds_sock *rs = delivery->sk ? rds_sk(delivery->sk) : NULL;

	if (rs && rs->name.port == port && !READ_ONCE(rs->closed))
		return rs;
	rds_sock_end_delivery(delivery);

	rs = rds_sock_lookup_for(rn, to, port, delivery->channel ? delivery->channel->peer : NULL);
	delivery->sk = rs ? &rs->sk : NULL;
	return rs;
}

/**
 * rds_sock_alloc_message() - allocate an incoming message at the cost of its socket's cgroup
 * @rn: the namespace
 * @to: the local address that the message is for
 * @header: the message's header, which is not copied
 * @delivery: the batch that the message belongs to
 *
 * If the port has no socket, the message is charged to nobody.
 *
 * Context: May sleep, unless @delivery->nowait is set.
 * Return: a message with room for the payload, or NULL.
 */
struct rds_message *rds_sock_alloc_message(struct rds_net *rn, const struct rds_addr *to,
					   const struct rds_header *header,
					   struct rds_delivery *delivery)
{
	struct rds_sock *rs = rds_delivery_lookup(delivery, rn, to, header->dport);
	struct rds_message *msg;

	if (!rs)
		return rds_message_alloc(header->len, rds_delivery_gfp(delivery));
	msg = rds_recycler_take(&rs->received, header->len);
	if (msg)
		return msg;
	if (delivery->nowait)
		return rds_cgroup_alloc_message_nowait(rs, header->len);
	return rds_cgroup_alloc_message(rs, header->len);
}

/**
 * rds_sock_admit() - decide whether to receive a message
 * @rn: the namespace
 * @to: the local address that @msg is for, which is the same throughout a batch
 * @msg: the message, of which only the header need have arrived
 * @delivery: the batch that @msg belongs to
 *
 * This also records in @msg whether a filter has to run. A message for a port with no socket is
 * admitted, and rds_sock_deliver() discards it.
 *
 * Context: Process or softirq context. Does not sleep.
 * Return: false if the inbox is overrun, or if the socket has a filter and @delivery->nowait is
 * set. The caller keeps @msg either way.
 */
bool rds_sock_admit(struct rds_net *rn, const struct rds_addr *to,
		    struct rds_message *msg, struct rds_delivery *delivery)
{
	struct rds_sock *rs = rds_delivery_lookup(delivery, rn, to, msg->header.dport);

	/* Running a filter needs memory, for which softirq cannot wait. */
	msg->needs_filter = rs && rds_sock_has_filter(rs);
	if (msg->needs_filter && delivery->nowait)
		return false;
	if (rs && READ_ONCE(rs->trace))
		msg->begun = ktime_get_ns();
	return !rs || !rds_inbox_is_overrun(rs, delivery);
}

/**
 * rds_sock_deliver() - queue a whole message on its socket
 * @rn: the namespace
 * @to: the local address that @msg is for
 * @msg: a message that has been through rds_sock_admit(); consumed
 * @delivery: the batch that @msg belongs to
 *
 * If @msg is queued, @delivery->room is set to the bytes that the socket can take before its port
 * is full. The reader may not be woken until rds_sock_end_delivery().
 *
 * Context: Process or softirq context. Takes the socket's lock. Sleeps only if @msg needs a filter
 * to run, or a window to be synced.
 * Return: true if the port has an open socket, even if its filter drops @msg. Otherwise false, and
 * @msg is discarded.
 */
bool rds_sock_deliver(struct rds_net *rn, const struct rds_addr *to,
		      struct rds_message *msg, struct rds_delivery *delivery)
{
	struct rds_sock *rs = rds_delivery_lookup(delivery, rn, to, msg->header.dport);

	if (rs && rds_inbox_add(rs, msg, delivery)) {
		rds_count(rn, recv_queued);
		return true;
	}
	if (rs)
		rds_count(rn, recv_drop_dead_sock);
	else
		rds_count(rn, recv_drop_no_sock);
	trace_rds_message_drop(&msg->source, to, &msg->header,
			       rs ? RDS_DROP_CLOSED : RDS_DROP_NO_SOCKET);
	rds_message_put(msg);
	return false;
}

/* Delivers a message from this host, and returns like rds_sock_deliver(). Its sender has already
 * checked for congestion, so the message is never refused, whatever rds_sock_admit() says.
 */
bool rds_inbox_deliver_local(struct rds_net *rn, const struct rds_addr *to,
			     struct rds_message *msg)
{
	struct rds_delivery delivery = {};
	bool found;

	rds_sock_admit(rn, to, msg, &delivery);
	found = rds_sock_deliver(rn, to, msg, &delivery);
	rds_sock_end_delivery(&delivery);
	return found;
}

/* How long the oldest unread message has waited, or 0 if there is none. */
u32 rds_inbox_age_ms(struct rds_sock *rs)
{
	struct rds_message *msg;

	lockdep_assert_held(&rs->lock);
	msg = list_first_entry_or_null(&rs->inbox.messages, struct rds_message, node);
	if (!msg)
		return 0;
	return min_t(u64, jiffies64_to_msecs(jiffies - msg->arrived_at), U32_MAX);
}

/* For SIOCINQ: the length of the oldest unread message, or 0 if there is none. */
int rds_inbox_next_length(struct rds_sock *rs)
{
	struct rds_message *msg;
	int len;

	spin_lock_bh(&rs->lock);
	msg = list_first_entry_or_null(&rs->inbox.messages, struct rds_message, node);
	len = msg ? msg->header.len : 0;
	spin_unlock_bh(&rs->lock);
	return len;
}

/* Returns the oldest message, held, or NULL. The message stays in the inbox. */
struct rds_message *rds_inbox_peek(struct rds_sock *rs)
{
	struct rds_message *msg;

	spin_lock_bh(&rs->lock);
	msg = list_first_entry_or_null(&rs->inbox.messages, struct rds_message, node);
	if (msg)
		rds_message_get(msg);
	spin_unlock_bh(&rs->lock);
	return msg;
}

/* Whether RDS_GRO may return @msg in the same call as @first. The call has only one sender's name,
 * and cannot show an empty message or anything that belongs to a single message's key.
 */
static bool rds_message_can_coalesce(const struct rds_message *msg, const struct rds_message *first)
{
	return msg->header.len && msg->header.len <= first->header.len &&
	       !msg->header.cookie && !msg->header.used_key &&
	       msg->header.sport == first->header.sport &&
	       rds_addr_equal(&msg->source, &first->source);
}

/**
 * rds_inbox_take() - take the messages for one recvmsg() out of the inbox
 * @rs: the socket
 * @room: the most bytes to coalesce, or 0 for a single message
 * @run: the list that receives the messages; nothing is added if the inbox is empty
 *
 * The oldest message is taken whatever its length. Those behind it follow while they can be
 * coalesced with it and fit in @room. All have the same length, except that the last may be
 * shorter. The caller passes them on to rds_inbox_recycle() or rds_inbox_put_back(), or frees them.
 *
 * Context: Takes the socket's lock.
 * Return: the total length of the messages.
 */
size_t rds_inbox_take(struct rds_sock *rs, size_t room, struct list_head *run)
{
	struct rds_message *first, *msg, *next;
	unsigned int count = 0;
	size_t len = 0;

	spin_lock_bh(&rs->lock);
	first = list_first_entry_or_null(&rs->inbox.messages, struct rds_message, node);
	list_for_each_entry_safe(msg, next, &rs->inbox.messages, node) {
		bool fits = len + msg->header.len <= room && rds_message_can_coalesce(msg, first);

		if (count && !fits)
			break;
		rds_inbox_remove(rs, msg);
		list_add_tail(&msg->node, run);
		len += msg->header.len;
		count++;
		if (count == RDS_MAX_SEGMENTS || !fits || msg->header.len < first->header.len)
			break;
	}
	rds_inbox_unlock(rs);
	return len;
}

/* Consumes @msg, which has been read. It is not cached while the cgroup is short of memory. */
void rds_inbox_recycle(struct rds_sock *rs, struct rds_message *msg)
{
	size_t limit = READ_ONCE(rs->inbox.short_of_memory) ? 0 : READ_ONCE(rs->sk.sk_rcvbuf);

	rds_recycler_give(&rs->received, msg, limit);
}

/* Returns messages to the front of the inbox, so that a bad user buffer does not lose them. */
void rds_inbox_put_back(struct rds_sock *rs, struct list_head *taken)
{
	struct rds_message *msg;

	spin_lock_bh(&rs->lock);
	list_for_each_entry(msg, taken, node)
		rds_inbox_charge(rs, msg);
	list_splice(taken, &rs->inbox.messages);
	rds_inbox_unlock(rs);
	rds_sock_wake(rs, EPOLLIN | EPOLLRDNORM);
}

/* Discards the unread messages of a closed socket. That clears the port's marks too, so it must be
 * done before the port is unbound and another socket can have it.
 */
void rds_inbox_close(struct rds_sock *rs)
{
	struct rds_message *msg, *next;
	bool found;

	do {
		LIST_HEAD(run);

		rds_inbox_take(rs, SIZE_MAX, &run);
		found = !list_empty(&run);
		list_for_each_entry_safe(msg, next, &run, node) {
			trace_rds_message_drop(&msg->source, &rs->name.addr, &msg->header,
					       RDS_DROP_CLOSED);
			rds_message_put(msg);
		}
		cond_resched();
	} while (found);
}
