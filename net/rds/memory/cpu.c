// SPDX-License-Identifier: GPL-2.0
/* READs, WRITEs and atomics on pinned pages, done by the CPU in place of an adapter. */
#include <linux/highmem.h>

#include "memory/cpu.h"

/* Returns the value that the atomic @op leaves in a word that held @old. */
static u64 rds_atomic_result(const struct rds_operation *op, u64 old)
{
	/* No carry may leave a bit that is set in the mask. Clearing those bits in both terms makes
	 * each of them absorb the carry that reaches it. The XOR then adds the two cleared bits
	 * back in, without a carry.
	 */
	if (op->opcode == RDS_OP_ADD)
		return ((old & ~op->mask) + (op->value & ~op->mask)) ^
		       ((old ^ op->value) & op->mask);

	if ((old ^ op->compare) & op->compare_mask)
		return old;
	return (old & ~op->mask) | (op->value & op->mask);
}

/* The compare-and-exchange makes @op atomic against the application's own atomic instructions, as
 * well as against other operations.
 */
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

/* Runs @op at @offset in @window. @data is kernel memory or pinned pages: the source of a WRITE, or
 * room for a READ's data or an atomic's old value. Returns false, and leaves the window untouched,
 * if the operation does not fit in the window or is a misaligned atomic.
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
