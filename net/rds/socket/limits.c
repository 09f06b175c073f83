// SPDX-License-Identifier: GPL-2.0
/* The RDS_LIMITS option: the features of these modules, and a socket's limits on sizes. */
#include <linux/uaccess.h>

#include "settings.h"
#include "socket/sock.h"

#define RDS_FEATURES	(RDS_HAS_WINDOWS | RDS_HAS_SEND_REPORT | RDS_HAS_CANCEL_TOKEN | \
			 RDS_HAS_PEER_MONITOR | RDS_HAS_SEGMENTS | RDS_HAS_PORT_WATCH | \
			 RDS_HAS_DEADLINES | RDS_HAS_KINDS)

static int rds_limits_fill(struct rds_sock *rs, struct rds_limits *limits)
{
	const struct rds_key_ops *keys = rs->transport->keys;
	u64 region = (u64)READ_ONCE(rds_settings.max_region_mib) * SZ_1M;
	s64 window = region;

	if (keys)
		window = keys->max_len(rs->rn->net, &rs->name.addr);
	if (window < 0)
		return window;

	/* With no adapter under the address, the CPU serves windows for peers on other routes. */
	if (!window && rds_sock_has_spare_route(rs))
		window = region;
	*limits = (struct rds_limits) {
		.features = RDS_FEATURES,
		.max_message = min_t(size_t, rds_sock_send_limit(rs), RDS_MAX_PAYLOAD),
		.max_transfer = RDS_MAX_PAYLOAD,
		.max_region = region,
		.max_window = min_t(u64, window, region),
	};
	return 0;
}

/* Copies out as much of struct rds_limits as fits in @room, so that the struct can grow. */
int rds_limits_get(struct rds_sock *rs, char __user *value, int room, int __user *len)
{
	struct rds_limits limits;
	int err;

	if (room < (int)sizeof(limits.features))
		return -EINVAL;
	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	err = rds_limits_fill(rs, &limits);
	if (err)
		return err;

	room = min_t(int, room, sizeof(limits));
	if (copy_to_user(value, &limits, room))
		return -EFAULT;
	return put_user(room, len);
}
