/* SPDX-License-Identifier: GPL-2.0 */
/* Buffers, and contents that show where every byte came from. */
#ifndef LIB_MEMORY_H
#define LIB_MEMORY_H

#include "case.h"

/* Zeroed whole pages, then one that faults. They last as long as the case. */
char *pages(size_t len);
char *shared_pages(size_t len);
char *read_only_pages(size_t len);
void *bad_pointer(void);

/* A pattern starts with its seed and never repeats. */
void pattern_fill(void *data, size_t len, uint64_t seed);
char *pattern_pages(size_t len, uint64_t seed);
bool has_pattern(const void *data, size_t len, uint64_t seed);
bool is_zero(const void *data, size_t len);

#endif
