// SPDX-License-Identifier: GPL-2.0
/* Fuzzes the parser of one record of the extended protocol. A record that parses must be within its
 * limits, and must survive encoding and parsing again.
 */
#include "lib/fuzz.h"

static const __le64 *expand_map(const struct rds_record *record, __le64 *map)
{
	const struct rds_wire_map_word *words = record->data;

	for (u32 i = 0; i < record->size / sizeof(*words); i++)
		map[be16_to_cpu(words[i].index)] = words[i].ports;
	return map;
}

static u32 put_congestion(void *to, const struct rds_record *record)
{
	return rds_wire_put_congestion(to, record->map,
				       expand_map(record, (__le64[RDS_MAP_WORDS]) {}));
}

static bool same_map(const struct rds_record *a, const struct rds_record *b)
{
	__le64 maps[2][RDS_MAP_WORDS] = {};

	return !memcmp(expand_map(a, maps[0]), expand_map(b, maps[1]), RDS_MAP_BYTES);
}

static u32 put_addresses(void *to, const struct rds_record *record)
{
	struct rds_addresses addresses;

	rds_wire_get_addresses(record, &addresses);
	return rds_wire_put_addresses(to, &addresses);
}

static u32 put_head(void *to, const void *what)
{
	const struct rds_record *record = what;

	switch (record->type) {
	case RDS_RECORD_GREETING:
		return rds_wire_put_greeting(to, &record->greeting);
	case RDS_RECORD_MESSAGE:
		return rds_wire_put_message(to, &record->header, record->size);
	case RDS_RECORD_MORE:
		return rds_wire_put_more(to, record->size);
	case RDS_RECORD_CONGESTION:
		return put_congestion(to, record);
	case RDS_RECORD_ACK:
		return rds_wire_put_ack(to, &record->ack);
	case RDS_RECORD_OPERATION:
		return rds_wire_put_operation(to, &record->operation, record->size);
	case RDS_RECORD_REPLY:
		return rds_wire_put_reply(to, &record->header, record->size);
	case RDS_RECORD_ADDRESSES:
		return put_addresses(to, record);
	case RDS_RECORD_GOODBYE:
		return rds_wire_put_goodbye(to);
	default:
		abort();
	}
}

static bool has_payload(const struct rds_record *record)
{
	return record->type == RDS_RECORD_MESSAGE || record->type == RDS_RECORD_MORE ||
	       record->type == RDS_RECORD_OPERATION || record->type == RDS_RECORD_REPLY;
}

static bool same_operation(const struct rds_operation *a, const struct rds_operation *b)
{
	return a->opcode == b->opcode && a->key == b->key && a->addr == b->addr &&
	       a->len == b->len && a->value == b->value && a->mask == b->mask &&
	       a->compare == b->compare && a->compare_mask == b->compare_mask;
}

static bool same_record(const struct rds_record *a, const struct rds_record *b)
{
	if (a->type != b->type || (has_payload(a) && a->size != b->size))
		return false;
	switch (a->type) {
	case RDS_RECORD_GREETING:
		return same_greeting(&a->greeting, &b->greeting);
	case RDS_RECORD_MESSAGE:
	case RDS_RECORD_REPLY:
		return same_header(&a->header, &b->header);
	case RDS_RECORD_CONGESTION:
		return a->map == b->map && same_map(a, b);
	case RDS_RECORD_ACK:
		return a->ack.seq == b->ack.seq && a->ack.replied == b->ack.replied &&
		       a->ack.window == b->ack.window;
	case RDS_RECORD_OPERATION:
		return same_operation(&a->operation, &b->operation);
	case RDS_RECORD_ADDRESSES:
		return a->size == b->size && !memcmp(a->data, b->data, a->size);
	default:
		return true;
	}
}

