// SPDX-License-Identifier: GPL-2.0
/* Choosing what goes into the next batch, in either protocol.
 *
 * A stream is a series of heads, each of which may be followed by payload. A head is a base header,
 * or the part of a record that comes before its payload. Each step of packing adds one head, or one
 * piece of payload. struct rds_tcp_sender remembers where packing stopped, so a batch can end after
 * any step, even in the middle of a message.
 *
 * When the next head is due, the first of these that is waiting goes:
 *
 *   base protocol       the congestion map; a control ping; the next message, whole
 *   extended protocol   an update, such as a map; an ack; the rest of an unfinished WRITE, message
 *                       or reply; a new reply; the next message, behind its operations
 *
 * The extended protocol cuts a long payload into several records, so that updates and acks need not
 * wait for its end.
 *
 * All of this runs under the link's send lock.
 */
#include "tcp/link.h"

/* The most payload in one record. It is the size of a message's largest chunk. */
#define RDS_TCP_RECORD_PAYLOAD	SZ_32K

static void rds_tcp_end_zerocopy(struct rds_outgoing *out)
{
	net_zcopy_put(out->zerocopy);
	out->zerocopy = NULL;
}

static void rds_tcp_end_payload(struct rds_tcp_sender *sender)
{
	rds_tcp_end_zerocopy(&sender->out);
	rds_message_put(sender->payload);
	sender->payload = NULL;
	/* A reply does not count as a message. */
	if (!sender->packing_seq)
		return;
	sender->last_packed_seq = sender->packing_seq;
	sender->packing_seq = 0;
	sender->nr_packed++;
	WRITE_ONCE(sender->message_end, sender->batch.position);
}

/* Pack the next piece of the payload: a chunk by reference, or inline bytes by copying them. */
static void rds_tcp_pack_payload(struct rds_tcp_sender *sender)
{
	struct rds_message *payload = sender->payload;
	u32 len = sender->record_left;

	if (len && payload->nr_chunks) {
		struct bio_vec piece = rds_message_chunk(payload, sender->packed);

		len = min(len, piece.bv_len);
		piece.bv_len = len;
		rds_tcp_batch_add_page(&sender->batch, piece, sender->out.zerocopy);
	} else {
		rds_tcp_batch_copy(&sender->batch, payload->bytes + sender->packed, len);
	}
	sender->record_left -= len;
	sender->packed += len;
	if (sender->packed == payload->header.len)
		rds_tcp_end_payload(sender);
}

/* Make @payload the one being packed, and take over the caller's reference to it. Returns how many
 * of its bytes, at most @limit, will follow the head that the caller packs next.
 */
static u32 rds_tcp_begin_payload(struct rds_tcp_sender *sender, struct rds_message *payload,
				 u32 limit)
{
	sender->payload = payload;
	sender->packed = 0;
	sender->record_left = min(payload->header.len, limit);
	return sender->record_left;
}

static u32 rds_tcp_begin_message(struct rds_tcp_sender *sender, u32 limit)
{
	struct rds_message *msg = sender->out.msg;

	sender->out.msg = NULL;
	sender->packing_seq = sender->out.header.seq;
	WRITE_ONCE(sender->message_start, sender->batch.position);
	return rds_tcp_begin_payload(sender, msg, limit);
}

/* Take the next message from the core into @link->sender.out, if there is one that may go now. */
static bool rds_tcp_take_message(struct rds_tcp_link *link)
{
	link->sender.nr_operations = 0;
	if (!rds_link_backlog(&link->core) || rds_link_is_draining(&link->core) ||
	    rds_tcp_stock_holds_messages(&link->stock))
		return false;
	return rds_link_next(&link->core, U32_MAX, &link->sender.out);
}

/* The base protocol */

static void rds_tcp_pack_header(struct rds_tcp_sender *sender, const struct rds_header *header)
{
	struct rds_wire_base wire;

	rds_wire_put_stream(&wire, header);
	rds_tcp_batch_copy(&sender->batch, &wire, sizeof(wire));
}

/* Pack a control ping or pong that carries our generation, and then a control pong with the same
 * sequence number. A new generation makes stock forget which sequence number it expects, so it
 * would deliver again whatever we resend after a break. The second frame sets that number anew.
 */
