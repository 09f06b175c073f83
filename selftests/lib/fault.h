/* SPDX-License-Identifier: GPL-2.0 */
/* Makes one chosen allocation or user copy of the calling thread fail. */
#ifndef LIB_FAULT_H
#define LIB_FAULT_H

#include "case.h"

#define FAILSLAB "/sys/kernel/debug/failslab/"
#define FAIL_PAGES "/sys/kernel/debug/fail_page_alloc/"
#define FAIL_COPIES "/sys/kernel/debug/fail_usercopy/"

bool faults_are_possible(void);

/* Sets up fault injection for the rest of the case, or skips the case if the kernel lacks it. */
void faults_enable(void);

/*
 * Makes the @nth allocation or user copy from now fail, counting from 1. Those of every system call
 * count, until fault_disarm().
 */
void fault_arm(unsigned int nth);

/* Returns whether the fault was injected. */
bool fault_disarm(void);

#endif
