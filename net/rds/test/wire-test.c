// SPDX-License-Identifier: GPL-2.0
#include <kunit/test.h>
#include <linux/prandom.h>

#include "record.h"

#define RDS_TEST_SEED	20260101
#define RDS_TEST_ROUNDS	2000

static const struct rds_header example = {
	.seq = 0x0102030405060708,
	.cookie = 0x00000123a1b2c3d4,
	.len = 70000,
	.sport = 513,
	.dport = 65535,
	.flags = RDS_FLAG_RESENT,
};

static void expect_same_header(struct kunit *test, const struct rds_header *a,
			       const struct rds_header *b)
{
	KUNIT_EXPECT_EQ(test, a->seq, b->seq);
	KUNIT_EXPECT_EQ(test, a->cookie, b->cookie);
	KUNIT_EXPECT_EQ(test, a->used_key, b->used_key);
	KUNIT_EXPECT_EQ(test, a->len, b->len);
	KUNIT_EXPECT_EQ(test, a->sport, b->sport);
	KUNIT_EXPECT_EQ(test, a->dport, b->dport);
	KUNIT_EXPECT_EQ(test, a->flags, b->flags);
}

static void base_header_has_these_bytes(struct kunit *test)
{
	static const u8 expected[48] = {
		1, 2, 3, 4, 5, 6, 7, 8, 0, 0, 0, 0, 0, 0, 0, 9,
		0, 1, 0x11, 0x70, 2, 1, 0xff, 0xff, 4, 0, 0, 0, 0, 0, 0x2b, 0x0a,
		3, 0xa1, 0xb2, 0xc3, 0xd4, 0, 0, 1, 0x23,
	};
	struct rds_wire_base wire;

	rds_wire_put_base(&wire, &example, 9);
	KUNIT_EXPECT_MEMEQ(test, &wire, expected, sizeof(expected));
}

static void any_flipped_bit_fails_the_checksum(struct kunit *test)
{
	struct rds_wire_base wire;
	struct rds_header header;
	unsigned int bit;
	u64 ack;

	for (bit = 0; bit < 8 * sizeof(wire); bit++) {
		rds_wire_put_base(&wire, &example, 9);
		((u8 *)&wire)[bit / 8] ^= BIT(bit % 8);
		KUNIT_EXPECT_EQ(test, rds_wire_get_base(&wire, sizeof(wire), &header, &ack),
				-EBADMSG);
	}
}

static const struct option_case {
	const char *name;
	u8 options[16];
	u32 used_key;
	u64 cookie;
} option_cases[] = {
	{ "none", {} },
	{ "key", { 2, 1, 2, 3, 4 }, 0x01020304 },
	{ "key and cookie", { 2, 0, 0, 0, 7, 3, 0, 0, 0, 8, 0, 0, 0, 9 }, 7, 0x900000008 },
	{ "key after a byte count", { 4, 2, 2, 2, 2, 2, 2, 2, 2, 2, 0, 0, 0, 7 }, 7 },
	{ "key after the end", { 0, 2, 0, 0, 0, 7 } },
	{ "key after an unknown option", { 9, 2, 0, 0, 0, 7 } },
	{ "cookie that overruns", { 1, 0, 0, 0, 0, 5, 0, 0, 3, 1, 1, 1, 1, 1, 1, 1 } },
};

KUNIT_ARRAY_PARAM_DESC(option, option_cases, name);

static void base_options_are_read(struct kunit *test)
{
	const struct option_case *c = test->param_value;
	struct rds_wire_base wire = {};
	struct rds_header header;
	u64 ack;

	memcpy(wire.options, c->options, sizeof(wire.options));
	KUNIT_ASSERT_EQ(test, rds_wire_get_base(&wire, sizeof(wire), &header, &ack), 0);
	KUNIT_EXPECT_EQ(test, header.used_key, c->used_key);
	KUNIT_EXPECT_EQ(test, header.cookie, c->cookie);
}

static struct rds_header random_header(struct rnd_state *rng)
{
	struct rds_header header;

	prandom_bytes_state(rng, &header, sizeof(header));
	header.flags &= RDS_FLAG_ACK_WANTED | RDS_FLAG_RESENT | RDS_FLAG_FINISHED;
	if (header.seq % 3)
		header.cookie = 0;
	if (header.seq % 3 != 1)
		header.used_key = 0;
	return header;
}

static void headers_survive_both_protocols(struct kunit *test)
{
	u8 bytes[RDS_MESSAGE_HEAD_MAX];
	struct rnd_state rng;
	unsigned int round;

	prandom_seed_state(&rng, RDS_TEST_SEED);
	for (round = 0; round < RDS_TEST_ROUNDS; round++) {
		struct rds_header got, header = random_header(&rng);
		struct rds_wire_base wire;
		struct rds_record record;
		u64 ack;

		rds_wire_put_base(&wire, &header, round);
		KUNIT_ASSERT_EQ(test, rds_wire_get_base(&wire, sizeof(wire), &got, &ack), 0);
		KUNIT_EXPECT_EQ(test, ack, round);
		expect_same_header(test, &got, &header);

		rds_wire_put_message(bytes, &header, 0);
		KUNIT_ASSERT_EQ(test, rds_wire_get_record(bytes, sizeof(bytes), &record),
				rds_wire_message_head(&header));
		expect_same_header(test, &record.header, &header);
	}
}

