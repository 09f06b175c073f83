// SPDX-License-Identifier: GPL-2.0
/* Encoders and parsers for record.h. A parser trusts nothing that it is given. */
#include <linux/errno.h>
#include <linux/export.h>
#include <linux/minmax.h>

#include "record.h"

static_assert(sizeof(struct rds_wire_record) == 4);
static_assert(sizeof(struct rds_wire_message) == 16);
static_assert(sizeof(struct rds_wire_operation) == 17);
static_assert(sizeof(struct rds_wire_operands) == 32);
static_assert(sizeof(struct rds_wire_reply) == 12);
static_assert(sizeof(struct rds_wire_greeting) == 40);
static_assert(sizeof(struct rds_wire_map_word) == 10);
static_assert(sizeof(struct rds_wire_opening) == 96);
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

static void rds_wire_put_target(struct rds_wire_operation *wire, const struct rds_operation *op)
{
	wire->opcode = op->opcode;
	wire->key = cpu_to_be32(op->key);
	wire->addr = cpu_to_be64(op->addr);
	wire->len = cpu_to_be32(op->len);
}

u32 rds_wire_put_operation(void *to, const struct rds_operation *op, u32 payload)
{
	struct rds_wire_operation *wire = rds_wire_body(to);
	struct rds_wire_operands *operands = (void *)(wire + 1);

	rds_wire_put_target(wire, op);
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
	wire->len = cpu_to_be32(header->len);
	return rds_wire_put_record(to, RDS_RECORD_REPLY, header->flags, wire + 1, payload);
}
EXPORT_SYMBOL_GPL(rds_wire_put_reply);

/* Makes the inquiry at @to end with this query, and returns the size of all of it. */
u32 rds_wire_put_query(void *to, unsigned int index, const struct rds_operation *op)
{
	struct rds_wire_operation *queries = rds_wire_body(to);

	rds_wire_put_target(&queries[index], op);
	return rds_wire_put_record(to, RDS_RECORD_INQUIRY, 0, &queries[index + 1], 0);
}

u32 rds_wire_put_ack(void *to, u64 ack)
{
	struct rds_wire_frame *wire = rds_wire_body(to);

	wire->ack = cpu_to_be64(ack);
	return rds_wire_put_record(to, RDS_RECORD_ACK, 0, wire + 1, 0);
}
EXPORT_SYMBOL_GPL(rds_wire_put_ack);

u32 rds_wire_put_goodbye(void *to)
{
	return rds_wire_put_record(to, RDS_RECORD_GOODBYE, 0, rds_wire_body(to), 0);
}
EXPORT_SYMBOL_GPL(rds_wire_put_goodbye);

u32 rds_wire_put_greeting(void *to, const struct rds_greeting *greeting)
{
	struct rds_wire_greeting *wire = rds_wire_body(to);

	wire->incarnation = cpu_to_be64(greeting->incarnation);
	wire->your_incarnation = cpu_to_be64(greeting->your_incarnation);
	wire->delivered = cpu_to_be64(greeting->delivered);
	wire->frame_limit = cpu_to_be32(greeting->frame_limit);
	wire->runs = cpu_to_be32(greeting->runs);
	wire->missed = cpu_to_be64(greeting->missed);
	return rds_wire_put_record(to, RDS_RECORD_GREETING, 0, wire + 1, 0);
}
EXPORT_SYMBOL_GPL(rds_wire_put_greeting);

/* Writes at most RDS_CONGESTION_MAX bytes. @map may change meanwhile. */
u32 rds_wire_put_congestion(void *to, const __le64 *map)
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
	return rds_wire_put_record(to, RDS_RECORD_CONGESTION, 0, word, 0);
}
EXPORT_SYMBOL_GPL(rds_wire_put_congestion);

