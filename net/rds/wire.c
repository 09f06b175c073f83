// SPDX-License-Identifier: GPL-2.0
/* Encoders and parsers for wire.h. A parser trusts nothing that it is given. */
#include <linux/bitops.h>
#include <linux/errno.h>
#include <linux/export.h>
#include <linux/string.h>
#include <net/checksum.h>

#include "compat.h"
#include "wire.h"

static_assert(sizeof(struct rds_wire_base) == 48);
static_assert(offsetof(struct rds_wire_base, checksum) == 30);
static_assert(sizeof(struct rds_wire_record) == 4);
static_assert(sizeof(struct rds_wire_message) == 16);
static_assert(sizeof(struct rds_wire_greeting) == 28);
static_assert(sizeof(struct rds_wire_map_word) == 10);
static_assert(RDS_HANDSHAKE_MAX == 56);

#define RDS_MESSAGE_FLAGS \
	(RDS_FLAG_ACK_WANTED | RDS_FLAG_RESENT | RDS_FLAG_FINISHED)

/* In the base protocol a cookie travels key first, that is, low half first. */
static u64 rds_swap_halves(u64 cookie)
{
	return cookie << 32 | cookie >> 32;
}

void rds_wire_put_base(struct rds_wire_base *wire,
		       const struct rds_header *header, u64 ack)
{
	*wire = (struct rds_wire_base) {
		.seq = cpu_to_be64(header->seq),
		.ack = cpu_to_be64(ack),
		.len = cpu_to_be32(header->len),
		.sport = cpu_to_be16(header->sport),
		.dport = cpu_to_be16(header->dport),
		.flags = header->flags,
	};
	if (header->used_key) {
		wire->options[0] = RDS_OPTION_USED_KEY;
		put_unaligned_be32(header->used_key, &wire->options[1]);
	} else if (header->cookie) {
		wire->options[0] = RDS_OPTION_COOKIE;
		put_unaligned_be64(rds_swap_halves(header->cookie),
				   &wire->options[1]);
	}
	wire->checksum = ip_compute_csum(wire, sizeof(*wire));
}
EXPORT_SYMBOL_GPL(rds_wire_put_base);

/* Options carry no length, so the first unknown one ends the list. */
static void rds_wire_get_options(const struct rds_wire_base *wire,
				 struct rds_header *header)
{
	static const u8 value_size[] = {
		[RDS_OPTION_VERSION] = 4,
		[RDS_OPTION_USED_KEY] = 4,
		[RDS_OPTION_COOKIE] = 8,
		[RDS_OPTION_RDMA_BYTES] = 8,
		[RDS_OPTION_PATHS] = 2,
		[RDS_OPTION_GENERATION] = 4,
	};
	unsigned int at = 0;

	while (at < sizeof(wire->options)) {
		u8 type = wire->options[at++];
		const u8 *value = wire->options + at;

		if (type == RDS_OPTION_END || type >= ARRAY_SIZE(value_size))
			return;
		at += value_size[type];
		if (at > sizeof(wire->options))
			return;
		if (type == RDS_OPTION_USED_KEY)
			header->used_key = get_unaligned_be32(value);
		if (type == RDS_OPTION_COOKIE)
			header->cookie = rds_swap_halves(get_unaligned_be64(value));
	}
}

/* Returns 0, -EBADMSG for a wrong checksum, or -EPROTO. */
int rds_wire_get_base(const void *frame, u32 size, struct rds_header *header,
		      u64 *ack)
{
	const struct rds_wire_base *wire = frame;

	if (size < sizeof(*wire))
		return -EPROTO;
	if (wire->checksum && ip_compute_csum(wire, sizeof(*wire)))
		return -EBADMSG;

	*ack = be64_to_cpu(wire->ack);
	*header = (struct rds_header) {
		.seq = be64_to_cpu(wire->seq),
		.len = be32_to_cpu(wire->len),
		.sport = be16_to_cpu(wire->sport),
		.dport = be16_to_cpu(wire->dport),
		.flags = wire->flags,
	};
	if (header->flags != RDS_FLAG_MAP)
		header->flags &= RDS_MESSAGE_FLAGS;
	rds_wire_get_options(wire, header);
	return 0;
}
EXPORT_SYMBOL_GPL(rds_wire_get_base);

/* Returns where the record's body goes. */
static void *rds_wire_put_record(void *to, enum rds_record_type type, u8 flags,
				 u32 size)
{
	struct rds_wire_record *record = to;

	record->type = type;
	record->flags = flags;
	record->size = cpu_to_be16(size);
	return record + 1;
}

/* Writes the head of a record that holds the first @payload bytes. */
void rds_wire_put_message(void *to, const struct rds_header *header,
			  u32 payload)
{
	u32 head = rds_wire_message_head(header) - sizeof(struct rds_wire_record);
	u8 flags = header->flags | (header->cookie ? RDS_FLAG_HAS_COOKIE : 0) |
		   (header->used_key ? RDS_FLAG_HAS_KEY : 0);
	struct rds_wire_message *wire;

	wire = rds_wire_put_record(to, RDS_RECORD_MESSAGE, flags, head + payload);
	wire->seq = cpu_to_be64(header->seq);
	wire->len = cpu_to_be32(header->len);
	wire->sport = cpu_to_be16(header->sport);
	wire->dport = cpu_to_be16(header->dport);

	to = wire + 1;
	if (header->cookie) {
		put_unaligned_be64(header->cookie, to);
		to += sizeof(__be64);
	}
	if (header->used_key)
		put_unaligned_be32(header->used_key, to);
}
EXPORT_SYMBOL_GPL(rds_wire_put_message);

