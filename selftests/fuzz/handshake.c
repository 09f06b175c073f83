// SPDX-License-Identifier: GPL-2.0
/* What is said first: RDMA's private data, and TCP's opening. */
#include "lib/fuzz.h"

static u32 put_v4(void *to, const void *handshake)
{
	return rds_wire_put_handshake(to, true, handshake);
}

static u32 put_v6(void *to, const void *handshake)
{
	return rds_wire_put_handshake(to, false, handshake);
}

static u32 put_opening(void *to, const void *greeting)
{
	rds_wire_put_opening(to, greeting);
	return sizeof(struct rds_wire_opening);
}

static bool same_handshake(const struct rds_handshake *a, const struct rds_handshake *b)
{
	return IN6_ARE_ADDR_EQUAL(&a->source, &b->source) &&
	       IN6_ARE_ADDR_EQUAL(&a->destination, &b->destination) &&
	       a->version == b->version && a->minors == b->minors && a->tos == b->tos &&
	       a->extended == b->extended;
}

static void check_version(const struct rds_handshake *request)
{
	u16 version = rds_wire_agree_version(request);

	assert(!version || version == RDS_VERSION_3_1 || version == RDS_VERSION_4_0 ||
	       version == RDS_VERSION_4_1);
	assert(version != RDS_VERSION_4_1 || (request->minors & BIT(1)));
}

static void check_private_data(const u8 *data, u32 size, bool v4)
{
	u32 addresses = v4 ? 8 : 32, needed = addresses + sizeof(struct rds_wire_handshake);
	struct rds_handshake handshake, again;
	int err = rds_wire_get_handshake(data, size, v4, &handshake);
	u8 wire[RDS_HANDSHAKE_MAX];

	assert(err == (size < needed ? -EPROTO : 0));
	if (err)
		return;
	assert(!v4 || (ipv6_addr_v4mapped(&handshake.source) &&
		       ipv6_addr_v4mapped(&handshake.destination)));
	assert(handshake.extended ==
	       (!memcmp(data + needed - 4, "RDX", 3) && (data[needed - 1] & 1)));
	check_version(&handshake);

	assert(encode_checked(v4 ? put_v4 : put_v6, &handshake, wire, sizeof(wire)) == needed);
	assert(!memcmp(wire, data, addresses + offsetof(struct rds_wire_handshake, reserved)));
	assert(!rds_wire_get_handshake(wire, needed, v4, &again));
	assert(same_handshake(&handshake, &again));
}

static void check_opening(const u8 *data, u32 size)
{
	bool has_magic = size >= 4 && get_unaligned_be32(data) == RDS_OPENING_MAGIC;
	struct rds_greeting greeting, again;
	int err = rds_wire_get_opening(data, size, &greeting);
	struct rds_wire_opening wire;
	struct rds_header header;

	assert(has_magic ? !err || err == -EPROTO : err == -ENOMSG);
	if (err)
		return;
	assert(data[4] == RDS_RECORD_GREETING);
	assert(greeting.incarnation && greeting.frame_limit >= RDS_MIN_FRAME_LIMIT);

	encode_checked(put_opening, &greeting, &wire, sizeof(wire));
	assert(!rds_wire_get_stream(&wire.header, &header) && rds_header_may_open(&header));
	assert(sizeof(wire.header) + header.len == sizeof(wire));
	assert(!rds_wire_get_opening(&wire.header + 1, header.len, &again));
	assert(!memcmp(&greeting, &again, sizeof(again)));
}

void fuzz(const u8 *data, u32 size)
{
	check_private_data(data, size, true);
	check_private_data(data, size, false);
	check_opening(data, size);
}

void make_seeds(void)
{
	struct rds_greeting greeting = { 1, 2, 3, 4, RDS_MIN_FRAME_LIMIT, RDS_RUNS_ATOMICS };
	struct rds_handshake handshake = {
		.source = IN6ADDR_LOOPBACK_INIT,
		.version = RDS_VERSION_4_1,
		.minors = RDS_MINORS_KNOWN,
		.extended = true,
	};
	struct rds_wire_opening opening;
	u8 wire[RDS_HANDSHAKE_MAX];

	add_seed(wire, put_v4(wire, &handshake));
	add_seed(wire, put_v6(wire, &handshake));
	rds_wire_put_opening(&opening, &greeting);
	add_seed(&opening.header + 1, sizeof(opening) - sizeof(opening.header));
}
