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
static_assert(RDS_MESSAGE_HEAD_MAX <= RDS_RECORD_HEAD_MAX);

#define RDS_MESSAGE_FLAGS	(RDS_BASE_FLAGS | RDS_FLAG_RECEIPT | RDS_FLAG_SILENT)

/* Fill in the type, flags and size of the record at @to. Its body has been written up to @end, and
 * the caller will add @payload bytes more. Returns the size of the record up to @end.
 */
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

/**
 * rds_wire_put_message() - write the head of a message record
 * @to: room for rds_wire_message_head() bytes
 * @header: the message's header
 * @payload: how many bytes of payload the caller will add to this record
 *
 * Context: Any context.
 * Return: the number of bytes written.
 */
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

/**
 * rds_wire_put_more() - write the head of a record that continues an unfinished payload
 * @to: room for a struct rds_wire_record
 * @payload: how many bytes of payload the caller will add to this record
 *
 * Context: Any context.
 * Return: the number of bytes written.
 */
u32 rds_wire_put_more(void *to, u32 payload)
{
	return rds_wire_put_record(to, RDS_RECORD_MORE, 0, rds_wire_body(to), payload);
}
EXPORT_SYMBOL_GPL(rds_wire_put_more);

/**
 * rds_wire_put_operation() - write the head of a carried operation's record
 * @to: room for RDS_RECORD_HEAD_MAX bytes
 * @op: the operation
 * @payload: how many bytes of a WRITE's data the caller will add to this record; otherwise 0
 *
 * Context: Any context.
 * Return: the number of bytes written.
 */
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

/**
 * rds_wire_put_reply() - write the head of a reply record
 * @to: room for RDS_REPLY_HEAD bytes
 * @header: the reply's header, with RDS_REPLY_* flags, and an atomic's old value as its cookie
 * @payload: how many bytes of a READ's data the caller will add to this record
 *
 * Context: Any context.
 * Return: the number of bytes written.
 */
u32 rds_wire_put_reply(void *to, const struct rds_header *header, u32 payload)
{
	struct rds_wire_reply *wire = rds_wire_body(to);

	wire->seq = cpu_to_be64(header->seq);
	wire->old_value = cpu_to_be64(header->cookie);
	wire->len = cpu_to_be32(header->len);
	return rds_wire_put_record(to, RDS_RECORD_REPLY, header->flags, wire + 1, payload);
}
EXPORT_SYMBOL_GPL(rds_wire_put_reply);

/**
 * rds_wire_put_ack() - write an ack record
 * @to: room for the record, for which RDS_RECORD_HEAD_MAX bytes are enough
 * @ack: the ack
 *
 * Context: Any context.
 * Return: the number of bytes written.
 */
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

/* Start an option at *@end, and move *@end past the option. Returns where its value goes. */
static u8 *rds_wire_put_option(u8 **end, enum rds_greeting_option type, u8 size)
{
	u8 *option = *end;

	option[0] = type;
	option[1] = size;
	*end += 2 + size;
	return option + 2;
}

/**
 * rds_wire_put_greeting() - write a greeting record
 * @to: room for RDS_GREETING_MAX bytes
 * @greeting: the greeting; an option whose member is zero is left out
 *
 * Context: Any context.
 * Return: the number of bytes written.
 */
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

/* Write a congestion record of at most RDS_CONGESTION_MAX bytes, and return its size. @map may
 * change meanwhile, so each word is read only once.
 */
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

/* Take @size bytes off the front of the record's data. Returns them, or NULL if it has too few. */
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

/* Read the list from an addresses record that rds_wire_get_record() has accepted. */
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

/* Returns false if a known option has a bad size or value. An unknown option is skipped. */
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
		const u8 *value;

		if (!head)
			return false;
		value = rds_record_pull(record, head[1]);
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

/* Parse and check a record's body. Returns false if it is malformed. */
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

/**
 * rds_wire_record_lead() - find how much of a record is needed to parse it
 * @wire: the record's type, flags and size
 *
 * The rest of the record is payload, which the reader of a stream can copy straight to its place.
 *
 * Context: Any context.
 * Return: how many of the record's first bytes rds_wire_get_record() may read.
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

/**
 * rds_wire_get_record() - parse and check one record
 * @from: the record's first byte
 * @size: how many bytes the record may take, such as the rest of its frame
 * @record: filled in; @record->data points into the buffer at @from
 *
 * Only the first rds_wire_record_lead() bytes are read, so the rest need not have arrived. An
 * unknown type from RDS_RECORD_OPTIONAL up is accepted, for the caller to skip.
 *
 * Context: Any context.
 * Return: the length of the whole record, or -EPROTO if it is malformed or longer than @size.
 */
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
