// SPDX-License-Identifier: GPL-2.0
/* What a link receives: the greeting, and messages piece by piece.
 *
 * A message counts as received, and so is acknowledged, only once it is on its
 * socket or has been rightly discarded. If that cannot be done, nothing changes:
 * the link waits, or it fails and the sender tries again on the next.
 */
#include "counters.h"
#include "peer/congestion.h"
#include "peer/peer.h"
#include "settings.h"

/* A flood of pings that are never acknowledged gets no more answers than this. */
#define RDS_MAX_PONGS		4096
/* No sender holds this many messages, so a number further back is a new start. */
#define RDS_MAX_RESEND_SPAN	BIT_ULL(32)

static void rds_peer_meet(struct rds_peer *peer, u64 incarnation)
{
	if (peer->remote_incarnation == incarnation)
		return;
	WRITE_ONCE(peer->remote_incarnation, incarnation);
	peer->delivered = 0;
	peer->missed = 0;
}

/* What to say to the other end, just before it goes and before anything has been received. */
void rds_link_greeting(struct rds_link *link, struct rds_greeting *ours)
{
	struct rds_peer *peer = link->peer;

	peer->greeting_sent = true;
	*ours = (struct rds_greeting) {
		.incarnation = peer->incarnation,
		.your_incarnation = peer->remote_incarnation,
		.delivered = peer->delivered,
		.missed = peer->missed,
		.frame_limit = RDS_MIN_FRAME_LIMIT,
		.runs = peer->transport->runs | RDS_RUNS_RECEIPTS | RDS_RUNS_GOODBYE,
	};
}
EXPORT_SYMBOL_GPL(rds_link_greeting);

/* The protocol is agreed, and frames can flow. An extended link sends no message
 * until it has been greeted too.
 */
void rds_link_established(struct rds_link *link)
{
	struct rds_peer *peer = link->peer;

	link->established = true;
	WRITE_ONCE(peer->ever_connected, true);
	if (link->extended) {
		rds_count(peer->rn, link_up_extended);
		peer->stock.lanes_settled = true;
		return;
	}
	rds_count(peer->rn, link_up_base);
	rds_peer_meet(peer, 0);
	rds_peer_open(peer, link, NULL, false);
	rds_watch_new_link(peer, false);
	rds_link_post(link, RDS_EVENT_ESTABLISHED);
}
EXPORT_SYMBOL_GPL(rds_link_established);

void rds_link_greeted(struct rds_link *link, const struct rds_greeting *theirs)
{
	struct rds_peer *peer = link->peer;
	bool restarted = peer->remote_incarnation &&
			 peer->remote_incarnation != theirs->incarnation;

	/* Only stock has a generation, so the other host has changed its modules. */
	if (peer->stock.generation)
		restarted = true;
	peer->stock.generation = 0;
	peer->stock.lacks_generation = false;
	if (restarted)
		WRITE_ONCE(peer->expected, 0);
	rds_peer_meet(peer, theirs->incarnation);
	rds_peer_open(peer, link, theirs, restarted);
	rds_watch_new_link(peer, restarted);
	rds_link_post(link, RDS_EVENT_ESTABLISHED);
}
EXPORT_SYMBOL_GPL(rds_link_greeted);

/* @theirs is from a probe or an answer on TCP, ahead of its test for a duplicate. Returns the
 * generation to announce in turn. That is 0 to a peer that has none: stock before 7.3 would
 * restart its numbers on a change, and gain nothing by it.
 */
u32 rds_link_take_generation(struct rds_link *link, u32 theirs)
{
	struct rds_peer *peer = link->peer;

	if (peer->stock.generation && peer->stock.generation != theirs) {
		WRITE_ONCE(peer->expected, 0);
		rds_peer_open(peer, link, NULL, true);
		rds_watch_new_link(peer, true);
	}
	peer->stock.generation = theirs;
	peer->stock.lacks_generation = !theirs;
	if (!theirs)
		return 0;
	return (u32)peer->incarnation ?: 1;
}
EXPORT_SYMBOL_GPL(rds_link_take_generation);

/* A number that the other end is known to be done with must be from a new start. That
 * is for peers that count from 1: we count from the clock, and keep messages longer.
 */
static bool rds_peer_has_started_over(const struct rds_peer *peer, u64 seq)
{
	return peer->expected - seq > RDS_MAX_RESEND_SPAN ||
	       (seq && seq < RDS_MAX_RESEND_SPAN && seq < READ_ONCE(peer->settled));
}

/* A message that is not flagged as resent is new whatever its number: that is
 * how a base peer starts over.
 */
