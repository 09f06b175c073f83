// SPDX-License-Identifier: GPL-2.0
/* Reassembling and delivering the messages that a link receives.
 *
 * 1. The transport passes a header to rds_link_begin(), which allocates the message.
 * 2. It adds the payload with rds_link_append(), or with rds_link_room() and rds_link_filled().
 * 3. With the last byte, rds_link_take_message() checks for a duplicate, runs any operations that
 *    came with the message (channel/serve.c), and delivers it.
 * 4. The link's ack advances. rds_link_make_ack() gives it to the transport for a later frame.
 *
 * A message is acknowledged only once it is on its socket, or has been discarded on purpose. If it
 * cannot be taken, for example for lack of memory, no state changes. The link then waits, or it
 * fails and the sender resends the message on the next link.
 */
#include "counters.h"
#include "peer/peer.h"
#include "settings.h"

/* The limit on unacknowledged pongs, so that a flood of pings cannot use up memory. */
#define RDS_MAX_PONGS		4096
/* No sender holds this many messages, so a sequence number further back shows a restart. */
#define RDS_MAX_RESEND_SPAN	BIT_ULL(32)

/* Whether @seq, which is below the expected sequence number, shows that the other end restarted. It
 * does if it is too far back to be a resend, or if the other end is known to have freed that
 * message.
 *
 * The second test is only for stock, which counts from 1. Our modules count from the clock, and may
 * resend a message after stock would have freed it.
 */
static bool rds_channel_has_started_over(const struct rds_channel *channel, u64 seq)
{
	return channel->expected - seq > RDS_MAX_RESEND_SPAN ||
	       (seq && seq < RDS_MAX_RESEND_SPAN && seq < READ_ONCE(channel->resend_floor));
}

/* A message that is not flagged as resent is new, whatever its sequence number. That is how a base
 * peer starts again after a restart.
 */
static bool rds_channel_is_duplicate(const struct rds_channel *channel,
				     const struct rds_header *header)
{
	return (header->flags & RDS_FLAG_RESENT) && header->seq < channel->expected &&
	       !rds_channel_has_started_over(channel, header->seq);
}

static void rds_channel_note_seq(struct rds_channel *channel, u64 seq)
{
	if (seq < READ_ONCE(channel->resend_floor))
		WRITE_ONCE(channel->resend_floor, 0);
	WRITE_ONCE(channel->expected, seq + 1);
}

/* Whether to answer a ping from @port. Control pings are answered whatever the settings, because a
 * base peer's senders may sleep until the control pong arrives.
 */
static bool rds_channel_answers_ping(struct rds_channel *channel, u16 port)
{
	if (READ_ONCE(channel->nr_pongs) >= RDS_MAX_PONGS)
		return false;
	return port == RDS_PORT_CTL_PING ||
	       (READ_ONCE(rds_settings.ping_enable) &&
		!rds_channel_has_port(channel, RDS_MAP_CONGESTED, port));
}

/* Consumes @ping. An empty ping is reused as its own pong, since softirq cannot wait for memory. */
static int rds_link_answer_ping(struct rds_link *link, struct rds_message *ping)
{
	struct rds_channel *channel = link->channel;
	struct rds_message *pong = ping;
	u16 port = ping->header.sport;

	rds_link_count(link, recv_ping);
	if (!rds_channel_answers_ping(channel, port)) {
		rds_message_put(ping);
		return 0;
	}
	if (ping->header.len || !rds_message_reuse(ping, 0)) {
		rds_message_put(ping);
		pong = rds_message_alloc(0, rds_delivery_gfp(&link->rx.delivery));
		if (!pong)
			return -ENOMEM;
	}
	pong->outgoing = true;
	pong->header.dport = port;
	rds_link_count(link, send_pong);
	rds_channel_kick(rds_flow_queue(&channel->own, pong));
	return 0;
}

/* The window in an ack is the least room that any delivery since the previous ack left in a socket.
 */
static void rds_link_note_room(struct rds_link *link, u32 room)
{
	if (READ_ONCE(link->tx.ack_sent) != atomic64_read(&link->rx.received))
		room = min(room, link->rx.room);
	WRITE_ONCE(link->rx.room, room);
}

/* Passes @msg to its socket, or handles it here if it is for one of the two reserved ports. Always
 * consumes @msg. Returns -ENOENT if nobody took it, or another error if answering it failed.
 */
