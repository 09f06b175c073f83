// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/inert.h"
#include "common/util.h"

static void (*death_hook)(const char *reason);

/* The message is one line of printable ASCII, whatever its arguments hold. */
void notice(const char *format, ...)
{
	char text[REASON_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(text, sizeof(text), format, args);
	va_end(args);
	inert_fprintf(stderr, "%s: %s\n", program_invocation_short_name, text);
}

/* Has die() call @hook, at most once, before it prints and exits. */
void on_death(void (*hook)(const char *reason))
{
	death_hook = hook;
}

noreturn void die(const char *format, ...)
{
	void (*hook)(const char *reason) = death_hook;
	char reason[REASON_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);

	death_hook = NULL;
	if (hook)
		hook(reason);
	notice("%s", reason);
	exit(EXIT_FAILURE);
}

/* Returns zeroed memory. A failure is fatal. */
void *allocate(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		die("out of memory for %zu items of %zu bytes", count, size);
	return memory;
}

/* Use this for output that is worthless if part of it is missing, as on a full disk. */
void flush_or_die(void)
{
	if (fflush(stdout) || ferror(stdout))
		die("cannot write the output: %m");
}