static bool addresses_are_within_limits(const struct rds_record *record)
{
	struct rds_addresses addresses;

	rds_wire_get_addresses(record, &addresses);
	for (u32 i = 0; i < addresses.count; i++)
		if (addresses.list[i].prefix_len > 128)
			return false;
	return addresses.count && addresses.count <= RDS_MAX_ADDRESSES;
}

static bool is_within_limits(const struct rds_record *record)
{
	const struct rds_operation *op = &record->operation;

	switch (record->type) {
	case RDS_RECORD_GREETING:
		return record->greeting.incarnation &&
		       record->greeting.frame_limit >= RDS_MIN_FRAME_LIMIT &&
		       record->greeting.channels && record->greeting.channels <= RDS_MAX_CHANNELS;
	case RDS_RECORD_MESSAGE:
		return record->size <= record->header.len;
	case RDS_RECORD_REPLY:
		return record->size <= record->header.len &&
		       !(record->header.flags & ~RDS_REPLY_FLAGS);
	case RDS_RECORD_CONGESTION:
		return record->map < RDS_NR_MAPS;
	case RDS_RECORD_OPERATION:
		return op->opcode < RDS_NR_OPCODES && op->len <= RDS_MAX_PAYLOAD &&
		       (!rds_operation_is_atomic(op) || op->len == sizeof(u64)) &&
		       record->size <= (op->opcode == RDS_OP_WRITE ? op->len : 0);
	case RDS_RECORD_ADDRESSES:
		return addresses_are_within_limits(record);
	case RDS_RECORD_GOODBYE:
		return !record->size;
	default:
		return true;
	}
}

static u32 longest_head(enum rds_record_type type)
{
	if (type == RDS_RECORD_CONGESTION)
		return RDS_CONGESTION_MAX;
	if (type == RDS_RECORD_ADDRESSES)
		return RDS_RECORD_SIZE(RDS_MAX_ADDRESSES * sizeof(struct rds_wire_address));
	return type == RDS_RECORD_GREETING ? RDS_GREETING_MAX : RDS_RECORD_HEAD_MAX;
}

static void check_round_trip(const struct rds_record *record, const u8 *data, u32 length)
{
	static u8 wire[RDS_CONGESTION_MAX];
	u32 head = encode_checked(put_head, record, wire, longest_head(record->type));
	u32 size = head + (has_payload(record) ? record->size : 0);
	struct rds_record again;

	assert(rds_wire_get_record(wire, size, &again) == size);
	assert(same_record(record, &again));
	/* A greeting's options may come in any order, so only its fixed part is compared. Any other
	 * record has just one encoding of a given length.
	 */
	if (record->type == RDS_RECORD_GREETING)
		assert(!memcmp(wire + RDS_RECORD_SIZE(0), data + RDS_RECORD_SIZE(0),
			       sizeof(struct rds_wire_greeting)));
	else
		assert(size != length || !memcmp(wire, data, head));
	assert(record->type != RDS_RECORD_MESSAGE ||
	       head == rds_wire_message_head(&record->header));
}

/* TCP's receiver parses a record from its lead alone, and must get the same result. */
static void check_lead(const u8 *data, int result, const struct rds_record *record)
{
	u32 lead = rds_wire_record_lead((const void *)data);
	void *head = exact_copy(data, lead);
	struct rds_record early;

	assert(rds_wire_get_record(head, U32_MAX, &early) == result);
	assert(result < 0 || (same_record(record, &early) && early.data <= head + lead));
	free(head);
}

void fuzz(const u8 *data, u32 size)
{
	struct rds_record record;
	int length = rds_wire_get_record(data, size, &record);

	if (size < RDS_RECORD_SIZE(0) || size < RDS_RECORD_SIZE(get_unaligned_be16(data + 2))) {
		assert(length == -EPROTO);
		return;
	}
	check_lead(data, length, &record);
	if (length == -EPROTO)
		return;
	assert(length == RDS_RECORD_SIZE(get_unaligned_be16(data + 2)));
	assert(record.size < length && record.data + record.size == data + length);
	assert(is_within_limits(&record));
	if (record.type < RDS_RECORD_OPTIONAL)
		check_round_trip(&record, data, length);
}

