/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Injects failures into the allocations that are made on our modules' behalf, and into no others.
 * The verbs and socket calls that need those allocations then fail too.
 */
#ifndef LIB_STARVE_H
#define LIB_STARVE_H

#include "fault.h"

/*
 * These functions print a stack trace whenever they fail, which would fail the run. faults_spare()
 * can exempt one function at a time from faults. By default that is NOISY_VMALLOC.
 */
#define NOISY_VMALLOC "__vmalloc_node_range"
#define NOISY_SLAB_CREATION "__kmem_cache_create_args"

/* Call this in place of faults_enable(). fault_arm() then counts only the modules' allocations. */
void faults_keep_to_modules(void);
void faults_spare(const char *function);
unsigned int allocations_failed(void);

/*
 * These inject failures only into kernel threads. Call workers_prepare() once in a case. It skips
 * the case if the kernel lacks fault injection.
 */
void workers_prepare(void);

void workers_starve(unsigned int percent);

/* Ends workers_starve(), and returns how many allocations have failed. */
unsigned int workers_feed(void);

#endif
