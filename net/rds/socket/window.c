// SPDX-License-Identifier: GPL-2.0
/* A socket's windows: RDS_WINDOW_BIND, as an option and as a control message, and RDS_SYNC.
 *
 * One call can open a window (a bind), release one (an unbind), or do both (a rebind). A call that
 * fails must leave the old key live, and a send can still fail after its control messages have been
 * handled. So the work has two steps: rds_binding_begin() does all that can fail, and
 * rds_binding_commit() then releases the old key.
 *
 * The order of the checks decides which error a call gets, and is part of the interface.
 */
#include <linux/uaccess.h>

#include "socket/memory.h"

#define RDS_WINDOW_FLAGS	(RDS_ACCESS_ALL | RDS_RDMA_USE_ONCE | RDS_RDMA_INVALIDATE | \
				 RDS_RDMA_FENCE | RDS_RDMA_NOTIFY_ME)

/**
 * rds_sock_open_window() - bind a window, and give its cookie to the application
 * @rs: a bound socket whose lane is fixed
 * @spec: the window's region, range and rights; the socket's part is filled in here
 * @cookie_addr: the user address at which to store the cookie, or 0
 * @binding: records the new key, on success only
 *
 * If @spec has a handle, the caller's use of it passes to the window, or is ended on failure.
 *
 * Context: Process context. Sleeps.
 * Return: 0, -EFAULT if the cookie cannot be stored, or an error from rds_window_bind().
 */
int rds_sock_open_window(struct rds_sock *rs, struct rds_window_spec *spec, u64 cookie_addr,
			 struct rds_binding *binding)
{
	u64 __user *out = u64_to_user_ptr(cookie_addr);
	u64 cookie;
	int err;

	spec->adapter = rs->transport->keys;
	spec->index = spec->adapter ? &rs->rn->keys : NULL;
	spec->cpu_fallback = rds_sock_has_spare_route(rs);
	spec->key.net = rs->rn->net;
	spec->key.addr = &rs->name.addr;
	spec->key.zone = rs->zone;
	err = rds_window_bind(&rs->windows, spec, &cookie);
	if (err) {
		if (spec->handle)
			rds_handle_unuse(spec->handle);
		return err;
	}
	if (out) {
		if (copy_from_user(&binding->overwritten, out, sizeof(*out)))
			goto undo_bind;
		if (put_user(cookie, out))
			goto undo_bind;
	}
	binding->cookie = cookie;
	binding->cookie_out = out;
	return 0;

undo_bind:
	rds_window_undo_bind(&rs->windows, cookie);
	return -EFAULT;
}

static int rds_window_check_fit(const struct rds_region *region,
				const struct rds_window_args *args)
{
	if (args->flags & RDS_ACCESS_ALL & ~region->access)
		return -EACCES;
	return rds_span_holds(&region->span, args->offset, args->length) ? 0 : -ERANGE;
}

static int rds_binding_open(struct rds_binding *binding, struct rds_sock *rs,
			    const struct rds_window_args *args)
{
	struct rds_window_spec spec = {
		.key.access = args->flags & RDS_ACCESS_ALL,
		.flags = args->flags,
	};
	int err;

	if (args->old_cookie) {
		/* A sync at revocation could undo what the new window has received by then. */
		if (!rds_window_sync_if_stale(&rs->windows, args->old_cookie))
			return -ENOENT;
	}
	spec.handle = rds_handle_use(&rs->handles, args->region);
	if (!spec.handle)
		return -ENOENT;
	spec.region = spec.handle->region;

	err = rds_zone_check_caller(rs->zone);
	if (err)
		goto unuse_handle;
	err = rds_window_check_fit(spec.region, args);
	if (err)
		goto unuse_handle;
	spec.key.span = rds_span_part(&spec.region->span, args->offset, args->length);
	return rds_sock_open_window(rs, &spec, args->cookie_addr, binding);

unuse_handle:
	rds_handle_unuse(spec.handle);
	return err;
}

/* A bind needs a right to grant, and a place for its cookie: the message, or the application's
 * memory. An unbind has a length of 0, needs a cookie to release, and cannot go in a message.
 */
static int rds_binding_check(struct rds_sock *rs, const struct rds_window_args *args,
			     bool in_message)
{
	bool valid;

	if (args->flags & ~RDS_WINDOW_FLAGS)
		return -EINVAL;
	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	if (args->length)
		valid = (args->flags & RDS_ACCESS_ALL) && (in_message || args->cookie_addr);
	else
		valid = args->old_cookie && !in_message;
	return valid ? 0 : -EINVAL;
}

static int rds_binding_alloc_report(struct rds_binding *binding, struct rds_sock *rs, u64 token)
{
	if (!rds_outbox_has_status_room(rs))
		return -EAGAIN;
	binding->report = rds_report_alloc(token, RDS_KIND_REVOKE);
	return binding->report ? 0 : -ENOMEM;
}

