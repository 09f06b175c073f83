// SPDX-License-Identifier: GPL-2.0
/* The simulated adapter of adapter.h. It has just the verbs that keys and queues call. */
#include <kunit/device.h>
#include <linux/swiotlb.h>

#include "test/adapter.h"

static struct rds_test_adapter *adapter_of(struct ib_device *ib)
{
	return container_of(ib, struct rds_test_adapter, ib);
}

static struct rds_test_mr *mr_of(struct ib_mr *ib)
{
	return container_of(ib, struct rds_test_mr, ib);
}

static int accept_pd(struct ib_pd *pd, struct ib_udata *udata)
{
	return 0;
}

static struct ib_mr *alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 nr_pages)
{
	struct rds_test_mr *mr = kzalloc_obj(*mr);

	if (!mr)
		return ERR_PTR(-ENOMEM);
	mr->ib.rkey = ++adapter_of(pd->device)->nr_mrs << 8;
	return &mr->ib;
}

static int dereg_mr(struct ib_mr *mr, struct ib_udata *udata)
{
	if (adapter_of(mr->device)->is_stuck)
		return -ETIMEDOUT;
	adapter_of(mr->device)->nr_mrs--;
	kfree(mr_of(mr));
	return 0;
}

static int set_page(struct ib_mr *ib, u64 dma)
{
	struct rds_test_mr *mr = mr_of(ib);

	if (mr->nr_pages == RDS_TEST_MR_PAGES)
		return -ENOMEM;
	mr->pages[mr->nr_pages++] = dma;
	return 0;
}

static int map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int nents, unsigned int *offset)
{
	KUNIT_EXPECT_FALSE(adapter_of(mr->device)->test, mr_of(mr)->valid);
	mr_of(mr)->nr_pages = 0;
	return ib_sg_to_pages(mr, sg, nents, offset, set_page);
}

/* Only the latest key can be invalidated, which is all that the tests need. */
static void run_key_request(struct rds_test_adapter *adapter, const struct ib_send_wr *wr)
{
	struct ib_wc wc = { .wr_cqe = wr->wr_cqe, .status = IB_WC_SUCCESS };

	if (wr->opcode == IB_WR_REG_MR) {
		adapter->registered = mr_of(reg_wr(wr)->mr);
		adapter->registered->access = reg_wr(wr)->access;
	} else {
		KUNIT_EXPECT_EQ(adapter->test, wr->ex.invalidate_rkey,
				adapter->registered->ib.rkey);
		KUNIT_EXPECT_TRUE_MSG(adapter->test, rds_test_anything_mapped(adapter),
				      "unmapped while the key was live");
	}
	adapter->registered->valid = wr->opcode == IB_WR_REG_MR;
	wr->wr_cqe->done(NULL, &wc);
}

static int post_send(struct ib_qp *qp, const struct ib_send_wr *wr, const struct ib_send_wr **bad)
{
	if (wr->opcode == IB_WR_REG_MR || wr->opcode == IB_WR_LOCAL_INV)
		run_key_request(adapter_of(qp->device), wr);
	return 0;
}

static int post_recv(struct ib_qp *qp, const struct ib_recv_wr *wr, const struct ib_recv_wr **bad)
{
	*bad = wr;
	return adapter_of(qp->device)->refuses_receives ? -ENOMEM : 0;
}

static const struct ib_device_ops adapter_ops = {
	.alloc_pd = accept_pd,
	.dealloc_pd = accept_pd,
	.alloc_mr = alloc_mr,
	.dereg_mr = dereg_mr,
	.map_mr_sg = map_mr_sg,
	.post_send = post_send,
	.post_recv = post_recv,
	.size_ib_pd = sizeof(struct ib_pd),
};

static long used_slots(const struct device *dev)
{
	return atomic_long_read(&dev->dma_io_tlb_mem->total_used);
}

bool rds_test_anything_mapped(const struct rds_test_adapter *adapter)
{
	return used_slots(adapter->ib.dma_device) != adapter->idle_slots;
}

/* Excuses the mappings that exist now, for a case that leaks them on purpose. */
void rds_test_ignore_mappings(struct rds_test_adapter *adapter)
{
	adapter->idle_slots = used_slots(adapter->ib.dma_device);
}

/* The adapter's copy of the byte that a peer reaches at @offset. */
u8 *rds_test_mr_byte(const struct rds_test_mr *mr, size_t offset)
{
	u32 size = mr->ib.page_size;

	offset += mr->ib.iova & (size - 1);
	return rds_test_dma_byte(mr->pages[offset / size] + offset % size);
}

void rds_test_adapter_unplug(struct rds_test_adapter *adapter)
{
	struct rds_ib_domain *domain = &adapter->domain;

	percpu_down_write(&domain->removal_sem);
	if (!domain->removed)
		rds_ib_keys_exit(domain);
	domain->removed = true;
	percpu_up_write(&domain->removal_sem);
}

static void adapter_free(void *context)
{
	struct rds_test_adapter *adapter = context;

	KUNIT_EXPECT_FALSE(adapter->test, rds_test_anything_mapped(adapter));
	KUNIT_EXPECT_EQ(adapter->test, kref_read(&adapter->domain.refs), 1);
	rds_test_adapter_unplug(adapter);
	KUNIT_EXPECT_EQ(adapter->test, adapter->nr_mrs, 0);
	rds_ib_domain_fini(&adapter->domain);
	ib_dealloc_pd(adapter->domain.pd);
	adapter->ib.port_data = NULL;
	ib_dealloc_device(&adapter->ib);
}

static void adapter_describe(struct ib_device *ib, struct device *dev)
{
	ib->ops = adapter_ops;
	ib->dma_device = dev;
	ib->attrs.kernel_cap_flags = IBK_LOCAL_DMA_LKEY;
	ib->attrs.max_fast_reg_page_list_len = RDS_TEST_MR_PAGES;
	ib->attrs.page_size_cap = PAGE_SIZE;
	ib->attrs.max_mr_size = U64_MAX;
	ib->attrs.max_send_sge = 4;
	ib->attrs.max_sge_rd = 2;
}

struct rds_test_adapter *rds_test_adapter(struct kunit *test)
{
	struct device *dev = kunit_device_register(test, "adapter");
	struct rds_test_adapter *adapter;
	struct ib_pd *pd;

	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, dev);
	if (!is_swiotlb_force_bounce(dev))
		kunit_skip(test, "needs swiotlb=force");

	adapter = ib_alloc_device(rds_test_adapter, ib);
	KUNIT_ASSERT_NOT_NULL(test, adapter);
	adapter_describe(&adapter->ib, dev);
	adapter->ib.phys_port_cnt = 1;
	adapter->ib.node_type = RDMA_NODE_IB_CA;
	adapter->ib.port_data = adapter->ports;
	adapter->ports[1].cache.port_state = IB_PORT_ACTIVE;
	adapter->test = test;
	adapter->qp.device = &adapter->ib;
	adapter->idle_slots = used_slots(dev);

	pd = ib_alloc_pd(&adapter->ib, 0);
	KUNIT_ASSERT_NOT_ERR_OR_NULL(test, pd);
	KUNIT_ASSERT_EQ(test, rds_ib_domain_init(&adapter->domain, &init_net, pd, NULL), 0);
	/* A case must not depend on the CPU that it runs on. */
	adapter->domain.keys.nr_shards = 1;
	adapter->domain.keys.shards->control.port = 1;
	adapter->domain.keys.shards->control.qp = &adapter->qp;
	KUNIT_ASSERT_EQ(test, kunit_add_action_or_reset(test, adapter_free, adapter), 0);
	return adapter;
}
