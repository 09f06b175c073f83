// SPDX-License-Identifier: GPL-2.0
/* Mapping an application's memory for DMA, and syncing it.
 *
 * An MR is a list of whole pages, and a bounce buffer starts on a page boundary only if the memory
 * that it stands for does. So a window is mapped in whole pages. But only the window's own bytes
 * are ever synced. Otherwise the application's data beside the window would be overwritten with
 * stale bytes from the bounce buffer.
 */
#include "ib/dma.h"
#include "ib/driver.h"

void rds_ib_dma_init(struct rds_ib_dma *dma, struct ib_device *ib)
{
	*dma = (struct rds_ib_dma) { .ib = ib };
	spin_lock_init(&dma->lock);
}

static bool rds_ib_dma_needs_sync(const struct rds_ib_dma *dma)
{
	struct scatterlist *sg;
	unsigned int i;

	for_each_sgtable_dma_sg(&dma->sgt, sg, i)
		if (rds_ib_dma_address_needs_sync(dma->ib, sg_dma_address(sg)))
			return true;
	return false;
}

/* Syncs one page at a time, because behind an IOMMU a segment's pages need not be adjacent. */
static void rds_ib_dma_sync_range(struct rds_ib_dma *dma, size_t offset, size_t len,
				  enum rds_side side)
{
	struct scatterlist *sg = dma->sgt.sgl;
	size_t step;

	if (!dma->needs_sync)
		return;
	for (offset += dma->offset; len; len -= step, offset += step) {
		dma_addr_t addr;

		for (; offset >= sg_dma_len(sg); sg = sg_next(sg))
			offset -= sg_dma_len(sg);
		addr = sg_dma_address(sg) + offset;
		step = min_t(size_t, len, PAGE_SIZE - offset_in_page(offset));
		if (side == RDS_FOR_CPU)
			ib_dma_sync_single_for_cpu(dma->ib, addr, step, dma->direction);
		else
			ib_dma_sync_single_for_device(dma->ib, addr, step, dma->direction);
	}
}

/* Maps @span for a key, and returns 0, -ENOMEM, or -EBUSY if the DMA mapping fails. Memory that may
 * be @written is mapped in both directions, so that bytes which the peer does not write keep their
 * values.
 */
int rds_ib_dma_map(struct rds_ib_dma *dma, const struct rds_span *span, bool written)
{
	unsigned long nr_pages = rds_span_pages(span);

	dma->offset = span->offset;
	dma->len = span->len;
	dma->direction = written ? DMA_BIDIRECTIONAL : DMA_TO_DEVICE;
	if (sg_alloc_table_from_pages_segment(&dma->sgt, span->pages, nr_pages, 0,
					      nr_pages * PAGE_SIZE, RDS_SEGMENT_MAX,
					      GFP_KERNEL_ACCOUNT))
		return -ENOMEM;
	if (ib_dma_map_sgtable_attrs(dma->ib, &dma->sgt, dma->direction,
				     RDS_IB_DMA_ATTRS | DMA_ATTR_SKIP_CPU_SYNC)) {
		sg_free_table(&dma->sgt);
		return -EBUSY;
	}
	dma->needs_sync = rds_ib_dma_needs_sync(dma);
	rds_ib_dma_sync_range(dma, 0, dma->len, RDS_FOR_DEVICE);
	dma->mapped = true;
	return 0;
}

/* Gives @mr exactly the window's bytes, and returns 0 or -EBUSY. Some drivers record the length
 * during ib_map_mr_sg(), so the scatterlist is trimmed to end where the window does. On hns this
 * fails unless the window starts at a multiple of 128 bytes.
 */
int rds_ib_dma_fill_mr(struct rds_ib_dma *dma, struct ib_mr *mr)
{
	struct scatterlist *sg, *last = dma->sgt.sgl;
	unsigned int excess = PAGE_ALIGN(dma->offset + dma->len) - (dma->offset + dma->len);
	unsigned int i, offset = dma->offset;
	int count;

	/* An IOMMU may have merged segments, so find the last one of the DMA list. */
	for_each_sgtable_dma_sg(&dma->sgt, sg, i)
		last = sg;
	sg_dma_len(last) -= excess;
	count = ib_map_mr_sg(mr, dma->sgt.sgl, dma->sgt.nents, &offset,
			     rds_ib_mr_page_size(dma->ib));
	sg_dma_len(last) += excess;
	if (count != dma->sgt.nents || mr->length != dma->len)
		return -EBUSY;
	return 0;
}

/* Waits for a running sync and prevents further ones. Returns true if the window was mapped. */
static bool rds_ib_dma_clear_mapped(struct rds_ib_dma *dma)
{
	bool mapped;

	spin_lock(&dma->lock);
	mapped = dma->mapped;
	dma->mapped = false;
	spin_unlock(&dma->lock);
	return mapped;
}

/* Unmaps the window, if it is mapped. With @sync, the CPU first gets what the adapter has written.
 */
void rds_ib_dma_unmap(struct rds_ib_dma *dma, bool sync)
{
	if (!rds_ib_dma_clear_mapped(dma))
		return;
	if (sync)
		rds_ib_dma_sync_range(dma, 0, dma->len, RDS_FOR_CPU);
	ib_dma_unmap_sgtable_attrs(dma->ib, &dma->sgt, dma->direction,
				   RDS_IB_DMA_ATTRS | DMA_ATTR_SKIP_CPU_SYNC);
	sg_free_table(&dma->sgt);
}

/* Maps @run for a work request. This bypasses ib_dma_map_page(), which takes no DMA attributes. */
u64 rds_ib_dma_map_run(struct ib_device *ib, const struct bio_vec *run,
		       enum dma_data_direction direction)
{
	if (ib_uses_virt_dma(ib))
		return ib_dma_map_page(ib, run->bv_page, run->bv_offset, run->bv_len, direction);
	return dma_map_page_attrs(ib->dma_device, run->bv_page, run->bv_offset, run->bv_len,
				  direction, RDS_IB_DMA_ATTRS);
}

void rds_ib_dma_unmap_run(struct ib_device *ib, u64 addr, u32 len,
			  enum dma_data_direction direction)
{
	if (!ib_uses_virt_dma(ib))
		dma_unmap_page_attrs(ib->dma_device, addr, len, direction, RDS_IB_DMA_ATTRS);
}

/* Leaks the mapping and a reference to each page, because the adapter may still access them. */
void rds_ib_dma_abandon(struct rds_ib_dma *dma)
{
	struct sg_page_iter iter;

	if (!rds_ib_dma_clear_mapped(dma))
		return;
	for_each_sgtable_page(&dma->sgt, &iter, 0)
		get_page(sg_page_iter_page(&iter));
	sg_free_table(&dma->sgt);
}

/* Syncs a range that lies inside the window. Does nothing if the window is not mapped. */
void rds_ib_dma_sync(struct rds_ib_dma *dma, size_t offset, size_t len, enum rds_side side)
{
	spin_lock(&dma->lock);
	if (dma->mapped)
		rds_ib_dma_sync_range(dma, offset, len, side);
	spin_unlock(&dma->lock);
}
