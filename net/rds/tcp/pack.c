// SPDX-License-Identifier: GPL-2.0
/* What goes into the next batch, in either protocol. All of it runs under the link's
 * send lock, one small step at a time, so that a batch can end anywhere.
 */
#include "counters.h"
#include "tcp/link.h"

/* The most payload in one record. It matches the chunks of a message. */
#define RDS_TCP_RECORD_PAYLOAD	SZ_32K

static void rds_tcp_end_zerocopy(struct rds_parcel *parcel)
{
	net_zcopy_put(parcel->zerocopy);
	parcel->zerocopy = NULL;
}

static void rds_tcp_end_payload(struct rds_tcp_sender *sender)
{
	rds_tcp_end_zerocopy(&sender->parcel);
	rds_message_put(sender->payload);
	sender->payload = NULL;
	if (!sender->packing)
		return;
	sender->last_packed = sender->packing;
	sender->packing = 0;
	sender->nr_packed++;
	WRITE_ONCE(sender->message_end, sender->batch.position);
}

static void rds_tcp_pack_payload(struct rds_tcp_sender *sender)
{
	struct rds_message *payload = sender->payload;
	u32 len = sender->record_left;

	if (len && payload->nr_chunks) {
		struct bio_vec piece = rds_message_chunk(payload, sender->packed);

		len = min(len, piece.bv_len);
		piece.bv_len = len;
		rds_tcp_batch_lend(&sender->batch, piece, sender->parcel.zerocopy);
	} else {
		rds_tcp_batch_copy(&sender->batch, payload->bytes + sender->packed, len);
	}
	sender->record_left -= len;
	sender->packed += len;
	if (sender->packed == payload->header.len)
		rds_tcp_end_payload(sender);
}

/* Takes over the reference to @payload. Returns how much of it goes behind the head
 * that the caller now adds.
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
	struct rds_message *msg = sender->parcel.msg;

	sender->parcel.msg = NULL;
	sender->packing = sender->parcel.header.seq;
	WRITE_ONCE(sender->message_start, sender->batch.position);
	return rds_tcp_begin_payload(sender, msg, limit);
}

static bool rds_tcp_take_message(struct rds_tcp_link *link)
{
	link->sender.nr_operations = 0;
	return rds_link_backlog(&link->core) && !READ_ONCE(link->core.yielding) &&
	       !rds_tcp_stock_holds_messages(&link->stock) &&
	       rds_link_next(&link->core, U32_MAX, &link->sender.parcel);
}

/* The base protocol */

static void rds_tcp_pack_header(struct rds_tcp_sender *sender, const struct rds_header *header)
{
	struct rds_wire_base wire;

	rds_wire_put_stream(&wire, header);
	rds_tcp_batch_copy(&sender->batch, &wire, sizeof(wire));
}

/* A new generation makes stock forget which number it expects, so that it would take what
 * we resend after a break for new. An answer with the same number reminds it.
 */
static void rds_tcp_pack_generation(struct rds_tcp_sender *sender, struct rds_header *header,
				    u32 generation)
{
	struct rds_wire_base wire[2];

	rds_wire_put_stream(&wire[0], header);
	header->sport = RDS_PORT_PING;
	header->dport = RDS_PORT_PROBE;
	rds_wire_put_stream(&wire[1], header);
	rds_wire_put_generation(&wire[0], generation);
	rds_wire_put_generation(&wire[1], generation);
	rds_tcp_batch_copy(&sender->batch, wire, sizeof(wire));
}

static bool rds_tcp_pack_map(struct rds_tcp_link *link)
{
	struct rds_header header = { .flags = RDS_FLAG_MAP, .len = RDS_MAP_BYTES };

	if (!rds_link_lower(&link->core, RDS_UPDATE_CONGESTED))
		return false;
	rds_tcp_pack_header(&link->sender, &header);
	rds_tcp_batch_copy(&link->sender.batch, link->core.local_map, RDS_MAP_BYTES);
	return true;
}

static bool rds_tcp_pack_base(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;
	struct rds_header header;
	u32 generation;

	if (rds_tcp_pack_map(link))
		return true;
	if (!rds_tcp_ledger_take_probe(link, &header)) {
		if (!rds_tcp_take_message(link))
			return false;
		header = sender->parcel.header;
		/* Or two of us would go on confirming each other's answers. */
		sender->ledger.unproven |= !rds_header_answers_probe(&header);
		/* TCP's ack is too early to give pages back: the message may yet be resent. */
		if (rds_message_own(sender->parcel.msg)) {
			sender->batch.error = -ENOMEM;
			return false;
		}
		rds_tcp_end_zerocopy(&sender->parcel);
		rds_tcp_begin_message(sender, U32_MAX);
	}
	generation = READ_ONCE(link->stock.generation);
	if (generation && rds_header_is_probe_or_answer(&header))
		rds_tcp_pack_generation(sender, &header, generation);
	else
		rds_tcp_pack_header(sender, &header);
	return true;
}

