/* SPDX-License-Identifier: GPL-2.0 */
/* The kernel's allocators, on malloc(), so that ASan knows where each block ends. */
#ifndef FUZZ_SHIM_MEMORY_H
#define FUZZ_SHIM_MEMORY_H

/* What a run may change about the allocators, and what it can see of them. */
struct heap {
	u8 poison;		/* the byte that new memory is filled with */
	bool (*refuses)(bool has_fallback);
	unsigned int nr_blocks;
};

extern struct heap heap;

#define GFP_KERNEL		0
#define GFP_KERNEL_ACCOUNT	0
#define GFP_ATOMIC		0
#define GFP_NOWAIT		0
#define __GFP_COMP		0
#define __GFP_NOWARN		0
#define __GFP_DIRECT_RECLAIM	0

#define PAGE_SIZE		SZ_4K
#define PFN_UP(size)		howmany(size, PAGE_SIZE)
#define PFN_DOWN(size)		((size) / PAGE_SIZE)
#define offset_in_page(at)	((unsigned long)(at) % PAGE_SIZE)
#define get_order(size)		ilog2(2 * PFN_UP(size) - 1)

/* Rounding up would hide a small overrun. */
#define kmalloc_size_roundup(size)	(size)

void *kmalloc(size_t size, gfp_t gfp);
void *kzalloc(size_t size, gfp_t gfp);
void *kvmalloc(size_t size, gfp_t gfp);
void kfree(void *block);
#define kzalloc_obj(object)	kzalloc(sizeof(object), GFP_KERNEL)
#define kvfree			kfree

struct page {
	size_t size;
	u8 bytes[];
};

struct page_frag {};

struct page *alloc_pages(gfp_t gfp, unsigned int order);
#define alloc_page(gfp)		alloc_pages(gfp, 0)
#define page_size(page)		((page)->size)
#define page_address(page)	((void *)(page)->bytes)
#define put_page		kfree
#define page_ref_count		not_shimmed
#define get_page(...)		abort()
#define memcpy_page(...)	abort()

struct kvec {
	void *iov_base;
	size_t iov_len;
};

struct bio_vec {
	struct page *bv_page;
	u32 bv_len;
	u32 bv_offset;
};

enum { ITER_SOURCE, ITER_DEST };

struct iov_iter {
	unsigned int direction;
	const struct kvec *kvec;
	const struct bio_vec *bvec;
	size_t nr_pieces;
	size_t count;
};

#define iov_iter_kvec(iter, way, pieces, nr, size) \
	(*(iter) = (struct iov_iter) { way, pieces, NULL, nr, size })
#define iov_iter_bvec(iter, way, pieces, nr, size) \
	(*(iter) = (struct iov_iter) { way, NULL, pieces, nr, size })
#define iov_iter_count(iter)	((iter)->count)
#define iov_iter_get_pages2	not_shimmed
#define iov_iter_npages		not_shimmed
#define copy_from_iter		not_shimmed
#define copy_to_iter		not_shimmed

#endif
