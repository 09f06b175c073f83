// SPDX-License-Identifier: GPL-2.0
/* Encoders and parsers for record.h. A parser trusts nothing that it is given. */
#include <linux/errno.h>
#include <linux/export.h>
#include <linux/minmax.h>
#include <linux/string.h>

#include "record.h"

static_assert(sizeof(struct rds_wire_record) == 4);
static_assert(sizeof(struct rds_wire_message) == 16);
static_assert(sizeof(struct rds_wire_operation) == 17);
static_assert(sizeof(struct rds_wire_operands) == 32);
static_assert(sizeof(struct rds_wire_reply) == 20);
static_assert(sizeof(struct rds_wire_greeting) == 36);
static_assert(sizeof(struct rds_wire_map_word) == 10);
static_assert(sizeof(struct rds_wire_ack) == 20);
static_assert(sizeof(struct rds_wire_address) == 18);
static_assert(sizeof(struct rds_wire_join) == 44);
static_assert(sizeof(__be32) + sizeof(struct rds_wire_join) + RDS_GREETING_MAX <= RDS_OPENING_MAX);
static_assert(RDS_MESSAGE_HEAD_MAX <= RDS_RECORD_HEAD_MAX);

#define RDS_MESSAGE_FLAGS	(RDS_BASE_FLAGS | RDS_FLAG_RECEIPT | RDS_FLAG_SILENT)

/* @end is where the body ends, but for @payload. Returns the size up to there. */
static u32 rds_wire_put_record(void *to, enum rds_record_type type, u8 flags,
			       const void *end, u32 payload)
{
	struct rds_wire_record *record = to;

	record->type = type;
	record->flags = flags;
	record->size = cpu_to_be16(end - to - sizeof(*record) + payload);
	return end - to;
}

static void *rds_wire_body(void *record)
{
	return record + sizeof(struct rds_wire_record);
}

u32 rds_wire_put_message(void *to, const struct rds_header *header, u32 payload)
{
	struct rds_wire_message *wire = rds_wire_body(to);
	u8 flags = header->flags;
	void *end = wire + 1;

	wire->seq = cpu_to_be64(header->seq);
	wire->len = cpu_to_be32(header->len);
	wire->sport = cpu_to_be16(header->sport);
	wire->dport = cpu_to_be16(header->dport);
	if (header->cookie) {
		flags |= RDS_FLAG_HAS_COOKIE;
		put_unaligned_be64(header->cookie, end);
		end += sizeof(__be64);
	}
	if (header->used_key) {
		flags |= RDS_FLAG_HAS_KEY;
		put_unaligned_be32(header->used_key, end);
		end += sizeof(__be32);
	}
	return rds_wire_put_record(to, RDS_RECORD_MESSAGE, flags, end, payload);
}
EXPORT_SYMBOL_GPL(rds_wire_put_message);

u32 rds_wire_put_more(void *to, u32 payload)
{
	return rds_wire_put_record(to, RDS_RECORD_MORE, 0, rds_wire_body(to), payload);
}
EXPORT_SYMBOL_GPL(rds_wire_put_more);

u32 rds_wire_put_operation(void *to, const struct rds_operation *op, u32 payload)
{
	struct rds_wire_operation *wire = rds_wire_body(to);
	struct rds_wire_operands *operands = (void *)(wire + 1);

	wire->opcode = op->opcode;
	wire->key = cpu_to_be32(op->key);
	wire->addr = cpu_to_be64(op->addr);
	wire->len = cpu_to_be32(op->len);
	if (!rds_operation_is_atomic(op))
		return rds_wire_put_record(to, RDS_RECORD_OPERATION, 0, wire + 1, payload);

	operands->value = cpu_to_be64(op->value);
	operands->mask = cpu_to_be64(op->mask);
	operands->compare = cpu_to_be64(op->compare);
	operands->compare_mask = cpu_to_be64(op->compare_mask);
	return rds_wire_put_record(to, RDS_RECORD_OPERATION, 0, operands + 1, 0);
}
EXPORT_SYMBOL_GPL(rds_wire_put_operation);

