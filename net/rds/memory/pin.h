/* SPDX-License-Identifier: GPL-2.0 */
/* Long-term pins on application memory. A pin only keeps pages in place. Whoever hands them to a
 * device must also map them for DMA.
 */
#ifndef RDS_MEMORY_PIN_H
#define RDS_MEMORY_PIN_H

#include <linux/mm.h>
#include <linux/rds.h>

#include "transport/memory.h"

/**
 * struct rds_pin - a range of whole pages, pinned
 * @start: the user address of the first page when it was pinned
 * @nr_pages: the number of pages
 * @writable: the pages are pinned for writing, and are marked dirty when they are unpinned
 * @pages: the pages, or NULL while they are not pinned
 *
 * Pins come from rds_pin_get(), and do not change while they are held. The pages stay the same
 * even if the process unmaps them.
 */
struct rds_pin {
	unsigned long start;
	unsigned long nr_pages;
	bool writable;
	struct page **pages;
};

int rds_pin_user(struct rds_pin *pin);
void rds_pin_dirty(const struct rds_pin *pin);
void rds_unpin(struct rds_pin *pin);

/* A range is sane if it is not empty, and its end does not wrap when rounded up to a page. */
static inline bool rds_range_is_sane(const struct rds_iovec *range)
{
	u64 limit = ULONG_MAX - PAGE_SIZE + 1;

	return range->bytes && range->addr <= limit && range->bytes <= limit - range->addr;
}

static inline unsigned long rds_range_pages(const struct rds_iovec *range)
{
	return PFN_UP(offset_in_page(range->addr) + range->bytes);
}

#endif
