/* SPDX-License-Identifier: GPL-2.0 */
/* Silent operations, which show what a key allows and leave its owner nothing to read. */
#ifndef LIB_REACH_H
#define LIB_REACH_H

#include "cookie.h"

/* Like transfer_start(). @direction is READ or WRITE; the status will have the token 0. */
ssize_t reach_start(const struct sock *sock, uint64_t direction, uint64_t cookie, uint64_t offset,
		    void *local, size_t len);

/* These return the status. */
int reach(const struct sock *sock, uint64_t direction, uint64_t cookie, uint64_t offset,
	  void *local, size_t len);
int reach_add(const struct sock *sock, uint64_t cookie, uint64_t offset, uint64_t *old,
	      uint64_t add);

/* From the key's first byte. A refusal fails the case. */
void reach_fill(const struct sock *sock, uint64_t cookie, size_t len, uint64_t seed);
bool reach_finds(const struct sock *sock, uint64_t cookie, size_t len, uint64_t seed);

/* The RDS_ACCESS_* that work on the key's first word, which this may overwrite. */
uint64_t rights_of(const struct sock *sock, uint64_t cookie);

#endif
