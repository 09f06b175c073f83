/* SPDX-License-Identifier: GPL-2.0 */
/* Values on the command line. A bad one is fatal, and @what names it. */
#ifndef TOOLS_PARSE_H
#define TOOLS_PARSE_H

#include <stdint.h>

uint32_t parse_number(const char *what, const char *text, uint32_t min,
		      uint32_t max);
uint64_t parse_duration(const char *what, const char *text);

#endif
