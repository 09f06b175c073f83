// SPDX-License-Identifier: GPL-2.0
/* The bytes of the extended protocol's records, as docs/wire.md gives them. */
#include <kunit/test.h>

#include "record.h"

/* Compares the encoder's bytes with @expected, and returns the record that they parse to. */
static struct rds_record check_bytes(struct kunit *test, const u8 *written, u32 size,
				     const u8 *expected, u32 expected_size)
{
	struct rds_record record;

	KUNIT_ASSERT_EQ(test, size, expected_size);
	KUNIT_EXPECT_MEMEQ(test, written, expected, size);
	KUNIT_ASSERT_EQ(test, rds_wire_get_record(expected, size, &record), size);
	return record;
}

static void a_greeting_has_these_bytes(struct kunit *test)
{
	static const u8 expected[] = {
		1, 0, 0, 57, [11] = 1, [19] = 2, [27] = 3, [35] = 4, [39] = 5,
		1, 4, 0, 0, 0x80, 0, 2, 8, [55] = 6, 3, 1, 7, 4, 0,
	};
	struct rds_greeting got, greeting = {
		.incarnation = 1,
		.your_incarnation = 2,
		.delivered = 3,
		.last_reply = 4,
		.epoch = 5,
		.frame_limit = SZ_32K,
		.token = 6,
		.channels = 7,
		.direct = true,
	};
	u8 bytes[RDS_GREETING_MAX];

	got = check_bytes(test, bytes, rds_wire_put_greeting(bytes, &greeting), expected,
			  sizeof(expected)).greeting;
	check_bytes(test, bytes, rds_wire_put_greeting(bytes, &got), expected, sizeof(expected));
}

static void absent_options_have_defaults_and_unknown_ones_are_skipped(struct kunit *test)
{
	static const u8 bytes[] = { 1, 0, 0, 40, [11] = 1, [40] = 99, 2, 4, 0 };
	struct rds_record record;

	KUNIT_ASSERT_EQ(test, rds_wire_get_record(bytes, sizeof(bytes), &record), sizeof(bytes));
	KUNIT_EXPECT_EQ(test, record.greeting.frame_limit, SZ_16K);
	KUNIT_EXPECT_EQ(test, record.greeting.token, 0);
	KUNIT_EXPECT_EQ(test, record.greeting.channels, 1);
	KUNIT_EXPECT_FALSE(test, record.greeting.direct);
}

static void an_ack_has_these_bytes(struct kunit *test)
{
	static const u8 expected[] = { 5, 0, 0, 20, [11] = 1, [19] = 2, 0, 1, 0, 3 };
	struct rds_ack got, ack = { .seq = 1, .replied = 2, .window = 0x10003 };
	u8 bytes[sizeof(expected)];

	got = check_bytes(test, bytes, rds_wire_put_ack(bytes, &ack), expected,
			  sizeof(expected)).ack;
	check_bytes(test, bytes, rds_wire_put_ack(bytes, &got), expected, sizeof(expected));
}

static void a_reply_has_these_bytes(struct kunit *test)
{
	static const u8 expected[] = { 7, 0x14, 0, 20, [11] = 1, [19] = 2, 0, 0, 0, 3 };
	struct rds_header got, reply = {
		.seq = 1,
		.cookie = 2,
		.len = 3,
		.flags = RDS_REPLY_NO_PORT | RDS_REPLY_CPU_ONLY,
	};
	u8 bytes[RDS_REPLY_HEAD];

	got = check_bytes(test, bytes, rds_wire_put_reply(bytes, &reply, 0), expected,
			  sizeof(expected)).header;
	check_bytes(test, bytes, rds_wire_put_reply(bytes, &got, 0), expected, sizeof(expected));
}

static void a_map_of_full_ports_has_these_bytes(struct kunit *test)
{
	static const u8 expected[] = { 4, 1, 0, 10, 0, 2, 0, 1, 0, 0, 0, 0, 0, 0 };
	__le64 *map = kunit_kzalloc(test, RDS_MAP_BYTES, GFP_KERNEL);
	u8 *bytes = kunit_kmalloc(test, RDS_CONGESTION_MAX, GFP_KERNEL);
	struct rds_record record;

	KUNIT_ASSERT_TRUE(test, map && bytes);
	set_bit_le(2 * 64 + 8, map);
	record = check_bytes(test, bytes, rds_wire_put_congestion(bytes, RDS_MAP_FULL, map),
			     expected, sizeof(expected));
	KUNIT_EXPECT_EQ(test, record.map, RDS_MAP_FULL);
}

