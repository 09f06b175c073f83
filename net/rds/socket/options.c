// SPDX-License-Identifier: GPL-2.0
/* Socket options and ioctls. */
#include <linux/rds_ext.h>
#include <linux/uaccess.h>
#include <asm/ioctls.h>

#include "channel/link.h"
#include "socket/memory.h"

static int rds_option_exact(void *to, size_t size, sockptr_t value, unsigned int len)
{
	if (len != size)
		return -EINVAL;
	return copy_from_sockptr(to, value, size) ? -EFAULT : 0;
}

static int rds_option_int(int *to, sockptr_t value, unsigned int len)
{
	return rds_option_exact(to, sizeof(*to), value, min_t(size_t, len, sizeof(*to)));
}

static int rds_set_cancel(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	union rds_sockaddr name;
	struct rds_endpoint to;

	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	if (!len) {
		rds_outbox_cancel(rs, NULL);
		rds_zerocopy_wait(rs);
		return 0;
	}
	if (len < sizeof(name.v4))
		return -EINVAL;
	len = len < sizeof(name.v6) ? sizeof(name.v4) : sizeof(name.v6);
	if (copy_from_sockptr(&name, value, len))
		return -EFAULT;

	/* Old programs leave the family out. Then the length decides. */
	if (name.any.sa_family != AF_INET)
		name.any.sa_family = len == sizeof(name.v4) ? AF_INET : AF_INET6;
	rds_name_parse(&name, len, &to);
	rds_outbox_cancel(rs, &to);
	rds_zerocopy_wait(rs);
	return 0;
}

/* For the options of a bound socket that take a unicast socket address. */
static int rds_option_name(struct rds_sock *rs, sockptr_t value, unsigned int len,
			   struct rds_endpoint *endpoint)
{
	union rds_sockaddr name;

	len = min_t(size_t, len, sizeof(name));
	if (copy_from_sockptr(&name, value, len))
		return -EFAULT;
	if (rds_name_parse_unicast(&name, len, endpoint))
		return -EINVAL;
	return rds_sock_is_bound(rs) ? 0 : -ENOTCONN;
}

static int rds_set_cancel_host(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_endpoint host;
	int err = rds_option_name(rs, value, len, &host);

	if (err)
		return err;
	rds_outbox_cancel_host(rs, &host.addr);
	rds_zerocopy_wait(rs);
	return 0;
}

static int rds_set_port_watch(struct rds_sock *rs, int option, sockptr_t value, unsigned int len)
{
	struct rds_endpoint name;
	int err = rds_option_name(rs, value, len, &name);

	if (err)
		return err;
	if (name.port <= RDS_PORT_PROBE)
		return -EINVAL;
	if (option == RDS_PORT_UNWATCH)
		return rds_port_monitor_remove(rs, &name);
	return rds_port_monitor_add(rs, &name);
}

static int rds_set_peer_down_ms(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	int ms, err = rds_option_exact(&ms, sizeof(ms), value, len);

	if (err)
		return err;
	if (ms && (ms < RDS_MIN_PEER_DOWN_MS || ms > RDS_MAX_PEER_DOWN_MS))
		return -EINVAL;
	rds_monitor_set_down_ms(rs, ms);
	return 0;
}

static int rds_set_cancel_token(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_cancel_token_args args;
	int err = rds_option_exact(&args, sizeof(args), value, len);

	if (err)
		return err;
	if (!args.user_token || args.flags)
		return -EINVAL;
	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	err = rds_outbox_cancel_token(rs, args.user_token);
	rds_zerocopy_wait(rs);
	return err;
}

/* A key is good from any peer. The destination matters only if registering needs a link. */
static int rds_get_mr_for_dest(struct rds_sock *rs, const struct rds_get_mr_for_dest_args *args)
{
	struct rds_get_mr_args plain = { args->vec, args->cookie_addr, args->flags };
	struct rds_binding binding;
	struct rds_endpoint to;
	int err;

	err = rds_cookie_get(rs, &plain, &binding);
	if (err == -EAGAIN &&
	    !rds_name_parse_unicast(&args->dest_addr, sizeof(args->dest_addr), &to))
		rds_sock_request_link(rs, &to);
	return err;
}

