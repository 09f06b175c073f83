/* SPDX-License-Identifier: GPL-2.0 */
/* Application memory that stays in place. Mapping it for a device is the job of
 * whoever hands it to one.
 */
#ifndef RDS_MEMORY_PIN_H
#define RDS_MEMORY_PIN_H

#include <linux/bvec.h>
#include <linux/rds.h>

/* Exactly the bytes asked for, in order, as physically contiguous runs. */
struct rds_pin {
	struct bio_vec *runs;
	unsigned int nr_runs;
	unsigned int nr_pages;
	size_t len;
	bool writable;
};

bool rds_range_is_sane(const struct rds_iovec *range);
unsigned int rds_range_pages(const struct rds_iovec *range);
int rds_pin_user(struct rds_pin *pin, const struct rds_iovec *ranges,
		 unsigned int nr_ranges, bool writable);
void rds_unpin(struct rds_pin *pin);

#endif
