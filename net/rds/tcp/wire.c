// SPDX-License-Identifier: GPL-2.0
/* Encoders and parsers for tcp/wire.h. A parser trusts nothing that it is given. */
#include "tcp/wire.h"

static_assert(sizeof(struct rds_wire_join) == 44);
static_assert(sizeof(__be32) + sizeof(struct rds_wire_join) + RDS_GREETING_MAX <= RDS_OPENING_MAX);

/* Write a base header for a stream, which has no use for acks or a checksum.
 *
 * A control ping or pong says that we use one lane. With more, stock before 7.3 loses messages when
 * the lanes reconnect in another order.
 *
 * The used key and the cookie are left out. Stock has no keys on TCP, and with hardened user copies
 * it oopses when it hands a cookie from TCP to a program.
 */
void rds_wire_put_stream(struct rds_wire_base *wire, const struct rds_header *header)
{
	rds_wire_put_header(wire, header);
	wire->flags &= ~RDS_FLAG_ACK_WANTED;
	if (rds_header_is_ctl(header)) {
		wire->options[0] = RDS_OPTION_PATHS;
		put_unaligned_be16(1, &wire->options[1]);
	}
}

/* Add our generation to a control ping or pong, after the lane count that it already has. */
void rds_wire_put_generation(struct rds_wire_base *wire, u32 generation)
{
	u8 *option = wire->options + 1 + sizeof(__be16);

	option[0] = RDS_OPTION_GENERATION;
	put_unaligned_be32(generation, &option[1]);
}

int rds_wire_get_stream(const struct rds_wire_base *wire, struct rds_header *header)
{
	rds_wire_get_header(wire, header);
	return header->len > RDS_MAX_PAYLOAD ? -EPROTO : 0;
}

/* Returns 0 if the header has no generation. */
u32 rds_wire_get_generation(const struct rds_wire_base *wire)
{
	const u8 *value = rds_wire_find_option(wire, RDS_OPTION_GENERATION);

	return value ? get_unaligned_be32(value) : 0;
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

/* Write an opening, which is a base header and at most RDS_OPENING_MAX bytes more, and return its
 * size. @join is NULL unless we are dialling a join.
 */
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

/* Test whether a stream's first header may be an opening's. The magic number after it decides. */
bool rds_header_may_be_opening(const struct rds_header *header)
{
	return header->flags == RDS_FLAG_MAP && header->len >= sizeof(__be32) &&
	       header->len <= RDS_OPENING_MAX;
}

/* Parse the first @size bytes after an opening's header. Returns false, and leaves @join alone, if
 * they are not those of a join.
 */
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

/* Parse all that follows a header that may be an opening's. @join says whether the opening must be
 * that of a join, or must not be.
 *
 * Returns 0, -ENOMSG if this is not an opening after all, or -EPROTO if it is a malformed one.
 */
int rds_wire_get_opening(const void *payload, u32 size, bool join, struct rds_greeting *greeting)
{
	u32 skip = sizeof(__be32) + (join ? sizeof(struct rds_wire_join) : 0);
	u32 expected = join ? RDS_JOIN_MAGIC : RDS_OPENING_MAGIC;
	struct rds_record record;
	u32 magic;
	int length;

	if (size < sizeof(__be32))
		return -ENOMSG;
	magic = get_unaligned_be32(payload);
	if (magic != RDS_OPENING_MAGIC && magic != RDS_JOIN_MAGIC)
		return -ENOMSG;
	if (magic != expected || size < skip)
		return -EPROTO;

	length = rds_wire_get_record(payload + skip, size - skip, &record);
	if (length < 0 || record.type != RDS_RECORD_GREETING)
		return -EPROTO;
	*greeting = record.greeting;
	return 0;
}
