/* SPDX-License-Identifier: GPL-2.0 */
/* Building and releasing a struct rds_scatter, the local memory of an operation. */
#ifndef RDS_MEMORY_SCATTER_H
#define RDS_MEMORY_SCATTER_H

#include "memory/cache.h"

int rds_scatter_init(struct rds_scatter *scatter, const struct rds_iovec *ranges,
		     unsigned int nr_ranges);
int rds_scatter_pin(struct rds_scatter *scatter, struct rds_pin_cache *cache, bool writable);
bool rds_scatters_overlap(const struct rds_scatter *a, const struct rds_scatter *b);
bool rds_scatter_unpin_nowait(struct rds_scatter *scatter);
void rds_scatter_unpin(struct rds_scatter *scatter);

#endif
