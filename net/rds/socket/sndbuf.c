// SPDX-License-Identifier: GPL-2.0
/* The send buffer, which limits what a socket may have unacknowledged.
 *
 * One socket sends to many hosts. With a single limit, the messages for one dead host would fill
 * the buffer and stop the traffic to all the others. So each destination host may take all of
 * SO_SNDBUF, and all hosts together may take RDS_SNDBUF_HOSTS times as much. Likewise, messages
 * that are held for a full port count only towards the total, so that a port which is not read
 * does not stop the traffic to the host's other ports.
 *
 * This makes poll() difficult, because it cannot know where the next message will go. If it
 * reported EPOLLOUT while any host has room, a program that waits for a full host would spin. If
 * it did so only while all hosts have room, one dead host would block the program for ever. So,
 * provided that the total has room, the socket is writable in three cases:
 *
 * 1. The host of the latest send has room. A socket that sends to one host needs nothing more.
 * 2. A host that was full has gained room since the latest send.
 * 3. The socket sends to several hosts, and a retry is due.
 *
 * The retry is for a program that polls before it tries another host. It is also for one that
 * missed case 2, by sending to a full host just after another had gained room. A retry stays due
 * until poll() has reported it and the program has sent again. The next one is due
 * RDS_SNDBUF_RETRY after that send.
 */
#include "memory/transfer.h"
#include "peer/peer.h"
#include "socket/sock.h"

#define RDS_SNDBUF_HOSTS	16
/* A sender asks for this many acks in the course of filling one host's part of the buffer. */
#define RDS_SNDBUF_ACKS		4
#define RDS_SNDBUF_RETRY	(HZ / 10)
/* The most pages that a socket's pending operations for one host may pin. */
#define RDS_MAX_PINNED		PFN_UP(SZ_64M)

/* Returns true if the payload, the memory or the pinned pages in @usage have reached the fraction
 * @times / @part of the limit for one host. @limit is that limit for the payload.
 *
 * The size of the next message plays no part: any message is admitted until a limit is reached.
 */
static bool rds_usage_reaches(const struct rds_send_usage *usage, size_t limit,
			      unsigned int times, unsigned int part)
{
	return usage->payload / times >= limit / part ||
	       usage->memory / times >= rds_memory_limit(limit) / part ||
	       usage->pinned / times >= RDS_MAX_PINNED / part;
}

/* Returns true if all hosts together have reached 1 / @part of their limit. */
static bool rds_total_reaches(const struct rds_sock *rs, unsigned int part)
{
	return rds_usage_reaches(&rs->sndbuf.total, rds_sock_send_limit(rs), RDS_SNDBUF_HOSTS,
				 part);
}

/* Returns true if one host has reached 1 / @part of its limit, not counting held messages. */
static bool rds_destination_reaches(const struct rds_sock *rs,
				    const struct rds_destination *destination, unsigned int part)
{
	const struct rds_send_usage *held = &destination->flow.held_usage;
	struct rds_send_usage usage = {
		.payload = destination->usage.payload - READ_ONCE(held->payload),
		.memory = destination->usage.memory - READ_ONCE(held->memory),
		.pinned = destination->usage.pinned - READ_ONCE(held->pinned),
	};

	return rds_usage_reaches(&usage, rds_sock_send_limit(rs), 1, part);
}

static struct rds_destination *rds_destination_of(const struct rb_node *node)
{
	return rb_entry_safe(node, struct rds_destination, node);
}

/* The tree needs only a consistent order. Addresses mostly differ in their last word, so comparing
 * that first is faster than memcmp(), which goes byte by byte.
 */
static int rds_destination_compare(const void *key, const struct rb_node *node)
{
	const struct rds_addr *a = key, *b = &rds_destination_of(node)->addr;
	u32 last_a = ntohl(a->ip.s6_addr32[3]), last_b = ntohl(b->ip.s6_addr32[3]);

	if (last_a != last_b)
		return last_a < last_b ? -1 : 1;
	if (rds_addr_equal(a, b))
		return 0;
	return memcmp(a, b, sizeof(*a));
}

static bool rds_destination_is_before(struct rb_node *a, const struct rb_node *b)
{
	return rds_destination_compare(&rds_destination_of(a)->addr, b) < 0;
}

static struct rds_destination *rds_destination_find(struct rds_sock *rs, const struct rds_addr *to)
{
	lockdep_assert_held(&rs->lock);
	return rds_destination_of(rb_find(to, &rs->sndbuf.destinations, rds_destination_compare));
}

