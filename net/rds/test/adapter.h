/* SPDX-License-Identifier: GPL-2.0 */
/* An adapter that does real DMA mapping, which Soft-RoCE does not. The kernel must be booted
 * with swiotlb=force: then the adapter has its own copy of every byte, as on a machine whose
 * DMA is not coherent, and only a sync or an unmap moves bytes between the two.
 */
#ifndef RDS_TEST_ADAPTER_H
#define RDS_TEST_ADAPTER_H

#include <kunit/test.h>

#include "ib/domain.h"

#define RDS_TEST_MR_PAGES	RDS_IB_LARGE_PAGES

struct rds_test_mr {
	struct ib_mr ib;
	int access;
	bool valid;
	unsigned int nr_pages;
	u64 pages[RDS_TEST_MR_PAGES];
};

/* An adapter belongs to one case, and fails it if a mapping or an MR is left at the end. */
struct rds_test_adapter {
	struct ib_device ib;
	struct kunit *test;
	struct ib_qp qp;		/* takes all work requests, and runs them at once */
	struct ib_port_data ports[2];	/* ports count from 1 */
	struct rds_ib_domain domain;

	struct rds_test_mr *registered;	/* the MR of the latest registration */
	unsigned int nr_mrs;
	bool refuses_receives;
	bool is_stuck;			/* makes deregistration fail */
	long idle_slots;
};

struct rds_test_adapter *rds_test_adapter(struct kunit *test);
void rds_test_adapter_unplug(struct rds_test_adapter *adapter);
bool rds_test_anything_mapped(const struct rds_test_adapter *adapter);
void rds_test_ignore_mappings(struct rds_test_adapter *adapter);
u8 *rds_test_mr_byte(const struct rds_test_mr *mr, size_t offset);

/* The adapter's copy of what is mapped at @dma. */
static inline u8 *rds_test_dma_byte(u64 dma)
{
	return phys_to_virt(dma);
}

#endif
