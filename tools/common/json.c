// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "common/json.h"

#define REPLACEMENT 0xfffd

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
	needs_comma = depth;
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

/* Only printable ASCII goes out as it is, so that the JSON is harmless on a terminal. */
static void put_character(uint32_t code)
{
	if (code > 0xffff)
		printf("\\u%04x\\u%04x", 0xd800 | (code - 0x10000) >> 10, 0xdc00 | (code & 0x3ff));
	else if (isascii(code) && isprint(code) && code != '"' && code != '\\')
		putchar(code);
	else
		printf("\\u%04x", code);
}

/* Consumes one character of UTF-8. If it is invalid, this consumes one byte and returns U+FFFD. */
static uint32_t take_character(const char **text)
{
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const unsigned char *bytes = (const unsigned char *)(*text)++;
	unsigned int length = bytes[0] >= 0xf0 ? 4 : bytes[0] >= 0xe0 ? 3 : 2;
	uint32_t code = bytes[0] & 0xff >> length;

	if (isascii(bytes[0]))
		return bytes[0];
	if (bytes[0] < 0xc0)
		return REPLACEMENT;
	for (unsigned int i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return REPLACEMENT;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	if (code < least[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
		return REPLACEMENT;
	*text += length - 1;
	return code;
}

/* @value should be UTF-8, but may be anything. NULL gives null. */
void json_string(const char *key, const char *value)
{
	put_key(key);
	if (!value) {
		fputs("null", stdout);
		return;
	}
	putchar('"');
	while (*value)
		put_character(take_character(&value));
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