u32 rds_wire_put_reply(void *to, const struct rds_header *header, u32 payload)
{
	struct rds_wire_reply *wire = rds_wire_body(to);

	wire->seq = cpu_to_be64(header->seq);
	wire->old_value = cpu_to_be64(header->cookie);
	wire->len = cpu_to_be32(header->len);
	return rds_wire_put_record(to, RDS_RECORD_REPLY, header->flags, wire + 1, payload);
}
EXPORT_SYMBOL_GPL(rds_wire_put_reply);

u32 rds_wire_put_ack(void *to, const struct rds_ack *ack)
{
	struct rds_wire_ack *wire = rds_wire_body(to);

	rds_wire_fill_ack(wire, ack);
	return rds_wire_put_record(to, RDS_RECORD_ACK, 0, wire + 1, 0);
}
EXPORT_SYMBOL_GPL(rds_wire_put_ack);

u32 rds_wire_put_goodbye(void *to)
{
	return rds_wire_put_record(to, RDS_RECORD_GOODBYE, 0, rds_wire_body(to), 0);
}

/* Starts an option at *@end, and moves that past it. Returns where its value goes. */
static u8 *rds_wire_put_option(u8 **end, enum rds_greeting_option type, u8 size)
{
	u8 *option = *end;

	option[0] = type;
	option[1] = size;
	*end += 2 + size;
	return option + 2;
}

/* Writes at most RDS_GREETING_MAX bytes. */
u32 rds_wire_put_greeting(void *to, const struct rds_greeting *greeting)
{
	struct rds_wire_greeting *wire = rds_wire_body(to);
	u8 *end = rds_wire_body(to) + sizeof(*wire);

	wire->incarnation = cpu_to_be64(greeting->incarnation);
	wire->your_incarnation = cpu_to_be64(greeting->your_incarnation);
	wire->delivered = cpu_to_be64(greeting->delivered);
	wire->last_reply = cpu_to_be64(greeting->last_reply);
	wire->epoch = cpu_to_be32(greeting->epoch);

	if (greeting->frame_limit)
		put_unaligned_be32(greeting->frame_limit,
				   rds_wire_put_option(&end, RDS_GREETING_FRAME_LIMIT, 4));
	if (greeting->token)
		put_unaligned_be64(greeting->token,
				   rds_wire_put_option(&end, RDS_GREETING_TOKEN, 8));
	if (greeting->channels)
		*rds_wire_put_option(&end, RDS_GREETING_CHANNELS, 1) = greeting->channels;
	if (greeting->direct)
		rds_wire_put_option(&end, RDS_GREETING_DIRECT, 0);
	return rds_wire_put_record(to, RDS_RECORD_GREETING, 0, end, 0);
}
EXPORT_SYMBOL_GPL(rds_wire_put_greeting);

/* Writes at most RDS_CONGESTION_MAX bytes. @map may change meanwhile. */
u32 rds_wire_put_congestion(void *to, enum rds_map_kind kind, const __le64 *map)
{
	struct rds_wire_map_word *word = rds_wire_body(to);
	unsigned int i;

	for (i = 0; i < RDS_MAP_WORDS; i++) {
		__le64 ports = READ_ONCE(map[i]);

		if (!ports)
			continue;
		word->index = cpu_to_be16(i);
		word++->ports = ports;
	}
	return rds_wire_put_record(to, RDS_RECORD_CONGESTION, kind, word, 0);
}

u32 rds_wire_put_addresses(void *to, const struct rds_addresses *addresses)
{
	struct rds_wire_address *wire = rds_wire_body(to);
	unsigned int i;

	for (i = 0; i < addresses->count; i++, wire++) {
		memcpy(wire->ip, &addresses->list[i].ip, sizeof(wire->ip));
		wire->prefix_len = addresses->list[i].prefix_len;
		wire->flags = addresses->list[i].flags;
	}
	return rds_wire_put_record(to, RDS_RECORD_ADDRESSES, 0, wire, 0);
}

static void rds_wire_put_join(struct rds_wire_join *wire, const struct rds_handshake *join)
{
	*wire = (struct rds_wire_join) {
		.tos = join->tos,
		.transport = join->transport,
		.channel = join->channel,
		.token = cpu_to_be64(join->token),
	};
	memcpy(wire->source, &join->source, sizeof(wire->source));
	memcpy(wire->destination, &join->destination, sizeof(wire->destination));
}

