// SPDX-License-Identifier: GPL-2.0
#include "case.h"
#include "window.h"

int pool_try(const struct sock *sock, void *start, size_t len, uint64_t access, uint64_t *handle)
{
	struct rds_region_add_args args = { (uintptr_t)start, len, (uintptr_t)handle, access };

	return setsockopt(sock->fd, SOL_RDS, RDS_REGION_ADD, &args, sizeof(args));
}

uint64_t pool_add(const struct sock *sock, void *start, size_t len, uint64_t access)
{
	uint64_t handle;

	must(pool_try(sock, start, len, access, &handle));
	return handle;
}

int pool_free(const struct sock *sock, uint64_t handle)
{
	struct rds_region_free_args args = { .handle = handle };

	return setsockopt(sock->fd, SOL_RDS, RDS_REGION_FREE, &args, sizeof(args));
}

int pool_try_share(const struct sock *sock, int fd, uint64_t theirs, uint64_t *handle)
{
	struct rds_region_share_args args = {
		.fd = fd,
		.handle = theirs,
		.handle_addr = (uintptr_t)handle,
	};

	return setsockopt(sock->fd, SOL_RDS, RDS_REGION_SHARE, &args, sizeof(args));
}

struct rds_window_args window_of(uint64_t handle, uint64_t offset, uint64_t len, uint64_t flags)
{
	return (struct rds_window_args){
		.region = handle,
		.offset = offset,
		.length = len,
		.flags = flags,
	};
}

int window_try(const struct sock *sock, struct rds_window_args args, uint64_t *cookie)
{
	args.cookie_addr = (uintptr_t)cookie;
	return setsockopt(sock->fd, SOL_RDS, RDS_WINDOW_BIND, &args, sizeof(args));
}

uint64_t window_bind(const struct sock *sock, struct rds_window_args args)
{
	uint64_t cookie;

	must(window_try(sock, args, &cookie));
	return cookie;
}

int window_unbind(const struct sock *sock, uint64_t cookie)
{
	return window_try(sock, (struct rds_window_args){ .old_cookie = cookie }, NULL);
}
