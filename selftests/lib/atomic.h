/* SPDX-License-Identifier: GPL-2.0 */
/* Atomic operations on a word of registered memory. */
#ifndef LIB_ATOMIC_H
#define LIB_ATOMIC_H

#include "cookie.h"

struct atomic {
	int type;		/* the type of its control message */
	struct rds_atomic_args args;
	const char *text;
};

/*
 * These describe an atomic without starting it. It will store the remote word's old value in @old,
 * and its message has the text "done".
 */
struct atomic atomic_add(uint64_t cookie, uint64_t *old, uint64_t add);
struct atomic atomic_swap(uint64_t cookie, uint64_t *old, uint64_t compare,
			  uint64_t swap);

/* These turn an add or a swap into its masked form. */
struct atomic add_masked(struct atomic add, uint64_t nocarry_mask);
struct atomic swap_masked(struct atomic swap, uint64_t compare_mask,
			  uint64_t swap_mask);

void control_add_atomic(struct control *control, struct atomic atomic);
ssize_t atomic_start(const struct sock *sock, struct atomic atomic);

/* Runs the atomic with RDS_RDMA_NOTIFY_ME, and returns its status. */
int atomic_run(const struct sock *sock, struct atomic atomic);

/* Returns @count zeroed words, with the alignment that an atomic needs. */
uint64_t *words(size_t count);

#endif