union rds_memory_args {
	struct rds_get_mr_args get;
	struct rds_get_mr_for_dest_args get_for_dest;
	struct rds_free_mr_args free;
	struct rds_region_add_args add_region;
	struct rds_region_free_args free_region;
	struct rds_region_share_args share_region;
	struct rds_window_args window;
	struct rds_sync_args sync;
};

static int rds_set_memory(struct rds_sock *rs, int option, sockptr_t value, unsigned int len)
{
	union rds_memory_args args;
	struct rds_binding binding;

	switch (option) {
	case RDS_GET_MR:
		return rds_option_exact(&args, sizeof(args.get), value, len) ?:
		       rds_cookie_get(rs, &args.get, &binding);
	case RDS_GET_MR_FOR_DEST:
		return rds_option_exact(&args, sizeof(args.get_for_dest), value, len) ?:
		       rds_get_mr_for_dest(rs, &args.get_for_dest);
	case RDS_FREE_MR:
		return rds_option_exact(&args, sizeof(args.free), value, len) ?:
		       rds_cookie_free(rs, &args.free);
	case RDS_REGION_ADD:
		return rds_option_exact(&args, sizeof(args.add_region), value, len) ?:
		       rds_sock_add_region(rs, &args.add_region);
	case RDS_REGION_FREE:
		return rds_option_exact(&args, sizeof(args.free_region), value, len) ?:
		       rds_sock_free_region(rs, &args.free_region);
	case RDS_REGION_SHARE:
		return rds_option_exact(&args, sizeof(args.share_region), value, len) ?:
		       rds_sock_share_region(rs, &args.share_region);
	case RDS_WINDOW_BIND:
		return rds_option_exact(&args, sizeof(args.window), value, len) ?:
		       rds_sock_bind_window(rs, &args.window);
	case RDS_SYNC:
		return rds_option_exact(&args, sizeof(args.sync), value, len) ?:
		       rds_sock_sync(rs, &args.sync);
	default:
		return -ENOPROTOOPT;
	}
}

static int rds_set_recverr(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	int on, err = rds_option_int(&on, value, len);

	if (!err)
		WRITE_ONCE(rs->recverr, !!on);
	return err;
}

static int rds_set_segment(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	int size, err = rds_option_exact(&size, sizeof(size), value, len);

	if (err)
		return err;
	if (size < 0 || size > RDS_MAX_PAYLOAD)
		return -EINVAL;
	WRITE_ONCE(rs->segment_size, size);
	return 0;
}

static int rds_set_gro(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	int on, err = rds_option_exact(&on, sizeof(on), value, len);

	if (!err)
		WRITE_ONCE(rs->gro, !!on);
	return err;
}

/* Programs pass either an int or the 64-bit mask that the manual spoke of. */
static int rds_set_monitor(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	size_t size = len == sizeof(u64) ? sizeof(u64) : sizeof(int);
	u64 on = 0;
	int err;

	err = rds_option_exact(&on, size, value, min_t(size_t, len, size));
	if (!err)
		rds_congestion_monitor(rs, on);
	return err;
}

static int rds_set_peer_monitor(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	int on, err = rds_option_exact(&on, sizeof(on), value, len);

	if (err)
		return err;
	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	rds_monitor_set(rs, on);
	return 0;
}

static int rds_set_timestamp(struct rds_sock *rs, int option, sockptr_t value,
			     unsigned int len)
{
	int on;

	if (rds_option_exact(&on, sizeof(on), value, len))
		return -EFAULT;
	lock_sock(&rs->sk);
	sock_valbool_flag(&rs->sk, SOCK_TSTAMP_NEW, option == SO_TIMESTAMP_NEW);
	sock_valbool_flag(&rs->sk, SOCK_RCVTSTAMP, on);
	release_sock(&rs->sk);
	return 0;
}

