/* SPDX-License-Identifier: GPL-2.0 */
/* The next bytes of a stream, from being gathered until TCP has taken them. */
#ifndef RDS_TCP_BATCH_H
#define RDS_TCP_BATCH_H

#include <linux/bvec.h>
#include <linux/mm_types_task.h>
#include <linux/net.h>
#include <linux/sizes.h>

#define RDS_TCP_PIECES		48
#define RDS_TCP_BATCH_SIZE	SZ_64K

/* TCP is given pages, never bytes. Headers and small payloads are copied into
 * @spare, next to each other; large payloads stay in their messages' own pages.
 * Each piece holds a reference to its page, and to its entry in @zerocopy if the page
 * is an application's. It starts zeroed.
 */
struct rds_tcp_batch {
	struct page_frag spare;
	struct bio_vec pieces[RDS_TCP_PIECES];
	struct ubuf_info *zerocopy[RDS_TCP_PIECES];
	unsigned int first;	/* the ones before it have been written */
	unsigned int count;
	u32 size;		/* still to write */
	u32 position;		/* of its end, in TCP's numbering */
	int error;		/* once set, the stream has a gap */
};

bool rds_tcp_batch_has_room(const struct rds_tcp_batch *batch);
void *rds_tcp_batch_reserve(struct rds_tcp_batch *batch, u32 *len);
void rds_tcp_batch_copy(struct rds_tcp_batch *batch, const void *data, u32 len);
void rds_tcp_batch_lend(struct rds_tcp_batch *batch, struct bio_vec piece,
			struct ubuf_info *zerocopy);
int rds_tcp_batch_write(struct rds_tcp_batch *batch, struct socket *sock);
void rds_tcp_batch_destroy(struct rds_tcp_batch *batch);

#endif
