/* SPDX-License-Identifier: GPL-2.0 */
/* What a report needs to know about this host. What cannot be read is left out. */
#ifndef QUALIFY_INVENTORY_H
#define QUALIFY_INVENTORY_H

#include <stdint.h>
#include <stdio.h>

void inventory_write_settings(FILE *out);
void inventory_write_counters(FILE *out);
void inventory_write_kernel_log(FILE *out);
/* The lines of the log that report a warning, an oops or a DMA fault; -1 if it cannot be read. */
int inventory_count_kernel_faults(void);

/* What RoCE connections get on this host's port if they ask for none; 0 if that is unknown. */
uint8_t inventory_default_tos(void);

#endif