/* The setting is kept in one word, so that a reader needs no lock. */
static int rds_set_trace(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_rx_trace_so asked, used = {};
	u32 setting;

	static_assert(sizeof(used) == sizeof(setting));
	if (rds_option_exact(&asked, sizeof(asked), value, len) ||
	    asked.rx_traces > RDS_MSG_RX_DGRAM_TRACE_MAX)
		return -EFAULT;

	for (; used.rx_traces < asked.rx_traces; used.rx_traces++) {
		u8 position = asked.rx_trace_pos[used.rx_traces];

		if (position >= RDS_MSG_RX_DGRAM_TRACE_MAX) {
			WRITE_ONCE(rs->trace, 0);
			return -EFAULT;
		}
		used.rx_trace_pos[used.rx_traces] = position;
	}
	memcpy(&setting, &used, sizeof(setting));
	WRITE_ONCE(rs->trace, setting);
	return 0;
}

static int rds_preset_transport(struct rds_sock *rs, sockptr_t value,
				unsigned int len)
{
	int type, err;

	if (rs->transport)
		return -EOPNOTSUPP;
	err = rds_option_exact(&type, sizeof(type), value, len);
	if (err)
		return err;
	if (type < 0 || type >= RDS_TRANS_COUNT)
		return -EINVAL;

	rs->transport = rds_transport_load(type);
	rs->chose_transport = rs->transport;
	return rs->transport ? 0 : -ENOPROTOOPT;
}

static int rds_set_transport(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	int err;

	lock_sock(&rs->sk);
	err = rds_preset_transport(rs, value, len);
	release_sock(&rs->sk);
	return err;
}

static int rds_reset_links(struct rds_sock *rs, const struct rds6_reset *reset)
{
	struct rds_peer_filter filter = {
		.local = &reset->src,
		.remote = &reset->dst,
		.tos = &reset->tos,
	};

	if (!ns_capable(rs->rn->net->user_ns, CAP_NET_ADMIN))
		return -EPERM;
	rds_peers_reset(rs->rn->net, &filter, RDS_CAUSE_ADMIN);
	return 0;
}

static int rds_set_reset_v4(struct rds_sock *rs, sockptr_t value)
{
	struct rds6_reset reset;
	struct rds_reset v4;

	if (copy_from_sockptr(&v4, value, sizeof(v4)))
		return -EFAULT;
	reset.tos = v4.tos;
	ipv6_addr_set_v4mapped(v4.src, &reset.src);
	ipv6_addr_set_v4mapped(v4.dst, &reset.dst);
	return rds_reset_links(rs, &reset);
}

static int rds_set_reset_v6(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds6_reset reset;

	return rds_option_exact(&reset, sizeof(reset), value, len) ?:
	       rds_reset_links(rs, &reset);
}

