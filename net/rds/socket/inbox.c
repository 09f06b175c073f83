// SPDX-License-Identifier: GPL-2.0
/* A socket's unread messages.
 *
 * A full inbox never discards. It marks its port congested, which stops senders,
 * and goes on taking what they had already sent. So does one in a full memory cgroup.
 *
 * If that takes it well past its limit, or its cgroup is short of memory, it marks its port full as
 * well. Hosts that speak the extended protocol then hold back what they have queued for it. The
 * window in their acks shrinks as the inbox nears that point, so little is under way by then.
 */
#include "counters.h"
#include "peer/peer.h"
#include "socket/memory.h"
#include "trace.h"

/* This far past its limit, further messages from other hosts are refused, and so
 * stay with their senders, unacknowledged. That stops the whole link, so it is the
 * last resort against running out of memory. What a broken TCP stream has brought, and
 * will not bring again, may go as far past that.
 */
#define RDS_INBOX_OVERRUN	SZ_256M
/* A port is full when it is past its limit by as much again, and at least by this. */
#define RDS_INBOX_MIN_SLACK	SZ_1M

/* Clearing waits for half the limit, so that the mark does not flutter. */
static bool rds_inbox_is_congested(const struct rds_sock *rs)
{
	size_t payload = rds_sock_receive_limit(rs);
	size_t memory = rds_memory_limit(payload);
	const struct rds_inbox *inbox = &rs->inbox;

	if (inbox->congested)
		return inbox->payload >= payload / 2 || inbox->memory >= memory / 2;
	return inbox->payload > payload || inbox->memory > memory;
}

static size_t rds_inbox_slack(const struct rds_sock *rs)
{
	return max_t(size_t, rds_sock_receive_limit(rs), RDS_INBOX_MIN_SLACK);
}

/* The bytes that it can take before it is @slack past its limit. */
static size_t rds_inbox_room(const struct rds_sock *rs, size_t slack)
{
	size_t limit = rds_sock_receive_limit(rs);
	size_t payload = limit + slack, memory = rds_memory_limit(limit) + slack;

	if (rs->inbox.payload >= payload || rs->inbox.memory >= memory)
		return 0;
	return min(payload - rs->inbox.payload, memory - rs->inbox.memory);
}

/* Every change of the inbox ends here. A full port clears when it is back at its limit. Returns the
 * bytes that it can take before it is full.
 */
static size_t rds_inbox_unlock(struct rds_sock *rs)
	__releases(&rs->lock)
{
	size_t cgroup_room = rds_cgroup_update(rs);
	size_t room = min(cgroup_room, rds_inbox_room(rs, rds_inbox_slack(rs)));
	bool short_of_memory = !cgroup_room && rds_sock_is_bound(rs);
	bool congested = rds_inbox_is_congested(rs) || short_of_memory;
	bool was_congested = rs->inbox.congested, was_full = rs->inbox.full;
	bool full = congested && (!room || (was_full && !rds_inbox_room(rs, 1)));

	WRITE_ONCE(rs->inbox.short_of_memory, short_of_memory);
	if (congested != was_congested) {
		WRITE_ONCE(rs->inbox.congested, congested);
		trace_rds_port_congestion(&rs->name, congested, rs->inbox.payload);
		rds_home_mark(rs->home, RDS_MAP_CONGESTED, rs->name.port, congested);
	}
	if (full != was_full) {
		rs->inbox.full = full;
		rds_home_mark(rs->home, RDS_MAP_FULL, rs->name.port, full);
	}
	spin_unlock_bh(&rs->lock);

	if (full != was_full)
		rds_home_announce(rs->home, RDS_MAP_FULL);
	if (congested != was_congested)
		rds_home_announce(rs->home, RDS_MAP_CONGESTED);
	if (was_congested && !congested)
		rds_sock_ports_cleared(rs->rn, RDS_CONG_MONITOR_MASK(rs->name.port));
	return room;
}

/* The socket has been bound, or its cgroup may have filled or drained. */
void rds_inbox_review(struct rds_sock *rs)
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

/* Every peer that keeps to its window may have all of that, and a message more, under way. */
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

/* Returns false, and leaves @msg to the caller, if the socket has closed. */
static bool rds_inbox_add(struct rds_sock *rs, struct rds_message *msg,
			  struct rds_delivery *delivery)
{
	bool open;

