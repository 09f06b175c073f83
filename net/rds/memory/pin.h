/* SPDX-License-Identifier: GPL-2.0 */
/* Application memory that stays in place. Mapping it for a device is the job of
 * whoever hands it to one.
 */
#ifndef RDS_MEMORY_PIN_H
#define RDS_MEMORY_PIN_H

#include <linux/mm.h>
#include <linux/rds.h>
#include <linux/sizes.h>

/* The longest DMA segment that a device takes unless it says otherwise. */
#define RDS_SEGMENT_MAX	SZ_64K

/* Whole pages, as they were mapped from @start on. */
struct rds_pin {
	unsigned long start;
	unsigned long nr_pages;
	bool writable;
	struct page **pages;
};

/* Exactly some bytes of a pin, for as long as that is held. */
struct rds_span {
	struct page **pages;
	unsigned int offset;	/* in the first */
	size_t len;
};

int rds_pin_user(struct rds_pin *pin);
void rds_pin_dirty(const struct rds_pin *pin);
void rds_unpin(struct rds_pin *pin);

/* Not empty, and its pages do not wrap the address space. */
static inline bool rds_range_is_sane(const struct rds_iovec *range)
{
	u64 limit = ULONG_MAX - PAGE_SIZE + 1;

	return range->bytes && range->addr <= limit && range->bytes <= limit - range->addr;
}

static inline unsigned long rds_range_pages(const struct rds_iovec *range)
{
	return PFN_UP(offset_in_page(range->addr) + range->bytes);
}

static inline unsigned long rds_span_pages(const struct rds_span *span)
{
	return PFN_UP(span->offset + span->len);
}

static inline bool rds_span_holds(const struct rds_span *span, u64 offset, u64 len)
{
	return offset <= span->len && len <= span->len - offset;
}

static inline struct rds_span rds_span_part(const struct rds_span *span, size_t offset, size_t len)
{
	offset += span->offset;
	return (struct rds_span) { span->pages + PFN_DOWN(offset), offset_in_page(offset), len };
}

/* Takes off the front of @span what it has of its first page. */
static inline struct rds_span rds_span_take_page(struct rds_span *span)
{
	struct rds_span first = *span;

	first.len = min_t(size_t, span->len, PAGE_SIZE - span->offset);
	*span = rds_span_part(span, first.len, span->len - first.len);
	return first;
}

#endif
