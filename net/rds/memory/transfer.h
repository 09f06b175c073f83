/* SPDX-License-Identifier: GPL-2.0 */
/* An operation as its sender holds it: a READ, a WRITE or an atomic, with the
 * memory at this end.
 */
#ifndef RDS_MEMORY_TRANSFER_H
#define RDS_MEMORY_TRANSFER_H

#include "memory/scatter.h"
#include "memory/user.h"
#include "message.h"
#include "operation.h"
#include "report.h"

/* Its message owns it until it is reported. What changes is under the lock of its channel. */
struct rds_transfer {
	struct rds_operation op;
	struct rds_scatter local;	/* for an atomic, where the old value goes */
	struct rds_user *payer;		/* for @local; its socket holds it. NULL if exempt */
	bool fence;			/* later WRITEs from its buffer wait for this READ */
	bool unreported_read;		/* its sender will hear of no success */
	bool carried;			/* it travels in its message, to the other CPU */
	bool copying;			/* a link is reading @local, and will clear this */
	bool finished;			/* @status is final */
	struct list_head flow_node;	/* empty unless it is running */
	u64 token;			/* the sender's name for it */
	struct rds_report *report;	/* NULL if nobody wants one */
	int status;			/* RDS_RDMA_SUCCESS and so on */

	/* Under its socket's lock, from when it is queued for another host. */
	struct rds_destination *destination;	/* that @local is charged to */
	struct list_head sender_node;		/* these two are for fences */
	u64 number;
};

struct rds_transfer *rds_transfer_create(const struct rds_rdma_args *args, bool recverr);
struct rds_transfer *rds_transfer_create_atomic(int type, const struct rds_atomic_args *args,
						bool recverr);
int rds_transfer_pin(struct rds_transfer *transfer, struct rds_pin_cache *cache);
struct iov_iter *rds_transfer_iter(const struct rds_transfer *transfer,
				   struct iov_iter *iter);
void rds_transfer_unpin(struct rds_transfer *transfer);
void rds_transfer_free(struct rds_transfer *transfer);

static inline bool rds_transfer_writes(const struct rds_transfer *transfer)
{
	return transfer->op.opcode == RDS_OP_WRITE;
}

/* @transfer may be NULL. */
static inline bool rds_transfer_is_open(const struct rds_transfer *transfer)
{
	return transfer && !transfer->finished;
}

#endif