	if (msg->header.used_key)
		msg->ends_window = rds_cookie_used(rs, msg);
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

void rds_sock_end_delivery(struct rds_delivery *delivery)
{
	if (!delivery->sk)
		return;
	rds_sock_wake(rds_sk(delivery->sk), EPOLLIN | EPOLLRDNORM);
	sock_put(delivery->sk);
	delivery->sk = NULL;
}

static struct rds_sock *rds_delivery_aim(struct rds_delivery *delivery,
					 struct rds_net *rn,
					 const struct rds_addr *to, u16 port)
{
	struct rds_sock *rs = delivery->sk ? rds_sk(delivery->sk) : NULL;

	if (rs && rs->name.port == port && !READ_ONCE(rs->closed))
		return rs;
	rds_sock_end_delivery(delivery);

	rs = rds_sock_lookup_for(rn, to, port, delivery->channel ? delivery->channel->peer : NULL);
	delivery->sk = rs ? &rs->sk : NULL;
	return rs;
}

/* Memory for a message with that @header, at the cost of the socket that it is for. */
struct rds_message *rds_sock_alloc_message(struct rds_net *rn, const struct rds_addr *to,
					   const struct rds_header *header,
					   struct rds_delivery *delivery)
{
	struct rds_sock *rs = rds_delivery_aim(delivery, rn, to, header->dport);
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

/* Whether to receive @msg, of which only the header has arrived. All the messages of
 * one @delivery are for the same address.
 */
bool rds_sock_admit(struct rds_net *rn, const struct rds_addr *to,
		    struct rds_message *msg, struct rds_delivery *delivery)
{
	struct rds_sock *rs = rds_delivery_aim(delivery, rn, to, msg->header.dport);

	/* Running a filter takes memory, for which softirq cannot wait. */
	msg->needs_filter = rs && rds_sock_has_filter(rs);
	if (msg->needs_filter && delivery->nowait)
		return false;
	if (rs && READ_ONCE(rs->trace))
		msg->begun = ktime_get_ns();
	return !rs || !rds_inbox_is_overrun(rs, delivery);
}

/* Consumes @msg. With no socket on its port it is discarded, and this returns false. */
bool rds_sock_deliver(struct rds_net *rn, const struct rds_addr *to,
		      struct rds_message *msg, struct rds_delivery *delivery)
{
	struct rds_sock *rs = rds_delivery_aim(delivery, rn, to, msg->header.dport);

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

/* A sender on this host has heeded congestion, and is never refused. */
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

/* For how long the oldest unread message has waited, or 0 if there is none. */
u32 rds_inbox_age_ms(struct rds_sock *rs)
{
	struct rds_message *msg;

	lockdep_assert_held(&rs->lock);
	msg = list_first_entry_or_null(&rs->inbox.messages, struct rds_message, node);
	if (!msg)
		return 0;
	return min_t(u64, jiffies64_to_msecs(jiffies - msg->arrived_at), U32_MAX);
}

/* For SIOCINQ. */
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

/* The oldest message, with a reference for the caller; or NULL. */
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

/* Whether one receive can describe @msg by saying that it is like @first. */
static bool rds_message_is_like(const struct rds_message *msg, const struct rds_message *first)
{
	return msg->header.len && msg->header.len <= first->header.len &&
	       !msg->header.cookie && !msg->header.used_key &&
	       msg->header.sport == first->header.sport &&
	       rds_addr_equal(&msg->source, &first->source);
}

/* Moves the oldest message to @run, and those behind it that are like it and fit in @room. Only the
 * last may be shorter. Returns the length of them all.
 */
size_t rds_inbox_take(struct rds_sock *rs, size_t room, struct list_head *run)
{
	struct rds_message *first, *msg, *next;
	unsigned int count = 0;
	size_t len = 0;

	spin_lock_bh(&rs->lock);
	first = list_first_entry_or_null(&rs->inbox.messages, struct rds_message, node);
	list_for_each_entry_safe(msg, next, &rs->inbox.messages, node) {
		bool alike = len + msg->header.len <= room && rds_message_is_like(msg, first);

		if (count && !alike)
			break;
		rds_inbox_remove(rs, msg);
		list_add_tail(&msg->node, run);
		len += msg->header.len;
		if (++count == RDS_MAX_SEGMENTS || !alike || msg->header.len < first->header.len)
			break;
	}
	rds_inbox_unlock(rs);
	return len;
}

/* The reader is done with @msg. */
void rds_inbox_recycle(struct rds_sock *rs, struct rds_message *msg)
{
	size_t limit = READ_ONCE(rs->inbox.short_of_memory) ? 0 : READ_ONCE(rs->sk.sk_rcvbuf);

	rds_recycler_give(&rs->received, msg, limit);
}

/* The reader's buffer was bad, which must not cost it the messages. */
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

/* Clears the port's mark too, so it must come before the port is given up. */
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
