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
#include <linux/skbuff.h>

#include "counters.h"
#include "ib/link.h"
#include "memory/transfer.h"

/* What one more message can take of a frame, beside its payload. */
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
	/* If its own message takes no frame, the next one that does must wait instead. */
	sender->fence = true;
	sender->last_read = sender->parcel.header.seq;
}

static bool rds_ib_take_message(struct rds_ib_link *link, u32 max_len)
{
	struct rds_ib_sender *sender = &link->sender;

	if (!rds_link_backlog(&link->core) || !rds_ib_sendq_has_room(&sender->queue) ||
	    !rds_ib_credit_allows_message(link) ||
	    !rds_link_next(&link->core, max_len, &sender->parcel))
		return false;

	rds_ib_credit_start_message(link, &sender->parcel.header);
	sender->framed = 0;
	sender->nr_operations = 0;
	if (sender->parcel.transfer)
		rds_ib_begin_transfer(sender, sender->parcel.transfer);
	return true;
}

static void rds_ib_end_message(struct rds_ib_sender *sender)
{
	/* The message itself keeps its pages lent until the ack, or until the link is closed. */
	net_zcopy_put(sender->parcel.zerocopy);
	sender->parcel.zerocopy = NULL;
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
		/* After a break, a silent message tells whether its transfer has run. */
		if (link->core.extended || !sender->parcel.msg->silent)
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

	if (!sender->map_left && !sender->begun &&
	    rds_link_lower(&link->core, RDS_UPDATE_CONGESTED))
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

	frame->must_fill = true;
	if (!rds_ib_pack_map(link, frame, &header) &&
	    !rds_ib_pack_fragment(link, frame, &header) &&
	    !rds_ib_pack_reminder(&link->sender, &header) &&
	    !rds_ib_pack_bare_ack(link))
		return false;
	rds_wire_put_base(wire, &header, rds_link_make_ack(&link->core).seq);
	return true;
}

/* The extended protocol */

static void rds_ib_pack_updates(struct rds_ib_link *link, struct rds_ib_frame *frame)
{
	struct rds_ib_sender *sender = &link->sender;

	if (sender->greeting_due)
		rds_ib_frame_stage(frame, rds_wire_put_greeting(rds_ib_frame_end(frame),
								&sender->greeting));
	sender->greeting_due = false;

	while (rds_link_has_updates(&link->core) && rds_ib_frame_room(frame) >= RDS_CONGESTION_MAX)
		rds_ib_frame_stage(frame,
				   rds_link_put_update(&link->core, rds_ib_frame_end(frame)));
}

/* Adds one record of a reply, if there is one. It passes messages, but does not split one. */
static bool rds_ib_pack_reply(struct rds_ib_link *link, struct rds_ib_frame *frame)
{
	struct rds_ib_sender *sender = &link->sender;
	bool first = !sender->reply;
	void *head;
	u32 len;

	if (first && !sender->begun && !(sender->parcel.msg && sender->nr_operations)) {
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

/* Adds one record of the operations that the message carries, if any is left. */
static bool rds_ib_pack_operation(struct rds_ib_sender *sender, struct rds_ib_frame *frame)
{
	struct rds_parcel *parcel = &sender->parcel;
	u32 head, len = 0;

	if (parcel->written)
		len = min_t(size_t, iov_iter_count(&parcel->data),
			    rds_ib_frame_room(frame) - RDS_RECORD_HEAD_MAX);
	if (parcel->written && sender->nr_operations)
		head = rds_wire_put_more(rds_ib_frame_end(frame), len);
	else if (sender->nr_operations < parcel->carried.count)
		head = rds_wire_put_operation(rds_ib_frame_end(frame),
					      &parcel->carried.ops[sender->nr_operations++], len);
	else
		return false;

	rds_ib_frame_stage(frame, head);
	if (len)
		rds_parcel_copy_written(parcel, rds_ib_frame_stage(frame, len), len);
	return true;
}

static void rds_ib_pack_message(struct rds_ib_sender *sender, struct rds_ib_frame *frame)
{
	const struct rds_parcel *parcel = &sender->parcel;
	void *head;

	if (sender->begun) {
		head = rds_ib_frame_stage(frame, RDS_RECORD_SIZE(0));
		rds_wire_put_more(head, rds_ib_pack_payload(sender, frame));
		return;
	}
	head = rds_ib_frame_stage(frame, rds_wire_message_head(&parcel->header));
	rds_wire_put_message(head, &parcel->header, rds_ib_pack_payload(sender, frame));
}

/* A message is split only if it starts early in a frame, so the end of a large one shares its frame
 * with the start of the next. Later, it waits for the next frame rather than leave a sliver here.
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
		rds_count_add(link->core.rn, send_packed, count);
}

static bool rds_ib_pack_extended(struct rds_ib_link *link, struct rds_ib_frame *frame)
{
	struct rds_wire_ack *head = rds_ib_frame_stage(frame, sizeof(*head));
	struct rds_ack ack;

	rds_ib_pack_updates(link, frame);
	rds_ib_pack_records(link, frame);
	if (frame->size == sizeof(*head) && !rds_ib_pack_bare_ack(link))
		return false;
	ack = rds_link_make_ack(&link->core);
	rds_wire_fill_ack(head, &ack);
	return true;
}

static bool rds_ib_has_urgent_work(const struct rds_ib_link *link)
{
	const struct rds_ib_sender *sender = &link->sender;

	return sender->parcel.msg || sender->reply || sender->greeting_due || sender->map_left ||
	       sender->reminder_due || rds_link_has_updates(&link->core) ||
	       atomic_read(&link->core.ack_due) || rds_link_has_replies(&link->core);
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
	rds_ib_credit_use(&sender->credit);
	sender->last_queued = sender->last_framed;
	return true;
}
