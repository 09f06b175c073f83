// SPDX-License-Identifier: GPL-2.0
/* Encodes valid traffic for the delivery target, and for the seeds of the tcp and rdma targets. */
#include "lib/sender.h"

/* Two records, each with this much payload, fit in any frame limit. */
#define PIECE_MAX	(RDS_MIN_FRAME_LIMIT / 3)

static void *tail(const struct sender *sender)
{
	return sender->data + sender->size;
}

/* Accounts for @size bytes that were written at the tail. On RDMA, updates the frame's size. */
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
		append(sender, &(struct rds_wire_ack) {}, sizeof(struct rds_wire_ack));
}

static void *start_record(struct sender *sender)
{
	if (!sender->tcp &&
	    (sender->size - sender->frame > PIECE_MAX || !random_below(&sender->rng, 3)))
		start_frame(sender);
	return tail(sender);
}

/* Only the end that dials sends a join, and on RDMA that is not in a frame. */
static void send_greeting(struct sender *sender, const struct link_setup *setup)
{
	bool joins = (setup->flags & (LINK_JOINS | LINK_DIALED)) == LINK_JOINS;
	struct rds_handshake join = { .channel = setup->channel, .token = 2 };
	struct rds_greeting greeting = {
		.incarnation = KNOWN_INCARNATION,
		.frame_limit = sender->tcp ? 0 : RDS_MIN_FRAME_LIMIT,
		.token = 3,
		.channels = 2,
		.direct = !sender->tcp,
	};

	if (sender->tcp) {
		advance(sender,
			rds_wire_put_opening(tail(sender), joins ? &join : NULL, &greeting));
	} else {
		start_frame(sender);
		advance(sender, rds_wire_put_greeting(tail(sender), &greeting));
	}
}

struct sender sender_open(bool tcp, struct link_setup setup)
{
	static u8 buffer[SENDER_ROOM];
	bool extended = setup_is_extended(&setup);
	struct sender sender = { tcp, extended, setup.rng, buffer, sizeof(setup) };

	memcpy(buffer, &setup, sizeof(setup));
	if (extended)
		send_greeting(&sender, &setup);
	return sender;
}

static void send_ack(struct sender *sender, u64 replied)
{
	struct rds_ack ack = { .seq = 1, .replied = replied, .window = RDS_INITIAL_WINDOW };

	advance(sender, rds_wire_put_ack(start_record(sender), &ack));
}

static void send_fragments(struct sender *sender, const struct rds_header *header,
			   const u8 *payload)
{
	struct rds_wire_base wire;
	u32 at = 0;

	rds_wire_put_base(&wire, header, 0);
	/* Few mutations would pass the checksum, so most headers have none. */
	if (random_below(&sender->rng, 4))
		wire.checksum = 0;
	do {
		start_frame(sender);
		append(sender, &wire, sizeof(wire));
		append(sender, payload + at, min(header->len - at, RDS_BASE_FRAGMENT));
		at += RDS_BASE_FRAGMENT;
	} while (at < header->len);
}

static u32 random_piece(struct sender *sender, u32 left)
{
	return random_size(&sender->rng, min(left, PIECE_MAX) + 1) - 1;
}

static void send_rest(struct sender *sender, const u8 *payload, u32 left)
{
	for (u32 step; left; left -= step, payload += step) {
		if (!random_below(&sender->rng, 8))
			send_ack(sender, random_below(&sender->rng, 4));
		step = random_piece(sender, left);
		advance(sender, rds_wire_put_more(start_record(sender), step));
		append(sender, payload, step);
	}
}

