/* SPDX-License-Identifier: GPL-2.0 */
/* Operations that the CPU runs: all atomics, and transfers that meet no adapter. */
#ifndef RDS_MEMORY_CPU_H
#define RDS_MEMORY_CPU_H

#include <linux/uio.h>

#include "memory/pin.h"
#include "operation.h"

static inline bool rds_cpu_fits(const struct rds_operation *op, const struct rds_span *window,
				u64 offset)
{
	return offset < window->len && rds_span_holds(window, offset, op->len);
}

bool rds_cpu_run(const struct rds_operation *op, const struct rds_span *window, u64 offset,
		 struct iov_iter *data);

#endif
