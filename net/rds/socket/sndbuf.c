// SPDX-License-Identifier: GPL-2.0
/* The send buffer. Each destination host may take all of SO_SNDBUF, so that an absent host holds
 * up no message for a live one. All hosts together may take RDS_SNDBUF_HOSTS times as much.
 * Messages that are held for a full port count only towards that total, so that a port which is
 * not read holds up no message for the host's other ports.
 *
 * poll() cannot know where the next message will go. If it said "writable" while any host has
 * room, a program that waits for a full one would spin. If it said so only while all have room,
 * a dead host would keep the program from the others for ever. So the socket is writable if:
 *
 * - the host of the latest send has room, which is all that matters to a socket with one host;
 * - or another host that was full has got room since that send;
 * - or the socket sends to several hosts, and a retry is due.
 *
 * A retry falls due RDS_SNDBUF_RETRY after the send that followed the last one. It serves a
 * program that polls before it tries a host. It also serves one that sent to a full host just
 * after another had got room, since any send clears @has_news.
 */
#include "memory/transfer.h"
#include "peer/peer.h"
#include "socket/sock.h"

#define RDS_SNDBUF_HOSTS	16
/* How often a stream asks for an ack while it fills one host's part. */
#define RDS_SNDBUF_ACKS		4
#define RDS_SNDBUF_RETRY	(HZ / 10)
/* For each host. */
#define RDS_MAX_PINNED		PFN_UP(SZ_64M)

/* Whether the payload, the memory or the pinned pages have reached @times / @part of what one
 * host may have. A message of any size is let in as long as none has reached all of it.
 */
static bool rds_usage_reaches(const struct rds_send_usage *usage, size_t limit,
			      unsigned int times, unsigned int part)
{
	return usage->payload / times >= limit / part ||
	       usage->memory / times >= rds_memory_limit(limit) / part ||
	       usage->pinned / times >= RDS_MAX_PINNED / part;
}

static bool rds_total_reaches(const struct rds_sock *rs, unsigned int part)
{
	return rds_usage_reaches(&rs->sndbuf.total, rds_sock_send_limit(rs), RDS_SNDBUF_HOSTS,
				 part);
}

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