/* Returns true if a message for @to fits. If that host's part is full, this also arranges for
 * writers to be woken when it has room again.
 */
bool rds_sndbuf_has_room(struct rds_sock *rs, const struct rds_addr *to)
{
	struct rds_destination *destination = rds_destination_find(rs, to);

	if (destination && rds_destination_reaches(rs, destination, 1)) {
		destination->nospace = true;
		return false;
	}
	return !rds_total_reaches(rs, 1);
}

/**
 * rds_sndbuf_list_full() - list the hosts that a socket has no room for, for rds-ctl
 * @rs: the socket
 * @full: receives the destinations, which stay valid while the socket's lock is held
 * @room: the size of @full, which is at least 1
 *
 * If only the total is full, the list has the one host that takes the most memory.
 *
 * Context: The caller holds the socket's lock. The cost grows with the number of destinations.
 * Return: The number of entries stored in @full.
 */
unsigned int rds_sndbuf_list_full(struct rds_sock *rs, const struct rds_destination **full,
				  unsigned int room)
{
	struct rds_destination *destination, *next, *largest = NULL;
	unsigned int count = 0;

	lockdep_assert_held(&rs->lock);
	rbtree_postorder_for_each_entry_safe(destination, next, &rs->sndbuf.destinations, node) {
		if (count < room && rds_destination_reaches(rs, destination, 1))
			full[count++] = destination;
		if (!largest || destination->usage.memory > largest->usage.memory)
			largest = destination;
	}
	if (!count && largest && rds_total_reaches(rs, 1))
		full[count++] = largest;
	return count;
}

/* A range is tested, so that an old or initial @retry_at does not appear to be far in the future
 * when jiffies wraps.
 */
static bool rds_sndbuf_retry_is_due(const struct rds_sndbuf *sndbuf)
{
	return !time_in_range_open(jiffies, sndbuf->retry_at - RDS_SNDBUF_RETRY, sndbuf->retry_at);
}

/* Arms the timer that wakes writers for the next retry. A send that finds no room calls this as
 * well as poll(), because edge-triggered epoll does not poll again after the send has failed.
 */
void rds_sndbuf_arm_retry(struct rds_sock *rs)
{
	struct rds_sndbuf *sndbuf = &rs->sndbuf;

	lockdep_assert_held(&rs->lock);
	if (!sndbuf->has_several_hosts)
		return;
	if (rds_sndbuf_retry_is_due(sndbuf))
		mod_timer(&sndbuf->retry_timer, jiffies);
	else
		mod_timer(&sndbuf->retry_timer, sndbuf->retry_at);
}

/* Returns true if the send buffer is writable. Otherwise writers will be woken when it is. */
bool rds_sndbuf_poll(struct rds_sock *rs)
{
	struct rds_sndbuf *sndbuf = &rs->sndbuf;

	if (rds_total_reaches(rs, 1))
		return false;
	if (sndbuf->room_appeared || rds_sndbuf_has_room(rs, &sndbuf->latest))
		return true;
	if (!sndbuf->has_several_hosts || !rds_sndbuf_retry_is_due(sndbuf)) {
		rds_sndbuf_arm_retry(rs);
		return false;
	}
	sndbuf->retry_reported = true;
	return true;
}

static void rds_sndbuf_retry(struct timer_list *timer)
{
	struct rds_sock *rs = container_of(timer, struct rds_sock, sndbuf.retry_timer);

	rds_sock_wake(rs, EPOLLOUT | EPOLLWRNORM);
}

/* Makes @to the host of the latest send. Every send calls this before it looks for room. */
void rds_sndbuf_note_send(struct rds_sock *rs, const struct rds_addr *to)
{
	struct rds_sndbuf *sndbuf = &rs->sndbuf;

	lockdep_assert_held(&rs->lock);
	if (!sndbuf->has_several_hosts && !ipv6_addr_any(&sndbuf->latest.ip) &&
	    !rds_addr_equal(&sndbuf->latest, to)) {
		sndbuf->has_several_hosts = true;
		/* A thread that is already polling for the first host has armed no timer. */
		rds_sndbuf_arm_retry(rs);
	}
	sndbuf->latest = *to;
	sndbuf->room_appeared = false;
	if (sndbuf->retry_reported)
		sndbuf->retry_at = jiffies + RDS_SNDBUF_RETRY;
	sndbuf->retry_reported = false;
}

