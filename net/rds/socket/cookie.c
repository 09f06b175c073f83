// SPDX-License-Identifier: GPL-2.0
/* A socket's cookies. Each classic registration call makes a region with one window
 * over all of it, and leaves the window as the region's only holder.
 */
#include <linux/uaccess.h>

#include "peer/upcall.h"
#include "socket/sock.h"

static struct rds_region *rds_cookie_region(struct rds_sock *rs,
					    const struct rds_iovec *range)
{
	struct rds_region *region = rds_region_create(range);

	/* What the application has freed must not count against its limit. */
	if (region == ERR_PTR(-ENOMEM)) {
		rds_windows_flush(&rs->windows);
		region = rds_region_create(range);
	}
	return region;
}

int rds_cookie_get(struct rds_sock *rs, const struct rds_get_mr_args *args,
		   u64 *cookie)
{
	void __user *out = u64_to_user_ptr(args->cookie_addr);
	struct rds_region *region;
	int err;

	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	region = rds_cookie_region(rs, &args->vec);
	if (IS_ERR(region))
		return PTR_ERR(region);

	err = rds_window_bind(&rs->windows, region, rs->transport->keys,
			      &rs->name.addr, args->flags, cookie);
	rds_region_put(region);
	if (err)
		return err;

	if (out && copy_to_user(out, cookie, sizeof(*cookie))) {
		rds_window_release(&rs->windows, rds_cookie_key(*cookie), true);
		return -EFAULT;
	}
	return 0;
}

int rds_cookie_free(struct rds_sock *rs, const struct rds_free_mr_args *args)
{
	if (args->cookie)
		return rds_window_release(&rs->windows, rds_cookie_key(args->cookie),
					  args->flags & RDS_RDMA_INVALIDATE);

	/* Programs also use cookie 0 to ask whether the socket can do RDMA. */
	if (!READ_ONCE(rs->transport))
		return -EINVAL;
	rds_windows_flush(&rs->windows);
	return 0;
}

/* Another host must have come by the socket's own transport, so that TCP is no way in
 * to what was meant for a fabric.
 */
static bool rds_cookie_is_open_to(const struct rds_sock *rs, const struct rds_transport *via)
{
	return !via || via == rs->transport;
}

/* Only after an adapter's transfer. After the CPU's, it would bring back old bytes. */
static void rds_cookie_sync(struct rds_sock *rs, const struct rds_transport *via, u32 used_key)
{
	if (used_key && via && via->keys)
		rds_window_sync_for_cpu(&rs->windows, used_key);
}

/* @msg has arrived behind a transfer. Returns true if that released a window. */
bool rds_cookie_used(struct rds_sock *rs, const struct rds_message *msg)
{
	if (!rds_cookie_is_open_to(rs, msg->via))
		return false;
	rds_cookie_sync(rs, msg->via, msg->header.used_key);
	return rds_window_used(&rs->windows, msg->header.used_key,
			       msg->header.flags & RDS_FLAG_FINISHED);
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
	if (rds_cookie_is_open_to(rs, msg->via)) {
		rds_cookie_sync(rs, msg->via, msg->header.used_key);
		status = rds_window_access(&rs->windows, op, data);
	}
	sock_put(&rs->sk);
	return status;
}
