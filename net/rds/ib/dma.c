// SPDX-License-Identifier: GPL-2.0
#include "ib/dma.h"

void rds_ib_dma_init(struct rds_ib_dma *dma, struct ib_device *ib)
{
	*dma = (struct rds_ib_dma) { .ib = ib };
	spin_lock_init(&dma->lock);
}

/* What is @written is mapped both ways, so that bytes which no one writes stay as they are. */
int rds_ib_dma_map(struct rds_ib_dma *dma, const struct rds_span *span, bool written)
{
	dma->len = span->len;
	dma->direction = written ? DMA_BIDIRECTIONAL : DMA_TO_DEVICE;
	if (sg_alloc_table_from_pages_segment(&dma->sgt, span->pages, rds_span_pages(span),
					      span->offset, span->len, RDS_SEGMENT_MAX,
					      GFP_KERNEL_ACCOUNT))
		return -ENOMEM;
	if (ib_dma_map_sgtable_attrs(dma->ib, &dma->sgt, dma->direction, 0)) {
		sg_free_table(&dma->sgt);
		return -EBUSY;
	}
	dma->mapped = true;
	return 0;
}

/* Returns whether it was mapped. No sync is running afterwards. */
static bool rds_ib_dma_retire(struct rds_ib_dma *dma)
{
	bool mapped;

	spin_lock(&dma->lock);
	mapped = dma->mapped;
	dma->mapped = false;
	spin_unlock(&dma->lock);
	return mapped;
}

/* With @sync, the CPU first gets what the adapter has written. Harmless if not mapped. */
void rds_ib_dma_unmap(struct rds_ib_dma *dma, bool sync)
{
	if (!rds_ib_dma_retire(dma))
		return;
	ib_dma_unmap_sgtable_attrs(dma->ib, &dma->sgt, dma->direction,
				   sync ? 0 : DMA_ATTR_SKIP_CPU_SYNC);
	sg_free_table(&dma->sgt);
}

/* Leaks the mapping, and a reference to each page. */
void rds_ib_dma_abandon(struct rds_ib_dma *dma)
{
	struct sg_page_iter iter;

	if (!rds_ib_dma_retire(dma))
		return;
	for_each_sgtable_page(&dma->sgt, &iter, 0)
		get_page(sg_page_iter_page(&iter));
	sg_free_table(&dma->sgt);
}

static void rds_ib_dma_sync_all(struct rds_ib_dma *dma, enum rds_side side)
{
	if (side == RDS_FOR_CPU)
		dma_sync_sgtable_for_cpu(dma->ib->dma_device, &dma->sgt, dma->direction);
	else
		dma_sync_sgtable_for_device(dma->ib->dma_device, &dma->sgt, dma->direction);
}

/* Page by page, since behind an IOMMU a segment's pages are not adjacent. */
static void rds_ib_dma_sync_part(struct rds_ib_dma *dma, size_t offset, size_t len,
				 enum rds_side side)
{
	struct scatterlist *sg = dma->sgt.sgl;
	size_t step;

	for (; len; len -= step, offset += step) {
		dma_addr_t addr;

		for (; offset >= sg_dma_len(sg); sg = sg_next(sg))
			offset -= sg_dma_len(sg);
		addr = sg_dma_address(sg) + offset;
		step = min_t(size_t, len, sg_dma_len(sg) - offset);
		step = min_t(size_t, step, PAGE_SIZE - offset_in_page(addr));
		if (side == RDS_FOR_CPU)
			ib_dma_sync_single_for_cpu(dma->ib, addr, step, dma->direction);
		else
			ib_dma_sync_single_for_device(dma->ib, addr, step, dma->direction);
	}
}

/* The range lies inside what was mapped. */
void rds_ib_dma_sync(struct rds_ib_dma *dma, size_t offset, size_t len, enum rds_side side)
{
	spin_lock(&dma->lock);
	if (dma->mapped && !ib_uses_virt_dma(dma->ib)) {
		if (len == dma->len)
			rds_ib_dma_sync_all(dma, side);
		else
			rds_ib_dma_sync_part(dma, offset, len, side);
	}
	spin_unlock(&dma->lock);
}
