/* SPDX-License-Identifier: GPL-2.0 */
/* Parses values on the command line. In parse_*() a bad value is fatal, and @what names it. */
#ifndef TOOLS_PARSE_H
#define TOOLS_PARSE_H

#include <getopt.h>
#include <stdbool.h>
#include <stdint.h>

int next_option(int argc, char **argv, const char *letters, const struct option *longs);
bool try_number(const char *text, uint64_t min, uint64_t max, uint64_t *value);
uint32_t parse_number(const char *what, const char *text, uint32_t min,
		      uint32_t max);
uint64_t parse_duration(const char *what, const char *text);

#endif