/* Writes a base header and at most RDS_OPENING_MAX bytes more. @join may be NULL. */
u32 rds_wire_put_opening(void *to, const struct rds_handshake *join,
			 const struct rds_greeting *greeting)
{
	struct rds_header header = { .flags = RDS_FLAG_MAP, .len = sizeof(__be32) };
	void *payload = to + sizeof(struct rds_wire_base);

	put_unaligned_be32(join ? RDS_JOIN_MAGIC : RDS_OPENING_MAGIC, payload);
	if (join) {
		rds_wire_put_join(payload + header.len, join);
		header.len += sizeof(struct rds_wire_join);
	}
	header.len += rds_wire_put_greeting(payload + header.len, greeting);
	rds_wire_put_stream(to, &header);
	return sizeof(struct rds_wire_base) + header.len;
}
EXPORT_SYMBOL_GPL(rds_wire_put_opening);

/* Takes @size bytes off the front of the record, if it has that many. */
static const void *rds_record_pull(struct rds_record *record, u32 size)
{
	const void *front = record->data;

	if (record->size < size)
		return NULL;
	record->data += size;
	record->size -= size;
	return front;
}

static bool rds_wire_get_message(struct rds_record *record, u8 flags)
{
	u32 cookie_size = flags & RDS_FLAG_HAS_COOKIE ? sizeof(__be64) : 0;
	u32 key_size = flags & RDS_FLAG_HAS_KEY ? sizeof(__be32) : 0;
	const struct rds_wire_message *wire;
	const void *extras;

	if (flags & ~(RDS_MESSAGE_FLAGS | RDS_FLAG_HAS_COOKIE | RDS_FLAG_HAS_KEY))
		return false;
	wire = rds_record_pull(record, sizeof(*wire) + cookie_size + key_size);
	if (!wire)
		return false;

	extras = wire + 1;
	record->header = (struct rds_header) {
		.seq = be64_to_cpu(wire->seq),
		.cookie = cookie_size ? get_unaligned_be64(extras) : 0,
		.used_key = key_size ? get_unaligned_be32(extras + cookie_size) : 0,
		.len = be32_to_cpu(wire->len),
		.sport = be16_to_cpu(wire->sport),
		.dport = be16_to_cpu(wire->dport),
		.flags = flags & RDS_MESSAGE_FLAGS,
	};
	return record->size <= record->header.len;
}

static bool rds_wire_get_operands(struct rds_record *record)
{
	const struct rds_wire_operands *wire = rds_record_pull(record, sizeof(*wire));
	struct rds_operation *op = &record->operation;

	if (!wire)
		return false;
	op->value = be64_to_cpu(wire->value);
	op->mask = be64_to_cpu(wire->mask);
	op->compare = be64_to_cpu(wire->compare);
	op->compare_mask = be64_to_cpu(wire->compare_mask);
	return op->len == sizeof(u64);
}

static bool rds_wire_get_operation(struct rds_record *record)
{
	const struct rds_wire_operation *wire = rds_record_pull(record, sizeof(*wire));
	struct rds_operation *op = &record->operation;

	if (!wire || wire->opcode >= RDS_NR_OPCODES)
		return false;
	*op = (struct rds_operation) {
		.opcode = wire->opcode,
		.key = be32_to_cpu(wire->key),
		.addr = be64_to_cpu(wire->addr),
		.len = be32_to_cpu(wire->len),
	};
	if (rds_operation_is_atomic(op) && !rds_wire_get_operands(record))
		return false;
	return op->len <= RDS_MAX_PAYLOAD &&
	       record->size <= (op->opcode == RDS_OP_WRITE ? op->len : 0);
}

static bool rds_wire_get_reply(struct rds_record *record, u8 flags)
{
	const struct rds_wire_reply *wire = rds_record_pull(record, sizeof(*wire));

	if (!wire || (flags & ~RDS_REPLY_FLAGS))
		return false;
	record->header = (struct rds_header) {
		.seq = be64_to_cpu(wire->seq),
		.cookie = be64_to_cpu(wire->old_value),
		.len = be32_to_cpu(wire->len),
		.flags = flags,
	};
	return record->size <= record->header.len;
}

