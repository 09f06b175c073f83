// SPDX-License-Identifier: GPL-2.0
#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "common/parse.h"
#include "common/util.h"
#include "common/wait.h"

struct unit {
	const char *suffix;
	uint64_t factor;
};

static const struct unit size_units[] = {
	{ "", 1 }, { "k", 1 << 10 }, { "m", 1 << 20 }, { "g", 1 << 30 },
	{ "t", 1ULL << 40 }, {}
};

static const struct unit time_units[] = {
	{ "", SEC }, { "s", SEC }, { "sec", SEC }, { "ms", MSEC },
	{ "msec", MSEC }, { "us", USEC }, { "usec", USEC }, {}
};

/* This is getopt_long() with our own error messages, since its own print arguments unescaped. */
int next_option(int argc, char **argv, const char *letters, const struct option *longs)
{
	char quiet[sizeof(":") + strlen(letters)], letter[] = "-?";
	const char *bad_option = letter;
	int first = optind, flag;

	snprintf(quiet, sizeof(quiet), ":%s", letters);
	flag = getopt_long(argc, argv, quiet, longs, NULL);
	if (flag != '?' && flag != ':')
		return flag;

	/* Within a group of letters, optind has not moved on. */
	if (optind > first && !strncmp(argv[optind - 1], "--", 2))
		bad_option = argv[optind - 1];
	else
		letter[1] = optopt;
	if (flag == ':')
		notice("option '%s' needs a value", bad_option);
	else
		notice("invalid option '%s'", bad_option);
	return '?';
}

/* Returns 0 for an unknown suffix. */
static uint64_t unit_factor(const struct unit *unit, const char *suffix)
{
	while (unit->suffix && strcasecmp(unit->suffix, suffix))
		unit++;
	return unit->factor;
}

/* Accepts C's prefixes for the base, and the suffixes K, M, G and T for powers of 1024. */
bool try_number(const char *text, uint64_t min, uint64_t max, uint64_t *value)
{
	uint64_t digits, factor;
	char *suffix;

	errno = 0;
	digits = strtoull(text, &suffix, 0);
	factor = unit_factor(size_units, suffix);
	*value = digits * factor;
	return isdigit((unsigned char)*text) && !errno && factor &&
	       digits <= max / factor && *value >= min;
}

uint32_t parse_number(const char *what, const char *text, uint32_t min,
		      uint32_t max)
{
	uint64_t value;

	if (!try_number(text, min, max, &value))
		die("%s takes a number from %u to %u, not '%s'", what, min, max,
		    text);
	return value;
}

/* Takes decimal seconds or a suffix, and returns nanoseconds. */
uint64_t parse_duration(const char *what, const char *text)
{
	char *suffix;
	double value = strtod(text, &suffix);
	uint64_t factor = unit_factor(time_units, suffix);

	if (suffix == text || !factor || !(value >= 0 && value <= UINT32_MAX))
		die("%s takes a time such as 2, 0.5, 20ms or 100us, not '%s'",
		    what, text);
	return value * factor + 0.5;
}
