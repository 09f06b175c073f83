// SPDX-License-Identifier: GPL-2.0
#include <stdarg.h>
#include <stdio.h>

#include "common/inert.h"
#include "options.h"
#include "output.h"

/* Prints at most one line, unless stdout is reserved for JSON. */
void output_text(const char *format, ...)
{
	va_list args;

	if (options.json)
		return;
	va_start(args, format);
	inert_vfprintf(stdout, format, args);
	va_end(args);
	fflush(stdout);
}