static void rds_usage_add(struct rds_send_usage *usage, const struct rds_send_usage *charge)
{
	usage->payload += charge->payload;
	usage->memory += charge->memory;
	usage->pinned += charge->pinned;
}

static void rds_destination_charge(struct rds_sock *rs, struct rds_destination *destination,
				   struct rds_send_usage charge)
{
	destination->users++;
	rds_usage_add(&destination->usage, &charge);
	rds_usage_add(&destination->since_ack_request, &charge);
	rds_usage_add(&rs->sndbuf.total, &charge);
}

static struct rds_send_usage rds_message_usage(const struct rds_message *msg)
{
	return (struct rds_send_usage) { .payload = msg->header.len, .memory = msg->truesize };
}

static struct rds_send_usage rds_operation_usage(const struct rds_transfer *transfer)
{
	return (struct rds_send_usage) { .pinned = transfer->local.nr_pages };
}

static void rds_destination_charge_operation(struct rds_sock *rs,
					     struct rds_destination *destination,
					     struct rds_transfer *transfer)
{
	if (!transfer)
		return;
	transfer->destination = destination;
	rds_destination_charge(rs, destination, rds_operation_usage(transfer));
}

/* Sets up a destination for its first message, @msg. The flow starts on the channel that it is
 * likely to use, since otherwise every request to the peer would take the lock of channel 0.
 */
static void rds_destination_init(struct rds_destination *destination, struct rds_sock *rs,
				 const struct rds_message *msg)
{
	struct rds_peer *peer = msg->peer;

	refcount_inc(&peer->refs);
	destination->addr = peer->id.remote;
	destination->peer = peer;
	destination->users = 0;
	destination->usage = (struct rds_send_usage) {};
	destination->since_ack_request = (struct rds_send_usage) {};
	rds_flow_init(&destination->flow, rds_channel_choose(peer, msg), &rs->sk,
		      rds_sock_may_fall_back(rs));
}

/* Notes whether a charge has filled @destination, and asks for an ack if the buffer would otherwise
 * fill before one came. @msg is the last message that was charged, and carries the request.
 */
static void rds_destination_check_fill(struct rds_sock *rs, struct rds_destination *destination,
				       struct rds_message *msg)
{
	destination->nospace = rds_destination_reaches(rs, destination, 1);

	if (destination->nospace || rds_total_reaches(rs, 2) ||
	    rds_usage_reaches(&destination->since_ack_request, rds_sock_send_limit(rs), 1,
			      RDS_SNDBUF_ACKS)) {
		msg->header.flags |= RDS_FLAG_ACK_WANTED;
		destination->since_ack_request = (struct rds_send_usage) {};
	}
}

/* Charges @msg and its operations to the host @to, and sets the message's flow. The caller has
 * checked that there is room.
 *
 * Returns false, having done nothing, if the host needs a new destination and there is no spare
 * one. The caller must then drop the socket's lock, allocate one and try again.
 */
bool rds_sndbuf_charge(struct rds_sock *rs, const struct rds_addr *to, struct rds_message *msg)
{
	struct rds_destination *destination = rds_destination_find(rs, to);
	struct rds_sndbuf *sndbuf = &rs->sndbuf;

	if (!destination) {
		if (!sndbuf->preallocated)
			return false;
		swap(destination, sndbuf->preallocated);
		rds_destination_init(destination, rs, msg);
		rb_add(&destination->node, &sndbuf->destinations, rds_destination_is_before);
	}
	msg->flow = &destination->flow;
	rds_destination_charge(rs, destination, rds_message_usage(msg));
	rds_destination_charge_operation(rs, destination, msg->transfer);
	rds_destination_charge_operation(rs, destination, msg->atomic);
	rds_destination_check_fill(rs, destination, msg);
	return true;
}

/* Charges the @count further segments of a send whose first segment has been charged. They take
 * @usage together and have no operations. @last is the last of them.
 */
void rds_sndbuf_charge_more(struct rds_sock *rs, struct rds_message *last,
			    struct rds_send_usage usage, unsigned int count)
{
	struct rds_destination *destination = container_of(last->flow, typeof(*destination), flow);

	lockdep_assert_held(&rs->lock);
	rds_destination_charge(rs, destination, usage);
	destination->users += count - 1;
	rds_destination_check_fill(rs, destination, last);
}

/* Keeps the flow of a message that is still charged, and the flow's peer, from being freed when the
 * message completes. rds_sndbuf_put_flow() ends the hold.
 */
