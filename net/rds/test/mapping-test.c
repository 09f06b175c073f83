// SPDX-License-Identifier: GPL-2.0
/* The DMA mappings of receive buffers, frames and transfers. Each case ends with the adapter's own
 * check that everything has been unmapped.
 */
#include "ib/pool.h"
#include "ib/sendq.h"
#include "test/adapter.h"

#define NR_RUNS		3
#define RUN_OFFSET	300
#define RUN_LEN		1000

struct rig {
	struct rds_test_adapter *adapter;
	struct rds_ib_sendq sq;
	struct page *page;
	struct bio_vec runs[NR_RUNS];
	struct rds_transfer transfer;
	struct rds_message *msg;	/* its payload is @page */
};

static void rig_free(void *context)
{
	struct rig *rig = context;

	rds_ib_sendq_destroy(&rig->sq);
	KUNIT_EXPECT_EQ(rig->adapter->test, refcount_read(&rig->msg->refs), 1);
	KUNIT_EXPECT_EQ(rig->adapter->test, page_ref_count(rig->page), 1);
	put_page(rig->page);
}

static struct rig *sender(struct kunit *test)
{
	struct rig *rig = kunit_kzalloc(test, sizeof(*rig), GFP_KERNEL);
	unsigned int i;

	KUNIT_ASSERT_NOT_NULL(test, rig);
	rig->adapter = rds_test_adapter(test);
	rig->msg = kunit_kzalloc(test, struct_size(rig->msg, chunks, 1), GFP_KERNEL);
	KUNIT_ASSERT_NOT_NULL(test, rig->msg);
	rig->page = alloc_page(GFP_KERNEL | __GFP_ZERO);
	KUNIT_ASSERT_NOT_NULL(test, rig->page);
	refcount_set(&rig->msg->refs, 1);
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, rig_free, rig), 0);

	rig->msg->header.len = PAGE_SIZE;
	bvec_set_page(&rig->msg->chunks[rig->msg->nr_chunks++], rig->page, PAGE_SIZE, 0);
	for (i = 0; i < NR_RUNS; i++)
		bvec_set_page(&rig->runs[i], rig->page, RUN_LEN, RUN_OFFSET + i * RUN_LEN);
	rig->transfer.local = (struct rds_scatter) { .runs = rig->runs, .nr_runs = NR_RUNS };

	KUNIT_ASSERT_EQ(test, rds_ib_sendq_init(&rig->sq, rig->adapter->domain.pd,
						&init_net, NULL), 0);
	rig->sq.qp = &rig->adapter->qp;
	return rig;
}

/* Fills the adapter's copy of every buffer in the work requests that are waiting to be posted. */
static void adapter_writes(const struct rds_ib_sendq *sq, u8 value)
{
	unsigned int i, j;

	for (i = 0; i < sq->chained; i++)
		for (j = 0; j < sq->chain[i].wr.num_sge; j++)
			memset(rds_test_dma_byte(sq->sges[i][j].addr), value,
			       sq->sges[i][j].length);
}

static void add_transfer(struct rig *rig, enum rds_opcode opcode)
{
	struct rds_ib_cursor cursor = { .transfer = &rig->transfer };

	rig->transfer.op.opcode = opcode;
	while (cursor.transfer)
		rds_ib_sendq_add_rdma(&rig->sq, rig->msg, &cursor);
}

static void a_read_reaches_the_cpu_when_it_is_unmapped(struct kunit *test)
{
	struct rig *rig = sender(test);
	u8 *memory = page_address(rig->page), *end = memory + RUN_OFFSET + NR_RUNS * RUN_LEN;
	struct rds_ib_mark done = rig->sq.tail;

	add_transfer(rig, RDS_OP_READ);
	KUNIT_EXPECT_EQ(test, rig->sq.chained, DIV_ROUND_UP(NR_RUNS, rig->sq.max_read_sge));
	adapter_writes(&rig->sq, 1);
	KUNIT_EXPECT_NULL(test, memchr_inv(memory, 0, PAGE_SIZE));

	rds_ib_sendq_unmap(&rig->sq, &done, &rig->sq.head);
	rig->sq.tail.mapping = done.mapping;
	KUNIT_EXPECT_PTR_EQ(test, memchr_inv(memory, 0, PAGE_SIZE), memory + RUN_OFFSET);
	KUNIT_EXPECT_PTR_EQ(test, memchr_inv(memory + RUN_OFFSET, 1, PAGE_SIZE - RUN_OFFSET), end);
	KUNIT_EXPECT_NULL(test, memchr_inv(end, 0, memory + PAGE_SIZE - end));
}