static bool rds_peer_has_seen(const struct rds_peer *peer,
			      const struct rds_header *header)
{
	return (header->flags & RDS_FLAG_RESENT) && header->seq < peer->expected &&
	       !rds_peer_has_started_over(peer, header->seq);
}

static void rds_peer_note_number(struct rds_peer *peer, u64 seq)
{
	if (seq < READ_ONCE(peer->settled))
		WRITE_ONCE(peer->settled, 0);
	WRITE_ONCE(peer->expected, seq + 1);
}

/* A base peer's senders can be asleep until its probe is answered. */
static bool rds_peer_answers(struct rds_peer *peer, u16 port)
{
	if (READ_ONCE(peer->nr_pongs) >= RDS_MAX_PONGS)
		return false;
	return port == RDS_PORT_PROBE ||
	       (READ_ONCE(rds_settings.ping_enable) && !rds_peer_is_congested(peer, port));
}

static int rds_peer_answer_ping(struct rds_peer *peer, u16 port)
{
	struct rds_message *pong;

	rds_count(peer->rn, recv_ping);
	if (!rds_peer_answers(peer, port))
		return 0;

	pong = rds_message_alloc(0, GFP_KERNEL);
	if (!pong)
		return -ENOMEM;
	pong->outgoing = true;
	pong->header.dport = port;
	rds_count(peer->rn, send_pong);
	rds_peer_queue(peer, pong);
	rds_peer_kick(peer);
	return 0;
}

/* Consumes @msg, whatever it returns: -ENOENT if it has no taker, or a ping's error. */
static int rds_link_dispatch(struct rds_link *link, struct rds_message *msg)
{
	struct rds_peer *peer = link->peer;
	int err = -ENOENT;

	if (msg->header.dport > RDS_PORT_PROBE) {
		msg->source = peer->id.remote;
		msg->tos = peer->id.tos;
		return rds_sock_deliver(peer->rn, &peer->id.local, msg, &link->delivery) ? 0 : err;
	}
	if (rds_header_answers_probe(&msg->header))
		atomic_set_release(&link->probe_answered, 1);
	if (msg->header.dport == RDS_PORT_PING && msg->header.sport)
		err = rds_peer_answer_ping(peer, msg->header.sport);
	rds_message_put(msg);
	return err;
}

/* Consumes @msg. Returns -ENOENT if its port has no socket. */
static int rds_link_answer_knock(struct rds_link *link, struct rds_message *msg)
{
	bool bound = rds_sock_is_at(link->rn, &link->id->local, msg->header.dport);

	rds_message_put(msg);
	return bound ? 0 : -ENOENT;
}

static void rds_link_trace_drop(struct rds_link *link, const struct rds_message *msg,
				enum rds_drop reason)
{
	trace_rds_message_drop(&link->id->remote, &link->id->local, &msg->header, reason);
}

static void rds_link_acknowledge(struct rds_link *link, const struct rds_header *header)
{
	/* Every link starts from the oldest message that its sender has. */
	if (!link->extended && !atomic64_read(&link->received))
		WRITE_ONCE(link->peer->settled, header->seq);
	link->peer->delivered = header->seq;
	rds_watch_hear(&link->peer->watch);
	atomic64_set(&link->received, header->seq);
	if (header->flags & RDS_FLAG_ACK_WANTED) {
		rds_count(link->rn, recv_ack_required);
		atomic_set_release(&link->ack_due, 1);
	}
}

/* Consumes @msg. Returns an error only if it has to come again. Otherwise it has been dealt
 * with, and the result is what a receipt would say: 0, or an RDS_REPLY_* flag.
 */
static int rds_link_handle(struct rds_link *link, struct rds_message *msg, bool repeat)
{
	bool operates = link->request.count;
	int err = operates ? rds_link_serve(link, msg, repeat) : 0;
	bool silent = msg->header.flags & RDS_FLAG_SILENT;

	if (repeat || err == -EACCES)
		rds_link_trace_drop(link, msg, repeat ? RDS_DROP_DUPLICATE : RDS_DROP_REFUSED);
	if (err || repeat || (silent && operates)) {
		rds_message_put(msg);
		return err && err != -EACCES ? err : RDS_REPLY_REFUSED;
	}
	err = silent ? rds_link_answer_knock(link, msg) : rds_link_dispatch(link, msg);
	return err == -ENOENT ? RDS_REPLY_NO_PORT : err;
}

static int rds_link_handle_with_receipt(struct rds_link *link, struct rds_message *msg,
					bool repeat)
{
	struct rds_message *receipt = rds_link_make_receipt(link, msg->header.seq);
	int fate;

	if (IS_ERR(receipt)) {
		rds_message_put(msg);
		return PTR_ERR(receipt);
	}
	fate = rds_link_handle(link, msg, repeat);
	if (fate < 0) {
		rds_message_put(receipt);
		return fate;
	}
	if (fate == RDS_REPLY_NO_PORT)
		link->peer->missed = receipt->header.seq;
	receipt->header.flags |= fate;
	rds_link_queue_reply(link, receipt);
	return fate;
}

