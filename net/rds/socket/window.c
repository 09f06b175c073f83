// SPDX-License-Identifier: GPL-2.0
/* A socket's windows: RDS_WINDOW_BIND in both its forms, and RDS_SYNC. The order of the
 * checks is part of the interface.
 */
#include <linux/uaccess.h>

#include "socket/memory.h"

#define RDS_WINDOW_FLAGS	(RDS_ACCESS_ALL | RDS_RDMA_USE_ONCE | RDS_RDMA_INVALIDATE | \
				 RDS_RDMA_FENCE | RDS_RDMA_NOTIFY_ME)

/* Fills in the socket's part of @spec, and binds it. The use of its handle is the window's
 * afterwards, or has ended. Notes the new key in @binding, but only on success.
 */
int rds_sock_open_window(struct rds_sock *rs, struct rds_window_spec *spec, u64 cookie_addr,
			 struct rds_binding *binding)
{
	u64 __user *out = u64_to_user_ptr(cookie_addr);
	u64 made;
	int err;

	spec->adapter = rs->transport->keys;
	spec->index = spec->adapter ? &rs->rn->keys : NULL;
	spec->survives_adapter = rds_sock_has_spare_route(rs);
	spec->key.net = rs->rn->net;
	spec->key.addr = &rs->name.addr;
	spec->key.zone = rs->zone;
	err = rds_window_bind(&rs->windows, spec, &made);
	if (err) {
		if (spec->handle)
			rds_handle_unuse(spec->handle);
		return err;
	}
	if (out && (copy_from_user(&binding->overwritten, out, sizeof(*out)) ||
		    put_user(made, out))) {
		rds_window_withdraw(&rs->windows, made);
		return -EFAULT;
	}
	binding->cookie = made;
	binding->cookie_out = out;
	return 0;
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

	if (args->old_cookie && !rds_window_settle(&rs->windows, args->old_cookie))
		return -ENOENT;
	spec.handle = rds_handle_use(&rs->handles, args->region);
	if (!spec.handle)
		return -ENOENT;
	spec.region = spec.handle->region;

	err = rds_zone_check_caller(rs->zone) ?: rds_window_check_fit(spec.region, args);
	if (err) {
		rds_handle_unuse(spec.handle);
		return err;
	}
	spec.key.span = rds_span_part(&spec.region->span, args->offset, args->length);
	return rds_sock_open_window(rs, &spec, args->cookie_addr, binding);
}

static int rds_binding_check(struct rds_sock *rs, const struct rds_window_args *args,
			     bool in_message)
{
	bool whole;

	if (args->flags & ~RDS_WINDOW_FLAGS)
		return -EINVAL;
	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	if (args->length)
		whole = (args->flags & RDS_ACCESS_ALL) && (in_message || args->cookie_addr);
	else
		whole = args->old_cookie && !in_message;
	return whole ? 0 : -EINVAL;
}

static int rds_binding_ask_report(struct rds_binding *binding, struct rds_sock *rs, u64 token)
{
	if (!rds_outbox_takes_status(rs))
		return -EAGAIN;
	binding->report = rds_report_alloc(token, RDS_KIND_REVOKE);
	return binding->report ? 0 : -ENOMEM;
}

/* Whether or not this fails, follow with a commit or an undo. */
int rds_binding_begin(struct rds_binding *binding, struct rds_sock *rs,
		      const struct rds_window_args *args, bool in_message, long *timeout)
{
	int err = rds_binding_check(rs, args, in_message);

	binding->old_cookie = args->old_cookie;
	if (!err && (args->flags & RDS_RDMA_FENCE))
		err = rds_outbox_fence(rs, timeout);
	if (!err && (args->flags & RDS_RDMA_NOTIFY_ME))
		err = rds_binding_ask_report(binding, rs, args->user_token);
	if (!err && args->length)
		err = rds_binding_open(binding, rs, args);
	return err;
}

void rds_sock_tell_revoked(struct rds_window_set *set, struct rds_report *report)
{
	struct rds_sock *rs = container_of(set, struct rds_sock, windows);

	report->status = RDS_RDMA_SUCCESS;
	rds_outbox_tell(rs, &rs->outbox.statuses, report);
}

/* Returns whether the old key was live. If not, it is dead now, and no report has gone. */
static bool rds_binding_release_old(struct rds_binding *binding, struct rds_sock *rs)
{
	u64 old = binding->old_cookie;

	if (binding->report && rds_window_release_and_tell(&rs->windows, old, binding->report)) {
		binding->report = NULL;
		return true;
	}
	return rds_window_release(&rs->windows, old);
}

/* A message may have used the old key up since the check, which comes to the same. */
void rds_binding_commit(struct rds_binding *binding, struct rds_sock *rs)
{
	if (binding->old_cookie)
		rds_binding_release_old(binding, rs);
	if (binding->report)
		rds_sock_tell_revoked(&rs->windows, binding->report);
}

/* An application may keep one variable for both cookies, and must not lose the live one. */
void rds_binding_undo(struct rds_binding *binding, struct rds_sock *rs)
{
	kfree(binding->report);
	if (!binding->cookie)
		return;
	rds_window_withdraw(&rs->windows, binding->cookie);
	if (binding->cookie_out)
		put_user(binding->overwritten, binding->cookie_out);
}

/* Unlike a rebind, it says so if the key was not live. */
static int rds_binding_unbind(struct rds_binding *binding, struct rds_sock *rs)
{
	bool was_live = rds_binding_release_old(binding, rs);

	kfree(binding->report);
	return was_live ? 0 : -ENOENT;
}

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
