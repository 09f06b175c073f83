/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Fails allocations that are made on our modules' behalf, and no others; and so the verbs
 * and socket calls that those are for.
 */
#ifndef LIB_STARVE_H
#define LIB_STARVE_H

#include "fault.h"

/* These print a stack trace whenever they fail. Only one can be spared: at first, vmalloc. */
#define NOISY_VMALLOC "__vmalloc_node_range"
#define NOISY_SLAB_CREATION "__kmem_cache_create_args"

/* Call this in place of faults_enable(). fault_arm() then counts only the modules' allocations. */
void faults_keep_to_modules(void);
void faults_spare(const char *function);
unsigned int allocations_failed(void);

/*
 * These fail only the allocations of kernel threads. Call workers_prepare() once in a case; it
 * skips the case if the kernel cannot do this.
 */
void workers_prepare(void);

void workers_starve(unsigned int percent);

/* Ends workers_starve(), and returns how many allocations have failed. */
unsigned int workers_feed(void);

#endif
