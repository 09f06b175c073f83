// SPDX-License-Identifier: GPL-2.0
/* Frames under limits that Soft-RoCE never imposes. */
#include <kunit/test.h>
#include <linux/mm.h>

#include "ib/frame.h"

#define RDS_TEST_PAGES	20
#define RDS_TEST_HEAD	24

static const struct limit_case {
	const char *name;
	unsigned int max_pieces;
	u32 max_size;
} limit_cases[] = {
	{ "two segments", 2, SZ_32K },
	{ "three segments", 3, SZ_32K },
	{ "the smallest frame", RDS_IB_MAX_SGE, RDS_MIN_FRAME_LIMIT },
	{ "a base fragment", 2, RDS_TEST_HEAD + RDS_BASE_FRAGMENT },
};

KUNIT_ARRAY_PARAM_DESC(limit, limit_cases, name);

/* What a message looks like when memory is too fragmented for larger chunks. */
static struct rds_message *single_pages(struct kunit *test, struct page *page)
{
	struct rds_message *msg;

	msg = kunit_kzalloc(test, struct_size(msg, chunks, RDS_TEST_PAGES), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, msg);
	msg->header.len = RDS_TEST_PAGES * PAGE_SIZE;
	while (msg->nr_chunks < RDS_TEST_PAGES)
		bvec_set_page(&msg->chunks[msg->nr_chunks++], page, PAGE_SIZE, 0);
	return msg;
}

/* Drops the frame's references. Returns where in the payload its pieces end. */
static u32 check_pieces(struct kunit *test, const struct rds_ib_frame *frame, u32 offset)
{
	unsigned int i;

	KUNIT_EXPECT_EQ(test, frame->pieces[0].bv_len, RDS_TEST_HEAD);
	for (i = 1; i < frame->nr_pieces; i++) {
		KUNIT_EXPECT_EQ(test, frame->pieces[i].bv_offset, offset_in_page(offset));
		offset += frame->pieces[i].bv_len;
		put_page(frame->pieces[i].bv_page);
	}
	return offset;
}

static void a_message_is_cut_to_the_limits(struct kunit *test)
{
	const struct limit_case *c = test->param_value;
	struct page *page = alloc_page(GFP_KERNEL);
	struct rds_message *msg;
	u8 staging[RDS_TEST_HEAD];
	u32 offset, len;

	KUNIT_ASSERT_NOT_NULL(test, page);
	msg = single_pages(test, page);
	for (offset = 0; offset < msg->header.len; offset += len) {
		struct rds_ib_frame frame;

		rds_ib_frame_init(&frame, staging, sizeof(staging), c->max_size, c->max_pieces);
		KUNIT_ASSERT_EQ(test, rds_ib_frame_room(&frame), RDS_TEST_HEAD);
		rds_ib_frame_stage(&frame, RDS_TEST_HEAD);
		len = rds_ib_frame_add_payload(&frame, msg, offset);

		KUNIT_ASSERT_GE(test, len, min_t(u32, RDS_BASE_FRAGMENT, msg->header.len - offset));
		KUNIT_EXPECT_LE(test, frame.nr_pieces, c->max_pieces);
		KUNIT_EXPECT_EQ(test, frame.size, RDS_TEST_HEAD + len);
		KUNIT_EXPECT_LE(test, frame.size, c->max_size);
		KUNIT_EXPECT_EQ(test, check_pieces(test, &frame, offset), offset + len);
	}
	KUNIT_EXPECT_EQ(test, page_ref_count(page), 1);
	put_page(page);
}

static struct kunit_case rds_frame_cases[] = {
	KUNIT_CASE_PARAM(a_message_is_cut_to_the_limits, limit_gen_params),
	{}
};

static struct kunit_suite rds_frame_suite = {
	.name = "rds-frame",
	.test_cases = rds_frame_cases,
};

kunit_test_suite(rds_frame_suite);
