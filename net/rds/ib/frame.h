/* SPDX-License-Identifier: GPL-2.0 */
/* A frame is the bytes of one SEND. This is its form while it is being put together. */
#ifndef RDS_IB_FRAME_H
#define RDS_IB_FRAME_H

#include <linux/bvec.h>
#include <linux/minmax.h>

#include "ib/wire.h"

/* The size of a receive buffer, and so of the largest extended frame. */
#define RDS_IB_FRAME_LIMIT	SZ_32K
#define RDS_IB_MAX_SGE		16
/* Every frame can stage at least this much. */
#define RDS_IB_MIN_STAGING	(12 * SZ_1K)

/**
 * struct rds_ib_frame - a frame that is being built
 * @staging: the frame's part of the send queue's staging memory
 * @position: where @staging lies in the send queue's ring
 * @staged: how many bytes of @staging are used
 * @max_staged: the size of @staging
 * @size: the size of the frame so far
 * @max_size: the size that the frame must not exceed
 * @fence: the SEND must wait until earlier READs have finished
 * @signal: the SEND must be signaled
 * @must_fill: the frame must reach @max_size unless its message ends in it, as a base fragment must
 * @nr_pieces: how many of @pieces are used
 * @max_pieces: the most SGEs that a SEND can have
 * @pieces: the frame's contents, in order; each becomes one SGE
 *
 * Headers and small payloads are copied to @staging. Larger payloads are sent from their message's
 * own pages. A piece without a page is a range of @staging. A piece with a page holds a reference
 * to that page, so the message may be freed before the SEND completes.
 */
struct rds_ib_frame {
	u8 *staging;
	u32 position;
	u32 staged;
	u32 max_staged;
	u32 size;
	u32 max_size;
	bool fence;
	bool signal;
	bool must_fill;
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

/* Returns where the next staged byte will go. */
static inline void *rds_ib_frame_end(const struct rds_ib_frame *frame)
{
	return frame->staging + frame->staged;
}

#endif
