// SPDX-License-Identifier: GPL-2.0
#include <stdbool.h>
#include <string.h>

#include "common/inert.h"

static struct inert_text escape(const char *text, unsigned char lowest)
{
	struct inert_text inert;
	size_t used = 0;

	for (; *text && used + sizeof("\\xNN") <= sizeof(inert.text); text++) {
		unsigned char c = *text;

		if (c >= lowest && c <= '~' && c != '\\')
			inert.text[used++] = c;
		else
			used += sprintf(inert.text + used, "\\x%02x", c);
	}
	inert.text[used] = '\0';
	return inert;
}

struct inert_text inert_line(const char *text)
{
	return escape(text, ' ');
}

struct inert_text inert_word(const char *text)
{
	return escape(text, ' ' + 1);
}

/* It makes one write, so that the lines of several processes do not mix. */
void inert_vfprintf(FILE *stream, const char *format, va_list args)
{
	bool ends_line = *format && format[strlen(format) - 1] == '\n';
	char raw[sizeof(struct inert_text)];
	int length = vsnprintf(raw, sizeof(raw), format, args);

	if (length <= 0)
		return;
	if (ends_line && (size_t)length < sizeof(raw))
		raw[length - 1] = '\0';
	fprintf(stream, "%s%s", inert_line(raw).text, ends_line ? "\n" : "");
}

void inert_fprintf(FILE *stream, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	inert_vfprintf(stream, format, args);
	va_end(args);
}