/* The extended protocol. Each of these writes a head to @head, and returns its size. */

static u32 rds_tcp_put_more(struct rds_tcp_sender *sender, void *head)
{
	sender->record_left = min_t(u32, sender->payload->header.len - sender->packed,
				    RDS_TCP_RECORD_PAYLOAD);
	return rds_wire_put_more(head, sender->record_left);
}

static u32 rds_tcp_put_reply(struct rds_tcp_sender *sender, struct rds_message *reply, void *head)
{
	return rds_wire_put_reply(head, &reply->header,
				  rds_tcp_begin_payload(sender, reply, RDS_TCP_RECORD_PAYLOAD));
}

/* Returns how much of a WRITE's data goes behind the head that the caller now adds. */
static u32 rds_tcp_begin_written(struct rds_tcp_sender *sender)
{
	sender->record_left = min_t(size_t, iov_iter_count(&sender->parcel.data),
				    RDS_TCP_RECORD_PAYLOAD);
	return sender->record_left;
}

static void rds_tcp_pack_written(struct rds_tcp_sender *sender)
{
	u32 len = sender->record_left;
	void *to = rds_tcp_batch_reserve(&sender->batch, &len);

	if (!to)
		return;
	rds_parcel_copy_written(&sender->parcel, to, len);
	sender->record_left -= len;
}

static u32 rds_tcp_put_operation(struct rds_tcp_sender *sender, void *head)
{
	struct rds_parcel *parcel = &sender->parcel;

	return rds_wire_put_operation(head, &parcel->carried.ops[sender->nr_operations++],
				      parcel->written ? rds_tcp_begin_written(sender) : 0);
}

/* The last message of a stream's burst asks for the ack that ends the wait. */
static u32 rds_tcp_put_message(struct rds_tcp_link *link, void *head)
{
	struct rds_tcp_sender *sender = &link->sender;
	struct rds_header *header = &sender->parcel.header;

	if (sender->streaming && !rds_link_backlog(&link->core)) {
		header->flags |= RDS_FLAG_ACK_WANTED;
		sender->paced = header->seq;
	}
	return rds_wire_put_message(head, header,
				    rds_tcp_begin_message(sender, RDS_TCP_RECORD_PAYLOAD));
}

/* Returns 0 if there is nothing to send. */
static u32 rds_tcp_put_next(struct rds_tcp_link *link, void *head)
{
	struct rds_tcp_sender *sender = &link->sender;
	struct rds_message *reply;

	if (sender->payload)
		return rds_tcp_put_more(sender, head);
	if (sender->parcel.written)
		return rds_wire_put_more(head, rds_tcp_begin_written(sender));
	if (!sender->parcel.msg) {
		reply = rds_link_next_reply(&link->core);
		if (reply)
			return rds_tcp_put_reply(sender, reply, head);
		if (!rds_tcp_take_message(link))
			return 0;
	}
	if (sender->nr_operations < sender->parcel.carried.count)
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
	if (atomic_read(&core->ack_due) || rds_link_owes_ack(core)) {
		ack = rds_link_make_ack(core);
		size = rds_wire_put_ack(head, &ack);
	} else {
		size = rds_tcp_put_next(link, head);
	}
	rds_tcp_batch_copy(&link->sender.batch, head, size);
	return size;
}

void rds_tcp_pack_first(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;
	u8 opening[sizeof(struct rds_wire_base) + RDS_OPENING_MAX];
	struct rds_greeting greeting;
	struct rds_handshake join;
	u32 size;

	sender->batch.position = READ_ONCE(tcp_sk(link->sock->sk)->write_seq);
	/* A dial that was refused has greeted nobody, and so must leave no tombstone. */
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
	if (sender->parcel.written && sender->record_left) {
		rds_tcp_pack_written(sender);
		return true;
	}
	return link->core.extended ? rds_tcp_pack_extended(link) : rds_tcp_pack_base(link);
}

/* Fills the batch, which is empty, as far as there is anything to send. */
void rds_tcp_pack(struct rds_tcp_link *link)
{
	struct rds_tcp_sender *sender = &link->sender;

	lockdep_assert_held(&sender->lock);
	sender->nr_packed = 0;
	while (rds_tcp_batch_has_room(&sender->batch) && rds_tcp_pack_step(link))
		;
	if (sender->batch.size)
		rds_count(link->core.rn, send_frames);
	if (sender->nr_packed > 1)
		rds_count_add(link->core.rn, send_packed, sender->nr_packed);
	if (!link->core.extended)
		rds_tcp_ledger_mark(link);
}
