// SPDX-License-Identifier: GPL-2.0
/* What goes into the next frame, in either protocol. All of it runs under the
 * link's send lock.
 *
 * A message's transfer is queued before the frame that starts the message, and
 * the queue pair keeps that order. So a WRITE has landed by the time its message
 * arrives. A frame would overtake the data of a READ, whose owner may take the message
 * as leave to release the key, so the first frame behind a READ is always fenced.
 *
 * Packing puts several transfers ahead of one frame. A WRITE that has no frame between
 * itself and a READ is fenced too, since it may send from the READ's buffer.
 */
#include "counters.h"
#include "ib/link.h"
#include "memory/transfer.h"

/* What one more message can take of a frame, beside its payload. */
#define RDS_IB_HEADS_MAX	(RDS_RECORD_HEAD_MAX + RDS_MESSAGE_HEAD_MAX)

static bool rds_ib_needs_frame(const struct rds_parcel *parcel)
{
	return !parcel->msg->silent || parcel->msg->knock || parcel->carried.count;
}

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
	/* If its own message takes no frame, the next one that does must wait instead. */
	sender->fence = true;
	sender->last_read = sender->parcel.header.seq;
}

static bool rds_ib_take_message(struct rds_ib_link *link, u32 max_len)
{
	struct rds_ib_sender *sender = &link->sender;

	if (!rds_link_backlog(&link->core) || !rds_ib_sendq_has_room(&sender->queue) ||
	    !rds_link_next(&link->core, max_len, &sender->parcel))
		return false;

	sender->framed = 0;
	if (sender->parcel.transfer)
		rds_ib_begin_transfer(sender, sender->parcel.transfer);
	return true;
}

static void rds_ib_end_message(struct rds_ib_sender *sender)
{
	rds_message_put(sender->parcel.msg);
	sender->parcel.msg = NULL;
	sender->begun = false;
}

/* Queues transfers until there is a message ready to be framed, if it can. */
static bool rds_ib_message_is_ready(struct rds_ib_link *link, u32 max_len)
{
	struct rds_ib_sender *sender = &link->sender;

	while (sender->parcel.msg || rds_ib_take_message(link, max_len)) {
		while (sender->cursor.transfer) {
			if (!rds_ib_sendq_has_room(&sender->queue) ||
			    !rds_ib_sendq_can_start(&sender->queue, sender->cursor.transfer))
				return false;
			rds_ib_sendq_add_rdma(&sender->queue, sender->parcel.msg, &sender->cursor);
		}
		if (rds_ib_needs_frame(&sender->parcel))
			return true;
		rds_ib_end_message(sender);
	}
	return false;
}

/* Appends as much of the payload as fits, and returns how much that was. */
static u32 rds_ib_pack_payload(struct rds_ib_sender *sender, struct rds_ib_frame *frame)
{
	u32 len = rds_ib_frame_add_payload(frame, sender->parcel.msg, sender->framed);

	frame->fence |= sender->fence;
	sender->fence = false;
	sender->begun = true;
	sender->framed += len;
	if (sender->framed == sender->parcel.header.len) {
		sender->last_framed = sender->parcel.header.seq;
		rds_ib_end_message(sender);
	}
	return len;
}

/* The base protocol */

/* A map may overtake messages, but not split one. */
static bool rds_ib_pack_map(struct rds_ib_link *link, struct rds_ib_frame *frame,
			    struct rds_header *header)
{
	struct rds_ib_sender *sender = &link->sender;
	const u8 *map = (const u8 *)link->core.local_map;

	if (!sender->map_left && !sender->begun && rds_flag_lower(&link->core.map_due))
		sender->map_left = RDS_MAP_BYTES;
	if (!sender->map_left)
		return false;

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
	*header = link->sender.parcel.header;
	rds_ib_pack_payload(&link->sender, frame);
	return true;
}

/* A base peer never acknowledges unasked, and only a message can ask. This poses
 * as the last one sent again, so the peer discards it and still answers.
 */
static bool rds_ib_pack_reminder(struct rds_ib_sender *sender, struct rds_header *header)
{
	if (!sender->reminder_due)
		return false;
	sender->reminder_due = false;
	*header = (struct rds_header) {
		.seq = sender->last_framed,
		.dport = RDS_PORT_PROBE,
		.flags = RDS_FLAG_RESENT | RDS_FLAG_ACK_WANTED,
	};
	return true;
}

static bool rds_ib_pack_bare_ack(struct rds_ib_link *link)
{
	if (!atomic_read(&link->core.ack_due) && !rds_ib_sendq_needs_witness(&link->sender.queue))
		return false;
	rds_count(link->core.rn, ib_ack_sent);
	return true;
}

static bool rds_ib_pack_base(struct rds_ib_link *link, struct rds_ib_frame *frame)
{
	struct rds_wire_base *wire = rds_ib_frame_stage(frame, sizeof(*wire));
	struct rds_header header = {};

	if (!rds_ib_pack_map(link, frame, &header) &&
	    !rds_ib_pack_fragment(link, frame, &header) &&
	    !rds_ib_pack_reminder(&link->sender, &header) &&
	    !rds_ib_pack_bare_ack(link))
		return false;
	rds_wire_put_base(wire, &header, rds_link_take_ack(&link->core));
	return true;
}

