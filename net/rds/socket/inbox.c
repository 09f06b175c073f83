// SPDX-License-Identifier: GPL-2.0
/* A socket's unread messages.
 *
 * A full inbox never discards. It marks its port congested, which stops senders,
 * and goes on taking what they had already sent. So does one in a full memory cgroup.
 */
#include "counters.h"
#include "peer/congestion.h"
#include "socket/memory.h"
#include "trace.h"

/* This far past its limit, further messages from other hosts are refused, and so
 * stay with their senders, unacknowledged. That stops the whole link, so it is the
 * last resort against running out of memory. What a broken TCP stream has brought, and
 * will not bring again, may go as far past that.
 */
#define RDS_INBOX_OVERRUN	SZ_256M

/* Clearing waits for half the limit, so that the mark does not flutter. */
static bool rds_inbox_is_full(const struct rds_sock *rs)
{
	size_t payload = rds_sock_receive_limit(rs);
	size_t memory = rds_memory_limit(payload);
	const struct rds_inbox *inbox = &rs->inbox;

	if (inbox->congested)
		return inbox->payload >= payload / 2 || inbox->memory >= memory / 2;
	return inbox->payload > payload || inbox->memory > memory;
}

/* Every change of the inbox ends here. */
static void rds_inbox_unlock(struct rds_sock *rs)
	__releases(&rs->lock)
{
	bool short_of_memory = rds_cgroup_update(rs);
	bool congested = rds_inbox_is_full(rs) || (short_of_memory && rds_sock_is_bound(rs));

	if (congested == rs->inbox.congested) {
		spin_unlock(&rs->lock);
		return;
	}
	WRITE_ONCE(rs->inbox.congested, congested);
	trace_rds_port_congestion(&rs->name, congested, rs->inbox.payload);
	rds_home_mark(rs->home, rs->name.port, congested);
	spin_unlock(&rs->lock);

	rds_home_announce(rs->home);
	if (!congested)
		rds_sock_ports_cleared(rs->rn, RDS_CONG_MONITOR_MASK(rs->name.port));
}

/* The socket has been bound, or its cgroup has filled or drained. */
void rds_inbox_review(struct rds_sock *rs)
{
	spin_lock(&rs->lock);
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

static bool rds_inbox_is_overrun(const struct rds_sock *rs, bool last_chance)
{
	return READ_ONCE(rs->inbox.memory) > rds_memory_limit(rds_sock_receive_limit(rs)) +
					     (last_chance ? 2 : 1) * RDS_INBOX_OVERRUN;
}

/* Returns false, and leaves @msg to the caller, if the socket has closed. */
static bool rds_inbox_add(struct rds_sock *rs, struct rds_message *msg)
{
	bool open;

	if (msg->header.used_key)
		msg->ends_window = rds_cookie_used(rs, msg);
	if (sock_flag(&rs->sk, SOCK_RCVTSTAMP))
		msg->stamp = ktime_get_real();
	if (READ_ONCE(rs->trace))
		msg->queued = ktime_get_ns();

	spin_lock(&rs->lock);
	open = !rs->closed;
	if (open) {
		trace_rds_message_deliver(&msg->source, &rs->name.addr, &msg->header);
		list_add_tail(&msg->node, &rs->inbox.messages);
		rds_inbox_charge(rs, msg);
	}
	rds_inbox_unlock(rs);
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

	rs = rds_sock_lookup(rn, &(struct rds_endpoint) { .addr = *to, .port = port });
	delivery->sk = rs ? &rs->sk : NULL;
	return rs;
}

/* Memory for a message with that @header, at the cost of the socket that it is for. */
struct rds_message *rds_sock_alloc_message(struct rds_net *rn, const struct rds_addr *to,
					   const struct rds_header *header,
					   struct rds_delivery *delivery)
{
	struct rds_sock *rs = rds_delivery_aim(delivery, rn, to, header->dport);

	if (!rs)
		return rds_message_alloc(header->len, GFP_KERNEL);
	return rds_cgroup_alloc_message(rs, header->len);
}

/* Whether to receive @msg, of which only the header has arrived. All the messages of
 * one @delivery are for the same address.
 */
bool rds_sock_admit(struct rds_net *rn, const struct rds_addr *to,
		    struct rds_message *msg, struct rds_delivery *delivery)
{
	struct rds_sock *rs = rds_delivery_aim(delivery, rn, to, msg->header.dport);

	if (rs && READ_ONCE(rs->trace))
		msg->begun = ktime_get_ns();
	return !rs || !rds_inbox_is_overrun(rs, delivery->last_chance);
}

/* Consumes @msg. With no socket on its port it is discarded, and this returns false. */
bool rds_sock_deliver(struct rds_net *rn, const struct rds_addr *to,
		      struct rds_message *msg, struct rds_delivery *delivery)
{
	struct rds_sock *rs = rds_delivery_aim(delivery, rn, to, msg->header.dport);

	if (rs && rds_inbox_add(rs, msg)) {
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

/* The oldest message, with a reference for the caller; or NULL. */
struct rds_message *rds_inbox_take(struct rds_sock *rs, bool peek)
{
	struct rds_message *msg;

	spin_lock(&rs->lock);
	msg = list_first_entry_or_null(&rs->inbox.messages, struct rds_message, node);
	if (msg && peek) {
		rds_message_get(msg);
	} else if (msg) {
		list_del(&msg->node);
		rds_count_add(rs->rn, recv_bytes_freed_fromsock, msg->header.len);
		rs->inbox.count--;
		rs->inbox.payload -= msg->header.len;
		rs->inbox.memory -= msg->truesize;
	}
	rds_inbox_unlock(rs);
	return msg;
}

/* The reader's buffer was bad, which must not cost it the message. */
void rds_inbox_put_back(struct rds_sock *rs, struct rds_message *msg)
{
	spin_lock(&rs->lock);
	list_add(&msg->node, &rs->inbox.messages);
	rds_inbox_charge(rs, msg);
	rds_inbox_unlock(rs);
	rds_sock_wake(rs, EPOLLIN | EPOLLRDNORM);
}

/* Clears the port's mark too, so it must come before the port is given up. */
void rds_inbox_close(struct rds_sock *rs)
{
	struct rds_message *msg;

	while ((msg = rds_inbox_take(rs, false))) {
		trace_rds_message_drop(&msg->source, &rs->name.addr, &msg->header, RDS_DROP_CLOSED);
		rds_message_put(msg);
		cond_resched();
	}
}
