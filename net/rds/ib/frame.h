/* SPDX-License-Identifier: GPL-2.0 */
/* The bytes of one SEND, while it is being put together. */
#ifndef RDS_IB_FRAME_H
#define RDS_IB_FRAME_H

#include <linux/bvec.h>
#include <linux/minmax.h>

#include "message.h"

/* The size of a receive buffer, and so of the largest extended frame. */
#define RDS_IB_FRAME_LIMIT	SZ_32K
#define RDS_IB_MAX_SGE		16
/* Every frame can stage at least this much. */
#define RDS_IB_MIN_STAGING	(12 * SZ_1K)

/* Headers and small payloads are copied to @staging. Larger payloads are sent
 * from their message's own pages. A piece without a page is part of @staging; one
 * with a page holds a reference to it, so the message may go before the frame.
 */
struct rds_ib_frame {
	u8 *staging;
	u32 position;		/* of @staging in the send queue's ring */
	u32 staged;
	u32 max_staged;
	u32 size;
	u32 max_size;
	bool fence;		/* not before earlier READs have finished */
	bool must_fill;		/* it may end short of @max_size only with its message */
	unsigned int nr_pieces;
	unsigned int max_pieces;
	struct bio_vec pieces[RDS_IB_MAX_SGE];
};

void rds_ib_frame_init(struct rds_ib_frame *frame, u8 *staging, u32 max_staged,
		       u32 max_size, unsigned int max_pieces);
u32 rds_ib_frame_room(const struct rds_ib_frame *frame);
void *rds_ib_frame_stage(struct rds_ib_frame *frame, u32 len);
u32 rds_ib_frame_add_payload(struct rds_ib_frame *frame,
			     const struct rds_message *msg, u32 offset);

/* Where the next staged byte will go. */
static inline void *rds_ib_frame_end(const struct rds_ib_frame *frame)
{
	return frame->staging + frame->staged;
}

#endif
