/* SPDX-License-Identifier: GPL-2.0 */
/* The task processes, as the reporting process sees them. */
#ifndef STRESS_CHILDREN_H
#define STRESS_CHILDREN_H

#include "shared.h"

void children_start(void);
void children_release(void);
void children_check(void);
void children_kill(void);
unsigned int children_running(void);
bool children_bound(void);
bool children_drained(void);
uint64_t children_total(enum counter counter);
void children_latency(struct latency *total);

#endif
