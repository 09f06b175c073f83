// SPDX-License-Identifier: GPL-2.0
/* Filling the next frame, in either protocol. Everything here runs under the link's send lock.
 *
 * A base frame holds one thing: a fragment of a message or of the congestion map, a request for an
 * ack, or a bare ack. An extended frame holds an ack and then as many records as fit: first the
 * greeting and updates, and then replies and messages.
 *
 * A message's posted transfer is queued before the frame that starts the message, and the queue
 * pair keeps that order. So a WRITE has landed by the time its message arrives. A READ needs a
 * fence in two cases:
 *
 * - A frame could overtake the READ's data, and the other end may release the key when it gets the
 *   message. So the first frame with a message behind a READ is always fenced.
 * - A WRITE may send from the READ's buffer. So a WRITE is fenced if no such frame lies between it
 *   and an earlier READ.
 *
 * On an extended link several READs can be queued ahead of one fenced frame, and then they overlap.
 * On a base link each message has its own frame, so READs that have messages run one at a time.
 */
#include <linux/skbuff.h>

#include "ib/link.h"

/* The most that one more message can need of a frame, apart from its payload. */
#define RDS_IB_HEADS_MAX	(RDS_RECORD_HEAD_MAX + RDS_MESSAGE_HEAD_MAX)

static void rds_ib_begin_transfer(struct rds_ib_sender *sender,
				  const struct rds_transfer *transfer)
{
	bool write = rds_transfer_writes(transfer);

	sender->cursor = (struct rds_ib_cursor) {
		.transfer = transfer,
		.remote_addr = transfer->op.addr,
		.fence = write && sender->last_read > sender->last_queued,
	};
	if (write)
		return;
	/* A silent base message has no frame, so its fence passes to the next message's frame. */
	sender->fence = true;
	sender->last_read = sender->out.header.seq;
}

/* Takes the channel's next message, if there is room to send it and it is within @max_len. */
static bool rds_ib_take_message(struct rds_ib_link *link, u32 max_len)
{
	struct rds_ib_sender *sender = &link->sender;

	if (!rds_link_backlog(&link->core) || !rds_ib_sendq_has_room(&sender->queue) ||
	    !rds_ib_credit_allows_message(link))
		return false;
	if (!rds_link_next(&link->core, max_len, &sender->out))
		return false;

	rds_ib_credit_start_message(link, &sender->out.header);
	sender->framed = 0;
	sender->nr_operations = 0;
	if (sender->out.transfer)
		rds_ib_begin_transfer(sender, sender->out.transfer);
	return true;
}

static void rds_ib_end_message(struct rds_ib_sender *sender)
{
	/* The message keeps its zero-copy buffer until the ack, or until the link is closed. */
	net_zcopy_put(sender->out.zerocopy);
	sender->out.zerocopy = NULL;
	rds_message_put(sender->out.msg);
	sender->out.msg = NULL;
	sender->begun = false;
}

/* Makes sure that there is a current message, and queues its transfer. Returns true if the message
 * can go into a frame, and false if there is none or its transfer has to wait.
 */
static bool rds_ib_message_is_ready(struct rds_ib_link *link, u32 max_len)
{
	struct rds_ib_sender *sender = &link->sender;

	while (sender->out.msg || rds_ib_take_message(link, max_len)) {
		while (sender->cursor.transfer) {
			if (!rds_ib_sendq_has_room(&sender->queue) ||
			    !rds_ib_sendq_can_start(&sender->queue, sender->cursor.transfer))
				return false;
			rds_ib_sendq_add_rdma(&sender->queue, sender->out.msg, &sender->cursor);
		}

		/* The base protocol sends no frame for a silent message. The extended protocol
		 * does, so that after a broken link the greeting shows whether the transfer has
		 * run.
		 */
		if (link->core.extended || !sender->out.msg->silent)
			return true;
		rds_ib_end_message(sender);
	}
	return false;
}

/* Appends as much of the payload as fits, and returns how much that was. */
static u32 rds_ib_pack_payload(struct rds_ib_sender *sender, struct rds_ib_frame *frame)
{
	u32 len = rds_ib_frame_add_payload(frame, sender->out.msg, sender->framed);

	frame->fence |= sender->fence;
	sender->fence = false;
	sender->begun = true;
	sender->framed += len;
	if (sender->framed == sender->out.header.len) {
		sender->last_framed = sender->out.header.seq;
		rds_ib_end_message(sender);
	}
	return len;
}

/* The base protocol */

/* Packs a fragment of the congestion map, if one is due. The map goes ahead of queued messages, but
 * not between the fragments of one.
 */
static bool rds_ib_pack_map(struct rds_ib_link *link, struct rds_ib_frame *frame,
			    struct rds_header *header)
{
	struct rds_ib_sender *sender = &link->sender;
	const u8 *map = (const u8 *)link->core.local_map;

