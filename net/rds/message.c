// SPDX-License-Identifier: GPL-2.0
/* Allocating messages, and reaching their payloads.
 *
 * A small payload is inline: it shares one allocation with struct rds_message. A larger one is in
 * chunks of whole pages, which an adapter or TCP can send from without a copy. The chunks of a
 * zero-copy message are the application's own pages.
 */
#include <linux/highmem.h>
#include <linux/mm.h>
#include <linux/slab.h>
#include <net/sock.h>

#include "message.h"

/* The largest allocation for a message with an inline payload. It grows with the page size, so that
 * a payload that does get a page does not leave it mostly empty.
 */
#define RDS_HEAD_MAX	(PAGE_SIZE / 2 > SZ_4K ? PAGE_SIZE / 2 : SZ_4K)
#define RDS_INLINE_MAX	(RDS_HEAD_MAX - sizeof(struct rds_message))
#define RDS_CHUNK_MAX	SZ_32K
/* How many of an application's pages to get in one call. */
#define RDS_USER_PAGES_BATCH 16

/* A compound page only saves work, so it is never worth reclaiming for. A single page will do. */
static struct page *rds_chunk_alloc(u32 wanted, gfp_t gfp)
{
	unsigned int order = min_t(unsigned int, ilog2(PFN_UP(wanted)),
				   get_order(RDS_CHUNK_MAX));
	struct page *page;

	if (order) {
		page = alloc_pages((gfp & ~__GFP_DIRECT_RECLAIM) | __GFP_COMP | __GFP_NOWARN,
				   order);
		if (page)
			return page;
	}
	return alloc_page(gfp);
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

/**
 * rds_message_alloc() - allocate a message
 * @len: the length of its payload, which is left for the caller to fill
 * @gfp: how to allocate
 *
 * Context: As @gfp allows.
 * Return: the message, with one reference and a header that is zero except for its length; or NULL.
 */
struct rds_message *rds_message_alloc(u32 len, gfp_t gfp)
{
	struct rds_message *msg;

	if (len <= RDS_INLINE_MAX)
		return rds_message_alloc_head(len, len, gfp);

	msg = rds_message_alloc_head(len, PFN_UP(len) * sizeof(struct bio_vec), gfp);
	if (!msg)
		return NULL;
	if (!rds_message_add_chunks(msg, gfp)) {
		rds_message_put(msg);
		return NULL;
	}
	return msg;
}

/* Test whether @msg may be kept for rds_message_reuse(). The caller must have the only reference,
 * and the message must be a plain one: not zero-copy, not trimmed, and with no extras allocated.
 */
bool rds_message_is_reusable(const struct rds_message *msg)
{
	if (refcount_read(&msg->refs) != 1)
		return false;
	/* Order our later writes after the reads of those who dropped the other references. */
	smp_acquire__after_ctrl_dep();
	if (!msg->outgoing)
		return !msg->trimmed;
	return !msg->zerocopy && !msg->tokens && !msg->deadline && !msg->stamp_request;
}

/* Fit the chunks to a new length that needs the same number of pages. An adapter or TCP can hold a
 * page for longer than it holds the message, and such a page must not be overwritten.
 */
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

/* Make a reusable message look as if rds_message_alloc() had just returned it for @len bytes.
 * Returns false, and changes nothing, if its memory does not suit. An inline message may be up to
 * twice as large as it need be, since a socket's requests and answers often differ in size.
 */
bool rds_message_reuse(struct rds_message *msg, u32 len)
{
	size_t inline_size = sizeof(*msg) + len;
	u16 nr_chunks = msg->nr_chunks;
	u32 truesize = msg->truesize;

	if (nr_chunks) {
		if (!rds_message_resize_chunks(msg, len))
			return false;
	} else if (inline_size > truesize || 2 * kmalloc_size_roundup(inline_size) < truesize) {
		return false;
	}
	rds_message_init(msg, len, truesize);
	msg->nr_chunks = nr_chunks;
	return true;
}

/* Append the pages of up to @len bytes of @from as chunks. Returns how many bytes, or an errno. */
static ssize_t rds_message_add_user_pages(struct rds_message *msg, struct iov_iter *from,
					  size_t len)
{
	struct page *pages[RDS_USER_PAGES_BATCH], **page = pages;
	ssize_t got, left;
	size_t offset;

	got = iov_iter_get_pages2(from, pages, len, ARRAY_SIZE(pages), &offset);
	if (!got)
		return -EFAULT;
	for (left = got; left > 0; offset = 0) {
		struct bio_vec *chunk = &msg->chunks[msg->nr_chunks++];

		chunk->bv_page = *page++;
		chunk->bv_offset = offset;
		chunk->bv_len = min_t(size_t, left, PAGE_SIZE - offset);
		left -= chunk->bv_len;
	}
	return got;
}

/* Make a zero-copy message, whose chunks are the pages of the next @len bytes of @from. Returns an
 * ERR_PTR() on failure. The pages may be in high memory, so the payload may be reached only through
 * rds_message_chunk() and rds_message_iter().
 */
struct rds_message *rds_message_alloc_zerocopy(struct iov_iter *from, u32 len)
{
	size_t tail = iov_iter_npages(from, INT_MAX) * sizeof(struct bio_vec);
	struct rds_message *msg = rds_message_alloc_head(len, tail, GFP_KERNEL_ACCOUNT);

