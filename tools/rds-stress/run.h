/* SPDX-License-Identifier: GPL-2.0 */
/* The course of a run, from starting the tasks to their exit. */
#ifndef STRESS_RUN_H
#define STRESS_RUN_H

void run(void);
void run_abandon(const char *reason);

#endif
