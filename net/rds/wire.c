// SPDX-License-Identifier: GPL-2.0
/* Encoders and parsers for wire.h. A parser trusts nothing that it is given. */
#include <linux/bitops.h>
#include <linux/errno.h>
#include <linux/export.h>
#include <linux/rds.h>
#include <linux/string.h>
#include <net/checksum.h>

#include "wire.h"

static_assert(sizeof(struct rds_wire_base) == 48);
static_assert(offsetof(struct rds_wire_base, checksum) == 30);
static_assert(RDS_HANDSHAKE_MAX == 56);

/* In the base protocol a cookie travels key first, that is, low half first. */
static u64 rds_swap_halves(u64 cookie)
{
	return cookie << 32 | cookie >> 32;
}

static void rds_wire_put_header(struct rds_wire_base *wire,
				const struct rds_header *header)
{
	*wire = (struct rds_wire_base) {
		.seq = cpu_to_be64(header->seq),
		.len = cpu_to_be32(header->len),
		.sport = cpu_to_be16(header->sport),
		.dport = cpu_to_be16(header->dport),
		.flags = header->flags,
	};
}

void rds_wire_put_base(struct rds_wire_base *wire,
		       const struct rds_header *header, u64 ack)
{
	rds_wire_put_header(wire, header);
	if (header->used_key) {
		wire->options[0] = RDS_OPTION_USED_KEY;
		put_unaligned_be32(header->used_key, &wire->options[1]);
	} else if (header->cookie) {
		wire->options[0] = RDS_OPTION_COOKIE;
		put_unaligned_be64(rds_swap_halves(header->cookie),
				   &wire->options[1]);
	}
	wire->ack = cpu_to_be64(ack);
	wire->checksum = ip_compute_csum(wire, sizeof(*wire));
}
EXPORT_SYMBOL_GPL(rds_wire_put_base);

/* TCP has no use for acks or a checksum. Probes and their answers say that we use
 * one stream: with more, stock before 7.3 loses messages when they reconnect in another order.
 *
 * No key or cookie goes. Stock has none on TCP, and given a cookie, a kernel with
 * hardened user copies kills the process that receives it.
 */
void rds_wire_put_stream(struct rds_wire_base *wire, const struct rds_header *header)
{
	rds_wire_put_header(wire, header);
	wire->flags &= ~RDS_FLAG_ACK_WANTED;
	if (rds_header_is_probe_or_answer(header)) {
		wire->options[0] = RDS_OPTION_PATHS;
		put_unaligned_be16(1, &wire->options[1]);
	}
}
EXPORT_SYMBOL_GPL(rds_wire_put_stream);

/* Adds to a probe or an answer that rds_wire_put_stream() has written. */
void rds_wire_put_generation(struct rds_wire_base *wire, u32 generation)
{
	u8 *option = wire->options + 1 + sizeof(__be16);

	option[0] = RDS_OPTION_GENERATION;
	put_unaligned_be32(generation, &option[1]);
}
EXPORT_SYMBOL_GPL(rds_wire_put_generation);

/* Returns the option's value, or NULL. Options carry no length, so the first unknown one
 * ends the list.
 */
static const u8 *rds_wire_find_option(const struct rds_wire_base *wire, u8 wanted)
{
	static const u8 value_size[] = {
		[RDS_OPTION_VERSION] = 4,
		[RDS_OPTION_USED_KEY] = 4,
		[RDS_OPTION_COOKIE] = 8,
		[RDS_OPTION_RDMA_BYTES] = 8,
		[RDS_OPTION_PATHS] = 2,
		[RDS_OPTION_GENERATION] = 4,
		[RDS_OPTION_PORT_LANES] = 1,
	};
	unsigned int at = 0;

	while (at < sizeof(wire->options)) {
		u8 type = wire->options[at++];
		u8 size = type < ARRAY_SIZE(value_size) ? value_size[type] : 0;

		if (!size || at + size > sizeof(wire->options))
			break;
		if (type == wanted)
			return wire->options + at;
		at += size;
	}
	return NULL;
}

/* Returns 0 if the header has none. */
u32 rds_wire_get_generation(const struct rds_wire_base *wire)
{
	const u8 *value = rds_wire_find_option(wire, RDS_OPTION_GENERATION);

	return value ? get_unaligned_be32(value) : 0;
}
EXPORT_SYMBOL_GPL(rds_wire_get_generation);

static void rds_wire_get_header(const struct rds_wire_base *wire,
				struct rds_header *header)
{
	const u8 *used_key = rds_wire_find_option(wire, RDS_OPTION_USED_KEY);
	const u8 *cookie = rds_wire_find_option(wire, RDS_OPTION_COOKIE);

	*header = (struct rds_header) {
		.seq = be64_to_cpu(wire->seq),
		.len = be32_to_cpu(wire->len),
		.sport = be16_to_cpu(wire->sport),
		.dport = be16_to_cpu(wire->dport),
		.flags = wire->flags,
	};
	if (header->flags != RDS_FLAG_MAP)
		header->flags &= RDS_BASE_FLAGS;
	if (used_key)
		header->used_key = get_unaligned_be32(used_key);
	if (cookie)
		header->cookie = rds_swap_halves(get_unaligned_be64(cookie));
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
	rds_wire_get_header(wire, header);
	return 0;
}
EXPORT_SYMBOL_GPL(rds_wire_get_base);

int rds_wire_get_stream(const struct rds_wire_base *wire, struct rds_header *header)
{
	rds_wire_get_header(wire, header);
	return header->len > RDS_MAX_PAYLOAD ? -EPROTO : 0;
}
EXPORT_SYMBOL_GPL(rds_wire_get_stream);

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
	if (handshake->join) {
		wire->version = cpu_to_be16(RDS_VERSION_JOIN);
		wire->minors = 0;
		wire->channel = handshake->channel;
		wire->token = cpu_to_be64(handshake->token);
		wire->features |= cpu_to_be32(RDS_FEATURE_JOIN);
	}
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
	handshake->join = handshake->extended && (features & RDS_FEATURE_JOIN) &&
			  handshake->version == RDS_VERSION_JOIN;
	handshake->transport = RDS_TRANS_IB;
	handshake->channel = handshake->join ? wire->channel : 0;
	handshake->token = handshake->join ? be64_to_cpu(wire->token) : 0;
	return 0;
}
EXPORT_SYMBOL_GPL(rds_wire_get_handshake);

/* The version to accept a request with, or 0 to refuse it. Framing is the same
 * in all of them.
 */
u16 rds_wire_agree_version(const struct rds_handshake *request)
{
	unsigned int major = request->version >> 8;

	if (request->join)
		return RDS_VERSION_4_1;
	if (request->version == RDS_VERSION_3_1)
		return RDS_VERSION_3_1;
	if (major == 4 && (request->minors & BIT(1)))
		return RDS_VERSION_4_1;
	if (major == 0 || (major == 4 && (request->minors & BIT(0))))
		return RDS_VERSION_4_0;
	return 0;
}
EXPORT_SYMBOL_GPL(rds_wire_agree_version);
