/* SPDX-License-Identifier: GPL-2.0 */
/* Building and freeing a struct rds_transfer: a READ, WRITE or atomic, as its sender holds it. */
#ifndef RDS_MEMORY_TRANSFER_H
#define RDS_MEMORY_TRANSFER_H

#include "memory/scatter.h"
#include "memory/user.h"
#include "message.h"
#include "operation.h"
#include "report.h"

struct rds_transfer *rds_transfer_create(const struct rds_rdma_args *args, bool recverr);
struct rds_transfer *rds_transfer_create_atomic(int type, const struct rds_atomic_args *args,
						bool recverr);
int rds_transfer_pin(struct rds_transfer *transfer, struct rds_pin_cache *cache);
struct iov_iter *rds_transfer_iter(const struct rds_transfer *transfer,
				   struct iov_iter *iter);
void rds_transfer_unpin(struct rds_transfer *transfer);
void rds_transfer_free(struct rds_transfer *transfer);

/* Tests whether there is a transfer, and it has not yet finished. */
static inline bool rds_transfer_is_open(const struct rds_transfer *transfer)
{
	return transfer && !transfer->finished;
}

#endif