int rds_setsockopt(struct socket *sock, int level, int option, sockptr_t value,
		   unsigned int len)
{
	struct rds_sock *rs = rds_sk(sock->sk);

	if (level == SOL_SOCKET)
		return rds_set_generic_option(sock, option, value, len);
	if (level != SOL_RDS)
		return -ENOPROTOOPT;
	if (option == RDS_CONN_RESET && len == sizeof(struct rds_reset))
		return rds_set_reset_v4(rs, value);

	switch (option) {
	case RDS_CANCEL_SENT_TO:
		return rds_set_cancel(rs, value, len);
	case RDS_CANCEL_TOKEN:
		return rds_set_cancel_token(rs, value, len);
	case RDS_CANCEL_HOST:
		return rds_set_cancel_host(rs, value, len);
	case RDS_PORT_WATCH:
	case RDS_PORT_UNWATCH:
		return rds_set_port_watch(rs, option, value, len);
	case RDS_PEER_DOWN_MS:
		return rds_set_peer_down_ms(rs, value, len);
	case RDS_PEER_MONITOR:
		return rds_set_peer_monitor(rs, value, len);
	case RDS_SEGMENT:
		return rds_set_segment(rs, value, len);
	case RDS_GRO:
		return rds_set_gro(rs, value, len);
	case RDS_RECVERR:
		return rds_set_recverr(rs, value, len);
	case RDS_CONG_MONITOR:
		return rds_set_monitor(rs, value, len);
	case SO_RDS_TRANSPORT:
	case SO_RDS_TRANSPORT_UEK:
		return rds_set_transport(rs, value, len);
	case SO_RDS_MSG_RXPATH_LATENCY:
		return rds_set_trace(rs, value, len);
	case RDS6_CONN_RESET:
		return rds_set_reset_v6(rs, value, len);
	case SO_TIMESTAMP_OLD:
	case SO_TIMESTAMP_NEW:
		return rds_set_timestamp(rs, option, value, len);
	default:
		return rds_set_memory(rs, option, value, len);
	}
}

static int rds_sock_transport_type(struct rds_sock *rs)
{
	int type;

	lock_sock(&rs->sk);
	type = rs->transport ? rs->transport->type : RDS_TRANS_NONE;
	release_sock(&rs->sk);
	return type;
}

static int rds_get_int(int result, char __user *value, int room, int __user *len)
{
	if (room < (int)sizeof(result))
		return -EINVAL;
	if (copy_to_user(value, &result, sizeof(result)))
		return -EFAULT;
	return put_user(sizeof(result), len);
}

int rds_getsockopt(struct socket *sock, int level, int option,
		   char __user *value, int __user *len)
{
	struct rds_sock *rs = rds_sk(sock->sk);
	int room;

	if (level != SOL_RDS)
		return -ENOPROTOOPT;
	if (get_user(room, len))
		return -EFAULT;

	switch (option) {
	case RDS_RECVERR:
		return rds_get_int(READ_ONCE(rs->recverr), value, room, len);
	case RDS_CONG_MONITOR:
		return rds_get_int(READ_ONCE(rs->refusals.monitor), value, room, len);
	case SO_RDS_TRANSPORT:
	case SO_RDS_TRANSPORT_UEK:
		return rds_get_int(rds_sock_transport_type(rs), value, room, len);
	case RDS_PEER_MONITOR:
		return rds_get_int(READ_ONCE(rs->monitor.on), value, room, len);
	case RDS_PEER_DOWN_MS:
		return rds_get_int(READ_ONCE(rs->monitor.down_ms), value, room, len);
	case RDS_SEGMENT:
		return rds_get_int(READ_ONCE(rs->segment_size), value, room, len);
	case RDS_GRO:
		return rds_get_int(READ_ONCE(rs->gro), value, room, len);
	case RDS_LIMITS:
		return rds_limits_get(rs, value, room, len);
	case RDS_INFO_FIRST ... RDS_INFO_LAST:
		return rds_info_get(rs->rn, option, value, room, len);
	default:
		return -ENOPROTOOPT;
	}
}

int rds_ioctl(struct socket *sock, unsigned int command, unsigned long arg)
{
	struct rds_sock *rs = rds_sk(sock->sk);
	u8 __user *user_tos = (u8 __user *)arg;
	u8 tos;

	switch (command) {
	case SIOCRDSSETTOS:
		return get_user(tos, user_tos) ? -EFAULT : rds_lane_choose(rs, tos);
	case SIOCRDSGETTOS:
		return put_user(READ_ONCE(rs->tos), user_tos);
	case SIOCINQ:
		return put_user(rds_inbox_next_length(rs), (int __user *)arg);
	case SIOCOUTQ:
		return put_user(rds_outbox_unacked(rs), (int __user *)arg);
	default:
		return -ENOIOCTLCMD;
	}
}