void rds_wire_put_more(void *to, u32 payload)
{
	rds_wire_put_record(to, RDS_RECORD_MORE, 0, payload);
}
EXPORT_SYMBOL_GPL(rds_wire_put_more);

void rds_wire_put_greeting(void *to, const struct rds_greeting *greeting)
{
	struct rds_wire_greeting *wire;

	wire = rds_wire_put_record(to, RDS_RECORD_GREETING, 0, sizeof(*wire));
	wire->incarnation = cpu_to_be64(greeting->incarnation);
	wire->your_incarnation = cpu_to_be64(greeting->your_incarnation);
	wire->delivered = cpu_to_be64(greeting->delivered);
	wire->frame_limit = cpu_to_be32(greeting->frame_limit);
}
EXPORT_SYMBOL_GPL(rds_wire_put_greeting);

/* Returns the record's size, at most RDS_CONGESTION_MAX. @map may change. */
u32 rds_wire_put_congestion(void *to, const __le64 *map)
{
	struct rds_wire_map_word *words = to + sizeof(struct rds_wire_record);
	unsigned int i, count = 0;

	for (i = 0; i < RDS_MAP_WORDS; i++) {
		__le64 ports = READ_ONCE(map[i]);

		if (!ports)
			continue;
		words[count].index = cpu_to_be16(i);
		words[count++].ports = ports;
	}
	rds_wire_put_record(to, RDS_RECORD_CONGESTION, 0, count * sizeof(*words));
	return sizeof(struct rds_wire_record) + count * sizeof(*words);
}
EXPORT_SYMBOL_GPL(rds_wire_put_congestion);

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

/* A longer greeting is fine: that is room for later fields. */
static bool rds_wire_get_greeting(struct rds_record *record)
{
	struct rds_greeting *greeting = &record->greeting;
	const struct rds_wire_greeting *wire;

	wire = rds_record_pull(record, sizeof(*wire));
	if (!wire)
		return false;

	greeting->incarnation = be64_to_cpu(wire->incarnation);
	greeting->your_incarnation = be64_to_cpu(wire->your_incarnation);
	greeting->delivered = be64_to_cpu(wire->delivered);
	greeting->frame_limit = be32_to_cpu(wire->frame_limit);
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
	case RDS_RECORD_GREETING:
		return !flags && rds_wire_get_greeting(record);
	case RDS_RECORD_CONGESTION:
		return !flags && rds_wire_check_congestion(record);
	default:
		return record->type >= RDS_RECORD_OPTIONAL;
	}
}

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

	length = sizeof(*wire) + record->size;
	if (length > size || !rds_wire_get_body(record, wire->flags))
		return -EPROTO;
	return length;
}
EXPORT_SYMBOL_GPL(rds_wire_get_record);

static u32 rds_wire_address_size(bool v4)
{
	return v4 ? sizeof(__be32) : sizeof(struct in6_addr);
}

/* Returns the size written, at most RDS_HANDSHAKE_MAX. */
u32 rds_wire_put_handshake(void *to, bool v4,
			   const struct rds_handshake *handshake)
{
	u32 size = rds_wire_address_size(v4);
	u32 skip = sizeof(struct in6_addr) - size;
	struct rds_wire_handshake *wire = to + 2 * size;

	memcpy(to, handshake->source.s6_addr + skip, size);
	memcpy(to + size, handshake->destination.s6_addr + skip, size);
	*wire = (struct rds_wire_handshake) {
		.version = cpu_to_be16(handshake->version),
		.minors = cpu_to_be16(handshake->minors),
		.tos = handshake->tos,
	};
	if (handshake->extended)
		wire->features = cpu_to_be32(RDS_FEATURES_MAGIC |
					     RDS_FEATURE_EXTENDED);
	return 2 * size + sizeof(*wire);
}
EXPORT_SYMBOL_GPL(rds_wire_put_handshake);

static void rds_wire_get_address(const void *from, u32 size, struct in6_addr *ip)
{
	*ip = (struct in6_addr) { .s6_addr = { [10] = 0xff, [11] = 0xff } };
	memcpy(ip->s6_addr + sizeof(*ip) - size, from, size);
}

int rds_wire_get_handshake(const void *from, u32 size, bool v4,
			   struct rds_handshake *handshake)
{
	u32 address_size = rds_wire_address_size(v4);
	const struct rds_wire_handshake *wire;
	u32 features;

	if (size < 2 * address_size + sizeof(*wire))
		return -EPROTO;
	rds_wire_get_address(from, address_size, &handshake->source);
	from += address_size;
	rds_wire_get_address(from, address_size, &handshake->destination);

	wire = from + address_size;
	features = be32_to_cpu(wire->features);
	handshake->version = be16_to_cpu(wire->version);
	handshake->minors = be16_to_cpu(wire->minors);
	handshake->tos = wire->tos;
	handshake->extended = (features & RDS_FEATURE_EXTENDED) &&
			      (features & ~RDS_FEATURES_MASK) == RDS_FEATURES_MAGIC;
	return 0;
}
EXPORT_SYMBOL_GPL(rds_wire_get_handshake);

/* The version to accept a request with, or 0 to refuse it. Framing is the same
 * in all of them.
 */
u16 rds_wire_agree_version(const struct rds_handshake *request)
{
	unsigned int major = request->version >> 8;

	if (request->version == RDS_VERSION_3_1)
		return RDS_VERSION_3_1;
	if (major == 4 && (request->minors & BIT(1)))
		return RDS_VERSION_4_1;
	if (major == 0 || (major == 4 && (request->minors & BIT(0))))
		return RDS_VERSION_4_0;
	return 0;
}
EXPORT_SYMBOL_GPL(rds_wire_agree_version);
