// SPDX-License-Identifier: GPL-2.0
/* Fills and parses the data frames of a simulated link, in the order that ib/pack.c uses. A frame
 * has an ack, the updates that are due, and at most one other record. That record travels as a
 * struct, since record-test.c and the fuzzers cover its encoding.
 */
#include "test/network.h"

/* Messages are tiny here, so windows are scaled down until the smallest holds only two. */
#define WINDOW_SCALE	(RDS_MIN_WINDOW / (2 * RDS_WEIGHT(0)))

/* Sending */

static bool pack_greeting(struct rds_sim_link *link, struct rds_sim_frame *frame)
{
	if (!link->greeting_due)
		return false;
	link->greeting_due = false;
	frame->record.type = RDS_RECORD_GREETING;
	frame->record.greeting = link->greeting;
	return true;
}

/* Packs the next piece of *@msg. The first piece is a record of @type, and the others continue it.
 * Drops the reference after the last piece.
 */
static void pack_piece(struct rds_sim_frame *frame, enum rds_record_type type,
		       struct rds_message **msg, u32 *framed)
{
	struct rds_record *record = &frame->record;

	record->type = *framed ? RDS_RECORD_MORE : type;
	record->size = min_t(u32, record->header.len - *framed, RDS_SIM_PIECE);
	memcpy(frame->payload, (*msg)->bytes + *framed, record->size);

	*framed += record->size;
	if (*framed < record->header.len)
		return;
	rds_message_put(*msg);
	*msg = NULL;
	*framed = 0;
}

/* A reply goes ahead of waiting messages, but not into the middle of one. */
static bool pack_reply(struct rds_sim_link *link, struct rds_sim_frame *frame)
{
	if (!link->reply && !(link->out.msg && (link->framed || link->nr_operations)))
		link->reply = rds_link_next_reply(&link->core);
	if (!link->reply)
		return false;
	frame->record.header = link->reply->header;
	pack_piece(frame, RDS_RECORD_REPLY, &link->reply, &link->reply_framed);
	return true;
}

static bool take_message(struct rds_sim_link *link)
{
	struct rds_channel *channel = link->core.channel;
	bool window_is_open = channel->in_flight < link->core.locked.window;
	const struct rds_header *header = &link->out.header;
	struct rds_sim *sim = link->host->sim;

	if (!rds_link_backlog(&link->core) || !rds_link_next(&link->core, U32_MAX, &link->out))
		return false;
	link->nr_operations = 0;
	rds_sim_note_transmitted(link->host, link->out.msg, link->remote_boot);
	rds_sim_check(sim, window_is_open || !link->core.extended, "the window was overrun");
	rds_sim_check(sim, !rds_channel_has_port(channel, RDS_MAP_FULL, header->dport) ||
		      (header->flags & RDS_FLAG_RESENT), "a message went to a full port");
	return true;
}

static bool pack_operation(struct rds_sim_link *link, struct rds_sim_frame *frame)
{
	struct rds_outgoing *out = &link->out;
	struct rds_record *record = &frame->record;

	if (out->written && link->nr_operations) {
		record->type = RDS_RECORD_MORE;
	} else if (link->nr_operations < out->carried.count) {
		record->type = RDS_RECORD_OPERATION;
		record->operation = out->carried.ops[link->nr_operations++];
	} else {
		return false;
	}
	if (out->written) {
		record->size = min_t(size_t, iov_iter_count(&out->data), RDS_SIM_PIECE);
		rds_outgoing_copy_written(out, frame->payload, record->size);
	}
	return true;
}

static bool pack_message(struct rds_sim_link *link, struct rds_sim_frame *frame)
{
	struct rds_outgoing *out = &link->out;

	if (!out->msg && !take_message(link))
		return false;
	if (out->transfer) {
		rds_sim_post(link, frame);
	} else if (!pack_operation(link, frame)) {
		frame->record.header = out->header;
		pack_piece(frame, RDS_RECORD_MESSAGE, &out->msg, &link->framed);
	}
	return true;
}

/* All ports are in the first word of a map, so a map's record is short. On a base link, the record
 * stands for the frames of a whole map.
 */
