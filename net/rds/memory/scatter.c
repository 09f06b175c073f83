// SPDX-License-Identifier: GPL-2.0
/* The local memory of an operation is set up in two steps, so that the caller can charge for the
 * pages in between: rds_scatter_init() counts them, and rds_scatter_pin() pins them.
 */
#include <linux/slab.h>

#include "memory/scatter.h"

/* Tests whether @piece, which lies within one page, can be merged into @run. It must follow the run
 * physically, in the same folio, and the result must still fit in one DMA segment.
 */
static bool rds_run_continues(const struct bio_vec *run, const struct rds_span *piece)
{
	unsigned int end = run->bv_offset + run->bv_len;
	struct page *page = *piece->pages;

	return !piece->offset && PAGE_ALIGNED(end) && run->bv_len + piece->len <= RDS_SEGMENT_MAX &&
	       page_folio(page) == page_folio(run->bv_page) &&
	       page_to_pfn(page) == page_to_pfn(run->bv_page) + PFN_DOWN(end);
}

/* Appends the bytes of @span to the scatter's runs. */
static void rds_scatter_add(struct rds_scatter *scatter, struct rds_span span)
{
	while (span.len) {
		struct bio_vec *next = &scatter->runs[scatter->nr_runs];
		struct rds_span piece = rds_span_take_page(&span);

		if (scatter->nr_runs && rds_run_continues(next - 1, &piece)) {
			next[-1].bv_len += piece.len;
			continue;
		}
		next->bv_page = *piece.pages;
		next->bv_offset = piece.offset;
		next->bv_len = piece.len;
		scatter->nr_runs++;
	}
}

/* Copies @ranges into a zeroed @scatter, counts their bytes and pages, and allocates the arrays.
 * Each range has passed rds_range_is_sane(), and the caller has limited their number and total
 * length, so the sums cannot overflow. Returns 0 or -ENOMEM.
 */
int rds_scatter_init(struct rds_scatter *scatter, const struct rds_iovec *ranges,
		     unsigned int nr_ranges)
{
	unsigned int i;

	for (i = 0; i < nr_ranges; i++) {
		scatter->nr_pages += rds_range_pages(&ranges[i]);
		scatter->len += ranges[i].bytes;
	}
	scatter->runs = kvmalloc(scatter->nr_pages * sizeof(*scatter->runs) +
				 nr_ranges * (sizeof(*ranges) + sizeof(*scatter->pins)),
				 GFP_KERNEL_ACCOUNT);
	if (!scatter->runs)
		return -ENOMEM;
	scatter->ranges = (void *)&scatter->runs[scatter->nr_pages];
	scatter->pins = (void *)&scatter->ranges[nr_ranges];
	scatter->nr_ranges = nr_ranges;
	memcpy(scatter->ranges, ranges, nr_ranges * sizeof(*ranges));
	return 0;
}

/* Pins the ranges in the current process. Call rds_scatter_unpin() even if this fails. */
int rds_scatter_pin(struct rds_scatter *scatter, struct rds_pin_cache *cache, bool writable)
{
	unsigned int flags = writable ? RDS_PIN_WRITABLE : 0;
	unsigned int i;

	for (i = 0; i < scatter->nr_ranges; i++) {
		struct rds_span span;
		struct rds_pin *pin;

		pin = rds_pin_get(cache, &scatter->ranges[i], flags, &span);
		if (IS_ERR(pin))
			return PTR_ERR(pin);
		scatter->pins[scatter->nr_pins++] = pin;
		rds_scatter_add(scatter, span);
	}
	return 0;
}

static u64 rds_run_start(const struct bio_vec *run)
{
	return PFN_PHYS(page_to_pfn(run->bv_page)) + run->bv_offset;
}

/* Tests whether two pinned scatters share a byte of physical memory. The cost is the product of
 * their numbers of runs.
 */
bool rds_scatters_overlap(const struct rds_scatter *a, const struct rds_scatter *b)
{
	unsigned int i, j;

	for (i = 0; i < a->nr_runs; i++) {
		u64 start = rds_run_start(&a->runs[i]), end = start + a->runs[i].bv_len;

		for (j = 0; j < b->nr_runs; j++) {
			u64 other = rds_run_start(&b->runs[j]);

			if (other < end && start < other + b->runs[j].bv_len)
				return true;
		}
	}
	return false;
}

/* Releases pins until one cannot be released without sleeping. Returns true if all have gone, so
 * that rds_scatter_unpin(), which must still be called, will not sleep.
 */
bool rds_scatter_unpin_nowait(struct rds_scatter *scatter)
{
	while (scatter->nr_pins) {
		if (!rds_pin_put_nowait(scatter->pins[scatter->nr_pins - 1]))
			return false;
		scatter->nr_pins--;
	}
	return true;
}

/* Releases the remaining pins and frees the arrays. May sleep. A second call does nothing. */
void rds_scatter_unpin(struct rds_scatter *scatter)
{
	while (scatter->nr_pins)
		rds_pin_put(scatter->pins[--scatter->nr_pins]);
	kvfree(scatter->runs);
	scatter->runs = NULL;
}