static void add_frame(struct kunit *test, struct rig *rig, u8 head)
{
	struct rds_ib_frame frame;

	KUNIT_ASSERT_TRUE(test, rds_ib_sendq_open_frame(&rig->sq, &frame, RDS_IB_FRAME_LIMIT));
	memset(rds_ib_frame_stage(&frame, 24), head, 24);
	KUNIT_EXPECT_EQ(test, rds_ib_frame_add_payload(&frame, rig->msg, 0), PAGE_SIZE);
	rds_ib_sendq_add_frame(&rig->sq, &frame);
}

static void the_adapter_sees_all_of_a_frame(struct kunit *test)
{
	struct rig *rig = sender(test);
	u8 i;

	for (i = 1; i <= 3; i++) {
		const struct ib_sge *sges = rig->sq.sges[i - 1];

		memset(page_address(rig->page), i + 10, PAGE_SIZE);
		add_frame(test, rig, i);
		KUNIT_ASSERT_EQ(test, rig->sq.chain[i - 1].wr.num_sge, 2);
		KUNIT_EXPECT_NULL(test, memchr_inv(rds_test_dma_byte(sges[0].addr), i, 24));
		KUNIT_EXPECT_NULL(test, memchr_inv(rds_test_dma_byte(sges[1].addr), i + 10,
						   PAGE_SIZE));
	}
}

static void on_soft_roce_a_read_is_proved_by_what_follows_it(struct kunit *test)
{
	struct rig *rig = sender(test);
	struct rds_ib_sendq *sq = &rig->sq;

	add_transfer(rig, RDS_OP_READ);
	KUNIT_EXPECT_FALSE(test, rds_ib_sendq_defers_signal(sq));

	rig->adapter->ib.ops.driver_id = RDMA_DRIVER_RXE;
	while (sq->head.slot < RDS_IB_SLOTS / 2)
		add_transfer(rig, RDS_OP_READ);
	KUNIT_EXPECT_EQ(test, sq->in_flight, 0);
	KUNIT_EXPECT_TRUE(test, rds_ib_sendq_defers_signal(sq));

	add_frame(test, rig, 1);
	KUNIT_EXPECT_EQ(test, sq->in_flight, 1);
	KUNIT_EXPECT_FALSE(test, rds_ib_sendq_defers_signal(sq));
}

static void a_link_that_dies_with_a_full_queue_unmaps_it(struct kunit *test)
{
	struct rig *rig = sender(test);

	while (rig->sq.head.slot + 4 < RDS_IB_SEND_DEPTH) {
		add_transfer(rig, RDS_OP_WRITE);
		add_transfer(rig, RDS_OP_READ);
		add_frame(test, rig, 1);
	}
	rds_ib_sendq_flush(&rig->sq, false);
	KUNIT_EXPECT_EQ(test, rig->sq.error, 0);
}

static void receive_buffers_are_unmapped_however_they_go(struct kunit *test)
{
	struct rds_test_adapter *adapter = rds_test_adapter(test);
	struct rds_ib_pool *pool = rds_ib_pool_alloc(adapter->domain.pd, 4);
	struct rds_ib_buffer *buffer;

	KUNIT_ASSERT_NOT_NULL(test, pool);
	adapter->refuses_receives = true;
	KUNIT_EXPECT_EQ(test, rds_ib_pool_fill_qp(pool, &adapter->qp), -ENOMEM);
	KUNIT_EXPECT_FALSE(test, rds_test_anything_mapped(adapter));

	adapter->refuses_receives = false;
	KUNIT_ASSERT_EQ(test, rds_ib_pool_fill_qp(pool, &adapter->qp), 0);
	KUNIT_EXPECT_TRUE(test, rds_test_anything_mapped(adapter));

	pool->max_buffers = 3;
	buffer = list_first_entry(&pool->buffers, struct rds_ib_buffer, node);
	KUNIT_EXPECT_EQ(test, rds_ib_pool_return(pool, &adapter->qp, &buffer->wr, true), 0);
	KUNIT_EXPECT_EQ(test, pool->nr_buffers, 3);
	rds_ib_pool_free(pool);
}

static struct kunit_case rds_mapping_cases[] = {
	KUNIT_CASE(a_read_reaches_the_cpu_when_it_is_unmapped),
	KUNIT_CASE(the_adapter_sees_all_of_a_frame),
	KUNIT_CASE(on_soft_roce_a_read_is_proved_by_what_follows_it),
	KUNIT_CASE(a_link_that_dies_with_a_full_queue_unmaps_it),
	KUNIT_CASE(receive_buffers_are_unmapped_however_they_go),
	{}
};

static struct kunit_suite rds_mapping_suite = {
	.name = "rds-mapping",
	.test_cases = rds_mapping_cases,
};

kunit_test_suite(rds_mapping_suite);