void rds_sndbuf_hold_flow(struct rds_sock *rs, struct rds_flow *flow)
{
	lockdep_assert_held(&rs->lock);
	container_of(flow, struct rds_destination, flow)->users++;
}

static void rds_destination_free(struct rds_sock *rs, struct rds_destination *destination)
{
	rb_erase(&destination->node, &rs->sndbuf.destinations);
	rds_peer_put(destination->peer);

	/* Keep this destination as the spare, and free the previous spare if there was one. */
	swap(destination, rs->sndbuf.preallocated);
	kfree(destination);
}

void rds_sndbuf_put_flow(struct rds_sock *rs, struct rds_flow *flow)
{
	struct rds_destination *destination = container_of(flow, struct rds_destination, flow);

	lockdep_assert_held(&rs->lock);
	destination->users--;
	if (destination->users)
		return;

	/* A new flow could take another channel, and overtake a canceled message on this one. */
	if (rs->closed || !READ_ONCE(flow->canceled_seq))
		rds_destination_free(rs, destination);
}

/* Frees the destinations that have no users, and were retained only because of a cancel. */
void rds_sndbuf_trim(struct rds_sock *rs)
{
	struct rb_node *node, *next;

	spin_lock_bh(&rs->lock);
	for (node = rb_first(&rs->sndbuf.destinations); node; node = next) {
		next = rb_next(node);
		if (!rds_destination_of(node)->users)
			rds_destination_free(rs, rds_destination_of(node));
	}
	spin_unlock_bh(&rs->lock);
}

/* Returns @credit to the send buffer, and drops one user of @destination, which may free it.
 * Returns true if the caller should wake writers.
 */
static bool rds_destination_credit(struct rds_sock *rs, struct rds_destination *destination,
				   struct rds_send_usage credit)
{
	struct rds_sndbuf *sndbuf = &rs->sndbuf;
	bool was_full = rds_total_reaches(rs, 1);
	bool wake = false;

	lockdep_assert_held(&rs->lock);
	destination->usage.payload -= credit.payload;
	destination->usage.memory -= credit.memory;
	destination->usage.pinned -= credit.pinned;
	sndbuf->total.payload -= credit.payload;
	sndbuf->total.memory -= credit.memory;
	sndbuf->total.pinned -= credit.pinned;

	/* Only the next charge clears @nospace, so every credit until then wakes writers again. */
	if ((destination->nospace && !rds_destination_reaches(rs, destination, 1)) ||
	    (was_full && !rds_total_reaches(rs, 1))) {
		wake = true;
		sndbuf->room_appeared = sndbuf->has_several_hosts;
	}
	rds_sndbuf_put_flow(rs, &destination->flow);
	return wake;
}

/* Uncharges a completed message. Returns true if the caller should wake writers. */
bool rds_sndbuf_credit_message(struct rds_sock *rs, struct rds_message *msg)
{
	return rds_destination_credit(rs, container_of(msg->flow, struct rds_destination, flow),
				      rds_message_usage(msg));
}

/* Uncharges a completed operation. Returns true if the caller should wake writers. */
bool rds_sndbuf_credit_operation(struct rds_sock *rs, struct rds_transfer *transfer)
{
	return rds_destination_credit(rs, transfer->destination, rds_operation_usage(transfer));
}

/**
 * rds_sock_note_held() - wake a socket's writers after messages were held for a full port
 * @sk: the socket that sent the messages
 *
 * Held messages do not count against their host's limit, so that host may have room again.
 *
 * Context: Process context or softirq. Does not sleep or take the socket's lock, so the caller may
 * hold a channel's lock.
 */
void rds_sock_note_held(struct sock *sk)
{
	rds_sock_wake(rds_sk(sk), EPOLLOUT | EPOLLWRNORM);
}

void rds_sndbuf_init(struct rds_sock *rs)
{
	timer_setup(&rs->sndbuf.retry_timer, rds_sndbuf_retry, 0);
}

/* Called at close. Nobody can poll or send any more, so nothing will arm the timer again. */
void rds_sndbuf_close(struct rds_sock *rs)
{
	timer_delete_sync(&rs->sndbuf.retry_timer);
	rds_sndbuf_trim(rs);
}

/* Called as the socket is freed. Every message held the socket, so only the spare is left. */
void rds_sndbuf_destroy(struct rds_sock *rs)
{
	kfree(rs->sndbuf.preallocated);
}
