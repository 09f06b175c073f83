/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Escapes untrusted text, so that it is harmless for a terminal and for a script that reads lines.
 *
 * Strings stay as they came until they are printed, so that each is escaped once, in the way that
 * its output needs. Messages, tables and the labels of metrics use these functions. JSON has its
 * own escapes.
 */
#ifndef TOOLS_INERT_H
#define TOOLS_INERT_H

#include <stdarg.h>
#include <stdio.h>

#include "common/util.h"

/* What does not fit is cut off. */
struct inert_text {
	char text[4096];
};

/*
 * A backslash, and each byte that is not printable ASCII, becomes \xNN. inert_word() escapes spaces
 * too.
 */
struct inert_text inert_line(const char *text);
struct inert_text inert_word(const char *text);

/* These print at most one line: only a newline at the end of @format goes out as it is. */
__printf(2, 3) void inert_fprintf(FILE *stream, const char *format, ...);
__printf(2, 0) void inert_vfprintf(FILE *stream, const char *format, va_list args);

#endif
