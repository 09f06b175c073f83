/* SPDX-License-Identifier: GPL-2.0 */
/* What a report needs to know about this host. What cannot be read is left out. */
#ifndef QUALIFY_INVENTORY_H
#define QUALIFY_INVENTORY_H

#include <stdint.h>
#include <stdio.h>

void inventory_write_settings(FILE *out);
void inventory_write_counters(FILE *out);
void inventory_write_kernel_log(FILE *out);
/*
 * Counts the log's lines about a warning, an oops or a DMA fault. Returns -1 if it is unreadable.
 */
int inventory_count_kernel_faults(void);

/* Returns the TOS that RoCE connections get by default on this host's port, or 0 if unknown. */
uint8_t inventory_default_tos(void);

#endif