static int rds_destination_compare(const void *addr, const struct rb_node *node)
{
	const struct rds_addr *other = &rds_destination_of(node)->addr;

	/* That is the usual outcome, and memcmp() goes byte by byte. */
	return rds_addr_equal(addr, other) ? 0 : memcmp(addr, other, sizeof(*other));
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

bool rds_sndbuf_has_room(struct rds_sock *rs, const struct rds_addr *to)
{
	struct rds_destination *destination = rds_destination_find(rs, to);

	if (destination && rds_destination_reaches(rs, destination, 1)) {
		destination->awaited = true;
		return false;
	}
	return !rds_total_reaches(rs, 1);
}

/* For operators: gives up to @room hosts that have no room, and returns how many. If it is only
 * the total that has none, this gives the host with the largest part. It visits every host.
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

static bool rds_sndbuf_retry_is_due(const struct rds_sndbuf *sndbuf)
{
	return !time_in_range_open(jiffies, sndbuf->retry_at - RDS_SNDBUF_RETRY, sndbuf->retry_at);
}

/* A send calls this when it is refused, since edge-triggered epoll does not poll after that. */
void rds_sndbuf_plan_retry(struct rds_sock *rs)
{
	struct rds_sndbuf *sndbuf = &rs->sndbuf;

	lockdep_assert_held(&rs->lock);
	if (sndbuf->has_several_hosts)
		mod_timer(&sndbuf->retry_timer,
			  rds_sndbuf_retry_is_due(sndbuf) ? jiffies : sndbuf->retry_at);
}

/* Returns whether the socket is writable. If it is not, a wake-up will follow when it is. */
bool rds_sndbuf_poll(struct rds_sock *rs)
{
	struct rds_sndbuf *sndbuf = &rs->sndbuf;

	if (rds_total_reaches(rs, 1))
		return false;
	if (sndbuf->has_news || rds_sndbuf_has_room(rs, &sndbuf->latest))
		return true;
	if (!sndbuf->has_several_hosts || !rds_sndbuf_retry_is_due(sndbuf)) {
		rds_sndbuf_plan_retry(rs);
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

/* A send is about to look for room for @to. */
void rds_sndbuf_note_send(struct rds_sock *rs, const struct rds_addr *to)
{
	struct rds_sndbuf *sndbuf = &rs->sndbuf;

	lockdep_assert_held(&rs->lock);
	if (!sndbuf->has_several_hosts && !ipv6_addr_any(&sndbuf->latest.ip) &&
	    !rds_addr_equal(&sndbuf->latest, to)) {
		sndbuf->has_several_hosts = true;
		/* Whoever is waiting for the first host has no timer yet. */
		rds_sndbuf_plan_retry(rs);
	}
	sndbuf->latest = *to;
	sndbuf->has_news = false;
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
	rds_usage_add(&destination->unrequested, &charge);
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

static void rds_destination_init(struct rds_destination *destination, struct rds_sock *rs,
				 struct rds_peer *peer)
{
	refcount_inc(&peer->refs);
	destination->addr = peer->id.remote;
	destination->peer = peer;
	destination->users = 0;
	destination->usage = (struct rds_send_usage) {};
	destination->unrequested = (struct rds_send_usage) {};
	rds_flow_init(&destination->flow, &peer->first, &rs->sk, rds_sock_is_flexible(rs));
}

/* @msg is the latest that has been charged. */
static void rds_destination_review(struct rds_sock *rs, struct rds_destination *destination,
				   struct rds_message *msg)
{
	destination->awaited = rds_destination_reaches(rs, destination, 1);

	/* Otherwise the buffer would fill before an ack came. */
	if (destination->awaited || rds_total_reaches(rs, 2) ||
	    rds_usage_reaches(&destination->unrequested, rds_sock_send_limit(rs), 1,
			      RDS_SNDBUF_ACKS)) {
		msg->header.flags |= RDS_FLAG_ACK_WANTED;
		destination->unrequested = (struct rds_send_usage) {};
	}
}

/* Charges @msg and its operations, for which there is room. Returns false, having done nothing,
 * if that needs a new destination and none has been preallocated.
 */
bool rds_sndbuf_charge(struct rds_sock *rs, const struct rds_addr *to, struct rds_message *msg)
{
	struct rds_destination *destination = rds_destination_find(rs, to);
	struct rds_sndbuf *sndbuf = &rs->sndbuf;

	if (!destination) {
		if (!sndbuf->preallocated)
			return false;
		swap(destination, sndbuf->preallocated);
		rds_destination_init(destination, rs, msg->peer);
		rb_add(&destination->node, &sndbuf->destinations, rds_destination_is_before);
	}
	msg->flow = &destination->flow;
	rds_destination_charge(rs, destination, rds_message_usage(msg));
	rds_destination_charge_operation(rs, destination, msg->transfer);
	rds_destination_charge_operation(rs, destination, msg->atomic);
	rds_destination_review(rs, destination, msg);
	return true;
}

/* Charges @count plain messages, up to @last, on a flow that has one already. */
void rds_sndbuf_charge_more(struct rds_sock *rs, struct rds_message *last,
			    struct rds_send_usage usage, unsigned int count)
{
	struct rds_destination *destination = container_of(last->flow, typeof(*destination), flow);

	lockdep_assert_held(&rs->lock);
	rds_destination_charge(rs, destination, usage);
	destination->users += count - 1;
	rds_destination_review(rs, destination, last);
}

/* Keeps the flow of a message that is still charged, and its peer, beyond that message. */
void rds_sndbuf_hold_flow(struct rds_sock *rs, struct rds_flow *flow)
{
	lockdep_assert_held(&rs->lock);
	container_of(flow, struct rds_destination, flow)->users++;
}

static void rds_destination_free(struct rds_sock *rs, struct rds_destination *destination)
{
	rb_erase(&destination->node, &rs->sndbuf.destinations);
	rds_peer_put(destination->peer);
	swap(destination, rs->sndbuf.preallocated);
	kfree(destination);
}

void rds_sndbuf_put_flow(struct rds_sock *rs, struct rds_flow *flow)
{
	struct rds_destination *destination = container_of(flow, struct rds_destination, flow);

	lockdep_assert_held(&rs->lock);
	if (!--destination->users && (rs->closed || !READ_ONCE(flow->canceled_seq)))
		rds_destination_free(rs, destination);
}

/* Frees the destinations that are kept only so that later messages follow a canceled one. */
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

/* Returns true if a writer may have been waiting for this. */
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

	/* It stays awaited until it is charged again, so each credit repeats the news. */
	if ((destination->awaited && !rds_destination_reaches(rs, destination, 1)) ||
	    (was_full && !rds_total_reaches(rs, 1))) {
		wake = true;
		sndbuf->has_news = sndbuf->has_several_hosts;
	}
	rds_sndbuf_put_flow(rs, &destination->flow);
	return wake;
}

/* These two return true if writers are to be woken. */
bool rds_sndbuf_credit_message(struct rds_sock *rs, struct rds_message *msg)
{
	return rds_destination_credit(rs, container_of(msg->flow, struct rds_destination, flow),
				      rds_message_usage(msg));
}

bool rds_sndbuf_credit_operation(struct rds_sock *rs, struct rds_transfer *transfer)
{
	return rds_destination_credit(rs, transfer->destination, rds_operation_usage(transfer));
}

void rds_sock_note_held(struct sock *sk)
{
	rds_sock_wake(rds_sk(sk), EPOLLOUT | EPOLLWRNORM);
}

void rds_sndbuf_init(struct rds_sock *rs)
{
	timer_setup(&rs->sndbuf.retry_timer, rds_sndbuf_retry, 0);
}

/* The file has gone, so nobody polls or sends any more. */
void rds_sndbuf_close(struct rds_sock *rs)
{
	timer_delete_sync(&rs->sndbuf.retry_timer);
	rds_sndbuf_trim(rs);
}

/* Each message held the socket, so no destination is in use. */
void rds_sndbuf_destroy(struct rds_sock *rs)
{
	kfree(rs->sndbuf.preallocated);
}
