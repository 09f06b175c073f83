// SPDX-License-Identifier: GPL-2.0
/* Appending bytes to a frame, by copying them to its staging memory or by referring to pages. */
#include <linux/mm.h>

#include "ib/frame.h"

static_assert(sizeof(struct rds_wire_base) + RDS_BASE_FRAGMENT <= RDS_IB_MIN_STAGING);
static_assert(sizeof(struct rds_wire_ack) + RDS_GREETING_MAX + RDS_CONGESTION_MAX <=
	      RDS_IB_MIN_STAGING);
static_assert(RDS_IB_MIN_STAGING <= RDS_MIN_FRAME_LIMIT);

/* Every frame starts with a staged header, so the first piece is an empty range of @staging. */
void rds_ib_frame_init(struct rds_ib_frame *frame, u8 *staging, u32 max_staged,
		       u32 max_size, unsigned int max_pieces)
{
	frame->staging = staging;
	frame->staged = 0;
	frame->max_staged = max_staged;
	frame->size = 0;
	frame->max_size = max_size;
	frame->fence = false;
	frame->signal = false;
	frame->must_fill = false;
	frame->nr_pieces = 1;
	frame->max_pieces = max_pieces;
	frame->pieces[0] = (struct bio_vec) {};
}

static bool rds_ib_frame_ends_staged(const struct rds_ib_frame *frame)
{
	return !frame->pieces[frame->nr_pieces - 1].bv_page;
}

static u32 rds_ib_frame_staging_room(const struct rds_ib_frame *frame)
{
	return min(frame->max_staged - frame->staged, frame->max_size - frame->size);
}

/* Returns how many more bytes can be staged while leaving a piece free for pages after them. */
u32 rds_ib_frame_room(const struct rds_ib_frame *frame)
{
	unsigned int needed = rds_ib_frame_ends_staged(frame) ? 1 : 2;

	if (frame->nr_pieces + needed > frame->max_pieces)
		return 0;
	return rds_ib_frame_staging_room(frame);
}

/* Appends @len staged bytes, and returns their address for the caller to fill in. The caller has
 * checked that there is room.
 */
void *rds_ib_frame_stage(struct rds_ib_frame *frame, u32 len)
{
	void *bytes = rds_ib_frame_end(frame);

	if (!rds_ib_frame_ends_staged(frame))
		frame->pieces[frame->nr_pieces++] = (struct bio_vec) {
			.bv_offset = frame->staged,
		};
	frame->pieces[frame->nr_pieces - 1].bv_len += len;
	frame->staged += len;
	frame->size += len;
	return bytes;
}

static u32 rds_ib_frame_add_chunks(struct rds_ib_frame *frame,
				   const struct rds_message *msg, u32 offset)
{
	u32 end = offset;

	while (end < msg->header.len && frame->size < frame->max_size &&
	       frame->nr_pieces < frame->max_pieces) {
		struct bio_vec piece = rds_message_chunk(msg, end);

		piece.bv_len = min(piece.bv_len, frame->max_size - frame->size);
		get_page(piece.bv_page);
		frame->pieces[frame->nr_pieces++] = piece;
		frame->size += piece.bv_len;
		end += piece.bv_len;
	}
	return end - offset;
}

/* A zero-copy buffer can be so scattered that a frame runs out of pieces before it is full. Where
 * the frame must be full, the payload is copied instead.
 */
static u32 rds_ib_frame_copy_chunks(struct rds_ib_frame *frame,
				    const struct rds_message *msg, u32 offset)
{
	u32 len = min(msg->header.len - offset, rds_ib_frame_staging_room(frame));
	struct iov_iter from;

	iov_iter_bvec(&from, ITER_SOURCE, msg->chunks, msg->nr_chunks, msg->header.len);
	iov_iter_advance(&from, offset);
	return copy_from_iter(rds_ib_frame_stage(frame, len), len, &from);
}

/* Appends the payload of @msg from @offset on, and returns how many bytes fitted. The caller has
 * just staged a header.
 */
u32 rds_ib_frame_add_payload(struct rds_ib_frame *frame,
			     const struct rds_message *msg, u32 offset)
{
	u32 len;

	if (msg->zerocopy && frame->must_fill)
		return rds_ib_frame_copy_chunks(frame, msg, offset);
	if (msg->nr_chunks)
		return rds_ib_frame_add_chunks(frame, msg, offset);
	len = min(msg->header.len - offset, rds_ib_frame_staging_room(frame));
	memcpy(rds_ib_frame_stage(frame, len), msg->bytes + offset, len);
	return len;
}
