/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Fixtures on one host for regions, windows and the pin cache, which stock lacks. In each, socket a
 * owns the memory and socket b accesses it.
 */
#ifndef LIB_POOLED_H
#define LIB_POOLED_H

#include "local.h"
#include "pins.h"
#include "reach.h"
#include "window.h"

SHARED_FIXTURES_BEGIN

#define POOL (16 * PAGE)

static inline void pooled_begin(struct __test_metadata *test)
{
	local_begin(test);
	skip_if_stock(this_side(), "has no windows, and no pin cache");
}

/* Binds a window with every access right, and returns its cookie. */
static inline uint64_t window_over(const struct sock *sock, uint64_t handle, uint64_t offset,
				   uint64_t len)
{
	return window_bind(sock, window_of(handle, offset, len, RDS_ACCESS_ALL));
}

static inline struct rds_window_args replacing(uint64_t old_cookie, struct rds_window_args args)
{
	args.old_cookie = old_cookie;
	return args;
}

/* Returns the errno of RDS_WINDOW_BIND, or 0. */
static inline int bind_error(const struct sock *sock, struct rds_window_args args)
{
	uint64_t cookie;

	return error_of(window_try(sock, args, &cookie));
}

static inline int sync_ranges(const struct sock *sock, const struct rds_sync_range *ranges,
			      uint64_t count, uint64_t flags)
{
	struct rds_sync_args args = { (uintptr_t)ranges, count, flags };

	return set_raw(sock->fd, RDS_SYNC, &args, sizeof(args));
}

/* The fixture "bare" has both sockets on the IPv4 RDMA address, with nothing registered. */
FIXTURE(bare)
{
	struct sock a;
	struct sock b;
};

FIXTURE_SETUP(bare)
{
	pooled_begin(_metadata);
	open_two(RDS_TRANS_IB, AF_INET, &self->a, &self->b);
}

FIXTURE_TEARDOWN(bare)
{
}

/* The fixture "pooled" is like "bare", but a has a region of POOL zeroed bytes with all rights. */
FIXTURE(pooled)
{
	struct sock a;
	struct sock b;
	uint64_t pool;
	char *memory;
};

FIXTURE_SETUP(pooled)
{
	pooled_begin(_metadata);
	self->memory = pages(POOL);
	open_two(RDS_TRANS_IB, AF_INET, &self->a, &self->b);
	self->pool = pool_add(&self->a, self->memory, POOL, RDS_ACCESS_ALL);
}

FIXTURE_TEARDOWN(pooled)
{
}

/*
 * The fixture "served" is like "pooled", with two variants. In one, an adapter checks the keys. In
 * the other, the CPU does, at the far end of a TCP link. The caller is in the namespace of b, and
 * sees its counters.
 */
FIXTURE(served)
{
	struct sock a;
	struct sock b;
	char *memory;
	uint64_t pool;
};

FIXTURE_VARIANT(served)
{
	bool apart;
};

FIXTURE_VARIANT_ADD(served, rdma) { false };
FIXTURE_VARIANT_ADD(served, apart) { true };

FIXTURE_SETUP(served)
{
	pooled_begin(_metadata);
	if (variant->apart)
		open_apart(IPV4, &self->b, &self->a);
	else
		open_two(RDS_TRANS_IB, AF_INET, &self->a, &self->b);
	self->memory = pages(POOL);
	self->pool = pool_add(&self->a, self->memory, POOL, RDS_ACCESS_ALL);
}

FIXTURE_TEARDOWN(served)
{
}

SHARED_FIXTURES_END

#endif
