// SPDX-License-Identifier: GPL-2.0
/* The messages that a link receives, piece by piece.
 *
 * A message counts as received, and so is acknowledged, only once it is on its
 * socket or has been rightly discarded. If that cannot be done, nothing changes:
 * the link waits, or it fails and the sender tries again on the next.
 */
#include "counters.h"
#include "peer/peer.h"
#include "settings.h"

/* A flood of pings that are never acknowledged gets no more answers than this. */
#define RDS_MAX_PONGS		4096
/* No sender holds this many messages, so a number further back is a new start. */
#define RDS_MAX_RESEND_SPAN	BIT_ULL(32)

/* A number that the other end is known to be done with must be from a new start. That
 * is for peers that count from 1: we count from the clock, and keep messages longer.
 */
static bool rds_channel_has_started_over(const struct rds_channel *channel, u64 seq)
{
	return channel->expected - seq > RDS_MAX_RESEND_SPAN ||
	       (seq && seq < RDS_MAX_RESEND_SPAN && seq < READ_ONCE(channel->settled));
}

/* A message that is not flagged as resent is new whatever its number: that is
 * how a base peer starts over.
 */
static bool rds_channel_has_seen(const struct rds_channel *channel,
				 const struct rds_header *header)
{
	return (header->flags & RDS_FLAG_RESENT) && header->seq < channel->expected &&
	       !rds_channel_has_started_over(channel, header->seq);
}

static void rds_channel_note_number(struct rds_channel *channel, u64 seq)
{
	if (seq < READ_ONCE(channel->settled))
		WRITE_ONCE(channel->settled, 0);
	WRITE_ONCE(channel->expected, seq + 1);
}

/* A base peer's senders can be asleep until its probe is answered. */
static bool rds_channel_answers(struct rds_channel *channel, u16 port)
{
	if (READ_ONCE(channel->nr_pongs) >= RDS_MAX_PONGS)
		return false;
	return port == RDS_PORT_PROBE ||
	       (READ_ONCE(rds_settings.ping_enable) &&
		!rds_channel_has_port(channel, RDS_MAP_CONGESTED, port));
}

/* Consumes @ping. An empty one becomes its own answer, since softirq could not wait for memory. */
static int rds_link_answer_ping(struct rds_link *link, struct rds_message *ping)
{
	struct rds_channel *channel = link->channel;
	struct rds_message *pong = ping;
	u16 port = ping->header.sport;

	rds_count(link->rn, recv_ping);
	if (!rds_channel_answers(channel, port)) {
		rds_message_put(ping);
		return 0;
	}
	if (ping->header.len || !rds_message_reuse(ping, 0)) {
		rds_message_put(ping);
		pong = rds_message_alloc(0, rds_delivery_gfp(&link->delivery));
		if (!pong)
			return -ENOMEM;
	}
	pong->outgoing = true;
	pong->header.dport = port;
	rds_count(link->rn, send_pong);
	rds_channel_kick(rds_flow_queue(&channel->own, pong));
	return 0;
}

/* The window in an ack is the least room that any delivery since the last ack has left. */
static void rds_link_note_room(struct rds_link *link, u32 room)
{
	if (READ_ONCE(link->ack_sent) != atomic64_read(&link->received))
		room = min(room, link->room);
	WRITE_ONCE(link->room, room);
}

/* Consumes @msg, whatever it returns: -ENOENT if it has no taker, or an answer's error. */
static int rds_link_dispatch(struct rds_link *link, struct rds_message *msg)
{
	if (msg->header.dport > RDS_PORT_PROBE) {
		msg->source = link->id->remote;
		msg->tos = link->id->tos;
		if (!rds_sock_deliver(link->rn, &link->id->local, msg, &link->delivery))
			return -ENOENT;
		rds_link_note_room(link, link->delivery.room);
		return 0;
	}
	if (link->extended && rds_header_is_about_ports(&msg->header))
		return rds_port_watch_take(link->channel->peer, msg);
	if (rds_header_answers_probe(&msg->header))
		atomic_set_release(&link->probe_answered, 1);
	if (msg->header.dport == RDS_PORT_PING && msg->header.sport)
		return rds_link_answer_ping(link, msg);
	rds_message_put(msg);
	return -ENOENT;
}