	if (!sender->map_left) {
		if (sender->begun)
			return false;
		if (!rds_link_take_update(&link->core, RDS_UPDATE_CONGESTED))
			return false;
		sender->map_left = RDS_MAP_BYTES;
	}

	*header = (struct rds_header) { .flags = RDS_FLAG_MAP, .len = RDS_MAP_BYTES };
	memcpy(rds_ib_frame_stage(frame, RDS_BASE_FRAGMENT),
	       map + RDS_MAP_BYTES - sender->map_left, RDS_BASE_FRAGMENT);
	sender->map_left -= RDS_BASE_FRAGMENT;
	return true;
}

static bool rds_ib_pack_fragment(struct rds_ib_link *link, struct rds_ib_frame *frame,
				 struct rds_header *header)
{
	if (!rds_ib_message_is_ready(link, U32_MAX))
		return false;
	*header = link->sender.out.header;
	rds_ib_pack_payload(&link->sender, frame);
	return true;
}

/* A stock peer acknowledges only when asked, and only a message can ask. So we send an empty
 * message that looks like a retransmission of the last one. The peer discards it as a duplicate,
 * but still sends the ack.
 */
static bool rds_ib_pack_ack_request(struct rds_ib_sender *sender, struct rds_header *header)
{
	if (!sender->ack_request_due)
		return false;
	sender->ack_request_due = false;
	*header = (struct rds_header) {
		.seq = sender->last_framed,
		.dport = RDS_PORT_CTL_PING,
		.flags = RDS_FLAG_RESENT | RDS_FLAG_ACK_WANTED,
	};
	return true;
}

/* A stock sender whose buffer is half full asks for an ack with every message. So a base link has
 * only one bare ack in flight, and the next one answers all the requests that came meanwhile.
 */
static bool rds_ib_ack_is_due(const struct rds_ib_link *link)
{
	return rds_link_ack_is_due(&link->core) && !link->sender.ack_in_flight;
}

/* Decides whether a frame with nothing but an ack should go, and counts it if so. It goes if an ack
 * is due, or if a READ needs a later request to complete it.
 */
static bool rds_ib_pack_bare_ack(struct rds_ib_link *link)
{
	if (!rds_ib_ack_is_due(link) && !rds_ib_sendq_defers_signal(&link->sender.queue))
		return false;
	rds_link_count(&link->core, ib_ack_sent);
	return true;
}

static bool rds_ib_pack_base(struct rds_ib_link *link, struct rds_ib_frame *frame)
{
	struct rds_wire_base *wire = rds_ib_frame_stage(frame, sizeof(*wire));
	struct rds_header header = {};

	frame->must_fill = true;
	if (rds_ib_pack_map(link, frame, &header))
		goto put_header;
	if (rds_ib_pack_fragment(link, frame, &header))
		goto put_header;
	if (rds_ib_pack_ack_request(&link->sender, &header))
		goto put_header;

	if (!rds_ib_pack_bare_ack(link))
		return false;
	frame->signal = true;
	link->sender.ack_in_flight = true;
put_header:
	rds_wire_put_base(wire, &header, rds_link_make_ack(&link->core).seq);
	return true;
}

/* The extended protocol */

static void rds_ib_pack_updates(struct rds_ib_link *link, struct rds_ib_frame *frame)
{
	struct rds_ib_sender *sender = &link->sender;
	u32 len;

	if (sender->greeting_due) {
		len = rds_wire_put_greeting(rds_ib_frame_end(frame), &sender->greeting);
		rds_ib_frame_stage(frame, len);
	}
	sender->greeting_due = false;

	while (rds_link_has_updates(&link->core) &&
	       rds_ib_frame_room(frame) >= RDS_CONGESTION_MAX) {
		len = rds_link_put_update(&link->core, rds_ib_frame_end(frame));
		rds_ib_frame_stage(frame, len);
	}
}

/* Packs one record of a reply, if a reply is due. Replies go ahead of queued messages, but never
 * between the records of a message and of its operations.
 */
static bool rds_ib_pack_reply(struct rds_ib_link *link, struct rds_ib_frame *frame)
{
	struct rds_ib_sender *sender = &link->sender;
	bool first = !sender->reply;
	void *head;
	u32 len;

	if (first && !sender->begun && !(sender->out.msg && sender->nr_operations)) {
		sender->reply = rds_link_next_reply(&link->core);
		sender->reply_framed = 0;
	}
	if (!sender->reply)
		return false;

	head = rds_ib_frame_stage(frame, first ? RDS_REPLY_HEAD : RDS_RECORD_SIZE(0));
	len = rds_ib_frame_add_payload(frame, sender->reply, sender->reply_framed);
	if (first)
		rds_wire_put_reply(head, &sender->reply->header, len);
	else
		rds_wire_put_more(head, len);

	sender->reply_framed += len;
	if (sender->reply_framed == sender->reply->header.len) {
		rds_message_put(sender->reply);
		sender->reply = NULL;
	}
	return true;
}

