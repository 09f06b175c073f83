// SPDX-License-Identifier: GPL-2.0
#include <linux/mm.h>
#include <linux/sizes.h>
#include <linux/slab.h>

#include "memory/pin.h"

#define RDS_PIN_BATCH	32
/* The longest DMA segment that a device takes unless it says otherwise. */
#define RDS_RUN_MAX	SZ_64K

/* Not empty, not absurdly long, and its pages do not wrap the address space. */
bool rds_range_is_sane(const struct rds_iovec *range)
{
	u64 limit = ULONG_MAX - PAGE_SIZE + 1;

	return range->bytes && range->bytes <= U32_MAX &&
	       range->addr <= limit && range->bytes <= limit - range->addr;
}

unsigned int rds_range_pages(const struct rds_iovec *range)
{
	return PFN_UP(offset_in_page(range->addr) + range->bytes);
}

static bool rds_run_continues(const struct bio_vec *run, struct page *page,
			      unsigned int offset, unsigned int len)
{
	unsigned int end = run->bv_offset + run->bv_len;

	return !offset && PAGE_ALIGNED(end) && run->bv_len + len <= RDS_RUN_MAX &&
	       page_folio(page) == page_folio(run->bv_page) &&
	       page == nth_page(run->bv_page, end >> PAGE_SHIFT);
}

static void rds_pin_add(struct rds_pin *pin, struct page *page,
			unsigned int offset, unsigned int len)
{
	struct bio_vec *next = &pin->runs[pin->nr_runs];

	pin->len += len;
	if (pin->nr_runs && rds_run_continues(next - 1, page, offset, len)) {
		next[-1].bv_len += len;
		return;
	}
	next->bv_page = page;
	next->bv_offset = offset;
	next->bv_len = len;
	pin->nr_runs++;
}

static int rds_pin_range(struct rds_pin *pin, struct rds_iovec range)
{
	/* Even a transfer's pin is long-term: it waits out any outage. */
	unsigned int flags = FOLL_LONGTERM | (pin->writable ? FOLL_WRITE : 0);
	struct page *pages[RDS_PIN_BATCH];

	while (range.bytes) {
		int wanted = min_t(int, rds_range_pages(&range), RDS_PIN_BATCH);
		int i, got;

		got = pin_user_pages_fast(range.addr & PAGE_MASK, wanted, flags,
					  pages);
		if (got <= 0)
			return got ?: -EFAULT;

		for (i = 0; i < got; i++) {
			unsigned int offset = offset_in_page(range.addr);
			unsigned int len = min_t(u64, range.bytes, PAGE_SIZE - offset);

			rds_pin_add(pin, pages[i], offset, len);
			range.addr += len;
			range.bytes -= len;
		}
	}
	return 0;
}

/* Pins sane @ranges of the caller's memory: all of them, or nothing. */
int rds_pin_user(struct rds_pin *pin, const struct rds_iovec *ranges,
		 unsigned int nr_ranges, bool writable)
{
	unsigned int i;
	int err = 0;

	*pin = (struct rds_pin) { .writable = writable };
	for (i = 0; i < nr_ranges; i++)
		pin->nr_pages += rds_range_pages(&ranges[i]);
	pin->runs = kvmalloc_array(pin->nr_pages, sizeof(*pin->runs),
				   GFP_KERNEL_ACCOUNT);
	if (!pin->runs)
		return -ENOMEM;

	for (i = 0; i < nr_ranges && !err; i++)
		err = rds_pin_range(pin, ranges[i]);
	if (err)
		rds_unpin(pin);
	return err;
}

/* May sleep. No device may still be able to reach the pages. */
void rds_unpin(struct rds_pin *pin)
{
	unsigned int i;

	for (i = 0; i < pin->nr_runs; i++) {
		const struct bio_vec *run = &pin->runs[i];

		unpin_user_page_range_dirty_lock(run->bv_page,
						 PFN_UP(run->bv_offset + run->bv_len),
						 pin->writable);
	}
	kvfree(pin->runs);
	pin->runs = NULL;
	pin->nr_runs = 0;
}