static void add_record(struct rds_record record)
{
	u8 wire[256] = {};
	u32 size = put_head(wire, &record) + (has_payload(&record) ? record.size : 0);

	check_round_trip(&record, wire, size);
	add_seed(wire, size);
}

static void add_operation(struct rds_operation op, u32 payload)
{
	add_record((struct rds_record) { RDS_RECORD_OPERATION, NULL, payload, .operation = op });
}

/* An unknown option is skipped, and those that are absent have their defaults. */
static void add_unknown_option(void)
{
	struct {
		struct rds_wire_record head;
		struct rds_wire_greeting body;
		u8 options[7];
	} __packed wire = {
		{ RDS_RECORD_GREETING, 0, cpu_to_be16(sizeof(wire) - sizeof(wire.head)) },
		{ .incarnation = cpu_to_be64(1) },
		{ 200, 3, RDS_GREETING_CHANNELS, 1, 2, RDS_GREETING_DIRECT, 0 },
	};
	struct rds_greeting expected = {
		.incarnation = 1,
		.frame_limit = RDS_MIN_FRAME_LIMIT,
		.channels = 1,
		.direct = true,
	};
	struct rds_record record;

	assert(rds_wire_get_record(&wire, sizeof(wire), &record) == sizeof(wire));
	assert(same_greeting(&record.greeting, &expected));
	add_seed(&wire, sizeof(wire));
}

void make_seeds(void)
{
	struct rds_wire_map_word words[] = { { 0, 1 }, { cpu_to_be16(RDS_MAP_WORDS - 1), 2 } };
	struct rds_greeting greeting = { 1, 2, 3, 4, 5, SZ_32K, 6, RDS_MAX_CHANNELS, true };
	struct rds_header full = { 1, 2, 3, 100, 4000, 4001, RDS_FLAG_RESENT };
	struct rds_wire_address addresses[RDS_MAX_ADDRESSES] = { { { 1 }, 128, RDS_ADDRESS_TCP } };
	struct rds_record map = { RDS_RECORD_CONGESTION, words, sizeof(words) };
	struct rds_header refusal = { .seq = 1, .cookie = 2, .flags = RDS_REPLY_FLAGS };
	struct rds_header bare = { .seq = 1, .len = 8 };

	add_record((struct rds_record) { RDS_RECORD_GREETING, .greeting = greeting });
	add_record((struct rds_record) { RDS_RECORD_MESSAGE, .size = 60, .header = full });
	add_record((struct rds_record) { RDS_RECORD_MESSAGE, .size = 8, .header = bare });
	add_record((struct rds_record) { RDS_RECORD_REPLY, .size = 8, .header = bare });
	add_record((struct rds_record) { RDS_RECORD_REPLY, .header = refusal });
	add_record((struct rds_record) { RDS_RECORD_MORE, .size = 5 });
	add_record((struct rds_record) { RDS_RECORD_ACK, .ack = { 7, 8, 9 } });
	add_record((struct rds_record) { RDS_RECORD_GOODBYE });
	for (map.map = 0; map.map < RDS_NR_MAPS; map.map++)
		add_record(map);
	add_record((struct rds_record) { RDS_RECORD_ADDRESSES, addresses, sizeof(*addresses) });
	add_record((struct rds_record) { RDS_RECORD_ADDRESSES, addresses, sizeof(addresses) });
	add_unknown_option();
	add_operation((struct rds_operation) { 1, 2, RDS_MAX_PAYLOAD, RDS_OP_READ }, 0);
	add_operation((struct rds_operation) { 1, 2, 16, RDS_OP_WRITE }, 16);
	add_operation((struct rds_operation) { 1, 2, 8, RDS_OP_SWAP, 3, 4, 5, 6 }, 0);
}
