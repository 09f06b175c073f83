// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/mman.h>

#include "memory.h"

static char *map(size_t len, int protection, int sharing)
{
	char *start = mmap(NULL, len + PAGE, PROT_NONE,
			   sharing | MAP_ANONYMOUS, -1, 0);

	if (start == MAP_FAILED)
		fail("mapping %zu bytes: %m", len);
	must(mprotect(start, len, protection));
	return start;
}

char *pages(size_t len)
{
	return map(len, PROT_READ | PROT_WRITE, MAP_PRIVATE);
}

char *shared_pages(size_t len)
{
	return map(len, PROT_READ | PROT_WRITE, MAP_SHARED);
}

char *read_only_pages(size_t len)
{
	return map(len, PROT_READ, MAP_PRIVATE);
}

void *bad_pointer(void)
{
	return map(0, PROT_NONE, MAP_PRIVATE);
}

static uint64_t pattern_word(uint64_t seed, size_t offset)
{
	return seed + offset * (seed * 2 + 1) * 0x9e3779b97f4a7c15;
}

void pattern_fill(void *data, size_t len, uint64_t seed)
{
	uint64_t word;
	size_t at;

	for (at = 0; at + sizeof(word) <= len; at += sizeof(word)) {
		word = pattern_word(seed, at);
		memcpy(data + at, &word, sizeof(word));
	}
	word = pattern_word(seed, at);
	memcpy(data + at, &word, len - at);
}

char *pattern_pages(size_t len, uint64_t seed)
{
	char *data = pages(len);

	pattern_fill(data, len, seed);
	return data;
}

bool has_pattern(const void *data, size_t len, uint64_t seed)
{
	uint64_t word;
	size_t at;

	for (at = 0; at + sizeof(word) <= len; at += sizeof(word)) {
		word = pattern_word(seed, at);
		if (memcmp(data + at, &word, sizeof(word)))
			return false;
	}
	word = pattern_word(seed, at);
	return !memcmp(data + at, &word, len - at);
}

bool is_zero(const void *data, size_t len)
{
	const char *bytes = data;

	while (len--)
		if (*bytes++)
			return false;
	return true;
}
