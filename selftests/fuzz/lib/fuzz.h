/* SPDX-License-Identifier: GPL-2.0 */
/* What every target has, and the tools that they share. */
#ifndef FUZZ_LIB_FUZZ_H
#define FUZZ_LIB_FUZZ_H

#include "record.h"

/* Each target defines these two. ASan guards both ends of @data. */
void fuzz(const u8 *data, u32 size);
void make_seeds(void);

void add_seed(const void *data, u32 size);

/* A block to free(), of exactly @size bytes, so that ASan sees any access beyond. */
void *exact_copy(const void *data, u32 size);

/* A number below @limit. The same @dice give the same numbers. */
u32 roll(u32 *dice, u32 limit);
/* From 1 to @most, with small sizes as likely as large ones. */
u32 roll_size(u32 *dice, u32 most);

void digest_add(u64 *digest, const void *data, size_t size);
void digest_add_number(u64 *digest, u64 number);

bool same_header(const struct rds_header *a, const struct rds_header *b);
bool same_greeting(const struct rds_greeting *a, const struct rds_greeting *b);

/* 10.0.@subnet.@host/24 */
struct rds_address make_address(u8 subnet, u8 host, u8 flags);

/* Runs @encode into @to, which has room for @most bytes, and returns the size that it
 * claims. It must write all of those bytes, and no other.
 */
u32 encode_checked(u32 (*encode)(void *to, const void *what), const void *what,
		   void *to, u32 most);

#endif