static void addresses_have_these_bytes(struct kunit *test)
{
	static const u8 expected[] = {
		8, 0, 0, 36, [14] = 0xff, 0xff, 10, 0, 0, 1, 120, 3,
		[32] = 0xff, 0xff, 10, 0, 1, 1, 128, 4,
	};
	static const struct rds_addresses addresses = {
		.count = 2,
		.list = {
			{ { .s6_addr = { [10] = 0xff, 0xff, 10, 0, 0, 1 } }, 120,
			  RDS_ADDRESS_RDMA | RDS_ADDRESS_TCP },
			{ { .s6_addr = { [10] = 0xff, 0xff, 10, 0, 1, 1 } }, 128,
			  RDS_ADDRESS_ADDED },
		},
	};
	struct rds_addresses got;
	struct rds_record record;
	u8 bytes[sizeof(expected)];

	record = check_bytes(test, bytes, rds_wire_put_addresses(bytes, &addresses), expected,
			     sizeof(expected));
	rds_wire_get_addresses(&record, &got);
	KUNIT_EXPECT_MEMEQ(test, &got, &addresses, sizeof(got));
}

/* Each record is as long as its head says. The bytes that are not given are zeroes. */
static const struct bad_record {
	const char *name;
	u8 bytes[RDS_RECORD_SIZE(9 * sizeof(struct rds_wire_address))];
} bad_records[] = {
	{ "an unknown type", { 10 } },
	{ "a greeting of incarnation 0", { 1, 0, 0, 36 } },
	{ "a short greeting", { 1, 0, 0, 35, [11] = 1 } },
	{ "half the head of an option", { 1, 0, 0, 37, [11] = 1, [40] = 99 } },
	{ "an option that overruns", { 1, 0, 0, 39, [11] = 1, [40] = 99, 2 } },
	{ "a small frame limit", { 1, 0, 0, 42, [11] = 1, [40] = 1, 4, 0, 0, 0x3f, 0xff } },
	{ "a short token", { 1, 0, 0, 42, [11] = 1, [40] = 2, 4 } },
	{ "no channels", { 1, 0, 0, 39, [11] = 1, [40] = 3, 1, 0 } },
	{ "17 channels", { 1, 0, 0, 39, [11] = 1, [40] = 3, 1, 17 } },
	{ "a value for option 4", { 1, 0, 0, 39, [11] = 1, [40] = 4, 1, 1 } },
	{ "a third map", { 4, 2 } },
	{ "a word of a map twice", { 4, 1, 0, 20 } },
	{ "a short ack", { 5, 0, 0, 19 } },
	{ "a long ack", { 5, 0, 0, 21 } },
	{ "a short reply", { 7, 0, 0, 19 } },
	{ "a reply with an unknown flag", { 7, 0x20, 0, 20 } },
	{ "a reply with more than its length", { 7, 0, 0, 21 } },
	{ "no addresses", { 8 } },
	{ "nine addresses", { 8, 0, 0, 9 * 18 } },
	{ "an address that is cut short", { 8, 0, 0, 35 } },
	{ "a prefix of 129 bits", { 8, 0, 0, 18, [20] = 129 } },
	{ "addresses with a flag", { 8, 1, 0, 18 } },
	{ "a goodbye with a body", { 9, 0, 0, 1 } },
};

KUNIT_ARRAY_PARAM_DESC(bad_record, bad_records, name);

static void a_bad_record_is_refused(struct kunit *test)
{
	const struct bad_record *bad = test->param_value;
	struct rds_record record;

	KUNIT_EXPECT_EQ(test, rds_wire_get_record(bad->bytes, sizeof(bad->bytes), &record),
			-EPROTO);
}

static struct kunit_case rds_record_cases[] = {
	KUNIT_CASE(a_greeting_has_these_bytes),
	KUNIT_CASE(absent_options_have_defaults_and_unknown_ones_are_skipped),
	KUNIT_CASE(an_ack_has_these_bytes),
	KUNIT_CASE(a_reply_has_these_bytes),
	KUNIT_CASE(a_map_of_full_ports_has_these_bytes),
	KUNIT_CASE(addresses_have_these_bytes),
	KUNIT_CASE_PARAM(a_bad_record_is_refused, bad_record_gen_params),
	{}
};

static struct kunit_suite rds_record_suite = {
	.name = "rds-record",
	.test_cases = rds_record_cases,
};

kunit_test_suite(rds_record_suite);
