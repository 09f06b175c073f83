/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Fails some of the allocations that kernel threads make on our modules' behalf, and so
 * the verbs and socket calls that those are for. No system call meets a fault.
 */
#ifndef LIB_STARVE_H
#define LIB_STARVE_H

#include "fault.h"

/* Once in a case. Skips it if the kernel cannot do this. */
void workers_prepare(void);

void workers_starve(unsigned int percent);

/* Ends that, and returns how many allocations have failed. */
unsigned int workers_feed(void);

#endif
