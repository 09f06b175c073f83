// SPDX-License-Identifier: GPL-2.0
/* The formats that only TCP has. */
#include <kunit/test.h>

#include "tcp/wire.h"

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

static struct kunit_case rds_tcp_wire_cases[] = {
	KUNIT_CASE(a_join_survives_the_tcp_opening),
	{}
};

static struct kunit_suite rds_tcp_wire_suite = {
	.name = "rds-tcp-wire",
	.test_cases = rds_tcp_wire_cases,
};

kunit_test_suite(rds_tcp_wire_suite);
