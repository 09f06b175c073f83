/* SPDX-License-Identifier: GPL-2.0 */
/* Parses the words of a command in turn. A bad word is fatal, with EXIT_USAGE. */
#ifndef RDS_CTL_WORDS_H
#define RDS_CTL_WORDS_H

#include <stdbool.h>
#include <stdint.h>

#include "common/util.h"

#define EXIT_USAGE 2

__printf(1, 2) noreturn void misuse(const char *format, ...);

void words_start(char **words);
bool words_left(void);
void words_end(void);
noreturn void word_unexpected(const char *expected);

bool word_is_next(const char *keyword);
bool word_is(const char *keyword);
bool word_is_once(const char *keyword, bool seen);
const char *word_text(const char *what);
const char *word_name(const char *what, size_t size);
uint64_t word_number(const char *what, uint64_t min, uint64_t max);
uint64_t word_size(const char *what);
uint32_t word_user(const char *what);

bool try_decimal(const char *text, uint64_t max, uint64_t *value);

#endif
