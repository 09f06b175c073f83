// SPDX-License-Identifier: GPL-2.0
/* Imitates an adapter's DMA addresses, and its limits on memory regions. */
#include "profile.h"

/* With dma-direct, a DMA address is the physical address of the page or of its bounce buffer. */
struct page *profile_dma_to_page(u64 dma_addr)
{
	return profile ? pfn_to_page(PHYS_PFN(dma_addr)) : ib_virt_dma_to_page(dma_addr);
}

struct ib_mr *profile_alloc_mr(struct ib_pd *pd, enum ib_mr_type type, u32 pages)
{
	if (pages > profile->max_mr_pages)
		return ERR_PTR(-EINVAL);
	/* The driver chooses the page list's layout now, however few pages are mapped later. */
	WARN_ONCE(profile->safe_mr_pages && pages > profile->safe_mr_pages,
		  "%s would corrupt a list of %u pages\n", profile->name, pages);

	/* Soft-RoCE starts its search for a free index at @next, so it will take the lowest. */
	if (profile->reuses_mr_index)
		WRITE_ONCE(to_rdev(pd->device)->mr_pool.next, 0);
	return soft_ops->alloc_mr(pd, type, pages);
}

int profile_map_mr_sg(struct ib_mr *mr, struct scatterlist *sg, int nents, unsigned int *offset)
{
	if (WARN_ONCE(!(mr->page_size & profile->page_size_cap), "%s has no pages of %u bytes\n",
		      profile->name, mr->page_size))
		return -EINVAL;
	return soft_ops->map_mr_sg(mr, sg, nents, offset);
}
