/* SPDX-License-Identifier: GPL-2.0 */
/* Text on stdout, which --json suppresses. */
#ifndef STRESS_OUTPUT_H
#define STRESS_OUTPUT_H

#include "common/util.h"

__printf(1, 2) void output_text(const char *format, ...);

#endif
