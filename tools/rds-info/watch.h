/* SPDX-License-Identifier: GPL-2.0 */
/* --watch: the rates of the counters that move. */
#ifndef INFO_WATCH_H
#define INFO_WATCH_H

#include <stdbool.h>
#include <stdint.h>

/* Returns after @count intervals of @length, if @count is not 0, or on Ctrl-C. */
void watch(uint64_t length, uint32_t count, bool json);

#endif
