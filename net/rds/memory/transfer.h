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

/* Its message owns it until @status is known. */
struct rds_transfer {
	struct rds_operation op;
	struct rds_scatter local;	/* for an atomic, where the old value goes */
	struct rds_user *payer;		/* for @local; its socket holds it. NULL if exempt */
	bool fence;			/* later WRITEs wait for this READ, even if carried */
	bool carried;			/* it travels in its message, to the other CPU */
	bool staged;			/* @written is filled */
	u8 query;			/* its place in an inquiry: see peer/inquiry.c */
	bool condemned;			/* by the reply to that */
	struct rds_message *written;	/* a carried WRITE's copy of @local */
	u64 token;			/* the sender's name for it */
	struct rds_report *report;	/* NULL if nobody wants one */
	struct rds_transfer *next;	/* its atomic, which finished first */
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
int rds_transfer_carry(struct rds_transfer *transfer);
void rds_transfer_stage(struct rds_transfer *transfer);
struct iov_iter *rds_transfer_iter(const struct rds_transfer *transfer,
				   struct iov_iter *iter);
void rds_transfer_unpin(struct rds_transfer *transfer);
void rds_transfer_free(struct rds_transfer *transfer);

static inline bool rds_transfer_writes(const struct rds_transfer *transfer)
{
	return transfer->op.opcode == RDS_OP_WRITE;
}

static inline bool rds_transfer_is_staged(const struct rds_transfer *transfer)
{
	/* Pairs with the release in rds_transfer_stage(). */
	return !transfer->written || smp_load_acquire(&transfer->staged);
}

#endif
