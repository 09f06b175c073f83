// SPDX-License-Identifier: GPL-2.0
#include <endian.h>
#include <string.h>

#include "common/pattern.h"

#define WORD sizeof(uint64_t)
/* 2^64 divided by the golden ratio: its multiples differ in every byte. */
#define SCRAMBLER UINT64_C(0x9e3779b97f4a7c15)

/* Writes the bytes that follow the header in every request and ack of rds-stress. */
void pattern_fill_payload(uint8_t *payload, size_t size)
{
	for (size_t i = 0; i < size; i++)
		payload[i] = i ? 41 * (payload[i - 1] + 3) + i / 256 : 11;
}

/* Returns the number of leading bytes that are equal. */
size_t pattern_common_length(const uint8_t *a, const uint8_t *b, size_t size)
{
	size_t length = 0;

	if (!memcmp(a, b, size))
		return size;
	while (a[length] == b[length])
		length++;
	return length;
}

/*
 * This pattern covers the whole transfer. Each word depends on the request and on its own position,
 * so stale, shifted and swapped data all show.
 */
struct pattern pattern_extended(uint64_t seed, size_t transfer_size)
{
	uint64_t first = (seed ^ seed >> 32) * SCRAMBLER;

	return (struct pattern){ first, SCRAMBLER, transfer_size };
}

/* The classic pattern repeats the seed, in this host's byte order, through one segment. */
struct pattern pattern_classic(uint64_t seed, size_t segment_size)
{
	return (struct pattern){ le64toh(seed), 0, segment_size / WORD * WORD };
}

static uint64_t word_at(const struct pattern *pattern, size_t offset)
{
	return htole64(pattern->first + offset / WORD * pattern->step);
}

void pattern_fill(const struct pattern *pattern, uint8_t *buffer)
{
	size_t offset;
	uint64_t word;

	for (offset = 0; offset + WORD <= pattern->size; offset += WORD) {
		word = word_at(pattern, offset);
		memcpy(buffer + offset, &word, WORD);
	}
	word = word_at(pattern, offset);
	memcpy(buffer + offset, &word, pattern->size - offset);
}

/* Returns the number of leading bytes of @buffer that are right. */
size_t pattern_match(const struct pattern *pattern, const uint8_t *buffer)
{
	size_t offset = 0, rest;
	uint64_t word;

	for (;; offset += WORD) {
		word = word_at(pattern, offset);
		rest = pattern->size - offset;
		if (rest < WORD || memcmp(buffer + offset, &word, WORD))
			break;
	}
	return offset + pattern_common_length(buffer + offset, (uint8_t *)&word,
					      rest < WORD ? rest : WORD);
}
