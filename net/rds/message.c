// SPDX-License-Identifier: GPL-2.0
/* Memory for messages. A small payload shares the message's allocation. A larger
 * one is in chunks of whole pages, which an adapter or TCP can use where they are.
 */
#include <linux/highmem.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <net/sock.h>

#include "message.h"

/* Where pages are large, a chunk is not to be mostly empty. */
#define RDS_HEAD_MAX	(PAGE_SIZE / 2 > SZ_4K ? PAGE_SIZE / 2 : SZ_4K)
#define RDS_INLINE_MAX	(RDS_HEAD_MAX - sizeof(struct rds_message))
#define RDS_CHUNK_MAX	SZ_32K
#define RDS_BORROW_BATCH 16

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

static void rds_message_init(struct rds_message *msg, u32 len, u32 truesize)
{
	memset(msg, 0, offsetof(struct rds_message, bytes));
	refcount_set(&msg->refs, 1);
	msg->header.len = len;
	msg->truesize = truesize;
}

static struct rds_message *rds_message_alloc_head(u32 len, size_t tail, gfp_t gfp)
{
	size_t size = kmalloc_size_roundup(sizeof(struct rds_message) + tail);
	struct rds_message *msg = kmalloc(size, gfp);

	if (msg)
		rds_message_init(msg, len, size);
	return msg;
}

/* The payload is left for the caller to fill; all else is zero but its length. */
struct rds_message *rds_message_alloc(u32 len, gfp_t gfp)
{
	struct rds_message *msg;

	if (len <= RDS_INLINE_MAX)
		return rds_message_alloc_head(len, len, gfp);

	msg = rds_message_alloc_head(len, PFN_UP(len) * sizeof(struct bio_vec), gfp);
	if (msg && !rds_message_add_chunks(msg, gfp)) {
		rds_message_put(msg);
		return NULL;
	}
	return msg;
}

/* Whether the caller's reference is the last, to memory that is all the message's own. */
bool rds_message_is_reusable(const struct rds_message *msg)
{
	if (refcount_read(&msg->refs) != 1)
		return false;
	/* Whoever dropped the other references has finished reading. */
	smp_acquire__after_ctrl_dep();
	if (!msg->outgoing)
		return !msg->trimmed;
	return !msg->zerocopy && !msg->tokens && !msg->deadline && !msg->stamp_request;
}

/* An adapter or TCP can hold on to a page for longer than its message. */
static bool rds_message_resize_chunks(struct rds_message *msg, u32 len)
{
	unsigned int i;

	if (len <= RDS_INLINE_MAX || PFN_UP(len) != PFN_UP(msg->header.len))
		return false;
	for (i = 0; i < msg->nr_chunks; i++)
		if (page_ref_count(msg->chunks[i].bv_page) != 1)
			return false;
	msg->chunks[i - 1].bv_len += len - msg->header.len;
	return true;
}

/* Makes a reusable message like one from rds_message_alloc(). It may take up to twice the memory of
 * that, since a socket's requests and answers often differ in size.
 */
bool rds_message_reuse(struct rds_message *msg, u32 len)
{
	size_t inline_size = sizeof(*msg) + len;
	u16 nr_chunks = msg->nr_chunks;
	u32 truesize = msg->truesize;

	if (nr_chunks && !rds_message_resize_chunks(msg, len))
		return false;
	if (!nr_chunks &&
	    (inline_size > truesize || 2 * kmalloc_size_roundup(inline_size) < truesize))
		return false;
	rds_message_init(msg, len, truesize);
	msg->nr_chunks = nr_chunks;
	return true;
}

/* Takes up to @len bytes from @from, and returns how many or an errno. */
static ssize_t rds_message_borrow_some(struct rds_message *msg, struct iov_iter *from,
				       size_t len)
{
	struct page *pages[RDS_BORROW_BATCH], **page = pages;
	ssize_t got, left;
	size_t offset;

	got = iov_iter_get_pages2(from, pages, len, ARRAY_SIZE(pages), &offset);
	for (left = got; left > 0; offset = 0) {
		struct bio_vec *chunk = &msg->chunks[msg->nr_chunks++];

		chunk->bv_page = *page++;
		chunk->bv_offset = offset;
		chunk->bv_len = min_t(size_t, left, PAGE_SIZE - offset);
		left -= chunk->bv_len;
	}
	return got ?: -EFAULT;
}

