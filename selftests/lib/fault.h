/* SPDX-License-Identifier: GPL-2.0 */
/* Makes allocations and user copies fail: a chosen one of the caller, or some of the workers. */
#ifndef LIB_FAULT_H
#define LIB_FAULT_H

#include "case.h"

bool faults_are_possible(void);

/* For the rest of the case. Skips it if the kernel cannot do this. */
void faults_enable(void);

/* Counts from 1. Every system call until fault_disarm() takes part. */
void fault_arm(unsigned int nth);

/* Returns whether the fault was injected. */
bool fault_disarm(void);

/*
 * Until they are fed, that share of the allocations fails which kernel threads make on
 * our modules' behalf. So do the verbs and socket calls that those allocations are for.
 */
void workers_starve(unsigned int percent);

/* Returns how many have failed. */
unsigned int workers_feed(void);

#endif
