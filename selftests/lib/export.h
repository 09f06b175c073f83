/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Memory of a's that b has a cookie for, and real accesses that show what the
 * cookie allows. Both sides call each function, unless it says otherwise.
 */
#ifndef LIB_EXPORT_H
#define LIB_EXPORT_H

#include "window.h"

/* A region and its memory. On b, it is all zeroes. */
struct pool {
	const struct sock *sock;
	char *start;
	uint64_t handle;
};

struct pool pool_over(const struct sock *sock, char *start, size_t len);

/* An access is to @len bytes, at @offset from @start. Only a has @start. */
struct export {
	uint64_t cookie;
	char *start;
	ssize_t offset;
	size_t len;
};

/* Whatever b passes as @cookie is ignored. */
struct export export_of(uint64_t cookie, char *start, size_t len);
struct export export_window(struct pool pool, size_t offset, size_t len, uint64_t flags);

/* A window of one page, with a region of its own. */
struct export export_page(const struct sock *sock, uint64_t flags);
struct export export_part(struct export export, ssize_t offset, size_t len);

/*
 * Host b tries the access that @right is for, and a checks its memory. An atomic
 * is on the first word. Afterwards the link is up.
 */
void expect_access(const struct sock *sock, struct export export, uint64_t right);
void expect_no_access(const struct sock *sock, struct export export, uint64_t right);

/*
 * For b alone. Keeps several transfers in flight until one is refused, and returns
 * when all have ended. Host a can learn() when the first has succeeded.
 */
void transfer_until_refused(const struct sock *sock, struct export export, uint64_t direction,
			    char *local);

#endif
