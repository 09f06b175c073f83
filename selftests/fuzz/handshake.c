// SPDX-License-Identifier: GPL-2.0
/* Fuzzes the start of a link: RDMA's private data and TCP's opening, each with or without a join.
 * Whatever parses must be within its limits, and must survive encoding and parsing again.
 */
#include "lib/fuzz.h"

struct opening {
	const struct rds_handshake *join;	/* or NULL */
	struct rds_greeting greeting;
};

static u32 put_v4(void *to, const void *handshake)
{
	return rds_wire_put_handshake(to, true, handshake);
}

static u32 put_v6(void *to, const void *handshake)
{
	return rds_wire_put_handshake(to, false, handshake);
}

static u32 put_opening(void *to, const void *what)
{
	const struct opening *opening = what;

	return rds_wire_put_opening(to, opening->join, &opening->greeting);
}

static bool same_handshake(const struct rds_handshake *a, const struct rds_handshake *b)
{
	return IN6_ARE_ADDR_EQUAL(&a->source, &b->source) &&
	       IN6_ARE_ADDR_EQUAL(&a->destination, &b->destination) &&
	       a->version == b->version && a->minors == b->minors && a->tos == b->tos &&
	       a->extended == b->extended && a->join == b->join && a->transport == b->transport &&
	       a->channel == b->channel && a->token == b->token;
}

static void check_version(const struct rds_handshake *request)
{
	u16 version = rds_wire_agree_version(request);

	assert(!version || version == RDS_VERSION_3_1 || version == RDS_VERSION_4_0 ||
	       version == RDS_VERSION_4_1);
	if (request->version == RDS_VERSION_JOIN)
		assert(version == (request->join ? RDS_VERSION_4_1 : 0));
	else
		assert(version != RDS_VERSION_4_1 || (request->minors & BIT(1)));
}

static void check_features(const struct rds_handshake *handshake, const u8 *data)
{
	const u8 *features = data + offsetof(struct rds_wire_handshake, features);
	bool join = handshake->join;

	assert(handshake->extended == (!memcmp(features, "RDX", 3) && (features[3] & 2)));
	assert(join == (handshake->extended && (features[3] & 4) && data[0] == 255 && !data[1]));
	assert(handshake->transport == RDS_TRANS_IB);
	assert(handshake->channel == (join ? data[5] : 0));
	assert(handshake->token == (join ? get_unaligned_be64(data + 8) : 0));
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
	check_features(&handshake, data + addresses);
	check_version(&handshake);

	assert(encode_checked(v4 ? put_v4 : put_v6, &handshake, wire, sizeof(wire)) == needed);
	/* A join is sent with no minor versions. */
	if (handshake.join)
		handshake.minors = 0;
	assert(!memcmp(wire, data, addresses + sizeof(__be16)));
	assert(!rds_wire_get_handshake(wire, needed, v4, &again));
	assert(same_handshake(&handshake, &again));
}

static void check_opening_round_trip(const struct opening *opening)
{
	u8 wire[sizeof(struct rds_wire_base) + RDS_OPENING_MAX];
	u32 size = encode_checked(put_opening, opening, wire, sizeof(wire));
	const u8 *payload = wire + sizeof(struct rds_wire_base);
	struct rds_greeting greeting;
	struct rds_handshake join;
	struct rds_header header;

	assert(!rds_wire_get_stream((void *)wire, &header) && rds_header_may_be_opening(&header));
	assert(payload + header.len == wire + size);
	assert(rds_wire_get_join(payload, header.len, &join) == !!opening->join);
	assert(!opening->join || same_handshake(opening->join, &join));
	assert(!rds_wire_get_opening(payload, header.len, opening->join, &greeting));
	assert(same_greeting(&opening->greeting, &greeting));
}

/* The listener looks for a join first, and tells the link's receiver whether to expect one. */
static void check_opening(const u8 *data, u32 size, bool expects_join)
{
	u32 magic = size >= 4 ? get_unaligned_be32(data) : 0;
	struct rds_handshake join;
	bool has_join = rds_wire_get_join(data, size, &join);
	struct opening opening = { has_join ? &join : NULL };
	int err = rds_wire_get_opening(data, size, expects_join, &opening.greeting);

	assert(has_join == (magic == RDS_JOIN_MAGIC && size >= 4 + sizeof(struct rds_wire_join)));
	if (magic == RDS_OPENING_MAGIC || magic == RDS_JOIN_MAGIC)
		assert(err == -EPROTO || (!err && has_join == expects_join));
	else
		assert(err == -ENOMSG);
	if (err)
		return;
	assert(data[4 + (has_join ? sizeof(struct rds_wire_join) : 0)] == RDS_RECORD_GREETING);
	assert(opening.greeting.incarnation && opening.greeting.frame_limit >= RDS_MIN_FRAME_LIMIT);
	check_opening_round_trip(&opening);
}

void fuzz(const u8 *data, u32 size)
{
	check_private_data(data, size, true);
	check_private_data(data, size, false);
	check_opening(data, size, true);
	check_opening(data, size, false);
}

static void add_handshake(const struct rds_handshake *handshake)
{
	struct opening opening = {
		handshake->join ? handshake : NULL,
		{ 1, 2, 3, 4, 5, SZ_32K, 6, RDS_MAX_CHANNELS, true },
	};
	u8 wire[sizeof(struct rds_wire_base) + RDS_OPENING_MAX];
	u32 skip = sizeof(struct rds_wire_base);

	add_seed(wire, put_v4(wire, handshake));
	add_seed(wire, put_v6(wire, handshake));
	check_opening_round_trip(&opening);
	add_seed(wire + skip, put_opening(wire, &opening) - skip);
}

void make_seeds(void)
{
	add_handshake(&(struct rds_handshake) {
		.source = IN6ADDR_LOOPBACK_INIT,
		.version = RDS_VERSION_4_1,
		.minors = RDS_MINORS_KNOWN,
		.extended = true,
	});
	add_handshake(&(struct rds_handshake) {
		.destination = IN6ADDR_LOOPBACK_INIT,
		.tos = 1,
		.extended = true,
		.join = true,
		.transport = RDS_TRANS_TCP,
		.channel = RDS_MAX_CHANNELS,
		.token = 0x1122334455667788,
	});
}
