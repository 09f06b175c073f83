// SPDX-License-Identifier: GPL-2.0
/* libFuzzer's entry points, and the helpers of lib/fuzz.h. */
#include <stdio.h>

#include "lib/fuzz.h"

static const char *seed_folder;

void add_seed(const void *data, u32 size)
{
	static unsigned int count;
	char path[PATH_MAX];
	FILE *file;

	snprintf(path, sizeof(path), "%s/seed-%u", seed_folder, count++);
	file = fopen(path, "w");
	assert(file && fwrite(data, 1, size, file) == size && !fclose(file));
}

int LLVMFuzzerInitialize(int *argc, char ***argv)
{
	seed_folder = getenv("RDS_FUZZ_SEEDS");
	if (seed_folder)
		make_seeds();
	return 0;
}

int LLVMFuzzerTestOneInput(const u8 *data, size_t size)
{
	fuzz(data, size);
	return 0;
}

void *exact_copy(const void *data, u32 size)
{
	return memcpy(malloc(size), data, size);
}

u32 random_below(u32 *rng, u32 limit)
{
	return rand_r(rng) % limit;
}

u32 random_size(u32 *rng, u32 most)
{
	u32 scale = 1U << random_below(rng, 17);

	return 1 + random_below(rng, min(scale, most));
}

void digest_add_u64(u64 *digest, u64 value)
{
	*digest = (*digest + value + 1) * 0x9e3779b97f4a7c15;
	*digest ^= *digest >> 32;
}

/* Payloads are cut only at multiples of 8 bytes, so the cuts do not change a digest. */
void digest_add(u64 *digest, const void *data, size_t size)
{
	u64 words[256];

	for (size_t at = 0; at < size; at += sizeof(words)) {
		size_t step = min(size - at, sizeof(words));

		words[(step - 1) / 8] = 0;
		memcpy(words, data + at, step);
		for (size_t i = 0; i < howmany(step, 8); i++)
			digest_add_u64(digest, words[i]);
	}
}

bool same_header(const struct rds_header *a, const struct rds_header *b)
{
	return a->seq == b->seq && a->cookie == b->cookie && a->used_key == b->used_key &&
	       a->len == b->len && a->sport == b->sport && a->dport == b->dport &&
	       a->flags == b->flags;
}

bool same_greeting(const struct rds_greeting *a, const struct rds_greeting *b)
{
	return a->incarnation == b->incarnation && a->your_incarnation == b->your_incarnation &&
	       a->delivered == b->delivered && a->last_reply == b->last_reply &&
	       a->epoch == b->epoch && a->frame_limit == b->frame_limit && a->token == b->token &&
	       a->channels == b->channels && a->direct == b->direct;
}

struct rds_address make_address(u8 subnet, u8 host, u8 flags)
{
	return (struct rds_address) {
		.ip.s6_addr = { [10] = 0xff, 0xff, 10, 0, subnet, host },
		.prefix_len = 96 + 24,
		.flags = flags,
	};
}

/* Encodes twice, over zeroes and over ones. A byte that the encoder skips then differs. */
u32 encode_checked(u32 (*encode)(void *to, const void *what), const void *what,
		   void *to, u32 most)
{
	u32 size = encode(memset(to, 0, most), what);
	void *again;

	assert(size <= most);
	again = memset(malloc(size), 0xff, size);
	assert(encode(again, what) == size);
	assert(!memcmp(to, again, size));
	free(again);
	return size;
}
