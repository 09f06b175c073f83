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
static bool rds_cpu_run_atomic(const struct rds_operation *op, struct rds_span target,
			       struct iov_iter *result)
{
	u64 *word, old;

	if (!IS_ALIGNED(target.offset, sizeof(*word)))
		return false;
	word = kmap_local_page(*target.pages) + target.offset;
	old = READ_ONCE(*word);
	while (!try_cmpxchg64(word, &old, rds_atomic_result(op, old)))
		;
	kunmap_local(word);
	return copy_to_iter(&old, sizeof(old), result) == sizeof(old);
}

static void rds_cpu_copy(const struct rds_operation *op, struct rds_span target,
			 struct iov_iter *data)
{
	while (target.len) {
		struct rds_span piece = rds_span_take_page(&target);

		if (op->opcode == RDS_OP_WRITE)
			copy_page_from_iter(*piece.pages, piece.offset, piece.len, data);
		else
			copy_page_to_iter(*piece.pages, piece.offset, piece.len, data);
	}
}

/* Runs @op at @offset in @window. @data is kernel memory: what a WRITE writes, or room for
 * what the others yield. Returns false, having done nothing, if the operation does not fit.
 */
bool rds_cpu_run(const struct rds_operation *op, const struct rds_span *window, u64 offset,
		 struct iov_iter *data)
{
	struct rds_span target;

	if (!rds_cpu_fits(op, window, offset))
		return false;
	target = rds_span_part(window, offset, op->len);
	if (rds_operation_is_atomic(op))
		return rds_cpu_run_atomic(op, target, data);
	rds_cpu_copy(op, target, data);
	return true;
}
