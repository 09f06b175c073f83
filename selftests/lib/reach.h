/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Operations with RDS_RDMA_SILENT. They show what a key allows, and leave no message for the key's
 * owner to read.
 */
#ifndef LIB_REACH_H
#define LIB_REACH_H

#include "cookie.h"

/* Like transfer_start(). @direction is READ or WRITE; the status will have the token 0. */
ssize_t reach_start(const struct sock *sock, uint64_t direction, uint64_t cookie, uint64_t offset,
		    void *local, size_t len);

/* These run one operation, and return its status. */
int reach(const struct sock *sock, uint64_t direction, uint64_t cookie, uint64_t offset,
	  void *local, size_t len);
int reach_add(const struct sock *sock, uint64_t cookie, uint64_t offset, uint64_t *old,
	      uint64_t add);

/*
 * reach_fill() writes a pattern at the start of the window, and reach_finds() checks for one there.
 * A refusal fails the case.
 */
void reach_fill(const struct sock *sock, uint64_t cookie, size_t len, uint64_t seed);
bool reach_finds(const struct sock *sock, uint64_t cookie, size_t len, uint64_t seed);

/* Returns the RDS_ACCESS_* rights that work on the window's first word, which it may overwrite. */
uint64_t rights_of(const struct sock *sock, uint64_t cookie);

#endif