/* Each input has an allocation of its exact size, so that KASAN sees any overrun. */
static void random_records_stay_inside_their_frame(struct kunit *test)
{
	unsigned int round, accepted = 0;
	struct rnd_state rng;

	prandom_seed_state(&rng, RDS_TEST_SEED);
	for (round = 0; round < RDS_TEST_ROUNDS; round++) {
		u32 size = 4 + prandom_u32_state(&rng) % 60;
		u8 *bytes = kunit_kmalloc(test, size, GFP_KERNEL);
		struct rds_record record;
		int length;

		KUNIT_ASSERT_NOT_NULL(test, bytes);
		prandom_bytes_state(&rng, bytes, size);
		bytes[0] %= RDS_RECORD_ADDRESSES + 1;
		bytes[1] &= round % 2 ? 0 : RDS_FLAG_HAS_COOKIE | RDS_FLAG_HAS_KEY;
		bytes[2] = 0;
		bytes[3] %= 64;

		length = rds_wire_get_record(bytes, size, &record);
		if (length >= 0) {
			accepted++;
			KUNIT_EXPECT_LE(test, length, size);
			KUNIT_EXPECT_PTR_EQ(test, record.data + record.size, bytes + length);
		}
		kunit_kfree(test, bytes);
	}
	KUNIT_EXPECT_GT(test, accepted, RDS_TEST_ROUNDS / 20);
}

/* The reader of a stream parses a record when it has only the lead. */
static void a_record_is_parsed_from_its_lead(struct kunit *test)
{
	unsigned int round, with_payload = 0;
	struct rnd_state rng;

	prandom_seed_state(&rng, RDS_TEST_SEED);
	for (round = 0; round < RDS_TEST_ROUNDS; round++) {
		struct rds_wire_record wire = {
			.type = round % (RDS_RECORD_ADDRESSES + 1),
			.size = cpu_to_be16(prandom_u32_state(&rng) % 200),
		};
		u32 lead = rds_wire_record_lead(&wire);
		u8 *bytes = kunit_kmalloc(test, lead, GFP_KERNEL);
		struct rds_record record;
		int length;

		KUNIT_ASSERT_NOT_NULL(test, bytes);
		prandom_bytes_state(&rng, bytes, lead);
		memcpy(bytes, &wire, sizeof(wire));
		if (wire.type == RDS_RECORD_OPERATION && lead > sizeof(wire))
			bytes[sizeof(wire)] %= RDS_NR_OPCODES;

		length = rds_wire_get_record(bytes, U32_MAX, &record);
		if (length > (int)lead) {
			with_payload++;
			KUNIT_EXPECT_LE(test, length - lead, record.size);
		}
		kunit_kfree(test, bytes);
	}
	KUNIT_EXPECT_GT(test, with_payload, RDS_TEST_ROUNDS / 10);
}

static void a_full_map_fits_its_record(struct kunit *test)
{
	__le64 *map = kunit_kmalloc(test, RDS_MAP_BYTES, GFP_KERNEL);
	u8 *bytes = kunit_kmalloc(test, RDS_CONGESTION_MAX, GFP_KERNEL);
	struct rds_record record;

	KUNIT_ASSERT_TRUE(test, map && bytes);
	memset(map, 0xff, RDS_MAP_BYTES);
	KUNIT_EXPECT_EQ(test, rds_wire_put_congestion(bytes, RDS_MAP_FULL, map),
			RDS_CONGESTION_MAX);
	KUNIT_EXPECT_EQ(test, rds_wire_get_record(bytes, RDS_CONGESTION_MAX, &record),
			RDS_CONGESTION_MAX);
}

static void a_join_survives_the_rdma_handshake(struct kunit *test)
{
	static const u8 expected[] = {
		10, 0, 0, 1, 10, 0, 0, 2, 0xff, 0, 0, 0, 3, 17, 0, 0,
		1, 2, 3, 4, 5, 6, 7, 8, 0, 0, 0, 0, 0x52, 0x44, 0x58, 6,
	};
	struct rds_handshake got, join = {
		.source.s6_addr = { [10] = 0xff, 0xff, 10, 0, 0, 1 },
		.destination.s6_addr = { [10] = 0xff, 0xff, 10, 0, 0, 2 },
		.tos = 3,
		.extended = true,
		.join = true,
		.channel = 17,
		.token = 0x0102030405060708,
	};
	u8 bytes[RDS_HANDSHAKE_MAX];

	KUNIT_ASSERT_EQ(test, rds_wire_put_handshake(bytes, true, &join), sizeof(expected));
	KUNIT_EXPECT_MEMEQ(test, bytes, expected, sizeof(expected));
	KUNIT_ASSERT_EQ(test, rds_wire_get_handshake(bytes, sizeof(expected), true, &got), 0);
	KUNIT_EXPECT_TRUE(test, got.join);
	KUNIT_EXPECT_EQ(test, got.channel, join.channel);
	KUNIT_EXPECT_EQ(test, got.token, join.token);

	/* The feature bit of the earlier protocol offers nothing. */
	bytes[sizeof(expected) - 1] = 1;
	KUNIT_ASSERT_EQ(test, rds_wire_get_handshake(bytes, sizeof(expected), true, &got), 0);
	KUNIT_EXPECT_FALSE(test, got.extended || got.join || got.channel || got.token);
}

