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

/* A socket that chose its transport keeps its keys to that, or for RDMA to the hosts that have
 * been met there. So TCP is no way in to what was meant for a fabric. And the CPU keeps zones
 * apart as an adapter would.
 */
static bool rds_cookie_is_open_to(const struct rds_sock *rs, const struct rds_message *msg)
{
	if (msg->zone != READ_ONCE(rs->zone))
		return false;
	return !msg->via || msg->via == rs->transport || !rs->chose_transport ||
	       (msg->on_fabric && rs->transport->keys);
}

/* @msg has arrived behind a transfer. Returns true if that released a window. */
bool rds_cookie_used(struct rds_sock *rs, const struct rds_message *msg)
{
	if (!rds_cookie_is_open_to(rs, msg))
		return false;
	if (msg->needs_sync)
		rds_window_sync(&rs->windows, msg->header.used_key, RDS_FOR_CPU);
	return rds_window_used(&rs->windows, msg->header.used_key, msg->grace);
}

/* The socket at @addr in @zone that has a window for the key and address of @op, held; or NULL. */
static struct rds_sock *rds_sock_lookup_key(struct rds_net *rn, const struct rds_addr *addr,
					    const struct rds_zone *zone,
					    const struct rds_operation *op)
{
	struct rds_sock *found = NULL;
	struct rhlist_head *position;
	struct rds_window *win;

	rcu_read_lock();
	rhl_for_each_entry_rcu(win, position, rds_key_index_find(&rn->keys, op->key), index_node) {
		struct rds_sock *rs = container_of(win->set, struct rds_sock, windows);

		if (op->addr - rds_cookie_base(win->cookie) < win->span.len &&
		    rds_addr_equal(&rs->name.addr, addr) && rs->zone == zone &&
		    refcount_inc_not_zero(&rs->sk.sk_refcnt)) {
			found = rs;
			break;
		}
	}
	rcu_read_unlock();
	return found;
}

/* Consumes the reference to @rs, which may be NULL. */
static int rds_sock_access(struct rds_sock *rs, const struct rds_message *msg,
			   const struct rds_operation *op, struct iov_iter *data)
{
	int status = RDS_RDMA_REMOTE_ERROR;

	if (!rs)
		return status;
	if (rds_cookie_is_open_to(rs, msg))
		status = rds_window_access(&rs->windows, op, data);
	sock_put(&rs->sk);
	return status;
}

/* Has the CPU run @op, or with no @data only check it, and returns its status. A key of the
 * socket that the message is for works. For a transfer that an adapter could have run, so does
 * any that the adapter would take.
 */
int rds_sock_operate(struct rds_net *rn, const struct rds_addr *to,
		     const struct rds_message *msg, const struct rds_operation *op,
		     struct iov_iter *data)
{
	struct rds_endpoint owner = { .addr = *to, .port = msg->header.dport };
	int status = rds_sock_access(rds_sock_lookup(rn, &owner), msg, op, data);

	if (status == RDS_RDMA_SUCCESS || !msg->on_fabric || rds_operation_is_atomic(op))
		return status;
	return rds_sock_access(rds_sock_lookup_key(rn, to, msg->zone, op), msg, op, data);
}