static void rds_tcp_pack_generation(struct rds_tcp_sender *sender, struct rds_header *header,
				    u32 generation)
{
	struct rds_wire_base wire[2];

	rds_wire_put_stream(&wire[0], header);
	header->sport = RDS_PORT_PING;
	header->dport = RDS_PORT_CTL_PING;
	rds_wire_put_stream(&wire[1], header);
	rds_wire_put_generation(&wire[0], generation);
	rds_wire_put_generation(&wire[1], generation);
	rds_tcp_batch_copy(&sender->batch, wire, sizeof(wire));
}

static bool rds_tcp_pack_map(struct rds_tcp_link *link)
{
	struct rds_header header = { .flags = RDS_FLAG_MAP, .len = RDS_MAP_BYTES };

	if (!rds_link_take_update(&link->core, RDS_UPDATE_CONGESTED))
		return false;
	rds_tcp_pack_header(&link->sender, &header);
	rds_tcp_batch_copy(&link->sender.batch, link->core.local_map, RDS_MAP_BYTES);
	return true;
}

/* Pack the next head of the base protocol. Returns false if nothing was packed. */
static bool rds_tcp_pack_base(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;
	struct rds_header header;
	u32 generation;

	if (rds_tcp_pack_map(link))
		return true;
	if (!rds_tcp_confirm_take_ctl_ping(link, &header)) {
		if (!rds_tcp_take_message(link))
			return false;
		header = sender->out.header;
		/* If pongs had to be confirmed, two of our hosts would ping each other for ever. */
		sender->confirm.unconfirmed |= !rds_header_is_ctl_pong(&header);
		/* The application gets its pages back at TCP's ack, but the message may have to be
		 * resent after that. So a zero-copy message is sent from a copy.
		 */
		if (rds_message_copy_user_pages(sender->out.msg)) {
			sender->batch.error = -ENOMEM;
			return false;
		}
		rds_tcp_end_zerocopy(&sender->out);
		rds_tcp_begin_message(sender, U32_MAX);
	}
	generation = READ_ONCE(link->stock.generation);
	if (generation && rds_header_is_ctl(&header))
		rds_tcp_pack_generation(sender, &header, generation);
	else
		rds_tcp_pack_header(sender, &header);
	return true;
}

/* The extended protocol. Each rds_tcp_put_*() writes a head to @head, and returns its size. */

static u32 rds_tcp_put_more(struct rds_tcp_sender *sender, void *head)
{
	sender->record_left = min_t(u32, sender->payload->header.len - sender->packed,
				    RDS_TCP_RECORD_PAYLOAD);
	return rds_wire_put_more(head, sender->record_left);
}

static u32 rds_tcp_put_reply(struct rds_tcp_sender *sender, struct rds_message *reply, void *head)
{
	u32 len = rds_tcp_begin_payload(sender, reply, RDS_TCP_RECORD_PAYLOAD);

	return rds_wire_put_reply(head, &reply->header, len);
}

/* Returns how many bytes of a WRITE's data will follow the head that the caller packs next. */
static u32 rds_tcp_begin_write_data(struct rds_tcp_sender *sender)
{
	sender->record_left = min_t(size_t, iov_iter_count(&sender->out.data),
				    RDS_TCP_RECORD_PAYLOAD);
	return sender->record_left;
}

static void rds_tcp_pack_write_data(struct rds_tcp_sender *sender)
{
	u32 len = sender->record_left;
	void *to = rds_tcp_batch_reserve(&sender->batch, &len);

	if (!to)
		return;
	rds_outgoing_copy_written(&sender->out, to, len);
	sender->record_left -= len;
}

static u32 rds_tcp_put_operation(struct rds_tcp_sender *sender, void *head)
{
	const struct rds_operation *op = &sender->out.carried.ops[sender->nr_operations++];
	u32 len = 0;

	if (sender->out.written)
		len = rds_tcp_begin_write_data(sender);
	return rds_wire_put_operation(head, op, len);
}

static u32 rds_tcp_put_message(struct rds_tcp_link *link, void *head)
{
	struct rds_tcp_sender *sender = &link->sender;
	struct rds_header *header = &sender->out.header;
	u32 len;

	/* The last message of a burst asks for the ack that will release the next burst. */
	if (sender->streaming && !rds_link_backlog(&link->core)) {
		header->flags |= RDS_FLAG_ACK_WANTED;
		sender->paced_seq = header->seq;
	}
	len = rds_tcp_begin_message(sender, RDS_TCP_RECORD_PAYLOAD);
	return rds_wire_put_message(head, header, len);
}

