// SPDX-License-Identifier: GPL-2.0
/* Encoders and parsers for the formats in ib/wire.h. The parsers take untrusted input. */
#include <net/checksum.h>

#include "ib/wire.h"

static_assert(RDS_HANDSHAKE_MAX == 56);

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

/* Parses the header of a base frame. Returns 0, -EPROTO if the frame is too short, or -EBADMSG for
 * a wrong checksum.
 */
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

static u32 rds_wire_address_size(bool v4)
{
	return v4 ? sizeof(__be32) : sizeof(struct in6_addr);
}

/* Writes the private data of a request or accept, and returns its size, at most RDS_HANDSHAKE_MAX.
 */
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

/* Returns the version to accept @request with, or 0 to reject it. All versions have the same
 * framing.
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