/**
 * rds_binding_begin() - do the part of RDS_WINDOW_BIND that can fail
 * @binding: a zeroed binding
 * @rs: the socket
 * @args: the application's request
 * @in_message: the request is a control message, and its message will carry the new cookie
 * @timeout: how long RDS_RDMA_FENCE may wait, in jiffies; reduced by the time waited
 *
 * Follow this with rds_binding_commit() or rds_binding_undo(). A failure needs the undo too.
 *
 * Context: Process context. Sleeps.
 * Return: 0, or one of the errors that rds-rdma(7) gives for RDS_WINDOW_BIND.
 */
int rds_binding_begin(struct rds_binding *binding, struct rds_sock *rs,
		      const struct rds_window_args *args, bool in_message, long *timeout)
{
	int err;

	binding->old_cookie = args->old_cookie;
	err = rds_binding_check(rs, args, in_message);
	if (err)
		return err;

	if (args->flags & RDS_RDMA_FENCE) {
		err = rds_outbox_fence(rs, timeout);
		if (err)
			return err;
	}
	if (args->flags & RDS_RDMA_NOTIFY_ME) {
		err = rds_binding_alloc_report(binding, rs, args->user_token);
		if (err)
			return err;
	}
	if (!args->length)
		return 0;
	return rds_binding_open(binding, rs, args);
}

/* Takes over @report, and queues it as the status that says that a key has been revoked. */
void rds_sock_report_revoked(struct rds_window_set *set, struct rds_report *report)
{
	struct rds_sock *rs = container_of(set, struct rds_sock, windows);

	report->status = RDS_RDMA_SUCCESS;
	rds_outbox_add_report(rs, &rs->outbox.statuses, report);
}

/* Releases the old key, and returns whether it was live. A live key takes over the binding's
 * report, if there is one, and is revoked in the background. In every other case the key has been
 * revoked on return, and the report stays with the binding.
 */
static bool rds_binding_release_old(struct rds_binding *binding, struct rds_sock *rs)
{
	u64 old = binding->old_cookie;

	if (binding->report) {
		if (rds_window_release_async(&rs->windows, old, binding->report)) {
			binding->report = NULL;
			return true;
		}
	}
	return rds_window_release(&rs->windows, old);
}

/* Releases the old key, and cannot fail. A message may have released a single-use key since
 * rds_binding_begin() found it live. The result is the same, so the report still says success.
 */
void rds_binding_commit(struct rds_binding *binding, struct rds_sock *rs)
{
	if (binding->old_cookie)
		rds_binding_release_old(binding, rs);
	if (binding->report)
		rds_sock_report_revoked(&rs->windows, binding->report);
}

/* Withdraws the new key, and restores what its cookie overwrote. An application may use one
 * variable for the old cookie and the new, and must not lose the one that is still live.
 */
void rds_binding_undo(struct rds_binding *binding, struct rds_sock *rs)
{
	kfree(binding->report);
	if (!binding->cookie)
		return;
	rds_window_undo_bind(&rs->windows, binding->cookie);
	if (binding->cookie_out)
		put_user(binding->overwritten, binding->cookie_out);
}

/* The commit of an unbind. Unlike a rebind's, it fails if the key was not live. */
static int rds_binding_unbind(struct rds_binding *binding, struct rds_sock *rs)
{
	bool was_live = rds_binding_release_old(binding, rs);

	kfree(binding->report);
	return was_live ? 0 : -ENOENT;
}

/* RDS_WINDOW_BIND as a socket option. A fence waits for as long as a send would. */
int rds_sock_bind_window(struct rds_sock *rs, const struct rds_window_args *args)
{
	struct file *file = rs->sk.sk_socket->file;
	long timeout = sock_sndtimeo(&rs->sk, file && (file->f_flags & O_NONBLOCK));
	struct rds_binding binding = {};
	int err;

	err = rds_binding_begin(&binding, rs, args, false, &timeout);
	if (err) {
		rds_binding_undo(&binding, rs);
		return err;
	}
	if (!args->length)
		return rds_binding_unbind(&binding, rs);
	rds_binding_commit(&binding, rs);
	return 0;
}

/* RDS_SYNC: hands ranges of live windows to the CPU or to the adapter. Where DMA is not coherent,
 * or goes through bounce buffers, each of the two has its own view of a window.
 */
int rds_sock_sync(struct rds_sock *rs, const struct rds_sync_args *args)
{
	struct rds_sync_range *ranges;
	int err;

	if (args->flags != RDS_SYNC_FOR_CPU && args->flags != RDS_SYNC_FOR_DEVICE)
		return -EINVAL;
	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	if (args->nr_ranges > RDS_SYNC_MAX_RANGES)
		return -EMSGSIZE;
	ranges = vmemdup_user(u64_to_user_ptr(args->ranges_addr),
			      args->nr_ranges * sizeof(*ranges));
	if (IS_ERR(ranges))
		return PTR_ERR(ranges);

	err = rds_windows_sync(&rs->windows, ranges, args->nr_ranges,
			       args->flags == RDS_SYNC_FOR_CPU ? RDS_FOR_CPU : RDS_FOR_DEVICE);
	kvfree(ranges);
	return err;
}
