// SPDX-License-Identifier: GPL-2.0
/* setsockopt(), getsockopt() and ioctl(). This file copies in and checks the arguments, and mostly
 * leaves the work to others. The options of level SOL_SOCKET are in socket/generic.c.
 */
#include <linux/rds_ext.h>
#include <linux/uaccess.h>
#include <asm/ioctls.h>

#include "netns.h"
#include "registry.h"
#include "socket/memory.h"

/* Copies in an option's value, which must be exactly @size bytes long. */
static int rds_option_exact(void *to, size_t size, sockptr_t value, unsigned int len)
{
	if (len != size)
		return -EINVAL;
	if (copy_from_sockptr(to, value, size))
		return -EFAULT;
	return 0;
}

/* Handles RDS_CANCEL_SENT_TO. As on stock, port 0 selects the pings and is not a wildcard. A
 * program that cancels its pings must not lose its other messages, which is why RDS_CANCEL_HOST is
 * a separate option.
 */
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

	/* Old programs do not set the family, so the length decides unless it is AF_INET. */
	if (name.any.sa_family != AF_INET)
		name.any.sa_family = len == sizeof(name.v4) ? AF_INET : AF_INET6;
	rds_name_parse(&name, len, &to);
	rds_outbox_cancel(rs, &to);
	rds_zerocopy_wait(rs);
	return 0;
}

/* Copies in a unicast socket address, for an option that needs a bound socket. */
static int rds_option_name(struct rds_sock *rs, sockptr_t value, unsigned int len,
			   struct rds_endpoint *endpoint)
{
	union rds_sockaddr name;

	len = min_t(size_t, len, sizeof(name));
	if (copy_from_sockptr(&name, value, len))
		return -EFAULT;
	if (rds_name_parse_unicast(&name, len, endpoint))
		return -EINVAL;
	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	return 0;
}

static int rds_set_cancel_host(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_endpoint host;
	int err;

	err = rds_option_name(rs, value, len, &host);
	if (err)
		return err;
	rds_outbox_cancel_host(rs, &host.addr);
	rds_zerocopy_wait(rs);
	return 0;
}

static int rds_set_port_watch(struct rds_sock *rs, int option, sockptr_t value, unsigned int len)
{
	struct rds_endpoint name;
	int err;

	err = rds_option_name(rs, value, len, &name);
	if (err)
		return err;
	if (name.port <= RDS_PORT_CTL_PING)
		return -EINVAL;
	if (option == RDS_PORT_UNWATCH)
		return rds_port_monitor_remove(rs, &name);
	return rds_port_monitor_add(rs, &name);
}

