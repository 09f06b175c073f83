/* SPDX-License-Identifier: GPL-2.0 */
/* What is to be done to somebody's window, whoever does it. */
#ifndef RDS_OPERATION_H
#define RDS_OPERATION_H

#include <linux/rds_ext.h>
#include <linux/types.h>

/* The values travel. The plain atomics are the masked ones with trivial masks. */
enum rds_opcode {
	RDS_OP_READ = 0,
	RDS_OP_WRITE = 1,
	RDS_OP_ADD = 2,		/* @value, with no carry out of the bits of @mask */
	RDS_OP_SWAP = 3,	/* the bits of @mask, if those of @compare_mask match */
	RDS_NR_OPCODES
};

struct rds_operation {
	u64 addr;
	u32 key;
	u32 len;		/* 8 for an atomic */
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

/* The RDS_ACCESS_* that a window must grant. */
static inline u32 rds_operation_right(const struct rds_operation *op)
{
	if (rds_operation_is_atomic(op))
		return RDS_ACCESS_ATOMIC;
	return op->opcode == RDS_OP_WRITE ? RDS_ACCESS_WRITE : RDS_ACCESS_READ;
}

/* The bytes that come back to whoever asked for it. */
static inline u32 rds_operation_yield(const struct rds_operation *op)
{
	return op->opcode == RDS_OP_WRITE ? 0 : op->len;
}

#endif
