/* SPDX-License-Identifier: GPL-2.0 */
/* The data that is written and expected when messages and transfers are verified. */
#ifndef TOOLS_PATTERN_H
#define TOOLS_PATTERN_H

#include <stddef.h>
#include <stdint.h>

/* The words @first, @first + @step and so on, cut off after @size bytes. */
struct pattern {
	uint64_t first;
	uint64_t step;
	size_t size;
};

void pattern_fill_payload(uint8_t *payload, size_t size);
size_t pattern_common_length(const uint8_t *a, const uint8_t *b, size_t size);

struct pattern pattern_extended(uint64_t seed, size_t transfer_size);
struct pattern pattern_classic(uint64_t seed, size_t segment_size);
void pattern_fill(const struct pattern *pattern, uint8_t *buffer);
size_t pattern_match(const struct pattern *pattern, const uint8_t *buffer);

#endif
