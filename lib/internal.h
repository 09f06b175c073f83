/* SPDX-License-Identifier: MIT */
/* What the library's files share. It is all inline, so that librds.a defines no other name. */
#ifndef LIBRDS_INTERNAL_H
#define LIBRDS_INTERNAL_H

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "rds.h"

#define ARRAY_SIZE(array)	(sizeof(array) / sizeof(*(array)))

#define set_option(fd, option, value)	setsockopt(fd, SOL_RDS, option, value, sizeof(*(value)))
#define uses_reserved(object)		any_set((object)->reserved, sizeof((object)->reserved))

static inline int fail_with(int error)
{
	errno = error;
	return -1;
}

/* Returns whether any byte is not 0. No reserved member is longer than @zeroes. */
static inline bool any_set(const void *memory, size_t size)
{
	static const uint8_t zeroes[32];

	return memcmp(memory, zeroes, size);
}

static inline void close_keeping_errno(int fd)
{
	int error = errno;

	close(fd);
	errno = error;
}

static inline void unmap_ipv4(union rds_address *address)
{
	struct sockaddr_in6 mapped = address->v6;

	if (mapped.sin6_family != AF_INET6 || !IN6_IS_ADDR_V4MAPPED(&mapped.sin6_addr))
		return;
	memset(address, 0, sizeof(*address));
	address->v4.sin_family = AF_INET;
	address->v4.sin_port = mapped.sin6_port;
	address->v4.sin_addr.s_addr = mapped.sin6_addr.s6_addr32[3];
}

static inline uint64_t notify_if(uint64_t token)
{
	return token ? RDS_RDMA_NOTIFY_ME : 0;
}

/*
 * The next two functions build the arguments of a socket option or of a control message. The kernel
 * may store a cookie and then fail, so @cookie must be a temporary, and not the user's own
 * variable.
 */
static inline int registration_args(const struct rds_registration *registration,
				    uint64_t *cookie, struct rds_get_mr_args *args)
{
	if (uses_reserved(registration) ||
	    registration->flags & ~(uint64_t)(RDS_RDMA_USE_ONCE | RDS_RDMA_INVALIDATE))
		return fail_with(EINVAL);
	*args = (struct rds_get_mr_args){
		.vec = { (uintptr_t)registration->memory, registration->length },
		.cookie_addr = (uintptr_t)cookie,
		.flags = registration->flags | RDS_RDMA_READWRITE,
	};
	return 0;
}

static inline int window_args(const struct rds_window *window, uint64_t *cookie,
			      struct rds_window_args *args)
{
	if (uses_reserved(window) ||
	    window->flags & ~(uint64_t)(RDS_ACCESS_ALL | RDS_RDMA_USE_ONCE | RDS_RDMA_INVALIDATE |
					RDS_RDMA_FENCE))
		return fail_with(EINVAL);
	*args = (struct rds_window_args){
		.old_cookie = window->old_cookie,
		.region = window->region,
		.offset = window->offset,
		.length = window->length,
		.cookie_addr = (uintptr_t)cookie,
		.flags = window->flags | notify_if(window->token),
		.user_token = window->token,
	};
	return 0;
}

#endif
