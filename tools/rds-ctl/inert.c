// SPDX-License-Identifier: GPL-2.0
#include <stdio.h>

#include "inert.h"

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