static int rds_set_peer_down_ms(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	int ms, err;

	err = rds_option_exact(&ms, sizeof(ms), value, len);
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
	int err;

	err = rds_option_exact(&args, sizeof(args), value, len);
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

/* Handles RDS_GET_MR_FOR_DEST. A key works for any peer, so the destination matters only if the
 * adapter needs a link in order to register keys.
 */
static int rds_get_mr_for_dest(struct rds_sock *rs, const struct rds_get_mr_for_dest_args *args)
{
	struct rds_get_mr_args plain = { args->vec, args->cookie_addr, args->flags };
	struct rds_binding binding = {};
	struct rds_endpoint to;
	int err;

	err = rds_cookie_get(rs, &plain, &binding);
	if (err != -EAGAIN)
		return err;

	if (!rds_name_parse_unicast(&args->dest_addr, sizeof(args->dest_addr), &to))
		rds_sock_request_link(rs, &to);
	return -EAGAIN;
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

/* Returns the size of a memory option's argument, or 0 if @option is not a memory option. */
static size_t rds_memory_args_size(int option)
{
	switch (option) {
	case RDS_GET_MR:
		return sizeof_field(union rds_memory_args, get);
	case RDS_GET_MR_FOR_DEST:
		return sizeof_field(union rds_memory_args, get_for_dest);
	case RDS_FREE_MR:
		return sizeof_field(union rds_memory_args, free);
	case RDS_REGION_ADD:
		return sizeof_field(union rds_memory_args, add_region);
	case RDS_REGION_FREE:
		return sizeof_field(union rds_memory_args, free_region);
	case RDS_REGION_SHARE:
		return sizeof_field(union rds_memory_args, share_region);
	case RDS_WINDOW_BIND:
		return sizeof_field(union rds_memory_args, window);
	case RDS_SYNC:
		return sizeof_field(union rds_memory_args, sync);
	default:
		return 0;
	}
}

static int rds_set_memory(struct rds_sock *rs, int option, sockptr_t value, unsigned int len)
{
	size_t size = rds_memory_args_size(option);
	union rds_memory_args args;
	struct rds_binding binding = {};
	int err;

	if (!size)
		return -ENOPROTOOPT;
	err = rds_option_exact(&args, size, value, len);
	if (err)
		return err;

	switch (option) {
	case RDS_GET_MR:
		return rds_cookie_get(rs, &args.get, &binding);
	case RDS_GET_MR_FOR_DEST:
		return rds_get_mr_for_dest(rs, &args.get_for_dest);
	case RDS_FREE_MR:
		return rds_cookie_free(rs, &args.free);
	case RDS_REGION_ADD:
		return rds_sock_add_region(rs, &args.add_region);
	case RDS_REGION_FREE:
		return rds_sock_free_region(rs, &args.free_region);
	case RDS_REGION_SHARE:
		return rds_sock_share_region(rs, &args.share_region);
	case RDS_WINDOW_BIND:
		return rds_sock_bind_window(rs, &args.window);
	case RDS_SYNC:
		return rds_sock_sync(rs, &args.sync);
	default:
		return -ENOPROTOOPT;
	}
}

static int rds_set_recverr(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	int on, err;

	/* The value may be longer than an int, and the excess is ignored. */
	err = rds_option_exact(&on, sizeof(on), value, min_t(size_t, len, sizeof(on)));
	if (err)
		return err;
	WRITE_ONCE(rs->recverr, !!on);
	return 0;
}

static int rds_set_segment(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	int size, err;

	err = rds_option_exact(&size, sizeof(size), value, len);
	if (err)
		return err;
	if (size < 0 || size > RDS_MAX_PAYLOAD)
		return -EINVAL;
	WRITE_ONCE(rs->segment_size, size);
	return 0;
}

static int rds_set_gro(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	int on, err;

	err = rds_option_exact(&on, sizeof(on), value, len);
	if (err)
		return err;
	WRITE_ONCE(rs->gro, !!on);
	return 0;
}

/* Handles RDS_CONG_MONITOR. Programs pass either an int or the 64-bit mask that stock's manual
 * describes. In both forms, any value but 0 turns the monitor on for all ports.
 */
static int rds_set_cong_monitor(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	size_t size = len == sizeof(u64) ? sizeof(u64) : sizeof(int);
	u64 on = 0;
	int err;

	err = rds_option_exact(&on, size, value, min_t(size_t, len, size));
	if (err)
		return err;
	rds_congestion_monitor(rs, on);
	return 0;
}

static int rds_set_peer_monitor(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	int on, err;

	err = rds_option_exact(&on, sizeof(on), value, len);
	if (err)
		return err;
	if (!rds_sock_is_bound(rs))
		return -ENOTCONN;
	rds_monitor_set(rs, on);
	return 0;
}

/* Handles SO_TIMESTAMP at level SOL_RDS. Even a wrong length gives -EFAULT. */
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

/* Handles SO_RDS_MSG_RXPATH_LATENCY. The setting is stored in one word, so that the receive path
 * can read it without a lock.
 */
static int rds_set_trace(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	struct rds_rx_trace_so asked, used = {};
	u32 setting;

	static_assert(sizeof(used) == sizeof(setting));
	if (rds_option_exact(&asked, sizeof(asked), value, len))
		return -EFAULT;
	if (asked.rx_traces > RDS_MSG_RX_DGRAM_TRACE_MAX)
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

static int rds_set_transport_locked(struct rds_sock *rs, sockptr_t value, unsigned int len)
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
	if (!rs->transport)
		return -ENOPROTOOPT;
	return 0;
}

static int rds_set_transport(struct rds_sock *rs, sockptr_t value, unsigned int len)
{
	int err;

	lock_sock(&rs->sk);
	err = rds_set_transport_locked(rs, value, len);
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
	int err;

	err = rds_option_exact(&reset, sizeof(reset), value, len);
	if (err)
		return err;
	return rds_reset_links(rs, &reset);
}

int rds_setsockopt(struct socket *sock, int level, int option, sockptr_t value,
		   unsigned int len)
{
	struct rds_sock *rs = rds_sk(sock->sk);

	if (level == SOL_SOCKET)
		return rds_set_generic_option(sock, option, value, len);
	if (level != SOL_RDS)
		return -ENOPROTOOPT;

	/* RDS_CONN_RESET has the same value as SO_RDS_TRANSPORT, and differs only in its length. */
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
		return rds_set_cong_monitor(rs, value, len);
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
		if (get_user(tos, user_tos))
			return -EFAULT;
		return rds_lane_choose(rs, tos);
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