/* A message whose chunks are the caller's own pages. They may be in high memory,
 * so its payload is only for rds_message_chunk() and rds_message_iter().
 */
struct rds_message *rds_message_borrow(struct iov_iter *from, u32 len)
{
	size_t tail = iov_iter_npages(from, INT_MAX) * sizeof(struct bio_vec);
	struct rds_message *msg = rds_message_alloc_head(len, tail, GFP_KERNEL_ACCOUNT);

	if (!msg)
		return ERR_PTR(-ENOMEM);
	msg->borrowed = true;
	while (len) {
		ssize_t got = rds_message_borrow_some(msg, from, len);

		if (got < 0) {
			rds_message_put(msg);
			return ERR_PTR(got);
		}
		len -= got;
	}
	return msg;
}

/* Swaps any borrowed pages for copies. If that fails, it can be done again. The caller
 * need not be the sender, so its cgroup is not charged.
 */
int rds_message_own(struct rds_message *msg)
{
	unsigned int i;

	for (i = 0; msg->borrowed && i < msg->nr_chunks; i++) {
		struct bio_vec *chunk = &msg->chunks[i];
		struct page *page = alloc_page(GFP_KERNEL);

		if (!page)
			return -ENOMEM;
		memcpy_page(page, chunk->bv_offset, chunk->bv_page, chunk->bv_offset,
			    chunk->bv_len);
		swap(page, chunk->bv_page);
		put_page(page);
	}
	msg->borrowed = false;
	return 0;
}
EXPORT_SYMBOL_GPL(rds_message_own);

/* Gives @copy, which has the right length, the header and the payload of @msg. */
void rds_message_copy(struct rds_message *copy, struct rds_message *msg)
{
	struct rds_payload payload;

	copy->header = msg->header;
	rds_message_fill(copy, rds_message_iter(msg, ITER_SOURCE, &payload));
}

/* A new message like @msg, and on the same pages if it has any. They must not be borrowed. */
struct rds_message *rds_message_share(struct rds_message *msg, gfp_t gfp)
{
	struct rds_message *twin;

	if (!msg->nr_chunks) {
		twin = rds_message_alloc(msg->header.len, gfp);
		if (twin)
			rds_message_copy(twin, msg);
		return twin;
	}
	twin = rds_message_alloc_head(0, msg->nr_chunks * sizeof(struct bio_vec), gfp);
	if (!twin)
		return NULL;
	twin->header = msg->header;
	for (; twin->nr_chunks < msg->nr_chunks; twin->nr_chunks++) {
		struct bio_vec chunk = msg->chunks[twin->nr_chunks];

		get_page(chunk.bv_page);
		twin->chunks[twin->nr_chunks] = chunk;
		twin->truesize += page_size(chunk.bv_page);
	}
	return twin;
}

void rds_message_put(struct rds_message *msg)
{
	unsigned int i;

	if (!refcount_dec_and_test(&msg->refs))
		return;
	if (msg->outgoing && msg->sender)
		sock_put(msg->sender);
	if (msg->outgoing) {
		kfree(msg->tokens);
		kfree(msg->deadline);
		consume_skb(msg->stamp_request);
	}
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
		.bv_offset = chunk->bv_offset + offset,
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

struct iov_iter *rds_message_iter(struct rds_message *msg, unsigned int direction,
				  struct rds_payload *payload)
{
	u32 len = msg->header.len;

	payload->bytes = (struct kvec) { msg->bytes, len };
	if (msg->nr_chunks)
		iov_iter_bvec(&payload->iter, direction, msg->chunks, msg->nr_chunks, len);
	else
		iov_iter_kvec(&payload->iter, direction, &payload->bytes, 1, len);
	return &payload->iter;
}

int rds_message_fill(struct rds_message *msg, struct iov_iter *from)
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

int rds_message_to_iter(struct rds_message *msg, struct iov_iter *to, u32 len)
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
