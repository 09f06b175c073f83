/* SPDX-License-Identifier: GPL-2.0 */
/* A batch holds the next bytes of a stream, from when they are packed until TCP has taken them. */
#ifndef RDS_TCP_BATCH_H
#define RDS_TCP_BATCH_H

#include <linux/bvec.h>
#include <linux/mm_types_task.h>
#include <linux/net.h>
#include <linux/sizes.h>

#define RDS_TCP_PIECES		48
#define RDS_TCP_BATCH_SIZE	SZ_64K

/**
 * struct rds_tcp_batch - bytes for one write to TCP
 * @frag: the page into which heads and small payloads are copied, one after another
 * @pieces: the bytes, as parts of pages; each piece holds a reference to its page
 * @zerocopy: for a piece in an application's page, its zero-copy buffer with a reference; or NULL
 * @first: the first piece that TCP has not wholly taken
 * @count: how many pieces have been added since the batch was last empty
 * @size: the bytes that TCP has yet to take
 * @position: the TCP sequence number that the next byte to be added will have
 * @error: set if something could not be packed; the stream would have a gap, so the link must end
 *
 * TCP is always given references to pages, and so copies nothing. A large payload stays in its
 * message's own pages. A batch starts zeroed, and is under its link's send lock.
 */
struct rds_tcp_batch {
	struct page_frag frag;
	struct bio_vec pieces[RDS_TCP_PIECES];
	struct ubuf_info *zerocopy[RDS_TCP_PIECES];
	unsigned int first;
	unsigned int count;
	u32 size;
	u32 position;
	int error;
};

bool rds_tcp_batch_has_room(const struct rds_tcp_batch *batch);
void *rds_tcp_batch_reserve(struct rds_tcp_batch *batch, u32 *len);
void rds_tcp_batch_copy(struct rds_tcp_batch *batch, const void *data, u32 len);
void rds_tcp_batch_add_page(struct rds_tcp_batch *batch, struct bio_vec piece,
			    struct ubuf_info *zerocopy);
int rds_tcp_batch_write(struct rds_tcp_batch *batch, struct socket *sock);
void rds_tcp_batch_destroy(struct rds_tcp_batch *batch);

#endif
