// SPDX-License-Identifier: GPL-2.0
#include <inttypes.h>
#include <pwd.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/parse.h"
#include "words.h"

/* The uid above this one means "no user". */
#define MAX_UID (UINT32_MAX - 1)

static char **next;

noreturn void misuse(const char *format, ...)
{
	char reason[REASON_SIZE];
	va_list args;

	va_start(args, format);
	vsnprintf(reason, sizeof(reason), format, args);
	va_end(args);
	notice("%s: see --help", reason);
	exit(EXIT_USAGE);
}

/* @words ends with NULL. */
void words_start(char **words)
{
	next = words;
}

bool words_left(void)
{
	return *next;
}

noreturn void word_unexpected(const char *expected)
{
	misuse("expected %s, not '%s'", expected, *next);
}

void words_end(void)
{
	if (words_left())
		word_unexpected("nothing more");
}

bool word_is_next(const char *keyword)
{
	return words_left() && !strcmp(*next, keyword);
}

/* Takes the next word if it is @keyword. */
bool word_is(const char *keyword)
{
	if (!word_is_next(keyword))
		return false;
	next++;
	return true;
}

bool word_is_once(const char *keyword, bool seen)
{
	if (!word_is(keyword))
		return false;
	if (seen)
		misuse("%s is given twice", keyword);
	return true;
}

const char *word_text(const char *what)
{
	if (!words_left())
		misuse("%s needs a value", what);
	return *next++;
}

/* @size counts the NUL. */
const char *word_name(const char *what, size_t size)
{
	const char *name = word_text(what);

	if (!*name || strlen(name) >= size)
		misuse("%s takes a name of 1 to %zu characters, not '%s'", what, size - 1, name);
	return name;
}

uint64_t word_number(const char *what, uint64_t min, uint64_t max)
{
	const char *text = word_text(what);
	uint64_t value;

	if (!try_number(text, min, max, &value))
		misuse("%s takes a number from %" PRIu64 " to %" PRIu64 ", not '%s'",
		       what, min, max, text);
	return value;
}

uint64_t word_size(const char *what)
{
	const char *text = word_text(what);
	uint64_t value;

	if (!try_number(text, 0, UINT64_MAX, &value))
		misuse("%s takes a size such as 4096, 512M or 64G, not '%s'", what, text);
	return value;
}

/* Use this for numbers that grant access, where reading 010 as 8 would let the wrong party in. */
bool try_decimal(const char *text, uint64_t max, uint64_t *value)
{
	*value = strtoull(text, NULL, 10);
	return *text && !text[strspn(text, "0123456789")] && *value <= max;
}

/* As with chown, a name comes before a number that looks the same. */
uint32_t word_user(const char *what)
{
	const char *text = word_text(what);
	const struct passwd *user = getpwnam(text);
	uint64_t uid;

	if (user)
		return user->pw_uid;
	if (!try_decimal(text, MAX_UID, &uid))
		misuse("%s takes a user's name or id, and there is no user '%s'", what, text);
	return uid;
}
