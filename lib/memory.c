// SPDX-License-Identifier: MIT
/* Classic registrations, regions and windows. */
#include "internal.h"

int rds_register(int fd, struct rds_registration *registration)
{
	struct rds_get_mr_args args;
	uint64_t cookie = 0;

	if (registration_args(registration, &cookie, &args) || set_option(fd, RDS_GET_MR, &args))
		return -1;
	registration->cookie = cookie;
	return 0;
}

int rds_unregister(int fd, uint64_t cookie, uint64_t flags)
{
	struct rds_free_mr_args args = { .cookie = cookie, .flags = flags };

	if (flags & ~(uint64_t)RDS_RDMA_INVALIDATE)
		return fail_with(EINVAL);
	return set_option(fd, RDS_FREE_MR, &args);
}

int rds_region_add(int fd, void *memory, size_t length, uint64_t access, uint64_t *region)
{
	struct rds_region_add_args args = {
		.addr = (uintptr_t)memory,
		.length = length,
		.handle_addr = (uintptr_t)region,
		.flags = access,
	};

	return set_option(fd, RDS_REGION_ADD, &args);
}

int rds_region_share(int fd, int owner_fd, uint64_t owner_region, uint64_t *region)
{
	struct rds_region_share_args args = {
		.fd = owner_fd,
		.handle = owner_region,
		.handle_addr = (uintptr_t)region,
	};

	return set_option(fd, RDS_REGION_SHARE, &args);
}

int rds_region_free(int fd, uint64_t region)
{
	struct rds_region_free_args args = { .handle = region };

	return set_option(fd, RDS_REGION_FREE, &args);
}

int rds_window_bind(int fd, struct rds_window *window)
{
	struct rds_window_args args;
	uint64_t cookie = 0;

	if (window_args(window, &cookie, &args) || set_option(fd, RDS_WINDOW_BIND, &args))
		return -1;
	window->cookie = cookie;
	return 0;
}

int rds_window_unbind(int fd, uint64_t cookie)
{
	struct rds_window_args args = { .old_cookie = cookie };

	return set_option(fd, RDS_WINDOW_BIND, &args);
}

int rds_sync(int fd, const struct rds_sync_range *ranges, size_t count, uint64_t direction)
{
	struct rds_sync_args args = {
		.ranges_addr = (uintptr_t)ranges,
		.nr_ranges = count,
		.flags = direction,
	};

	return set_option(fd, RDS_SYNC, &args);
}
