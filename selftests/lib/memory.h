/* SPDX-License-Identifier: GPL-2.0 */
/* Allocates buffers, and fills them with patterns in which a misplaced byte shows. */
#ifndef LIB_MEMORY_H
#define LIB_MEMORY_H

#include "case.h"

/* These map zeroed pages, followed by a guard page. The memory lasts until the case ends. */
char *pages(size_t len);
char *shared_pages(size_t len);
char *read_only_pages(size_t len);
void *bad_pointer(void);

/* A pattern's first word is its seed, and no word occurs in it twice. */
void pattern_fill(void *data, size_t len, uint64_t seed);
char *pattern_pages(size_t len, uint64_t seed);
bool has_pattern(const void *data, size_t len, uint64_t seed);
bool is_zero(const void *data, size_t len);

#endif
