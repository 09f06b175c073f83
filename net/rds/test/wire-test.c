// SPDX-License-Identifier: GPL-2.0
/* The record parser on random input, and the size of the largest record. */
#include <kunit/test.h>
#include <linux/prandom.h>

#include "record.h"

#define RDS_TEST_SEED	20260101
#define RDS_TEST_ROUNDS	2000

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

/* TCP's receiver parses a record from its lead, before the payload has arrived. */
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

static struct kunit_case rds_wire_cases[] = {
	KUNIT_CASE(random_records_stay_inside_their_frame),
	KUNIT_CASE(a_record_is_parsed_from_its_lead),
	KUNIT_CASE(a_full_map_fits_its_record),
	{}
};

static struct kunit_suite rds_wire_suite = {
	.name = "rds-wire",
	.test_cases = rds_wire_cases,
};

kunit_test_suite(rds_wire_suite);