static int rds_link_take_message(struct rds_link *link, struct rds_message *msg)
{
	struct rds_header header = msg->header;
	bool repeat = rds_peer_has_seen(link->peer, &header);
	int fate = header.flags & RDS_FLAG_RECEIPT ?
		   rds_link_handle_with_receipt(link, msg, repeat) :
		   rds_link_handle(link, msg, repeat);

	if (fate < 0)
		return fate;
	if (repeat) {
		rds_count(link->rn, recv_drop_old_seq);
	} else {
		rds_peer_note_number(link->peer, header.seq);
		rds_traffic_add(&link->peer->journal.received, header.len);
	}
	rds_link_acknowledge(link, &header);
	return 0;
}

/* A map of another length is the base protocol's way to say nothing. */
static int rds_link_take_map(struct rds_link *link, struct rds_message *map)
{
	int err = 0;

	if (map->header.len == RDS_MAP_BYTES)
		err = rds_peer_set_map(link->peer, map);
	rds_message_put(map);
	return err;
}

/* It will not come again, and nor will those behind it, which may be for other sockets. */
static int rds_link_discard(struct rds_link *link, struct rds_message *msg)
{
	rds_link_trace_drop(link, msg, RDS_DROP_OVERRUN);
	rds_message_put(msg);
	return 0;
}

/* Starts a payload. When all of it is there, @take consumes it. */
int rds_link_expect(struct rds_link *link, const struct rds_header *header,
		    int (*take)(struct rds_link *link, struct rds_message *whole))
{
	if (link->partial || header->len > RDS_MAX_PAYLOAD)
		return -EPROTO;
	if (header->dport > RDS_PORT_PROBE)
		link->partial = rds_sock_alloc_message(link->rn, &link->id->local, header,
						       &link->delivery);
	else
		link->partial = rds_message_alloc(header->len, GFP_KERNEL);
	if (!link->partial)
		return -EAGAIN;
	link->partial->header = *header;
	link->filled = 0;
	link->take = take;
	return 0;
}

/* Starts a message or a base map. Follow with its payload, even if that is empty. */
int rds_link_begin(struct rds_link *link, const struct rds_header *header)
{
	int err;

	if (header->flags == RDS_FLAG_MAP)
		return rds_link_expect(link, header, rds_link_take_map);
	err = rds_link_expect(link, header, rds_link_take_message);
	if (err || header->dport <= RDS_PORT_PROBE)
		return err;

	link->partial->via = link->peer->transport;
	link->partial->zone = link->zone;
	link->partial->sighted = link->sighted;
	link->partial->grace = header->flags & RDS_FLAG_FINISHED ? 0 : link->repeat_time;
	if (rds_sock_admit(link->rn, &link->id->local, link->partial, &link->delivery))
		return 0;
	rds_count(link->rn, recv_refused);
	if (link->delivery.last_chance) {
		link->take = rds_link_discard;
		return 0;
	}
	rds_message_put(link->partial);
	link->partial = NULL;
	return -EAGAIN;
}
EXPORT_SYMBOL_GPL(rds_link_begin);

/* Where the next @size bytes that are missing go. Cuts it to what is contiguous. */
void *rds_link_room(struct rds_link *link, u32 *size)
{
	return rds_message_span(link->partial, link->filled, size);
}
EXPORT_SYMBOL_GPL(rds_link_room);

/* That many are now there. */
int rds_link_filled(struct rds_link *link, u32 size)
{
	struct rds_message *whole = link->partial;

	link->filled += size;
	if (link->filled < whole->header.len)
		return 0;
	link->partial = NULL;
	return link->take(link, whole);
}
EXPORT_SYMBOL_GPL(rds_link_filled);

int rds_link_append(struct rds_link *link, const void *data, u32 size)
{
	u32 done, step;

	if (!link->partial || size > rds_link_missing(link))
		return -EPROTO;
	for (done = 0; done < size; done += step) {
		void *to;

		step = size - done;
		to = rds_message_span(link->partial, link->filled + done, &step);
		memcpy(to, data + done, step);
	}
	return rds_link_filled(link, size);
}
EXPORT_SYMBOL_GPL(rds_link_append);

/* Readers are woken here, not for each message. */
void rds_link_end_batch(struct rds_link *link)
{
	rds_sock_end_delivery(&link->delivery);
}
EXPORT_SYMBOL_GPL(rds_link_end_batch);
