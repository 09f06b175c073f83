/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Host a exports memory to host b, and b makes real accesses to find out what the cookie allows.
 * Both sides call each function, unless its comment says otherwise.
 */
#ifndef LIB_EXPORT_H
#define LIB_EXPORT_H

#include "window.h"

/* A region of host a's, and its memory. On host b, every field is zero. */
struct pool {
	const struct sock *sock;
	char *start;
	uint64_t handle;
};

struct pool pool_over(const struct sock *sock, char *start, size_t len);

/* Describes an access to @len bytes, at @offset from @start. Only host a uses @start. */
struct export {
	uint64_t cookie;
	char *start;
	ssize_t offset;
	size_t len;
};

/* Gives host a's @cookie to host b. The cookie that b passes is ignored. */
struct export export_of(uint64_t cookie, char *start, size_t len);
struct export export_window(struct pool pool, size_t offset, size_t len, uint64_t flags);

/* Exports a window of one page, in a region of its own. */
struct export export_page(const struct sock *sock, uint64_t flags);
struct export export_part(struct export export, ssize_t offset, size_t len);

/*
 * Host b tries the access that @right stands for, which must succeed or be refused, and both hosts
 * check their memory. An atomic acts on the first word. The link is up when these return.
 */
void expect_access(const struct sock *sock, struct export export, uint64_t right);
void expect_no_access(const struct sock *sock, struct export export, uint64_t right);

/*
 * Only host b calls this. It keeps several transfers in flight until one is refused, and returns
 * when all have ended. After the first has succeeded it calls tell(), for which host a can wait.
 */
void transfer_until_refused(const struct sock *sock, struct export export, uint64_t direction,
			    char *local);

#endif