static void a_join_survives_the_tcp_opening(struct kunit *test)
{
	struct rds_handshake got, join = {
		.source.s6_addr = { 0xfd, [15] = 1 },
		.destination.s6_addr = { 0xfd, [15] = 2 },
		.tos = 3,
		.transport = 2,
		.channel = 5,
		.token = 0x0102030405060708,
	};
	struct rds_greeting theirs, ours = { .incarnation = 7 };
	u8 bytes[sizeof(struct rds_wire_base) + RDS_OPENING_MAX];
	u8 *payload = bytes + sizeof(struct rds_wire_base);
	u32 size = bytes + rds_wire_put_opening(bytes, &join, &ours) - payload;

	KUNIT_EXPECT_MEMEQ(test, payload, "RDX\x06", 4);
	KUNIT_ASSERT_TRUE(test, rds_wire_get_join(payload, size, &got));
	KUNIT_EXPECT_MEMEQ(test, &got.source, &join.source, sizeof(join.source));
	KUNIT_EXPECT_MEMEQ(test, &got.destination, &join.destination, sizeof(join.destination));
	KUNIT_EXPECT_EQ(test, got.tos, join.tos);
	KUNIT_EXPECT_EQ(test, got.transport, join.transport);
	KUNIT_EXPECT_EQ(test, got.channel, join.channel);
	KUNIT_EXPECT_EQ(test, got.token, join.token);
	KUNIT_EXPECT_EQ(test, rds_wire_get_opening(payload, size, false, &theirs), -EPROTO);
	KUNIT_ASSERT_EQ(test, rds_wire_get_opening(payload, size, true, &theirs), 0);
	KUNIT_EXPECT_EQ(test, theirs.incarnation, ours.incarnation);

	size = bytes + rds_wire_put_opening(bytes, NULL, &ours) - payload;
	KUNIT_EXPECT_MEMEQ(test, payload, "RDX\x02", 4);
	KUNIT_EXPECT_FALSE(test, rds_wire_get_join(payload, size, &got));
	KUNIT_EXPECT_EQ(test, rds_wire_get_opening(payload, size, true, &theirs), -EPROTO);
	KUNIT_EXPECT_EQ(test, rds_wire_get_opening(payload, size, false, &theirs), 0);
}

static const struct version_case {
	const char *name;
	u16 asked;
	u16 minors;
	u16 agreed;
} version_cases[] = {
	{ "3.1", 0x0301, 0, 0x0301 },
	{ "3.0", 0x0300, 3, 0 },
	{ "4 with both minors", 0x0407, 3, 0x0401 },
	{ "4 with minor 0", 0x0401, 1, 0x0400 },
	{ "4 with no known minor", 0x0401, 4, 0 },
	{ "none", 0, 0, 0x0400 },
	{ "5", 0x0500, 3, 0 },
};

KUNIT_ARRAY_PARAM_DESC(version, version_cases, name);

static void versions_are_agreed(struct kunit *test)
{
	const struct version_case *c = test->param_value;
	struct rds_handshake request = { .version = c->asked, .minors = c->minors };

	KUNIT_EXPECT_EQ(test, rds_wire_agree_version(&request), c->agreed);
}

static struct kunit_case rds_wire_cases[] = {
	KUNIT_CASE(base_header_has_these_bytes),
	KUNIT_CASE(any_flipped_bit_fails_the_checksum),
	KUNIT_CASE_PARAM(base_options_are_read, option_gen_params),
	KUNIT_CASE(headers_survive_both_protocols),
	KUNIT_CASE(random_records_stay_inside_their_frame),
	KUNIT_CASE(a_record_is_parsed_from_its_lead),
	KUNIT_CASE(a_full_map_fits_its_record),
	KUNIT_CASE(a_join_survives_the_rdma_handshake),
	KUNIT_CASE(a_join_survives_the_tcp_opening),
	KUNIT_CASE_PARAM(versions_are_agreed, version_gen_params),
	{}
};

static struct kunit_suite rds_wire_suite = {
	.name = "rds-wire",
	.test_cases = rds_wire_cases,
};

kunit_test_suite(rds_wire_suite);
