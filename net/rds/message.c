// SPDX-License-Identifier: GPL-2.0
/* Memory for messages. A small payload shares the message's allocation. A larger
 * one is in chunks of whole pages, which an adapter can read where they are.
 */
#include <linux/mm.h>
#include <linux/slab.h>
#include <net/sock.h>

#include "message.h"

#define RDS_INLINE_MAX	(SZ_4K - sizeof(struct rds_message))
#define RDS_CHUNK_MAX	SZ_32K

/* A run of pages is a saving, not a need, so it is never worth reclaiming for. */
static struct page *rds_chunk_alloc(u32 wanted, gfp_t gfp)
{
	unsigned int order = min_t(unsigned int, ilog2(PFN_UP(wanted)),
				   get_order(RDS_CHUNK_MAX));
	struct page *page = NULL;

	if (order)
		page = alloc_pages((gfp & ~__GFP_DIRECT_RECLAIM) | __GFP_COMP |
				   __GFP_NOWARN, order);
	return page ?: alloc_page(gfp);
}

static bool rds_message_add_chunks(struct rds_message *msg, gfp_t gfp)
{
	u32 left = msg->header.len;

	while (left) {
		struct page *page = rds_chunk_alloc(left, gfp);
		u32 len;

		if (!page)
			return false;
		len = min_t(u32, left, page_size(page));
		msg->chunks[msg->nr_chunks++] = (struct bio_vec) {
			.bv_page = page,
			.bv_len = len,
		};
		msg->truesize += page_size(page);
		left -= len;
	}
	return true;
}

/* The payload is left for the caller to fill; all else is zero but its length. */
struct rds_message *rds_message_alloc(u32 len, gfp_t gfp)
{
	bool chunked = len > RDS_INLINE_MAX;
	size_t tail = chunked ? PFN_UP(len) * sizeof(struct bio_vec) : len;
	size_t size = kmalloc_size_roundup(sizeof(struct rds_message) + tail);
	struct rds_message *msg = kmalloc(size, gfp);

	if (!msg)
		return NULL;
	memset(msg, 0, sizeof(*msg));
	refcount_set(&msg->refs, 1);
	msg->header.len = len;
	msg->truesize = size;

	if (chunked && !rds_message_add_chunks(msg, gfp)) {
		rds_message_put(msg);
		return NULL;
	}
	return msg;
}

void rds_message_put(struct rds_message *msg)
{
	unsigned int i;

	if (!refcount_dec_and_test(&msg->refs))
		return;
	if (msg->outgoing && msg->sender)
		sock_put(msg->sender);
	for (i = 0; i < msg->nr_chunks; i++)
		put_page(msg->chunks[i].bv_page);
	kfree(msg);
}
EXPORT_SYMBOL_GPL(rds_message_put);

/* What lies between payload byte @offset and the end of the chunk it is in. */
struct bio_vec rds_message_chunk(const struct rds_message *msg, u32 offset)
{
	const struct bio_vec *chunk = msg->chunks;

	while (offset >= chunk->bv_len)
		offset -= chunk++->bv_len;
	return (struct bio_vec) {
		.bv_page = chunk->bv_page,
		.bv_offset = offset,
		.bv_len = chunk->bv_len - offset,
	};
}
EXPORT_SYMBOL_GPL(rds_message_chunk);

/* The address of payload byte @offset. Cuts @len to what is contiguous there. */
void *rds_message_span(struct rds_message *msg, u32 offset, u32 *len)
{
	struct bio_vec chunk;

	if (!msg->nr_chunks)
		return msg->bytes + offset;
	chunk = rds_message_chunk(msg, offset);
	*len = min(*len, chunk.bv_len);
	return page_address(chunk.bv_page) + chunk.bv_offset;
}

void rds_message_write(struct rds_message *msg, u32 offset, const void *data,
		       u32 len)
{
	u32 done, step;

	for (done = 0; done < len; done += step) {
		void *to;

		step = len - done;
		to = rds_message_span(msg, offset + done, &step);
		memcpy(to, data + done, step);
	}
}

int rds_message_from_user(struct rds_message *msg, struct iov_iter *from)
{
	u32 done, step;

	for (done = 0; done < msg->header.len; done += step) {
		void *to;

		step = msg->header.len - done;
		to = rds_message_span(msg, done, &step);
		if (copy_from_iter(to, step, from) != step)
			return -EFAULT;
	}
	return 0;
}

int rds_message_to_user(struct rds_message *msg, struct iov_iter *to, u32 len)
{
	u32 done, step;

	for (done = 0; done < len; done += step) {
		const void *from;

		step = len - done;
		from = rds_message_span(msg, done, &step);
		if (copy_to_iter(from, step, to) != step)
			return -EFAULT;
	}
	return 0;
}