static void send_records(struct sender *sender, const struct rds_header *header,
			 const u8 *payload)
{
	u32 first = random_piece(sender, header->len);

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

void send_map(struct sender *sender, enum rds_map_kind kind, const __le64 *map)
{
	struct rds_header header = { .len = RDS_MAP_BYTES, .flags = RDS_FLAG_MAP };

	if (sender->extended)
		advance(sender, rds_wire_put_congestion(start_record(sender), kind, map));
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

/* The message is resent with the same sequence number, and counts as new after each restart. */
static void send_generations(struct sender *sender)
{
	struct rds_header message = { .seq = 2, .dport = 4002, .flags = RDS_FLAG_RESENT };
	struct rds_header ctl_ping = {
		.seq = 1,
		.sport = RDS_PORT_CTL_PING,
		.flags = RDS_FLAG_RESENT,
	};

	for (u32 generation = 1; generation <= 2; generation++) {
		rds_wire_put_stream(tail(sender), &ctl_ping);
		rds_wire_put_generation(tail(sender), generation);
		advance(sender, sizeof(struct rds_wire_base));
		send_message(sender, &message, zeroes);
	}
}

static void send_large_message(struct sender *sender)
{
	send_message(sender, &(struct rds_header) { .len = sizeof(zeroes), .dport = 2 }, zeroes);
}

/* The first map is too long for the buffer in which TCP's receiver usually collects a head. */
static void send_maps(struct sender *sender)
{
	for (int kind = 0; kind < (sender->extended ? RDS_NR_MAPS : 1); kind++) {
		send_map(sender, kind, (__le64[RDS_MAP_WORDS]) { 1, 2, 3, 4, 5, 6, 7, [62] = 1 });
		if (sender->extended)
			send_map(sender, kind, (__le64[RDS_MAP_WORDS]) { [62] = 2 });
	}
}

/* The second list replaces the first, with a port down and another address. */
static void send_addresses(struct sender *sender)
{
	u8 up = RDS_ADDRESS_RDMA | RDS_ADDRESS_TCP;
	struct rds_addresses addresses = { 2, {
		make_address(0, 2, up),
		make_address(0, 12, up),
		make_address(1, 2, up | RDS_ADDRESS_ADDED),
	} };

	advance(sender, rds_wire_put_addresses(start_record(sender), &addresses));
	addresses.list[1].flags = 0;
	addresses.count++;
	advance(sender, rds_wire_put_addresses(start_record(sender), &addresses));
	advance(sender, rds_wire_put_goodbye(start_record(sender)));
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
		send_operation(sender, opcode, 60);
		send_operation(sender, RDS_OP_ADD + opcode, sizeof(u64));
		send_message(sender, &header, zeroes);
	}
	send_operation(sender, RDS_OP_ADD, sizeof(u64));
	send_message(sender, &(struct rds_header) { .seq = 2, .flags = RDS_FLAG_SILENT }, zeroes);
	advance(sender, rds_wire_put_reply(start_record(sender), &header, 0));
	send_rest(sender, zeroes, header.len);
	send_ack(sender, 1);
}

/* A message, its duplicate, and a port probe. */
static void send_receipts(struct sender *sender)
{
	static const struct rds_header headers[] = {
		{ .seq = 1, .len = 8, .dport = 4001, .flags = RDS_FLAG_RECEIPT },
		{ .seq = 1, .len = 8, .dport = 4001, .flags = RDS_FLAG_RECEIPT | RDS_FLAG_RESENT },
		{ .seq = 2, .dport = 4002, .flags = RDS_FLAG_RECEIPT | RDS_FLAG_SILENT },
	};

	for (u32 i = 0; i < ARRAY_SIZE(headers); i++)
		send_message(sender, &headers[i], zeroes);
	send_ack(sender, 2);
}

/* The replies to these READs come just under the limit on a channel's saved replies. */
static void send_large_reads(struct sender *sender)
{
	for (u64 seq = 1; seq < 3 * RDS_REPLY_WINDOW / RDS_MAX_PAYLOAD; seq++) {
		struct rds_header header = { .seq = seq, .flags = RDS_FLAG_SILENT };

		send_operation(sender, RDS_OP_READ, RDS_MAX_PAYLOAD);
		send_message(sender, &header, zeroes);
	}
}

static struct outcome receive_sent(const struct sender *sender)
{
	if (sender->tcp)
		return receive_stream(sender->data, sender->size, STRESS_NONE);
	return receive_frames(sender->data, sender->size, STRESS_NONE);
}

/* This traffic is not added as a seed, since the inputs made from it would be slow. */
static void check_reply_limit(bool tcp)
{
	struct sender sender = sender_open(tcp, (struct link_setup) { LINK_EXTENDED });

	send_large_reads(&sender);
	assert(!receive_sent(&sender).failed);
	send_large_reads(&sender);
	assert(receive_sent(&sender).failed);
}

static void add_link_seed(bool tcp, u8 flags, u8 channel, void (*send)(struct sender *sender))
{
	struct sender sender = sender_open(tcp, (struct link_setup) { flags, channel, 1 });

	send(&sender);
	add_seed(sender.data, sender.size);
	add_seed(sender.data, sender.size - 1);
	assert(!receive_sent(&sender).failed);
}

void add_link_seeds(bool tcp)
{
	for (u8 flags = 0; flags <= LINK_EXTENDED; flags++) {
		add_link_seed(tcp, flags, 0, send_small_messages);
		add_link_seed(tcp, flags, 0, send_large_message);
		add_link_seed(tcp, flags, 0, send_maps);
	}
	add_link_seed(tcp, LINK_EXTENDED, 0, send_operations);
	add_link_seed(tcp, LINK_EXTENDED, 0, send_receipts);
	add_link_seed(tcp, LINK_EXTENDED, 0, send_addresses);
	add_link_seed(tcp, LINK_JOINS, 1, send_small_messages);
	add_link_seed(tcp, LINK_JOINS | LINK_DIALED, 0, send_receipts);
	add_link_seed(tcp, LINK_JOINS, RDS_MAX_CHANNELS, send_addresses);
	if (tcp)
		add_link_seed(true, 0, 0, send_generations);
	check_reply_limit(tcp);
}