/* Returns 0 if there is nothing to send. */
static u32 rds_tcp_put_next(struct rds_tcp_link *link, void *head)
{
	struct rds_tcp_sender *sender = &link->sender;
	struct rds_message *reply;

	if (sender->payload)
		return rds_tcp_put_more(sender, head);
	if (sender->out.written)
		return rds_wire_put_more(head, rds_tcp_begin_write_data(sender));
	if (!sender->out.msg) {
		reply = rds_link_next_reply(&link->core);
		if (reply)
			return rds_tcp_put_reply(sender, reply, head);
		if (!rds_tcp_take_message(link))
			return 0;
	}
	if (sender->nr_operations < sender->out.carried.count)
		return rds_tcp_put_operation(sender, head);
	return rds_tcp_put_message(link, head);
}

static void rds_tcp_pack_update(struct rds_tcp_link *link)
{
	struct rds_tcp_batch *batch = &link->sender.batch;
	void *record = kvmalloc(RDS_CONGESTION_MAX, GFP_KERNEL);

	if (!record) {
		batch->error = -ENOMEM;
		return;
	}
	rds_tcp_batch_copy(batch, record, rds_link_put_update(&link->core, record));
	kvfree(record);
}

/* Pack the next update or head of the extended protocol. Returns false if there is none. */
static bool rds_tcp_pack_extended(struct rds_tcp_link *link)
{
	struct rds_link *core = &link->core;
	u8 head[RDS_RECORD_HEAD_MAX];
	struct rds_ack ack;
	u32 size;

	if (rds_link_has_updates(core)) {
		rds_tcp_pack_update(link);
		return true;
	}
	if (rds_link_ack_is_due(core) || rds_link_owes_ack(core)) {
		ack = rds_link_make_ack(core);
		size = rds_wire_put_ack(head, &ack);
	} else {
		size = rds_tcp_put_next(link, head);
	}
	rds_tcp_batch_copy(&link->sender.batch, head, size);
	return size;
}

/* Pack the link's first frame: an opening, or in the base protocol the congestion map. */
void rds_tcp_pack_first(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;
	u8 opening[sizeof(struct rds_wire_base) + RDS_OPENING_MAX];
	struct rds_greeting greeting;
	struct rds_handshake join;
	u32 size;

	sender->batch.position = READ_ONCE(tcp_sk(link->sock->sk)->write_seq);
	/* A peer that has been greeted leaves a tombstone. Do not greet after a refused dial. */
	if (inet_sk_state_load(link->sock->sk) == TCP_CLOSE)
		return;
	if (!link->core.extended) {
		rds_tcp_pack_map(link);
		return;
	}
	rds_link_greeting(&link->core, &greeting);
	rds_link_handshake(&link->core, &join);
	size = rds_wire_put_opening(opening, link->core.joins && link->dialed ? &join : NULL,
				    &greeting);
	rds_tcp_batch_copy(&sender->batch, opening, size);
}

static bool rds_tcp_pack_step(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;

	if (sender->payload && (sender->record_left || !sender->payload->header.len)) {
		rds_tcp_pack_payload(sender);
		return true;
	}
	if (sender->out.written && sender->record_left) {
		rds_tcp_pack_write_data(sender);
		return true;
	}
	if (link->core.extended)
		return rds_tcp_pack_extended(link);
	return rds_tcp_pack_base(link);
}

/* Fill the batch, which must be empty, until it is full or nothing is left to send. */
void rds_tcp_pack(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;

	lockdep_assert_held(&sender->lock);
	sender->nr_packed = 0;
	while (rds_tcp_batch_has_room(&sender->batch)) {
		if (!rds_tcp_pack_step(link))
			break;
	}
	if (sender->batch.size)
		rds_link_count(&link->core, send_frames);
	if (sender->nr_packed > 1)
		rds_link_count_add(&link->core, send_packed, sender->nr_packed);
	if (!link->core.extended)
		rds_tcp_confirm_mark(link);
}
