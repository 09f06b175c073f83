// SPDX-License-Identifier: GPL-2.0
#include "lib/sender.h"

/* Two records, each with this much payload, fit in any frame limit. */
#define PIECE_MAX	(RDS_MIN_FRAME_LIMIT / 3)

static void *tail(const struct sender *sender)
{
	return sender->data + sender->size;
}

/* That many bytes have been written at the tail. */
static void advance(struct sender *sender, u32 size)
{
	sender->size += size;
	assert(sender->size + RDS_MIN_FRAME_LIMIT <= SENDER_ROOM);
	if (!sender->tcp)
		put_unaligned_be16(sender->size - sender->frame,
				   sender->data + sender->frame - sizeof(__be16));
}

static void append(struct sender *sender, const void *data, u32 size)
{
	memcpy(tail(sender), data, size);
	advance(sender, size);
}

static void start_frame(struct sender *sender)
{
	sender->size += sizeof(__be16);
	sender->frame = sender->size;
	if (sender->extended)
		append(sender, &(struct rds_wire_frame) {}, sizeof(struct rds_wire_frame));
}

static void *start_record(struct sender *sender)
{
	if (!sender->tcp && (sender->size - sender->frame > PIECE_MAX || !roll(&sender->dice, 3)))
		start_frame(sender);
	return tail(sender);
}

static void send_greeting(struct sender *sender)
{
	struct rds_greeting greeting = { .incarnation = 1, .frame_limit = RDS_MIN_FRAME_LIMIT };

	if (sender->tcp) {
		rds_wire_put_opening(tail(sender), &greeting);
		advance(sender, sizeof(struct rds_wire_opening));
	} else {
		start_frame(sender);
		advance(sender, rds_wire_put_greeting(tail(sender), &greeting));
	}
}

struct sender sender_open(bool tcp, bool extended, u32 dice)
{
	static u8 buffer[SENDER_ROOM];
	struct link_setup setup = { extended, dice };
	struct sender sender = { tcp, extended, dice, buffer, sizeof(setup) };

	memcpy(buffer, &setup, sizeof(setup));
	if (extended)
		send_greeting(&sender);
	return sender;
}

static void send_fragments(struct sender *sender, const struct rds_header *header,
			   const u8 *payload)
{
	struct rds_wire_base wire;
	u32 at = 0;

	rds_wire_put_base(&wire, header, 0);
	/* Few changes to a seed would get past a checksum. */
	if (roll(&sender->dice, 4))
		wire.checksum = 0;
	do {
		start_frame(sender);
		append(sender, &wire, sizeof(wire));
		append(sender, payload + at, min(header->len - at, RDS_BASE_FRAGMENT));
		at += RDS_BASE_FRAGMENT;
	} while (at < header->len);
}

static u32 roll_piece(struct sender *sender, u32 left)
{
	return roll_size(&sender->dice, min(left, PIECE_MAX) + 1) - 1;
}

static void send_rest(struct sender *sender, const u8 *payload, u32 left)
{
	for (u32 step; left; left -= step, payload += step) {
		if (!roll(&sender->dice, 8))
			advance(sender, rds_wire_put_ack(start_record(sender), 1));
		step = roll_piece(sender, left);
		advance(sender, rds_wire_put_more(start_record(sender), step));
		append(sender, payload, step);
	}
}

static void send_records(struct sender *sender, const struct rds_header *header,
			 const u8 *payload)
{
	u32 first = roll_piece(sender, header->len);

	advance(sender, rds_wire_put_message(start_record(sender), header, first));
	append(sender, payload, first);
	send_rest(sender, payload + first, header->len - first);
}

void send_message(struct sender *sender, const struct rds_header *header, const u8 *payload)
{
	if (sender->extended) {
		send_records(sender, header, payload);
	} else if (sender->tcp) {
		rds_wire_put_stream(tail(sender), header);
		advance(sender, sizeof(struct rds_wire_base));
		append(sender, payload, header->len);
	} else {
		send_fragments(sender, header, payload);
	}
}

