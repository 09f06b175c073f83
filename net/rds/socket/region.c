// SPDX-License-Identifier: GPL-2.0
/* A socket's regions: RDS_REGION_ADD, RDS_REGION_FREE and RDS_REGION_SHARE.
 *
 * The order of the checks decides which error a call gets, and is part of the interface.
 */
#include <linux/file.h>

#include "settings.h"
#include "socket/memory.h"

/* Checks that the caller may register memory on @rs. A region belongs to one zone, so this also
 * fixes the socket's lane.
 */
int rds_sock_begin_registration(struct rds_sock *rs)
{
	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	rds_lane_fix(rs);
	return rds_zone_check_caller(rs->zone);
}

/* Pins and charges a range, and returns the region, held, or an ERR_PTR().
 *
 * Keys that have been released still hold their pages during their grace time, and must not make a
 * registration fail. So at the zone's budget (-EDQUOT), or at the user's limit for classic
 * registrations (-ENOMEM), this revokes such keys and tries again until none is left.
 */
struct rds_region *rds_sock_make_region(struct rds_sock *rs, const struct rds_region_spec *spec)
{
	struct rds_region *region = rds_region_create(rs->pins, rs->zone, spec);
	bool more = true;

	while (more && (region == ERR_PTR(-EDQUOT) ||
			(region == ERR_PTR(-ENOMEM) && spec->classic))) {
		more = rds_allowance_reclaim(rs->user);
		region = rds_region_create(rs->pins, rs->zone, spec);
	}
	return region;
}

static int rds_region_check_add(struct rds_sock *rs, const struct rds_region_add_args *args,
				const struct rds_iovec *range)
{
	int err;

	if (!args->flags || (args->flags & ~RDS_ACCESS_ALL))
		return -EINVAL;
	err = rds_sock_begin_registration(rs);
	if (err)
		return err;
	if (!args->addr || !args->handle_addr || !rds_range_is_sane(range))
		return -EINVAL;
	if (args->length > (u64)READ_ONCE(rds_settings.max_region_mib) * SZ_1M)
		return -EMSGSIZE;
	return 0;
}

int rds_sock_add_region(struct rds_sock *rs, const struct rds_region_add_args *args)
{
	struct rds_region_spec spec = { { args->addr, args->length }, args->flags };
	struct rds_region *region;
	int err;

	err = rds_region_check_add(rs, args, &spec.range);
	if (err)
		return err;
	region = rds_sock_make_region(rs, &spec);
	if (IS_ERR(region))
		return PTR_ERR(region);

	err = rds_handle_add(&rs->handles, region, u64_to_user_ptr(args->handle_addr));
	rds_region_put(region);
	if (err)
		rds_pin_cache_flush(rs->pins);
	return err;
}

/* Fails with -EBUSY while a live window uses the handle. The socket's released keys to the region
 * are revoked before this returns, even if they are in their grace time.
 */
int rds_sock_free_region(struct rds_sock *rs, const struct rds_region_free_args *args)
{
	struct rds_region *region;

	if (args->flags)
		return -EINVAL;
	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	region = rds_handle_remove(&rs->handles, args->handle);
	if (IS_ERR(region))
		return PTR_ERR(region);

	rds_windows_flush_region(&rs->windows, region);
	rds_region_put(region);
	return 0;
}

/* Gives @rs a handle of its own on one of the regions of @from. */
static int rds_sock_take_region(struct rds_sock *rs, struct rds_sock *from,
				const struct rds_region_share_args *args)
{
	struct rds_region *region = rds_handle_get_region(&from->handles, args->handle);
	int err = -EXDEV;

	if (!region)
		return -ENOENT;
	if (region->zone == rs->zone)
		err = rds_handle_add(&rs->handles, region, u64_to_user_ptr(args->handle_addr));
	rds_region_put(region);
	return err;
}

/* The other socket's descriptor is permission enough, because whoever has it could bind windows
 * on that socket anyway.
 */
int rds_sock_share_region(struct rds_sock *rs, const struct rds_region_share_args *args)
{
	struct socket *other;
	int err;

	if (args->flags || args->reserved)
		return -EINVAL;
	err = rds_sock_begin_registration(rs);
	if (err)
		return err;
	if (!args->handle_addr)
		return -EINVAL;
	other = sockfd_lookup(args->fd, &err);
	if (!other)
		return -EBADF;

	err = -EBADF;
	if (other->sk && other->sk->sk_prot == rs->sk.sk_prot)
		err = rds_sock_take_region(rs, rds_sk(other->sk), args);
	sockfd_put(other);
	return err;
}
