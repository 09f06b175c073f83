// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/json.h"

static unsigned int depth;
static bool needs_comma;

static void put_key(const char *key)
{
	if (needs_comma)
		fputs(", ", stdout);
	if (key)
		printf("\"%s\": ", key);
	needs_comma = true;
}

static void begin(char bracket)
{
	putchar(bracket);
	depth++;
	needs_comma = false;
}

static void end(char bracket)
{
	putchar(bracket);
	if (!--depth)
		putchar('\n');
	needs_comma = true;
}

void json_open(const char *key)
{
	put_key(key);
	begin('{');
}

void json_close(void)
{
	end('}');
}

void json_open_array(const char *key)
{
	put_key(key);
	begin('[');
}

void json_close_array(void)
{
	end(']');
}

/* NULL gives null. */
void json_string(const char *key, const char *value)
{
	put_key(key);
	if (!value) {
		fputs("null", stdout);
		return;
	}
	putchar('"');
	for (; *value; value++) {
		unsigned char c = *value;

		if (isprint(c) && c != '"' && c != '\\')
			putchar(c);
		else
			printf("\\u%04x", c);
	}
	putchar('"');
}

void json_count(const char *key, uint64_t value)
{
	put_key(key);
	printf("%" PRIu64, value);
}

void json_real(const char *key, double value)
{
	put_key(key);
	printf("%.3f", value);
}

void json_bool(const char *key, bool value)
{
	put_key(key);
	fputs(value ? "true" : "false", stdout);
}

/* Opens the outermost object with the members that the classic tools share. */
void json_open_result(const char *error)
{
	begin('{');
	json_bool("ok", !error);
	json_string("error", error);
}
