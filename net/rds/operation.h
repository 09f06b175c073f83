/* SPDX-License-Identifier: GPL-2.0 */
/* An operation on a window, described in the same way whether an adapter or a CPU runs it. */
#ifndef RDS_OPERATION_H
#define RDS_OPERATION_H

#include <linux/rds_ext.h>
#include <linux/types.h>

/* These values are sent on the wire. A plain atomic is a masked one whose masks have no effect. */
enum rds_opcode {
	RDS_OP_READ = 0,
	RDS_OP_WRITE = 1,
	RDS_OP_ADD = 2,		/* add @value, with no carry out of the bits of @mask */
	RDS_OP_SWAP = 3,	/* if the word matches @compare, set its @mask bits from @value */
	RDS_NR_OPCODES
};

/**
 * struct rds_operation - a transfer or an atomic
 * @addr: the address of the first byte, in the terms of the window's cookie
 * @key: the window's key
 * @len: the length in bytes, which is 8 for an atomic
 * @opcode: what to do; only atomics use the members that follow
 * @value: the value to add or to store
 * @mask: for an add, the bits that give no carry; for a swap, the bits to set
 * @compare: for a swap, the value that the word must have
 * @compare_mask: for a swap, the bits to compare
 */
struct rds_operation {
	u64 addr;
	u32 key;
	u32 len;
	enum rds_opcode opcode;
	u64 value;
	u64 mask;
	u64 compare;
	u64 compare_mask;
};

static inline bool rds_operation_is_atomic(const struct rds_operation *op)
{
	return op->opcode >= RDS_OP_ADD;
}

/* Return the RDS_ACCESS_* right that a window must grant for @op. */
static inline u32 rds_operation_access(const struct rds_operation *op)
{
	if (rds_operation_is_atomic(op))
		return RDS_ACCESS_ATOMIC;
	return op->opcode == RDS_OP_WRITE ? RDS_ACCESS_WRITE : RDS_ACCESS_READ;
}

/* Return how many bytes @op gives back to its sender: a READ's data, or an atomic's old value. */
static inline u32 rds_operation_result_len(const struct rds_operation *op)
{
	return op->opcode == RDS_OP_WRITE ? 0 : op->len;
}

#endif