void rds_wire_put_opening(struct rds_wire_opening *to, const struct rds_greeting *greeting)
{
	struct rds_header header = {
		.flags = RDS_FLAG_MAP,
		.len = sizeof(*to) - sizeof(to->header),
	};

	rds_wire_put_stream(&to->header, &header);
	to->magic = cpu_to_be32(RDS_OPENING_MAGIC);
	rds_wire_put_greeting((void *)to + offsetof(typeof(*to), record), greeting);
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

static struct rds_operation rds_wire_get_target(const struct rds_wire_operation *wire)
{
	return (struct rds_operation) {
		.opcode = wire->opcode,
		.key = be32_to_cpu(wire->key),
		.addr = be64_to_cpu(wire->addr),
		.len = be32_to_cpu(wire->len),
	};
}

static bool rds_wire_get_operation(struct rds_record *record)
{
	const struct rds_wire_operation *wire = rds_record_pull(record, sizeof(*wire));
	struct rds_operation *op = &record->operation;

	if (!wire || wire->opcode >= RDS_NR_OPCODES)
		return false;
	*op = rds_wire_get_target(wire);
	if (rds_operation_is_atomic(op) && !rds_wire_get_operands(record))
		return false;
	return op->len <= RDS_MAX_PAYLOAD &&
	       record->size <= (op->opcode == RDS_OP_WRITE ? op->len : 0);
}

static bool rds_wire_check_reply_flags(u8 flags)
{
	if (flags & RDS_REPLY_TO_MESSAGE) {
		flags &= ~RDS_REPLY_TO_MESSAGE;
		return !flags || flags == RDS_REPLY_REFUSED || flags == RDS_REPLY_NO_PORT;
	}
	return flags == RDS_REPLY_TO_INQUIRY ||
	       !(flags & ~(RDS_REPLY_TO_ATOMIC | RDS_REPLY_REFUSED));
}

static bool rds_wire_get_reply(struct rds_record *record, u8 flags)
{
	const struct rds_wire_reply *wire = rds_record_pull(record, sizeof(*wire));

	if (!wire || !rds_wire_check_reply_flags(flags))
		return false;
	record->header = (struct rds_header) {
		.seq = be64_to_cpu(wire->seq),
		.len = be32_to_cpu(wire->len),
		.flags = flags,
	};
	return record->size <= record->header.len;
}

/* Returns false if @inquiry has no query at @index. */
bool rds_wire_get_query(const struct rds_record *inquiry, unsigned int index,
			struct rds_operation *op)
{
	const struct rds_wire_operation *queries = inquiry->data;

	if (index >= inquiry->size / sizeof(*queries))
		return false;
	*op = rds_wire_get_target(&queries[index]);
	return true;
}

static bool rds_wire_check_inquiry(const struct rds_record *record)
{
	struct rds_operation op;
	unsigned int count;

	for (count = 0; rds_wire_get_query(record, count, &op); count++)
		if (rds_operation_is_atomic(&op))
			return false;
	return count && count <= RDS_MAX_QUERIES &&
	       record->size == count * sizeof(struct rds_wire_operation);
}

static bool rds_wire_get_ack(struct rds_record *record)
{
	const struct rds_wire_frame *wire = rds_record_pull(record, sizeof(*wire));

	if (!wire)
		return false;
	record->ack = be64_to_cpu(wire->ack);
	return !record->size;
}

/* A longer greeting is fine: that is room for later fields. */
static bool rds_wire_get_greeting(struct rds_record *record)
{
	struct rds_greeting *greeting = &record->greeting;
	const struct rds_wire_greeting *wire = record->data;

	if (record->size < offsetof(struct rds_wire_greeting, runs))
		return false;

	greeting->incarnation = be64_to_cpu(wire->incarnation);
	greeting->your_incarnation = be64_to_cpu(wire->your_incarnation);
	greeting->delivered = be64_to_cpu(wire->delivered);
	greeting->frame_limit = be32_to_cpu(wire->frame_limit);
	greeting->runs = record->size < offsetof(struct rds_wire_greeting, missed) ? 0 :
			 be32_to_cpu(wire->runs);
	greeting->missed = record->size < sizeof(*wire) ? 0 : be64_to_cpu(wire->missed);
	return greeting->incarnation &&
	       greeting->frame_limit >= RDS_MIN_FRAME_LIMIT;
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
	case RDS_RECORD_INQUIRY:
		return !flags && rds_wire_check_inquiry(record);
	case RDS_RECORD_GREETING:
		return !flags && rds_wire_get_greeting(record);
	case RDS_RECORD_CONGESTION:
		return !flags && rds_wire_check_congestion(record);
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

/* Reads what follows such a header. Returns -ENOMSG if it is no opening after all. */
int rds_wire_get_opening(const void *payload, u32 size, struct rds_greeting *greeting)
{
	struct rds_record record;

	if (size < sizeof(__be32) || get_unaligned_be32(payload) != RDS_OPENING_MAGIC)
		return -ENOMSG;
	if (rds_wire_get_record(payload + sizeof(__be32), size - sizeof(__be32), &record) < 0 ||
	    record.type != RDS_RECORD_GREETING)
		return -EPROTO;
	*greeting = record.greeting;
	return 0;
}
EXPORT_SYMBOL_GPL(rds_wire_get_opening);