/* Packs one record of the operations that the current message carries, if any is left. */
static bool rds_ib_pack_operation(struct rds_ib_sender *sender, struct rds_ib_frame *frame)
{
	struct rds_outgoing *out = &sender->out;
	u32 head, len = 0;

	if (out->written)
		len = min_t(size_t, iov_iter_count(&out->data),
			    rds_ib_frame_room(frame) - RDS_RECORD_HEAD_MAX);
	if (out->written && sender->nr_operations)
		head = rds_wire_put_more(rds_ib_frame_end(frame), len);
	else if (sender->nr_operations < out->carried.count)
		head = rds_wire_put_operation(rds_ib_frame_end(frame),
					      &out->carried.ops[sender->nr_operations++], len);
	else
		return false;

	rds_ib_frame_stage(frame, head);
	if (len)
		rds_outgoing_copy_written(out, rds_ib_frame_stage(frame, len), len);
	return true;
}

/* Packs one record of the current message. The record's head is written last, when the size of its
 * payload is known.
 */
static void rds_ib_pack_message(struct rds_ib_sender *sender, struct rds_ib_frame *frame)
{
	const struct rds_outgoing *out = &sender->out;
	void *head;
	u32 len;

	if (sender->begun) {
		head = rds_ib_frame_stage(frame, RDS_RECORD_SIZE(0));
		len = rds_ib_pack_payload(sender, frame);
		rds_wire_put_more(head, len);
	} else {
		head = rds_ib_frame_stage(frame, rds_wire_message_head(&out->header));
		len = rds_ib_pack_payload(sender, frame);
		rds_wire_put_message(head, &out->header, len);
	}
}

/* Packs replies and messages until the frame is full or nothing is left.
 *
 * A message may be split across frames only if it is the frame's first, or starts in its first
 * quarter. That lets the end of one large message share a frame with the start of the next. Later
 * in the frame, a message that does not fit waits for the next frame.
 */
static void rds_ib_pack_records(struct rds_ib_link *link, struct rds_ib_frame *frame)
{
	unsigned int count = 0;
	u32 room;

	while ((room = rds_ib_frame_room(frame)) > RDS_IB_HEADS_MAX) {
		bool may_split = !count || frame->size < frame->max_size / 4;

		if (rds_ib_pack_reply(link, frame))
			continue;
		if (!rds_ib_message_is_ready(link, may_split ? U32_MAX : room - RDS_IB_HEADS_MAX))
			break;
		if (rds_ib_pack_operation(&link->sender, frame))
			continue;
		rds_ib_pack_message(&link->sender, frame);
		count++;
	}
	if (count > 1)
		rds_link_count_add(&link->core, send_packed, count);
}

static bool rds_ib_pack_extended(struct rds_ib_link *link, struct rds_ib_frame *frame)
{
	struct rds_wire_ack *head = rds_ib_frame_stage(frame, sizeof(*head));
	struct rds_ack ack;

	rds_ib_pack_updates(link, frame);
	rds_ib_pack_records(link, frame);
	/* A frame without records is a bare ack. */
	if (frame->size == sizeof(*head) && !rds_ib_pack_bare_ack(link))
		return false;
	ack = rds_link_make_ack(&link->core);
	rds_wire_fill_ack(head, &ack);
	return true;
}

/* Tests for anything that must not be held back for batching. */
static bool rds_ib_has_urgent_work(const struct rds_ib_link *link)
{
	const struct rds_ib_sender *sender = &link->sender;

	return sender->out.msg || sender->reply || sender->greeting_due || sender->map_left ||
	       sender->ack_request_due || rds_link_has_updates(&link->core) ||
	       rds_ib_ack_is_due(link) || rds_link_has_replies(&link->core);
}

/* Tests whether a frame is due. With @hold, queued messages count only if they would fill one. */
bool rds_ib_has_work(const struct rds_ib_link *link, bool hold)
{
	return rds_link_backlog(&link->core) >= (hold ? link->sender.frame_limit : 1) ||
	       rds_ib_has_urgent_work(link);
}

/* Queues one frame. Returns false if there is no room, or nothing to put in a frame. Transfers may
 * have been queued even then, so the caller must still flush the send queue.
 */
bool rds_ib_pack(struct rds_ib_link *link)
{
	struct rds_ib_sender *sender = &link->sender;
	struct rds_ib_frame frame;
	bool packed;

	lockdep_assert_held(&sender->lock);
	if (!rds_ib_sendq_open_frame(&sender->queue, &frame, sender->frame_limit))
		return false;

	if (link->core.extended)
		packed = rds_ib_pack_extended(link, &frame);
	else
		packed = rds_ib_pack_base(link, &frame);
	if (!packed)
		return false;
	rds_ib_sendq_add_frame(&sender->queue, &frame);
	rds_ib_credit_use(&sender->credit);
	sender->last_queued = sender->last_framed;
	return true;
}