static void rds_link_trace_drop(struct rds_link *link, const struct rds_message *msg,
				enum rds_drop reason)
{
	trace_rds_message_drop(&link->id->remote, &link->id->local, &msg->header, reason);
}

static void rds_link_use_window(struct rds_link *link, u32 len)
{
	if (READ_ONCE(link->ack_sent) == atomic64_read(&link->received))
		link->unacked_weight = 0;
	link->unacked_weight += RDS_WEIGHT(len);
}

static void rds_link_acknowledge(struct rds_link *link, const struct rds_header *header)
{
	struct rds_channel *channel = link->channel;

	/* Every link starts from the oldest message that its sender has. */
	if (!link->extended && !atomic64_read(&link->received))
		WRITE_ONCE(channel->settled, header->seq);
	channel->delivered = header->seq;
	if (link->extended)
		rds_link_use_window(link, header->len);
	rds_watch_hear(&channel->peer->watch);
	atomic64_set(&link->received, header->seq);
	if (header->flags & RDS_FLAG_ACK_WANTED) {
		rds_count(link->rn, recv_ack_required);
		atomic_set_release(&link->ack_due, 1);
	} else if (link->unacked_weight >= READ_ONCE(link->window_sent) / 2) {
		/* The sender may not yet have known how small the window is. */
		atomic_set_release(&link->ack_due, 1);
	}
}

/* Consumes @msg, whose operations have run. Returns like rds_link_dispatch(). */
static int rds_link_handle(struct rds_link *link, struct rds_message *msg, bool repeat,
			   bool refused)
{
	int err = 0;

	if (repeat || refused)
		rds_link_trace_drop(link, msg, repeat ? RDS_DROP_DUPLICATE : RDS_DROP_REFUSED);
	else if (!(msg->header.flags & RDS_FLAG_SILENT))
		return rds_link_dispatch(link, msg);
	else if (rds_header_is_knock(&msg->header) &&
		 !rds_sock_is_at(link->rn, &link->id->local, msg->header.dport,
				 link->channel->peer))
		err = -ENOENT;
	rds_message_put(msg);
	return err;
}

/* Consumes @msg. Returns an error only if it has to come again, which it must not once an
 * operation has run. So there, lack of memory only costs a ping its answer.
 */
static int rds_link_handle_and_reply(struct rds_link *link, struct rds_message *msg, bool repeat)
{
	struct rds_message *reply = rds_link_serve(link, msg, repeat);
	bool refused;

	if (IS_ERR(reply)) {
		rds_message_put(msg);
		return PTR_ERR(reply);
	}
	refused = reply->header.flags & (RDS_REPLY_TRANSFER_REFUSED | RDS_REPLY_ATOMIC_REFUSED);
	if (rds_link_handle(link, msg, repeat, refused) == -ENOENT)
		reply->header.flags |= RDS_REPLY_NO_PORT;
	rds_channel_save_reply(link->channel, reply);
	return 0;
}

static int rds_link_take_message(struct rds_link *link, struct rds_message *msg)
{
	struct rds_channel *channel = link->channel;
	struct rds_header header = msg->header;
	bool repeat = rds_channel_has_seen(channel, &header);
	int err;

	if (link->request.count || (header.flags & RDS_FLAG_RECEIPT))
		err = rds_link_handle_and_reply(link, msg, repeat);
	else
		err = rds_link_handle(link, msg, repeat, false);
	if (err && err != -ENOENT)
		return err;

	if (repeat) {
		rds_count(link->rn, recv_drop_old_seq);
	} else {
		rds_channel_note_number(channel, header.seq);
		rds_traffic_add(&channel->journal.received, header.len);
	}
	rds_link_acknowledge(link, &header);
	return 0;
}