void send_map(struct sender *sender, const __le64 *map)
{
	struct rds_header header = { .len = RDS_MAP_BYTES, .flags = RDS_FLAG_MAP };

	if (sender->extended)
		advance(sender, rds_wire_put_congestion(start_record(sender), map));
	else
		send_message(sender, &header, (const u8 *)map);
}

static const u8 zeroes[5000];

static void send_small_messages(struct sender *sender)
{
	static const struct rds_header headers[] = {
		{ .seq = 1, .len = 70, .sport = 4000, .dport = 4001, .cookie = 2 },
		{ .seq = 1, .dport = 4001, .flags = RDS_FLAG_RESENT | RDS_FLAG_ACK_WANTED },
		{ .seq = 2, .sport = 4000, .dport = RDS_PORT_PING },
		{ .seq = 3, .len = 1, .dport = 4001, .used_key = 2 },
	};

	for (u32 i = 0; i < ARRAY_SIZE(headers); i++)
		send_message(sender, &headers[i], zeroes);
}

/* The message is resent with the same number, and is new after each restart. */
static void send_generations(struct sender *sender)
{
	struct rds_header message = { .seq = 2, .dport = 4002, .flags = RDS_FLAG_RESENT };
	struct rds_header probe = { .seq = 1, .sport = RDS_PORT_PROBE, .flags = RDS_FLAG_RESENT };

	for (u32 generation = 1; generation <= 2; generation++) {
		rds_wire_put_stream(tail(sender), &probe);
		rds_wire_put_generation(tail(sender), generation);
		advance(sender, sizeof(struct rds_wire_base));
		send_message(sender, &message, zeroes);
	}
}

static void send_large_message(struct sender *sender)
{
	send_message(sender, &(struct rds_header) { .len = sizeof(zeroes), .dport = 2 }, zeroes);
}

/* The first is too long for the usual head of TCP's receiver. */
static void send_maps(struct sender *sender)
{
	send_map(sender, (__le64[RDS_MAP_WORDS]) { 1, 2, 3, 4, 5, 6, 7, [62] = 1 });
	if (sender->extended)
		send_map(sender, (__le64[RDS_MAP_WORDS]) { [62] = 2 });
}

static void send_operation(struct sender *sender, enum rds_opcode opcode, u32 len)
{
	struct rds_operation op = { .opcode = opcode, .len = len };

	advance(sender, rds_wire_put_operation(start_record(sender), &op, 0));
	if (opcode == RDS_OP_WRITE)
		send_rest(sender, zeroes, len);
}

static void send_operations(struct sender *sender)
{
	struct rds_header header = { .seq = 1, .len = 8, .dport = 4001 };

	for (int opcode = RDS_OP_READ; opcode <= RDS_OP_WRITE; opcode++) {
		if (sender->tcp)
			send_operation(sender, opcode, 60);
		send_operation(sender, RDS_OP_ADD + opcode, sizeof(u64));
		send_message(sender, &header, zeroes);
	}
	send_operation(sender, RDS_OP_ADD, sizeof(u64));
	send_message(sender, &(struct rds_header) { .seq = 2, .flags = RDS_FLAG_SILENT }, zeroes);
	advance(sender, rds_wire_put_reply(start_record(sender), &header, 0));
	send_rest(sender, zeroes, header.len);
	if (!sender->tcp)
		advance(sender, rds_wire_put_query(start_record(sender), 0,
						   &(struct rds_operation) { .key = 1, .len = 8 }));
}

static void add_link_seed(bool tcp, bool extended, void (*send)(struct sender *sender))
{
	struct sender sender = sender_open(tcp, extended, 1);

	send(&sender);
	add_seed(sender.data, sender.size);
	add_seed(sender.data, sender.size - 1);
	assert(!(tcp ? receive_stream : receive_frames)(sender.data, sender.size, CALM).failed);
}

void add_link_seeds(bool tcp)
{
	for (int extended = 0; extended <= 1; extended++) {
		add_link_seed(tcp, extended, send_small_messages);
		add_link_seed(tcp, extended, send_large_message);
		add_link_seed(tcp, extended, send_maps);
	}
	add_link_seed(tcp, true, send_operations);
	if (tcp)
		add_link_seed(true, false, send_generations);
}
