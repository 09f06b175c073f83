/* SPDX-License-Identifier: GPL-2.0 */
/* The memory at this end of an operation: any number of pinned ranges. */
#ifndef RDS_MEMORY_SCATTER_H
#define RDS_MEMORY_SCATTER_H

#include <linux/bvec.h>

#include "memory/cache.h"

struct rds_scatter {
	struct bio_vec *runs;	/* exactly its bytes, in order; each physically contiguous */
	unsigned int nr_runs;
	unsigned int nr_pages;
	size_t len;
	struct rds_pin **pins;	/* one for each range; allocated with @runs */
	unsigned int nr_pins;
	struct rds_iovec *ranges;	/* allocated with @runs too */
	unsigned int nr_ranges;
};

int rds_scatter_init(struct rds_scatter *scatter, const struct rds_iovec *ranges,
		     unsigned int nr_ranges);
int rds_scatter_pin(struct rds_scatter *scatter, struct rds_pin_cache *cache, bool writable);
bool rds_scatters_overlap(const struct rds_scatter *a, const struct rds_scatter *b);
bool rds_scatter_unpin_nowait(struct rds_scatter *scatter);
void rds_scatter_unpin(struct rds_scatter *scatter);

#endif
