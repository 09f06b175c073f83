// SPDX-License-Identifier: GPL-2.0
/* The formats that only RDMA has. */
#include <kunit/test.h>
#include <linux/prandom.h>

#include "ib/wire.h"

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

	/* Feature bit 0 belongs to an earlier protocol, and must not be taken for the extended one.
	 */
	bytes[sizeof(expected) - 1] = 1;
	KUNIT_ASSERT_EQ(test, rds_wire_get_handshake(bytes, sizeof(expected), true, &got), 0);
	KUNIT_EXPECT_FALSE(test, got.extended || got.join || got.channel || got.token);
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

static struct kunit_case rds_ib_wire_cases[] = {
	KUNIT_CASE(base_header_has_these_bytes),
	KUNIT_CASE(any_flipped_bit_fails_the_checksum),
	KUNIT_CASE_PARAM(base_options_are_read, option_gen_params),
	KUNIT_CASE(headers_survive_both_protocols),
	KUNIT_CASE(a_join_survives_the_rdma_handshake),
	KUNIT_CASE_PARAM(versions_are_agreed, version_gen_params),
	{}
};

static struct kunit_suite rds_ib_wire_suite = {
	.name = "rds-ib-wire",
	.test_cases = rds_ib_wire_cases,
};

kunit_test_suite(rds_ib_wire_suite);
