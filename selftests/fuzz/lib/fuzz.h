/* SPDX-License-Identifier: GPL-2.0 */
/* The entry points of a target, and the helpers that all targets share. */
#ifndef FUZZ_LIB_FUZZ_H
#define FUZZ_LIB_FUZZ_H

#include "ib/wire.h"
#include "tcp/wire.h"

/* Each target defines these two functions. fuzz() runs one input, whose ends ASan guards.
 * make_seeds() builds the first inputs, mostly with the modules' own encoders, and passes each to
 * add_seed().
 */
void fuzz(const u8 *data, u32 size);
void make_seeds(void);

void add_seed(const void *data, u32 size);

/* Returns a copy of exactly @size bytes, so that ASan sees any overrun. The caller frees it. */
void *exact_copy(const void *data, u32 size);

/* Returns a random number below @limit. The same state in @rng gives the same series. */
u32 random_below(u32 *rng, u32 limit);
/* Returns a random size from 1 to @most, on a roughly logarithmic scale. */
u32 random_size(u32 *rng, u32 most);

/* A digest is a running hash, by which two runs are compared. */
void digest_add(u64 *digest, const void *data, size_t size);
void digest_add_u64(u64 *digest, u64 value);

bool same_header(const struct rds_header *a, const struct rds_header *b);
bool same_greeting(const struct rds_greeting *a, const struct rds_greeting *b);

/* Returns the address 10.0.@subnet.@host/24. */
struct rds_address make_address(u8 subnet, u8 host, u8 flags);

/* Runs @encode into @to, which has room for @most bytes, and returns the size that it
 * claims. It must write all of those bytes, and no other.
 */
u32 encode_checked(u32 (*encode)(void *to, const void *what), const void *what,
		   void *to, u32 most);

#endif
