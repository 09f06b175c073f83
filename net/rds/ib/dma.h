/* SPDX-License-Identifier: GPL-2.0 */
/* An application's memory, mapped for an adapter. */
#ifndef RDS_IB_DMA_H
#define RDS_IB_DMA_H

#include <rdma/ib_verbs.h>

#include "memory/key.h"

/* The bytes of one window. Its owner maps and unmaps it, any number of times. Anyone may sync
 * it at any time.
 */
struct rds_ib_dma {
	struct ib_device *ib;
	struct sg_table sgt;	/* whole pages */
	unsigned int offset;	/* of the window in the first */
	size_t len;
	enum dma_data_direction direction;
	bool needs_sync;

	spinlock_t lock;	/* covers @mapped, and syncing */
	bool mapped;
};

/* An application may have any number of windows and transfers on the same memory. */
#define RDS_IB_DMA_ATTRS	DMA_ATTR_DEBUGGING_IGNORE_CACHELINES

static inline bool rds_ib_dma_address_needs_sync(struct ib_device *ib, u64 addr)
{
	return !ib_uses_virt_dma(ib) && dma_need_sync(ib->dma_device, addr);
}

void rds_ib_dma_init(struct rds_ib_dma *dma, struct ib_device *ib);
int rds_ib_dma_map(struct rds_ib_dma *dma, const struct rds_span *span, bool written);
int rds_ib_dma_fill_mr(struct rds_ib_dma *dma, struct ib_mr *mr);
void rds_ib_dma_unmap(struct rds_ib_dma *dma, bool sync);
void rds_ib_dma_abandon(struct rds_ib_dma *dma);
void rds_ib_dma_sync(struct rds_ib_dma *dma, size_t offset, size_t len, enum rds_side side);

u64 rds_ib_dma_map_run(struct ib_device *ib, const struct bio_vec *run,
		       enum dma_data_direction direction);
void rds_ib_dma_unmap_run(struct ib_device *ib, u64 addr, u32 len,
			  enum dma_data_direction direction);

#endif
