/* SPDX-License-Identifier: GPL-2.0 */
/* The task processes, as the reporting process sees them. */
#ifndef STRESS_CREW_H
#define STRESS_CREW_H

#include "board.h"

void crew_start(void);
void crew_release(void);
void crew_check(void);
void crew_kill(void);
unsigned int crew_running(void);
bool crew_bound(void);
bool crew_drained(void);
uint64_t crew_total(enum counter counter);
void crew_latency(struct latency *total);

#endif
