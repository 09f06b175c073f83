/* SPDX-License-Identifier: GPL-2.0 */
/* Messages on stderr, fatal errors, and small helpers that every tool needs. */
#ifndef TOOLS_UTIL_H
#define TOOLS_UTIL_H

#include <stddef.h>
#include <stdnoreturn.h>

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))
#define __printf(fmt, args)	__attribute__((format(printf, fmt, args)))

/* The longest error message, its NUL included. */
#define REASON_SIZE 384

__printf(1, 2) void notice(const char *format, ...);
__printf(1, 2) noreturn void die(const char *format, ...);
void on_death(void (*hook)(const char *reason));
void *allocate(size_t count, size_t size);
void flush_or_die(void);

#endif