static bool rds_wire_check_addresses(const struct rds_record *record)
{
	const struct rds_wire_address *wire = record->data;
	unsigned int i, count = record->size / sizeof(*wire);

	if (!count || count > RDS_MAX_ADDRESSES || record->size % sizeof(*wire))
		return false;
	for (i = 0; i < count; i++)
		if (wire[i].prefix_len > 128)
			return false;
	return true;
}

/* For an addresses record that rds_wire_get_record() has accepted. */
void rds_wire_get_addresses(const struct rds_record *record, struct rds_addresses *addresses)
{
	const struct rds_wire_address *wire = record->data;
	unsigned int i;

	memset(addresses, 0, sizeof(*addresses));
	addresses->count = record->size / sizeof(*wire);
	for (i = 0; i < addresses->count; i++) {
		memcpy(&addresses->list[i].ip, wire[i].ip, sizeof(wire[i].ip));
		addresses->list[i].prefix_len = wire[i].prefix_len;
		addresses->list[i].flags = wire[i].flags;
	}
}

static bool rds_wire_get_ack(struct rds_record *record)
{
	const struct rds_wire_ack *wire = rds_record_pull(record, sizeof(*wire));

	if (!wire)
		return false;
	record->ack = rds_wire_read_ack(wire);
	return !record->size;
}

/* Returns false if the option is one that we know, and is wrong. */
static bool rds_wire_get_option(struct rds_greeting *greeting, u8 type, const u8 *value, u8 size)
{
	switch (type) {
	case RDS_GREETING_FRAME_LIMIT:
		if (size != sizeof(__be32))
			return false;
		greeting->frame_limit = get_unaligned_be32(value);
		return greeting->frame_limit >= RDS_MIN_FRAME_LIMIT;
	case RDS_GREETING_TOKEN:
		if (size != sizeof(__be64))
			return false;
		greeting->token = get_unaligned_be64(value);
		return true;
	case RDS_GREETING_CHANNELS:
		if (size != 1)
			return false;
		greeting->channels = *value;
		return greeting->channels && greeting->channels <= RDS_MAX_CHANNELS;
	case RDS_GREETING_DIRECT:
		greeting->direct = true;
		return !size;
	default:
		return true;
	}
}

static bool rds_wire_get_greeting(struct rds_record *record)
{
	const struct rds_wire_greeting *wire = rds_record_pull(record, sizeof(*wire));
	struct rds_greeting *greeting = &record->greeting;

	if (!wire)
		return false;
	*greeting = (struct rds_greeting) {
		.incarnation = be64_to_cpu(wire->incarnation),
		.your_incarnation = be64_to_cpu(wire->your_incarnation),
		.delivered = be64_to_cpu(wire->delivered),
		.last_reply = be64_to_cpu(wire->last_reply),
		.epoch = be32_to_cpu(wire->epoch),
		.frame_limit = RDS_MIN_FRAME_LIMIT,
		.channels = 1,
	};
	while (record->size) {
		const u8 *head = rds_record_pull(record, 2);
		const u8 *value = head ? rds_record_pull(record, head[1]) : NULL;

		if (!value || !rds_wire_get_option(greeting, head[0], value, head[1]))
			return false;
	}
	return greeting->incarnation;
}

static bool rds_wire_check_congestion(const struct rds_record *record)
{
	const struct rds_wire_map_word *words = record->data;
	unsigned int i, lowest = 0;

	if (record->size % sizeof(*words))
		return false;
	for (i = 0; i < record->size / sizeof(*words); i++) {
		unsigned int index = be16_to_cpu(words[i].index);

		if (index < lowest || index >= RDS_MAP_WORDS)
			return false;
		lowest = index + 1;
	}
	return true;
}

