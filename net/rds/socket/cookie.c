// SPDX-License-Identifier: GPL-2.0
/* A socket's cookies. Each classic registration call makes a region with one window
 * over all of it, and leaves the window as the region's only holder.
 */
#include "peer/upcall.h"
#include "socket/memory.h"

/* So that 1 MiB fits at any alignment. */
#define RDS_CLASSIC_MAX_PAGES	(PFN_UP(SZ_1M) + 1)

static int rds_cookie_check(const struct rds_iovec *range)
{
	if (range->addr + range->bytes < range->addr)
		return -EINVAL;
	if (!can_do_mlock())
		return -EPERM;
	if (!rds_range_is_sane(range) || range->bytes > U32_MAX)
		return -EINVAL;
	return rds_range_pages(range) > RDS_CLASSIC_MAX_PAGES ? -EMSGSIZE : 0;
}

/* Notes the new key in @binding, but only on success. */
int rds_cookie_get(struct rds_sock *rs, const struct rds_get_mr_args *args,
		   struct rds_binding *binding)
{
	struct rds_region_spec memory = { args->vec, RDS_ACCESS_ALL, .classic = rs->user };
	struct rds_window_spec spec = { .key.access = RDS_ACCESS_ALL, .flags = args->flags };
	int err;

	err = rds_sock_begin_registration(rs) ?: rds_cookie_check(&args->vec);
	if (err)
		return err;
	spec.region = rds_sock_make_region(rs, &memory);
	if (IS_ERR(spec.region))
		return PTR_ERR(spec.region);

	spec.key.span = spec.region->span;
	err = rds_sock_open_window(rs, &spec, args->cookie_addr, binding);
	rds_region_put(spec.region);
	return err;
}

int rds_cookie_free(struct rds_sock *rs, const struct rds_free_mr_args *args)
{
	if (args->cookie)
		return rds_window_release(&rs->windows, args->cookie) ? 0 : -EINVAL;

	/* Programs also use cookie 0 to ask whether the socket can do RDMA. */
	if (!READ_ONCE(rs->transport))
		return -EINVAL;
	rds_windows_flush(&rs->windows);
	rds_pin_cache_flush(rs->pins);
	return 0;
}

/* Another host must have come by the socket's own transport, so that TCP is no way in
 * to what was meant for a fabric. And the CPU keeps zones apart as an adapter would.
 */
static bool rds_cookie_is_open_to(const struct rds_sock *rs, const struct rds_message *msg)
{
	return (!msg->via || msg->via == rs->transport) && msg->zone == READ_ONCE(rs->zone);
}

/* Only after an adapter's transfer. After the CPU's, it would bring back old bytes. */
static void rds_cookie_sync(struct rds_sock *rs, const struct rds_message *msg)
{
	if (msg->header.used_key && msg->via && msg->via->keys)
		rds_window_sync(&rs->windows, msg->header.used_key, RDS_FOR_CPU);
}

/* @msg has arrived behind a transfer. Returns true if that released a window. */
bool rds_cookie_used(struct rds_sock *rs, const struct rds_message *msg)
{
	if (!rds_cookie_is_open_to(rs, msg))
		return false;
	rds_cookie_sync(rs, msg);
	return rds_window_used(&rs->windows, msg->header.used_key, msg->grace);
}

/* Has the CPU run @op, or with no @data only check it, and returns its status. Only a
 * key of the socket that the message is for works.
 */
int rds_sock_operate(struct rds_net *rn, const struct rds_addr *to,
		     const struct rds_message *msg, const struct rds_operation *op,
		     struct iov_iter *data)
{
	struct rds_endpoint owner = { .addr = *to, .port = msg->header.dport };
	struct rds_sock *rs = rds_sock_lookup(rn, &owner);
	int status = RDS_RDMA_REMOTE_ERROR;

	if (!rs)
		return status;
	if (rds_cookie_is_open_to(rs, msg)) {
		rds_cookie_sync(rs, msg);
		status = rds_window_access(&rs->windows, op, data);
	}
	sock_put(&rs->sk);
	return status;
}
