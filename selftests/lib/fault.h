/* SPDX-License-Identifier: GPL-2.0 */
/* Makes one chosen allocation or user copy of the calling thread fail. */
#ifndef LIB_FAULT_H
#define LIB_FAULT_H

#include "case.h"

#define FAILSLAB "/sys/kernel/debug/failslab/"
#define FAIL_PAGES "/sys/kernel/debug/fail_page_alloc/"
#define FAIL_COPIES "/sys/kernel/debug/fail_usercopy/"

bool faults_are_possible(void);

/* For the rest of the case. Skips it if the kernel cannot do this. */
void faults_enable(void);

/* Counts from 1. Every system call until fault_disarm() takes part. */
void fault_arm(unsigned int nth);

/* Returns whether the fault was injected. */
bool fault_disarm(void);

#endif