static void pack_updates(struct rds_sim_link *link, struct rds_sim_frame *frame)
{
	while (rds_link_has_updates(&link->core))
		frame->updates_size += rds_link_put_update(&link->core,
							   frame->updates + frame->updates_size);
	link->announced |= !!frame->updates_size;
}

/* Packs the most urgent record, or a posted transfer. Returns false if none is due. */
static bool pack_record(struct rds_sim_link *link, struct rds_sim_frame *frame)
{
	if (pack_greeting(link, frame))
		return true;
	if (pack_reply(link, frame))
		return true;
	return pack_message(link, frame);
}

static bool send_frame(struct rds_sim_link *link)
{
	struct rds_sim_frame frame = { .kind = RDS_SIM_DATA, .record.type = RDS_RECORD_OPTIONAL };

	if (!pack_record(link, &frame) && !rds_link_has_updates(&link->core) &&
	    !rds_link_owes_ack(&link->core))
		return false;
	if (frame.kind == RDS_SIM_DATA) {
		pack_updates(link, &frame);
		frame.ack = rds_link_make_ack(&link->core);
	}
	rds_sim_put_frame(link, &frame);
	return true;
}

/* Puts one frame on the wire. */
bool rds_sim_transmit(struct rds_sim_host *host)
{
	struct rds_sim_link *link = rds_sim_current_link(host);

	if (!link || !link->kicked || !link->core.rx.established || link->fenced ||
	    kfifo_is_full(&rds_sim_channel(host->other)->wire))
		return false;
	link->kicked = send_frame(link);
	return link->kicked;
}

/* Receiving */

static int take_greeting(struct rds_sim_link *link, const struct rds_greeting *theirs)
{
	int err = rds_link_greeted(&link->core, theirs);

	if (!err)
		rds_sim_note_greeted(link->host, link->remote_boot);
	return err;
}

/* As in tcp/recv.c, a greeting that came with the request counts only once a data frame shows that
 * the dialling end still has this link.
 */
static int take_early_greeting(struct rds_sim_link *link)
{
	if (!link->early.incarnation || link->core.rx.greeted)
		return 0;
	return take_greeting(link, &link->early);
}

static int take_ack(struct rds_sim_link *link, const struct rds_ack *ack)
{
	struct rds_link *core = &link->core;
	int err;

	if (!core->extended)
		return rds_link_acked(core, ack->seq);
	err = rds_link_take_ack(core, ack);
	if (link->host->sim->features & RDS_SIM_FLOW_CONTROL)
		core->locked.window /= WINDOW_SCALE;
	return err;
}

static int take_updates(struct rds_link *core, const struct rds_sim_frame *frame)
{
	struct rds_record record;
	int length, err = 0;
	u32 at;

	for (at = 0; at < frame->updates_size && !err; at += length) {
		length = rds_wire_get_record(frame->updates + at, frame->updates_size - at,
					     &record);
		err = length < 0 ? length : rds_link_take_record(core, &record, record.size);
	}
	return err;
}

static int take_records(struct rds_sim_link *link, struct rds_sim_frame *frame)
{
	struct rds_record *record = &frame->record;
	struct rds_link *core = &link->core;
	int err;

	record->data = frame->payload;
	if (record->type == RDS_RECORD_GREETING) {
		err = take_greeting(link, &record->greeting);
		if (err)
			return err;
		return take_updates(core, frame);
	}
	err = take_updates(core, frame);
	if (err)
		return err;
	return rds_link_take_record(core, record, record->size);
}

/* A link that has failed still receives until it is closed. */
void rds_sim_take_data(struct rds_sim_link *link, struct rds_sim_frame *frame)
{
	int err;

	if (!rds_sim_establish(link))
		return;
	link->announced = false;
	err = take_early_greeting(link);
	if (!err)
		err = take_ack(link, &frame->ack);
	if (!err)
		err = take_records(link, frame);
	rds_link_end_batch(&link->core);

	/* Only a greeting may be refused, for example because its incarnation is unknown. */
	if (err == -ECONNRESET && frame->record.type == RDS_RECORD_GREETING)
		rds_sim_fail(link, rds_cause_of(err));
	else
		rds_sim_check(link->host->sim, !err, "a good frame was refused with %d", err);
}