	if (!msg)
		return ERR_PTR(-ENOMEM);
	msg->has_user_pages = true;
	while (len) {
		ssize_t got = rds_message_add_user_pages(msg, from, len);

		if (got < 0) {
			rds_message_put(msg);
			return ERR_PTR(got);
		}
		len -= got;
	}
	return msg;
}

/**
 * rds_message_copy_user_pages() - replace the application's pages in a message with copies
 * @msg: the message, which is left alone if it is not zero-copy
 *
 * The caller need not be the process that sent the message, so no cgroup is charged.
 *
 * Context: May sleep. Nothing else may be using the message's chunks.
 * Return: 0, or -ENOMEM, after which the message is still whole and the call may be repeated.
 */
int rds_message_copy_user_pages(struct rds_message *msg)
{
	unsigned int i;

	for (i = 0; msg->has_user_pages && i < msg->nr_chunks; i++) {
		struct bio_vec *chunk = &msg->chunks[i];
		struct page *page = alloc_page(GFP_KERNEL);

		if (!page)
			return -ENOMEM;
		memcpy_page(page, chunk->bv_offset, chunk->bv_page, chunk->bv_offset,
			    chunk->bv_len);
		swap(page, chunk->bv_page);
		put_page(page);
	}
	msg->has_user_pages = false;
	return 0;
}
EXPORT_SYMBOL_GPL(rds_message_copy_user_pages);

/* Copy the header and the payload of @msg to @copy, which was allocated for the same length. */
void rds_message_copy(struct rds_message *copy, struct rds_message *msg)
{
	struct rds_payload payload;

	copy->header = msg->header;
	rds_message_fill(copy, rds_message_iter(msg, ITER_SOURCE, &payload));
}

/* Make a new message with the header and payload of @msg, or return NULL. An inline payload is
 * copied, and chunks are shared. They must not be the application's pages.
 */
struct rds_message *rds_message_clone(struct rds_message *msg, gfp_t gfp)
{
	struct rds_message *clone;

	if (!msg->nr_chunks) {
		clone = rds_message_alloc(msg->header.len, gfp);
		if (clone)
			rds_message_copy(clone, msg);
		return clone;
	}
	clone = rds_message_alloc_head(0, msg->nr_chunks * sizeof(struct bio_vec), gfp);
	if (!clone)
		return NULL;
	clone->header = msg->header;
	for (; clone->nr_chunks < msg->nr_chunks; clone->nr_chunks++) {
		struct bio_vec chunk = msg->chunks[clone->nr_chunks];

		get_page(chunk.bv_page);
		clone->chunks[clone->nr_chunks] = chunk;
		clone->truesize += page_size(chunk.bv_page);
	}
	return clone;
}

/**
 * rds_message_put() - drop a reference to a message, and free it if that was the last
 * @msg: the message
 *
 * Context: Process or softirq context. Does not sleep.
 */
void rds_message_put(struct rds_message *msg)
{
	unsigned int i;

	if (!refcount_dec_and_test(&msg->refs))
		return;
	if (msg->outgoing) {
		if (msg->sender)
			sock_put(msg->sender);
		kfree(msg->tokens);
		kfree(msg->deadline);
		consume_skb(msg->stamp_request);
	}
	for (i = 0; i < msg->nr_chunks; i++)
		put_page(msg->chunks[i].bv_page);
	kfree(msg);
}
EXPORT_SYMBOL_GPL(rds_message_put);

/**
 * rds_message_chunk() - find a byte of a payload in its pages
 * @msg: a message whose payload is in chunks
 * @offset: the byte's offset, which must be within the payload
 *
 * Context: Any context.
 * Return: the part of a chunk from that byte to the chunk's end. No page reference is taken.
 */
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

/* Return the address of payload byte @offset, and cut *@len to what is contiguous from there. */
void *rds_message_span(struct rds_message *msg, u32 offset, u32 *len)
{
	struct bio_vec chunk;

	if (!msg->nr_chunks)
		return msg->bytes + offset;
	chunk = rds_message_chunk(msg, offset);
	*len = min(*len, chunk.bv_len);
	return page_address(chunk.bv_page) + chunk.bv_offset;
}

/* Set up an iterator over the whole payload in @payload, and return it. */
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

/* Fill the whole payload from @from. Returns 0 or -EFAULT. */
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

/* Copy the first @len bytes of the payload to @to. Returns 0 or -EFAULT. */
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
