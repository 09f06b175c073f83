// SPDX-License-Identifier: GPL-2.0
#include <string.h>
#include <sys/param.h>

#include "common/pattern.h"
#include "block.h"

/* Sizes go up to 2^20. The stride is coprime to their number, so a short run gets a spread. */
#define POWERS	21
#define STRIDE	8

size_t block_choose(uint64_t number, unsigned int purpose, size_t limit)
{
	uint64_t mixed = (number + 1) * UINT64_C(0x9e3779b97f4a7c15) + purpose;

	mixed = (mixed ^ mixed >> 32) * UINT64_C(0x9e3779b97f4a7c15);
	return (mixed >> 32) % limit;
}

/* The sizes are each power of two, one byte less, one byte more, and then any size below it. */
static size_t size_of(uint64_t number)
{
	size_t power = (size_t)1 << number * STRIDE % POWERS;
	size_t sizes[] = { power, power - 1, power + 1, block_choose(number, 's', power) };

	return sizes[number % ARRAY_SIZE(sizes)];
}

static size_t offset_of(uint64_t number, size_t size, unsigned int side)
{
	size_t ending_with_page = -size % ALIGNMENT;
	size_t offsets[] = { 0, 1, ALIGNMENT - 1, ending_with_page,
			     block_choose(number, 'o' + side, ALIGNMENT) };

	return offsets[block_choose(number, 'k' + side, ARRAY_SIZE(offsets))];
}

struct block block_of(const struct test *test, uint64_t number, size_t min, size_t max)
{
	size_t size = MIN(MAX(size_of(number), min), max);

	return (struct block){ number, test->buffer + offset_of(number, size, test->active), size };
}

/* The seeds are spread out. With consecutive ones, a block would be the next shifted by a word. */
static struct pattern pattern_of(const struct block *block)
{
	return pattern_extended(block_choose(block->number, 'p', UINT32_MAX), block->size);
}

void block_fill(const struct block *block)
{
	struct pattern pattern = pattern_of(block);

	pattern_fill(&pattern, block->data);
}

size_t block_match(const struct block *block, const uint8_t *data)
{
	struct pattern pattern = pattern_of(block);

	return pattern_match(&pattern, data);
}

void block_guard(const struct block *block)
{
	memset(block->data - GUARD_SIZE, GUARD_BYTE, block->size + 2 * GUARD_SIZE);
}

size_t guard_match(const uint8_t *data, size_t size)
{
	size_t length = 0;

	while (length < size && data[length] == GUARD_BYTE)
		length++;
	return length;
}

static noreturn void blame_byte(const struct block *block, const char *what, const char *fault,
				ptrdiff_t at)
{
	die("a %s of %zu bytes at offset %zu of a page %s %td, which is 0x%02x", what, block->size,
	    (size_t)((uintptr_t)block->data % ALIGNMENT), fault, at, block->data[at]);
}

void block_check_guards(const struct block *block, const char *what)
{
	ptrdiff_t starts[] = { -GUARD_SIZE, block->size };

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
		ptrdiff_t intact = guard_match(block->data + starts[i], GUARD_SIZE);

		if (intact < GUARD_SIZE)
			blame_byte(block, what, "changed the guard byte at", starts[i] + intact);
	}
}

void block_check_data(const struct block *block, const char *what)
{
	size_t right = block_match(block, block->data);

	if (right < block->size)
		blame_byte(block, what, "has a wrong byte at", right);
}
