/* SPDX-License-Identifier: GPL-2.0 */
/* Operations that the CPU runs on a window: all atomics, and the transfers that are carried or
 * that stay within this host.
 */
#ifndef RDS_MEMORY_CPU_H
#define RDS_MEMORY_CPU_H

#include <linux/uio.h>

#include "memory/pin.h"
#include "operation.h"

/* Tests whether @op, at @offset, lies inside @window. Even an empty one must start inside it. */
static inline bool rds_cpu_fits(const struct rds_operation *op, const struct rds_span *window,
				u64 offset)
{
	return offset < window->len && rds_span_holds(window, offset, op->len);
}

bool rds_cpu_run(const struct rds_operation *op, const struct rds_span *window, u64 offset,
		 struct iov_iter *data);

#endif
