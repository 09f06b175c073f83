// SPDX-License-Identifier: GPL-2.0
/* The kernel functions that the shim's headers declare. */
#include "lib/fuzz.h"

struct heap heap;

static void *allocate(size_t size, bool has_fallback)
{
	void *block;

	if (heap.refuses && heap.refuses(has_fallback))
		return NULL;
	block = malloc(size);
	heap.nr_blocks++;
	return memset(block, heap.poison, size);
}

void *kmalloc(size_t size, gfp_t gfp)
{
	return allocate(size, false);
}

void *kzalloc(size_t size, gfp_t gfp)
{
	void *block = allocate(size, false);

	return block ? memset(block, 0, size) : NULL;
}

/* Its one caller is TCP's receiver, which tries again later. */
void *kvmalloc(size_t size, gfp_t gfp)
{
	return allocate(size, true);
}

void kfree(void *block)
{
	heap.nr_blocks -= !!block;
	free(block);
}

struct page *alloc_pages(gfp_t gfp, unsigned int order)
{
	struct page *page = allocate(sizeof(*page) + (PAGE_SIZE << order), order);

	if (page)
		page->size = PAGE_SIZE << order;
	return page;
}

u32 next_andnot_bit(const u8 *in, const u8 *not_in, u32 bit, u32 bits)
{
	while (bit < bits && (isclr(in, bit) || isset(not_in, bit)))
		bit++;
	return bit;
}

bool bitmap_empty(const u8 *map, u32 bits)
{
	return !map[0] && !memcmp(map, map + 1, bits / 8 - 1);
}

bool ipv6_prefix_equal(const struct in6_addr *a, const struct in6_addr *b, unsigned int bits)
{
	unsigned int whole = bits / 8, rest = bits % 8;

	assert(bits <= 128);
	return !memcmp(a, b, whole) &&
	       (!rest || !((a->s6_addr[whole] ^ b->s6_addr[whole]) >> (8 - rest)));
}

__sum16 ip_compute_csum(const void *data, int size)
{
	u32 sum = 0;

	assert(size % 2 == 0);
	for (int at = 0; at < size; at += 2)
		sum += load_as(u16, data + at);
	while (sum >> 16)
		sum = (sum >> 16) + (u16)sum;
	return ~sum;
}

int skb_copy_bits(const struct sk_buff *skb, int offset, void *to, int size)
{
	assert(offset >= 0 && size > 0 && offset + size <= skb->len);
	memcpy(to, skb->data + offset, size);
	return 0;
}

void tcp_read_sock(struct sock *sk, read_descriptor_t *desc,
		   int (*take)(read_descriptor_t *, struct sk_buff *, unsigned int, size_t))
{
	struct sk_buff *skb = &sk->sk_receive_queue;

	skb->taken += take(desc, skb, skb->taken, skb->len - skb->taken);
	assert(skb->taken <= skb->len);
}