static int rds_link_dispatch(struct rds_link *link, struct rds_message *msg)
{
	if (msg->header.dport > RDS_PORT_CTL_PING) {
		msg->source = link->id->remote;
		msg->tos = link->id->tos;
		if (!rds_sock_deliver(link->rn, &link->id->local, msg, &link->rx.delivery))
			return -ENOENT;
		rds_link_note_room(link, link->rx.delivery.room);
		return 0;
	}
	if (link->extended && rds_header_is_port_watch(&msg->header))
		return rds_port_watch_take(link->channel->peer, msg);
	if (rds_header_is_ctl_pong(&msg->header))
		atomic_set_release(&link->rx.ctl_pong_received, 1);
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

/* Tracks how much of the window the other end has used since our last ack. */
static void rds_link_use_window(struct rds_link *link, u32 len)
{
	if (READ_ONCE(link->tx.ack_sent) == atomic64_read(&link->rx.received))
		link->rx.unacked_weight = 0;
	link->rx.unacked_weight += RDS_WEIGHT(len);
}

/* Advances the link's ack to the message with @header, and decides whether to send it at once. */
static void rds_link_acknowledge(struct rds_link *link, const struct rds_header *header)
{
	struct rds_channel *channel = link->channel;

	/* A sender starts each link with the oldest message that it still has. */
	if (!link->extended && !atomic64_read(&link->rx.received))
		WRITE_ONCE(channel->resend_floor, header->seq);
	channel->delivered = header->seq;
	if (link->extended)
		rds_link_use_window(link, header->len);
	rds_watch_mark_alive(&channel->peer->watch);
	atomic64_set(&link->rx.received, header->seq);
	if (header->flags & RDS_FLAG_ACK_WANTED) {
		rds_link_count(link, recv_ack_required);
		atomic_set_release(&link->shared.ack_due, 1);
	} else if (link->rx.unacked_weight >= READ_ONCE(link->tx.window_sent) / 2) {
		/* The sender asks for acks by the window that it knows, which may be larger. */
		atomic_set_release(&link->shared.ack_due, 1);
	}
}

/* Delivers @msg, whose operations have run, unless it is a duplicate, was refused or is silent.
 * Always consumes @msg. Returns the same as rds_link_dispatch().
 */
static int rds_link_handle(struct rds_link *link, struct rds_message *msg, bool duplicate,
			   bool refused)
{
	int err = 0;

	if (duplicate)
		rds_link_trace_drop(link, msg, RDS_DROP_DUPLICATE);
	else if (refused)
		rds_link_trace_drop(link, msg, RDS_DROP_REFUSED);
	else if (!(msg->header.flags & RDS_FLAG_SILENT))
		return rds_link_dispatch(link, msg);
	else if (rds_header_is_port_probe(&msg->header) &&
		 !rds_sock_is_at(link->rn, &link->id->local, msg->header.dport,
				 link->channel->peer))
		err = -ENOENT;
	rds_message_put(msg);
	return err;
}

/* Handles a message that needs a reply, and consumes it. An error makes the other end resend the
 * message, which must not happen once an operation has run. So errors after that point are ignored,
 * and at worst a ping goes unanswered.
 */
static int rds_link_handle_and_reply(struct rds_link *link, struct rds_message *msg, bool duplicate)
{
	struct rds_message *reply = rds_link_serve(link, msg, duplicate);
	bool refused;

	if (IS_ERR(reply)) {
		rds_message_put(msg);
		return PTR_ERR(reply);
	}
	refused = reply->header.flags & (RDS_REPLY_TRANSFER_REFUSED | RDS_REPLY_ATOMIC_REFUSED);
	if (rds_link_handle(link, msg, duplicate, refused) == -ENOENT)
		reply->header.flags |= RDS_REPLY_NO_PORT;
	rds_channel_save_reply(link->channel, reply);
	return 0;
}

static int rds_link_take_message(struct rds_link *link, struct rds_message *msg)
{
	struct rds_channel *channel = link->channel;
	struct rds_header header = msg->header;
	bool duplicate = rds_channel_is_duplicate(channel, &header);
	int err;

	if (link->rx.request.count || (header.flags & RDS_FLAG_RECEIPT))
		err = rds_link_handle_and_reply(link, msg, duplicate);
	else
		err = rds_link_handle(link, msg, duplicate, false);
	if (err && err != -ENOENT)
		return err;

	if (duplicate) {
		rds_link_count(link, recv_drop_old_seq);
	} else {
		rds_channel_note_seq(channel, header.seq);
		rds_traffic_add(&channel->history.received, header.len);
	}
	rds_link_acknowledge(link, &header);
	return 0;
}

/* A map of any other length is ignored, as it is by stock. */
static int rds_link_take_map(struct rds_link *link, struct rds_message *map)
{
	int err = 0;

	if (map->header.len == RDS_MAP_BYTES)
		err = rds_channel_set_map(link->channel, map);
	rds_message_put(map);
	return err;
}

/* Drops a message that its socket cannot admit, on a closing link whose other end will not resend.
 * Stopping at this message would also lose those behind it, which may be for other sockets.
 */
static int rds_link_discard(struct rds_link *link, struct rds_message *msg)
{
	rds_link_trace_drop(link, msg, RDS_DROP_OVERRUN);
	rds_message_put(msg);
	return 0;
}

/* Allocates a message for the payload that @header announces. When the whole payload has arrived,
 * @take is called and consumes the message. Returns -EAGAIN if there is no memory, and -EPROTO if
 * the payload is too long or another is unfinished.
 */
int rds_link_expect(struct rds_link *link, const struct rds_header *header,
		    int (*take)(struct rds_link *link, struct rds_message *whole))
{
	if (link->rx.partial || header->len > RDS_MAX_PAYLOAD)
		return -EPROTO;
	if (header->dport > RDS_PORT_CTL_PING)
		link->rx.partial = rds_sock_alloc_message(link->rn, &link->id->local, header,
							  &link->rx.delivery);
	else
		link->rx.partial = rds_message_alloc(header->len,
						     rds_delivery_gfp(&link->rx.delivery));
	if (!link->rx.partial)
		return -EAGAIN;
	link->rx.partial->header = *header;
	link->rx.filled = 0;
	link->rx.take = take;
	return 0;
}

/* Whether the other host is known to be on the RDMA fabric, even if this link is not. An anonymous
 * join proves nothing about who sent it.
 */
static bool rds_link_is_on_fabric(const struct rds_link *link)
{
	return rds_trans_is_fabric(link->route.transport) ||
	       (!link->anonymous && READ_ONCE(link->channel->peer->seen_on_fabric));
}

/* Handling these frames allocates memory when they are complete, and a failure then would break the
 * link. So they are left to a worker, which can wait for memory.
 */
static bool rds_header_needs_worker(const struct rds_header *header)
{
	return header->flags == RDS_FLAG_MAP || (header->flags & RDS_FLAG_RECEIPT) ||
	       header->sport == RDS_PORT_CTL_PING ||
	       (header->dport == RDS_PORT_PING && header->len);
}

/**
 * rds_link_needs_worker() - test whether the receiver's next step may sleep
 * @link: the link
 *
 * A receiver that must not sleep calls this before and after its batch.
 *
 * Context: The link's receiver. Does not sleep.
 * Return: true if a worker has to take over as the receiver.
 */
bool rds_link_needs_worker(const struct rds_link *link)
{
	if (!link->rx.established || (link->extended && !link->rx.greeted))
		return true;
	if (link->rx.retire_due || link->rx.request.count ||
	    (link->props.needs_sync && !link->extended))
		return true;
	if (!link->rx.partial)
		return false;
	return link->rx.take != rds_link_take_message || link->rx.partial->needs_filter ||
	       rds_header_needs_worker(&link->rx.partial->header);
}
EXPORT_SYMBOL_GPL(rds_link_needs_worker);

/**
 * rds_link_begin() - pass up the header of a message or of a base congestion map
 * @link: the link
 * @header: the parsed header; it is copied
 *
 * The payload must follow, by rds_link_append() or rds_link_filled(), even if it is empty.
 *
 * Context: The link's receiver. May sleep, except in a nowait batch.
 * Return: 0 on success. -EAGAIN if memory is short, the socket is overrun or the message needs a
 *         worker; nothing has changed, and the call may be repeated. -EPROTO if the message is too
 *         long or another is unfinished.
 */
int rds_link_begin(struct rds_link *link, const struct rds_header *header)
{
	int err;

	if (link->rx.delivery.nowait && rds_header_needs_worker(header))
		return -EAGAIN;
	if (header->flags == RDS_FLAG_MAP)
		return rds_link_expect(link, header, rds_link_take_map);
	err = rds_link_expect(link, header, rds_link_take_message);
	if (err)
		return err;

	link->rx.partial->via = link->transport;
	link->rx.partial->on_fabric = rds_link_is_on_fabric(link);
	link->rx.partial->needs_sync = link->props.needs_sync && !link->extended;
	link->rx.partial->zone = link->props.zone;
	link->rx.partial->first_byte_at = link->rx.first_byte_at;
	link->rx.partial->grace = header->flags & RDS_FLAG_FINISHED ? 0 : link->props.repeat_time;
	link->rx.delivery.has_window = link->extended;
	if (header->dport <= RDS_PORT_CTL_PING)
		return 0;
	if (rds_sock_admit(link->rn, &link->id->local, link->rx.partial, &link->rx.delivery))
		return 0;

	/* In softirq the refusal is not final, because a worker tries again. */
	if (!link->rx.delivery.nowait)
		rds_link_count(link, recv_refused);
	if (link->rx.delivery.last_chance && !link->rx.delivery.nowait) {
		link->rx.take = rds_link_discard;
		return 0;
	}
	rds_message_put(link->rx.partial);
	link->rx.partial = NULL;
	return -EAGAIN;
}
EXPORT_SYMBOL_GPL(rds_link_begin);

/**
 * rds_link_room() - get the place for the next bytes of the payload being received
 * @link: a link with an unfinished payload
 * @size: how many bytes the caller has, at most rds_link_missing(). It is reduced to the number
 *     that fit in one contiguous piece.
 *
 * The caller copies the bytes there, and then calls rds_link_filled().
 *
 * Context: The link's receiver. Does not sleep.
 * Return: the address to copy to.
 */
void *rds_link_room(struct rds_link *link, u32 *size)
{
	return rds_message_span(link->rx.partial, link->rx.filled, size);
}
EXPORT_SYMBOL_GPL(rds_link_room);

/**
 * rds_link_filled() - report that more of the payload is in place
 * @link: a link with an unfinished payload
 * @size: the bytes that were copied to rds_link_room(), or 0 to finish an empty payload
 *
 * If the payload is now complete, its message, reply or map is handled before this returns.
 *
 * Context: The link's receiver. May sleep, except in a nowait batch.
 * Return: 0, or -ENOMEM or -EPROTO from handling a complete payload. The payload is then lost, and
 *         the transport must fail the link.
 */
int rds_link_filled(struct rds_link *link, u32 size)
{
	struct rds_message *whole = link->rx.partial;

	link->rx.filled += size;
	if (link->rx.filled < whole->header.len)
		return 0;
	link->rx.partial = NULL;
	return link->rx.take(link, whole);
}
EXPORT_SYMBOL_GPL(rds_link_filled);

/**
 * rds_link_append() - copy in the next bytes of the payload being received
 * @link: the link
 * @data: the bytes, which the caller keeps
 * @size: how many there are, or 0 to finish an empty payload
 *
 * Context: The link's receiver. May sleep, except in a nowait batch.
 * Return: -EPROTO if no payload is unfinished or it lacks fewer than @size bytes. Otherwise the
 *         same as rds_link_filled().
 */
int rds_link_append(struct rds_link *link, const void *data, u32 size)
{
	u32 done, step;

	if (!link->rx.partial || size > rds_link_missing(link))
		return -EPROTO;
	for (done = 0; done < size; done += step) {
		void *to;

		step = size - done;
		to = rds_message_span(link->rx.partial, link->rx.filled + done, &step);
		memcpy(to, data + done, step);
	}
	return rds_link_filled(link, size);
}
EXPORT_SYMBOL_GPL(rds_link_append);

/**
 * rds_link_make_ack() - get the ack for a frame that is about to be sent
 * @link: the link
 *
 * The ack counts as sent from here on, so the caller must send it or fail the link. The peer's
 * channels deliver to the same sockets, so each announces an equal part of the room as its window.
 *
 * Context: A sender. Takes no lock.
 * Return: the ack. The base protocol uses only its sequence number.
 */
struct rds_ack rds_link_make_ack(struct rds_link *link)
{
	unsigned int channels = max(READ_ONCE(link->channel->peer->nr_up), 1U);
	struct rds_ack ack;

	rds_flag_test_and_clear(&link->shared.ack_due);
	ack.seq = atomic64_read(&link->rx.received);
	ack.replied = atomic64_read(&link->rx.replied);
	ack.window = max_t(u32, READ_ONCE(link->rx.room) / channels, RDS_MIN_WINDOW);
	WRITE_ONCE(link->tx.ack_sent, ack.seq);
	link->tx.replied_sent = ack.replied;
	WRITE_ONCE(link->tx.window_sent, ack.window);
	return ack;
}
EXPORT_SYMBOL_GPL(rds_link_make_ack);

/**
 * rds_link_end_batch() - finish a batch of receives
 * @link: the link
 *
 * Consecutive messages for one socket share one wake-up. This wakes the last socket of the batch
 * and drops the reference to it, so every batch must end with this call.
 *
 * Context: The link's receiver.
 */
void rds_link_end_batch(struct rds_link *link)
{
	rds_sock_end_delivery(&link->rx.delivery);
}
EXPORT_SYMBOL_GPL(rds_link_end_batch);
