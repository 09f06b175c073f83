/* SPDX-License-Identifier: GPL-2.0 */
/* The comma-separated rows of --show-perfdata. */
#ifndef STRESS_PERFDATA_H
#define STRESS_PERFDATA_H

#include "sample.h"

void perfdata_heading(void);
void perfdata_row(const struct sample *span);

#endif
