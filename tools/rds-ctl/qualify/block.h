/* SPDX-License-Identifier: GPL-2.0 */
/* The data of messages and transfers. It follows from their number, so both hosts know it. */
#ifndef QUALIFY_BLOCK_H
#define QUALIFY_BLOCK_H

#include "test.h"

/* Memory holds this byte where nothing should be written. */
#define GUARD_BYTE 0xa5

struct block {
	uint64_t number;
	uint8_t *data;
	size_t size;
};

/* Returns a number below @limit that looks random, but depends only on the arguments. */
size_t block_choose(uint64_t number, unsigned int purpose, size_t limit);
/*
 * Returns a block of @min to @max bytes in the test's buffer. Only its alignment differs between
 * the hosts.
 */
struct block block_of(const struct test *test, uint64_t number, size_t min, size_t max);

void block_fill(const struct block *block);
/* Returns the number of leading bytes of @data that are as in the block. */
size_t block_match(const struct block *block, const uint8_t *data);

/* Sets the block, and GUARD_SIZE bytes on each side, to GUARD_BYTE. */
void block_guard(const struct block *block);
/* Returns the number of leading bytes that are still GUARD_BYTE. */
size_t guard_match(const uint8_t *data, size_t size);
/* These are fatal if a byte is wrong. @what names the operation. */
void block_check_guards(const struct block *block, const char *what);
void block_check_data(const struct block *block, const char *what);

#endif