/* A map of another length is the base protocol's way to say nothing. */
static int rds_link_take_map(struct rds_link *link, struct rds_message *map)
{
	int err = 0;

	if (map->header.len == RDS_MAP_BYTES)
		err = rds_channel_set_map(link->channel, map);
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
		link->partial = rds_message_alloc(header->len, rds_delivery_gfp(&link->delivery));
	if (!link->partial)
		return -EAGAIN;
	link->partial->header = *header;
	link->filled = 0;
	link->take = take;
	return 0;
}

static bool rds_link_is_on_fabric(const struct rds_link *link)
{
	return link->route.transport == RDS_TRANS_IB ||
	       (!link->anonymous && READ_ONCE(link->channel->peer->met_on_rdma));
}

/* Answering these takes memory, and must not fail when that is short. */
static bool rds_header_needs_worker(const struct rds_header *header)
{
	return header->flags == RDS_FLAG_MAP || (header->flags & RDS_FLAG_RECEIPT) ||
	       header->sport == RDS_PORT_PROBE || (header->dport == RDS_PORT_PING && header->len);
}

/* Whether what the receiver has to do next may sleep. */
bool rds_link_needs_worker(const struct rds_link *link)
{
	if (!link->established || (link->extended && !link->greeted))
		return true;
	if (link->retire_due || link->request.count || (link->needs_sync && !link->extended))
		return true;
	if (!link->partial)
		return false;
	return link->take != rds_link_take_message || link->partial->needs_filter ||
	       rds_header_needs_worker(&link->partial->header);
}
EXPORT_SYMBOL_GPL(rds_link_needs_worker);

/* Starts a message or a base map. Follow with its payload, even if that is empty. */
int rds_link_begin(struct rds_link *link, const struct rds_header *header)
{
	int err;

	if (link->delivery.nowait && rds_header_needs_worker(header))
		return -EAGAIN;
	if (header->flags == RDS_FLAG_MAP)
		return rds_link_expect(link, header, rds_link_take_map);
	err = rds_link_expect(link, header, rds_link_take_message);
	if (err)
		return err;

	link->partial->via = link->transport;
	link->partial->on_fabric = rds_link_is_on_fabric(link);
	link->partial->needs_sync = link->needs_sync && !link->extended;
	link->partial->zone = link->zone;
	link->partial->sighted = link->sighted;
	link->partial->grace = header->flags & RDS_FLAG_FINISHED ? 0 : link->repeat_time;
	link->delivery.has_window = link->extended;
	if (header->dport <= RDS_PORT_PROBE ||
	    rds_sock_admit(link->rn, &link->id->local, link->partial, &link->delivery))
		return 0;
	if (!link->delivery.nowait)
		rds_count(link->rn, recv_refused);
	if (link->delivery.last_chance && !link->delivery.nowait) {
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

/* The ack for a frame that is about to go out. The peer's channels share the room. */
struct rds_ack rds_link_make_ack(struct rds_link *link)
{
	unsigned int channels = max(READ_ONCE(link->channel->peer->nr_up), 1U);
	struct rds_ack ack;

	rds_flag_lower(&link->ack_due);
	ack.seq = atomic64_read(&link->received);
	ack.replied = atomic64_read(&link->replied);
	ack.window = max_t(u32, READ_ONCE(link->room) / channels, RDS_MIN_WINDOW);
	WRITE_ONCE(link->ack_sent, ack.seq);
	link->replied_sent = ack.replied;
	WRITE_ONCE(link->window_sent, ack.window);
	return ack;
}
EXPORT_SYMBOL_GPL(rds_link_make_ack);

/* Readers are woken here, not for each message. */
void rds_link_end_batch(struct rds_link *link)
{
	rds_sock_end_delivery(&link->delivery);
}
EXPORT_SYMBOL_GPL(rds_link_end_batch);
