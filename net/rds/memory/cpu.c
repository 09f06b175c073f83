// SPDX-License-Identifier: GPL-2.0
#include <linux/highmem.h>

#include "memory/cpu.h"

/* A bit that is left out of a sum takes the carry that reaches it, and passes on
 * none. What it should have added is then put in without carry.
 */
static u64 rds_atomic_result(const struct rds_operation *op, u64 old)
{
	if (op->opcode == RDS_OP_ADD)
		return ((old & ~op->mask) + (op->value & ~op->mask)) ^
		       ((old ^ op->value) & op->mask);
	if ((old ^ op->compare) & op->compare_mask)
		return old;
	return (old & ~op->mask) | (op->value & op->mask);
}

/* Atomic against the application's own atomic instructions too. */
static bool rds_cpu_run_atomic(const struct rds_operation *op, const struct bio_vec *run,
			       size_t offset, struct iov_iter *result)
{
	size_t at = run->bv_offset + offset;
	u64 *word, old;

	if (!IS_ALIGNED(at, sizeof(*word)))
		return false;
	word = kmap_local_page(nth_page(run->bv_page, PFN_DOWN(at))) + offset_in_page(at);
	old = READ_ONCE(*word);
	while (!try_cmpxchg64(word, &old, rds_atomic_result(op, old)))
		;
	kunmap_local(word);
	return copy_to_iter(&old, sizeof(old), result) == sizeof(old);
}

static void rds_cpu_copy(const struct rds_operation *op, const struct bio_vec *run,
			 size_t offset, struct iov_iter *data)
{
	size_t left, step;

	for (left = op->len; left; left -= step, offset = 0, run++) {
		step = min(left, run->bv_len - offset);
		if (op->opcode == RDS_OP_WRITE)
			copy_page_from_iter(run->bv_page, run->bv_offset + offset, step, data);
		else
			copy_page_to_iter(run->bv_page, run->bv_offset + offset, step, data);
	}
}

/* Runs @op at @offset in @pin, which is one range of memory. @data is kernel memory:
 * what a WRITE writes, or room for what the others yield. Returns false, having done
 * nothing, if the operation does not fit there.
 */
bool rds_cpu_run(const struct rds_operation *op, const struct rds_pin *pin, u64 offset,
		 struct iov_iter *data)
{
	const struct bio_vec *run = pin->runs;

	if (!rds_cpu_fits(op, pin, offset))
		return false;
	while (offset >= run->bv_len)
		offset -= run++->bv_len;

	if (rds_operation_is_atomic(op))
		return rds_cpu_run_atomic(op, run, offset, data);
	rds_cpu_copy(op, run, offset, data);
	return true;
}