/* The extended protocol */

static void rds_ib_pack_news(struct rds_ib_link *link, struct rds_ib_frame *frame)
{
	struct rds_ib_sender *sender = &link->sender;

	if (sender->greeting_due)
		rds_wire_put_greeting(rds_ib_frame_stage(frame, RDS_GREETING_SIZE),
				      &sender->greeting);
	sender->greeting_due = false;

	if (rds_flag_lower(&link->core.map_due))
		rds_ib_frame_stage(frame, rds_wire_put_congestion(rds_ib_frame_end(frame),
								  link->core.local_map));
	rds_ib_frame_stage(frame, rds_link_inquire(&link->core, rds_ib_frame_end(frame)));
	if (rds_flag_lower(&link->core.goodbye_due))
		rds_wire_put_goodbye(rds_ib_frame_stage(frame, RDS_GOODBYE_SIZE));
}

/* No transfer is answered here, so a reply has one word at most. */
static void rds_ib_pack_replies(struct rds_ib_link *link, struct rds_ib_frame *frame)
{
	struct rds_message *reply;

	while (!link->sender.begun && rds_ib_frame_room(frame) >= RDS_REPLY_HEAD + sizeof(u64) &&
	       (reply = rds_link_next_reply(&link->core))) {
		rds_wire_put_reply(rds_ib_frame_stage(frame, RDS_REPLY_HEAD), &reply->header,
				   reply->header.len);
		rds_ib_frame_add_payload(frame, reply, 0);
		rds_message_put(reply);
	}
}

static void rds_ib_pack_record(struct rds_ib_sender *sender, struct rds_ib_frame *frame)
{
	const struct rds_parcel *parcel = &sender->parcel;
	void *head;

	if (sender->begun) {
		head = rds_ib_frame_stage(frame, sizeof(struct rds_wire_record));
		rds_wire_put_more(head, rds_ib_pack_payload(sender, frame));
		return;
	}
	if (parcel->carried.count)
		rds_ib_frame_stage(frame, rds_wire_put_operation(rds_ib_frame_end(frame),
								 parcel->carried.ops, 0));
	head = rds_ib_frame_stage(frame, rds_wire_message_head(&parcel->header));
	rds_wire_put_message(head, &parcel->header, rds_ib_pack_payload(sender, frame));
}

/* Only a frame's first message is split. Any other waits for the next frame
 * rather than leave a sliver of itself for it.
 */
static void rds_ib_pack_messages(struct rds_ib_link *link, struct rds_ib_frame *frame)
{
	unsigned int count = 0;
	u32 room;

	while ((room = rds_ib_frame_room(frame)) > RDS_IB_HEADS_MAX &&
	       rds_ib_message_is_ready(link, count ? room - RDS_IB_HEADS_MAX : U32_MAX)) {
		rds_ib_pack_record(&link->sender, frame);
		count++;
	}
	if (count > 1)
		rds_count_add(link->core.rn, send_packed, count);
}

static bool rds_ib_pack_extended(struct rds_ib_link *link, struct rds_ib_frame *frame)
{
	struct rds_wire_frame *head = rds_ib_frame_stage(frame, sizeof(*head));

	rds_ib_pack_news(link, frame);
	rds_ib_pack_replies(link, frame);
	rds_ib_pack_messages(link, frame);
	if (frame->size == sizeof(*head) && !rds_ib_pack_bare_ack(link))
		return false;
	head->ack = cpu_to_be64(rds_link_take_ack(&link->core));
	return true;
}

static bool rds_ib_has_urgent_work(const struct rds_ib_link *link)
{
	const struct rds_ib_sender *sender = &link->sender;

	return sender->parcel.msg || sender->greeting_due || sender->map_left ||
	       sender->reminder_due || atomic_read(&link->core.map_due) ||
	       atomic_read(&link->core.ack_due) || atomic_read(&link->core.goodbye_due) ||
	       rds_link_has_replies(&link->core);
}

/* With @hold, messages are no reason for a frame until they would fill it. */
bool rds_ib_has_work(const struct rds_ib_link *link, bool hold)
{
	return rds_link_backlog(&link->core) >= (hold ? link->sender.frame_limit : 1) ||
	       rds_ib_has_urgent_work(link);
}

/* Queues one frame, if there is room and anything to put in it. */
bool rds_ib_pack(struct rds_ib_link *link)
{
	struct rds_ib_sender *sender = &link->sender;
	struct rds_ib_frame frame;
	bool packed;

	lockdep_assert_held(&sender->lock);
	if (!rds_ib_sendq_open_frame(&sender->queue, &frame, sender->frame_limit))
		return false;

	packed = link->core.extended ? rds_ib_pack_extended(link, &frame) :
				       rds_ib_pack_base(link, &frame);
	if (!packed)
		return false;
	rds_ib_sendq_add_frame(&sender->queue, &frame);
	sender->last_queued = sender->last_framed;
	return true;
}
