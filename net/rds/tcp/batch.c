// SPDX-License-Identifier: GPL-2.0
/* Gathering bytes into a batch, and writing the batch to TCP without waiting for space. */
#include <net/sock.h>

#include "tcp/batch.h"
#include "transport.h"

/* The most pieces that one step of packing adds: a congestion record and a head. */
#define RDS_TCP_STEP_PIECES	(DIV_ROUND_UP(RDS_CONGESTION_MAX, PAGE_SIZE) + 3)

/* Test whether one more step of packing fits. The functions that add pieces do not check. */
bool rds_tcp_batch_has_room(const struct rds_tcp_batch *batch)
{
	return !batch->error && batch->size < RDS_TCP_BATCH_SIZE &&
	       batch->count + RDS_TCP_STEP_PIECES <= RDS_TCP_PIECES;
}

static bool rds_tcp_piece_continues(const struct bio_vec *last, const struct bio_vec *piece)
{
	return last->bv_page == piece->bv_page &&
	       last->bv_offset + last->bv_len == piece->bv_offset;
}

/* Append @piece by reference, merged with the last piece if possible. @zerocopy may be NULL. */
void rds_tcp_batch_add_page(struct rds_tcp_batch *batch, struct bio_vec piece,
			    struct ubuf_info *zerocopy)
{
	struct bio_vec *next = &batch->pieces[batch->count];

	batch->size += piece.bv_len;
	batch->position += piece.bv_len;
	if (batch->count && rds_tcp_piece_continues(next - 1, &piece) &&
	    batch->zerocopy[batch->count - 1] == zerocopy) {
		next[-1].bv_len += piece.bv_len;
		return;
	}
	get_page(piece.bv_page);
	if (zerocopy)
		net_zcopy_get(zerocopy);
	*next = piece;
	batch->zerocopy[batch->count++] = zerocopy;
}

/* Append up to *@len bytes for the caller to fill in, and set *@len to how many were appended.
 * Returns their address, or NULL if the batch has an error.
 */
void *rds_tcp_batch_reserve(struct rds_tcp_batch *batch, u32 *len)
{
	struct page_frag *frag = &batch->frag;
	struct bio_vec piece;

	if (batch->error)
		return NULL;
	if (!frag->page || frag->offset == frag->size) {
		if (!skb_page_frag_refill(1, frag, GFP_KERNEL)) {
			batch->error = -ENOMEM;
			return NULL;
		}
	}

	*len = min_t(u32, *len, frag->size - frag->offset);
	piece.bv_page = frag->page;
	piece.bv_offset = frag->offset;
	piece.bv_len = *len;
	rds_tcp_batch_add_page(batch, piece, NULL);
	frag->offset += *len;
	return page_address(piece.bv_page) + piece.bv_offset;
}

/* Append a copy of @data. A failure is left in @batch->error, for rds_tcp_batch_write(). */
void rds_tcp_batch_copy(struct rds_tcp_batch *batch, const void *data, u32 len)
{
	while (len) {
		u32 step = len;
		void *to = rds_tcp_batch_reserve(batch, &step);

		if (!to)
			return;
		memcpy(to, data, step);
		data += step;
		len -= step;
	}
}

static void rds_tcp_batch_advance(struct rds_tcp_batch *batch, u32 written)
{
	batch->size -= written;
	while (written) {
		struct bio_vec *piece = &batch->pieces[batch->first];
		u32 step = min(written, piece->bv_len);

		piece->bv_offset += step;
		piece->bv_len -= step;
		written -= step;
		if (!piece->bv_len) {
			put_page(piece->bv_page);
			net_zcopy_put(batch->zerocopy[batch->first++]);
		}
	}
}

/* Send the leading pieces that are all in kernel pages, or all in one zero-copy buffer. Returns how
 * many bytes TCP took, or a negative errno.
 */
static int rds_tcp_batch_send(struct rds_tcp_batch *batch, struct socket *sock)
{
	const struct bio_vec *pieces = &batch->pieces[batch->first];
	struct msghdr mh = { .msg_ubuf = batch->zerocopy[batch->first] };
	unsigned int count = 0;
	size_t size = 0;
	int more;

	while (size < batch->size && batch->zerocopy[batch->first + count] == mh.msg_ubuf)
		size += pieces[count++].bv_len;
	more = size < batch->size ? MSG_MORE : 0;
	if (!mh.msg_ubuf)
		return rds_splice_pages(sock, pieces, count, size, more);

	/* MSG_EOR keeps later data out of these skbs, where it would delay the completion. */
	mh.msg_flags = MSG_DONTWAIT | MSG_NOSIGNAL | MSG_ZEROCOPY | MSG_EOR | more;
	iov_iter_bvec(&mh.msg_iter, ITER_SOURCE, pieces, count, size);
	return sock_sendmsg(sock, &mh);
}

/* Returns 0 once the batch is empty, -EAGAIN while TCP is full, or an error that ends the link. */
int rds_tcp_batch_write(struct rds_tcp_batch *batch, struct socket *sock)
{
	if (batch->error)
		return batch->error;
	while (batch->size) {
		int written = rds_tcp_batch_send(batch, sock);

		if (written < 0)
			return written;
		if (!written)
			return -EPIPE;
		rds_tcp_batch_advance(batch, written);
	}
	batch->first = 0;
	batch->count = 0;
	return 0;
}

void rds_tcp_batch_destroy(struct rds_tcp_batch *batch)
{
	rds_tcp_batch_advance(batch, batch->size);
	if (batch->frag.page)
		put_page(batch->frag.page);
}
