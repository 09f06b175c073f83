// SPDX-License-Identifier: GPL-2.0
/* A socket's cookies: the classic calls that make and free them, and their use by other hosts.
 *
 * A classic registration, such as RDS_GET_MR, makes a region with one window over all of it. The
 * window holds the region's only reference, so the region goes when the key is revoked.
 */
#include "peer/upcall.h"
#include "socket/memory.h"

/* The extra page lets 1 MiB fit at any alignment. */
#define RDS_CLASSIC_MAX_PAGES	(PFN_UP(SZ_1M) + 1)

static int rds_cookie_check(const struct rds_iovec *range)
{
	if (range->addr + range->bytes < range->addr)
		return -EINVAL;
	if (!can_do_mlock())
		return -EPERM;
	if (!rds_range_is_sane(range) || range->bytes > U32_MAX)
		return -EINVAL;
	if (rds_range_pages(range) > RDS_CLASSIC_MAX_PAGES)
		return -EMSGSIZE;
	return 0;
}

/* Makes a classic registration. On success only, the new key is recorded in @binding. */
int rds_cookie_get(struct rds_sock *rs, const struct rds_get_mr_args *args,
		   struct rds_binding *binding)
{
	struct rds_region_spec memory = { args->vec, RDS_ACCESS_ALL, .classic = rs->user };
	struct rds_window_spec spec = { .key.access = RDS_ACCESS_ALL, .flags = args->flags };
	int err;

	err = rds_sock_begin_registration(rs);
	if (err)
		return err;
	err = rds_cookie_check(&args->vec);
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

/* RDS_FREE_MR. Cookie 0 revokes all the released keys, and drops the pin cache's unused pins. */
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

/* Whether the sender of @msg may use the keys of @rs.
 *
 * The CPU keeps zones apart, as an adapter would. Within a zone, the keys of a socket that chose
 * its transport work only over that transport and within this host, so that TCP gives no access to
 * memory that was meant for a fabric. The exception is a host that has had an RDMA link: it may
 * also use an RDMA socket's keys over TCP, which it needs after a failover.
 */
static bool rds_cookie_is_open_to(const struct rds_sock *rs, const struct rds_message *msg)
{
	if (msg->zone != READ_ONCE(rs->zone))
		return false;
	return !msg->via || msg->via == rs->transport || !rs->chose_transport ||
	       (msg->on_fabric && rs->transport->keys);
}

/* @msg has arrived, and names the key that the transfer before it used. Returns true if the key was
 * for a single use, and so has been released. Sleeps only if the window needs a sync.
 */
bool rds_cookie_used(struct rds_sock *rs, const struct rds_message *msg)
{
	if (!rds_cookie_is_open_to(rs, msg))
		return false;
	if (msg->needs_sync)
		rds_window_sync(&rs->windows, msg->header.used_key, RDS_FOR_CPU);
	return rds_window_used(&rs->windows, msg->header.used_key, msg->grace);
}

/* Finds the socket at @addr in @zone that has a window for the key and address of @op. Returns the
 * socket, held, or NULL.
 */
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

		if (op->addr - rds_cookie_base(win->cookie) >= win->span.len)
			continue;
		if (!rds_addr_equal(&rs->name.addr, addr) || rs->zone != zone)
			continue;
		if (refcount_inc_not_zero(&rs->sk.sk_refcnt)) {
			found = rs;
			break;
		}
	}
	rcu_read_unlock();
	return found;
}

/* Runs @op on a window of @rs, and drops the caller's reference to @rs, which may be NULL. */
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

/**
 * rds_sock_operate() - run a transfer or an atomic on the CPU
 * @rn: the namespace
 * @to: the local address that @msg is for
 * @msg: the message that @op belongs to
 * @op: the operation
 * @data: the operation's data or the room for its result, or NULL only to check that it may run
 *
 * The key is looked for on the socket that @msg is for. An adapter, however, accepts a key whatever
 * port the message is for, and a program must see no difference when its transfer is carried. So
 * for a transfer from a host on the fabric, a key of any RDMA socket at @to in that zone works too.
 *
 * Context: Process context. May sleep.
 * Return: the operation's status, such as RDS_RDMA_SUCCESS or RDS_RDMA_REMOTE_ERROR.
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
