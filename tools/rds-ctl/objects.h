/* SPDX-License-Identifier: GPL-2.0 */
/* The commands. Each takes the words after its object, and all before it asks the kernel. */
#ifndef RDS_CTL_OBJECTS_H
#define RDS_CTL_OBJECTS_H

#include "table.h"

struct table zone_command(void);
struct table srq_command(void);
struct table region_command(void);

const char *word_zone(const char *what);
void keep_zone(struct records *rows, int type, const char *name);

#endif
