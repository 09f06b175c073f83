/* SPDX-License-Identifier: GPL-2.0 */
/* The DMA mappings of an application's memory, for keys and for work requests. */
#ifndef RDS_IB_DMA_H
#define RDS_IB_DMA_H

#include <rdma/ib_verbs.h>

#include "transport.h"

/**
 * struct rds_ib_dma - the DMA mapping of one window
 * @ib: the adapter
 * @sgt: the whole pages that the window lies in
 * @offset: where the window starts in the first page
 * @len: the length of the window
 * @direction: the direction of the mapping
 * @needs_sync: the mapping is not coherent, or uses bounce buffers
 * @lock: protects @mapped, and is held during rds_ib_dma_sync()
 * @mapped: the mapping exists, and may be synced
 *
 * The key that embeds this maps and unmaps it once for each use. Once it is mapped, any task may
 * call rds_ib_dma_sync(), even while the key is being unmapped.
 */
struct rds_ib_dma {
	struct ib_device *ib;
	struct sg_table sgt;
	unsigned int offset;
	size_t len;
	enum dma_data_direction direction;
	bool needs_sync;

	spinlock_t lock;	/* protects @mapped */
	bool mapped;
};

/* An application may have any number of windows and transfers on the same memory, so DMA debugging
 * must not warn of overlapping mappings.
 */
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