static bool rds_wire_get_body(struct rds_record *record, u8 flags)
{
	switch (record->type) {
	case RDS_RECORD_MESSAGE:
		return rds_wire_get_message(record, flags);
	case RDS_RECORD_MORE:
		return !flags;
	case RDS_RECORD_ACK:
		return !flags && rds_wire_get_ack(record);
	case RDS_RECORD_OPERATION:
		return !flags && rds_wire_get_operation(record);
	case RDS_RECORD_REPLY:
		return rds_wire_get_reply(record, flags);
	case RDS_RECORD_ADDRESSES:
		return !flags && rds_wire_check_addresses(record);
	case RDS_RECORD_GREETING:
		return !flags && rds_wire_get_greeting(record);
	case RDS_RECORD_CONGESTION:
		record->map = flags;
		return flags < RDS_NR_MAPS && rds_wire_check_congestion(record);
	case RDS_RECORD_GOODBYE:
		return !flags && !record->size;
	default:
		return record->type >= RDS_RECORD_OPTIONAL;
	}
}

/* How many of a record's first bytes rds_wire_get_record() may read. The rest is
 * payload, which the reader of a stream can copy straight to its place.
 */
u32 rds_wire_record_lead(const struct rds_wire_record *wire)
{
	u32 length = RDS_RECORD_SIZE(be16_to_cpu(wire->size));

	switch (wire->type) {
	case RDS_RECORD_MESSAGE:
	case RDS_RECORD_MORE:
	case RDS_RECORD_OPERATION:
	case RDS_RECORD_REPLY:
		return min_t(u32, length, RDS_RECORD_HEAD_MAX);
	default:
		return length;
	}
}
EXPORT_SYMBOL_GPL(rds_wire_record_lead);

/* Parses the first record of @size bytes. Returns its length, or -EPROTO. */
int rds_wire_get_record(const void *from, u32 size, struct rds_record *record)
{
	const struct rds_wire_record *wire = from;
	u32 length;

	if (size < sizeof(*wire))
		return -EPROTO;
	record->type = wire->type;
	record->data = wire + 1;
	record->size = be16_to_cpu(wire->size);

	length = RDS_RECORD_SIZE(record->size);
	if (length > size || !rds_wire_get_body(record, wire->flags))
		return -EPROTO;
	return length;
}
EXPORT_SYMBOL_GPL(rds_wire_get_record);

/* Whether a stream's first header may be that of an opening. */
bool rds_header_may_open(const struct rds_header *header)
{
	return header->flags == RDS_FLAG_MAP && header->len >= sizeof(__be32) &&
	       header->len <= RDS_OPENING_MAX;
}
EXPORT_SYMBOL_GPL(rds_header_may_open);

/* Reads the start of what follows such a header. Returns false if it is no join. */
bool rds_wire_get_join(const void *payload, u32 size, struct rds_handshake *join)
{
	const struct rds_wire_join *wire = payload + sizeof(__be32);

	if (size < sizeof(__be32) + sizeof(*wire) || get_unaligned_be32(payload) != RDS_JOIN_MAGIC)
		return false;
	*join = (struct rds_handshake) {
		.tos = wire->tos,
		.extended = true,
		.join = true,
		.transport = wire->transport,
		.channel = wire->channel,
		.token = be64_to_cpu(wire->token),
	};
	memcpy(&join->source, wire->source, sizeof(wire->source));
	memcpy(&join->destination, wire->destination, sizeof(wire->destination));
	return true;
}
EXPORT_SYMBOL_GPL(rds_wire_get_join);

/* Reads all that follows such a header, which with @join must be a join's. Returns -ENOMSG if
 * it is no opening after all.
 */
int rds_wire_get_opening(const void *payload, u32 size, bool join, struct rds_greeting *greeting)
{
	u32 magic = size < sizeof(__be32) ? 0 : get_unaligned_be32(payload);
	u32 skip = sizeof(__be32) + (join ? sizeof(struct rds_wire_join) : 0);
	struct rds_record record;

	if (magic != RDS_OPENING_MAGIC && magic != RDS_JOIN_MAGIC)
		return -ENOMSG;
	if (magic != (join ? RDS_JOIN_MAGIC : RDS_OPENING_MAGIC) || size < skip ||
	    rds_wire_get_record(payload + skip, size - skip, &record) < 0 ||
	    record.type != RDS_RECORD_GREETING)
		return -EPROTO;
	*greeting = record.greeting;
	return 0;
}
EXPORT_SYMBOL_GPL(rds_wire_get_opening);
