// SPDX-License-Identifier: MIT
/* Opening a socket, and its settings. */
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "internal.h"

/* A socket on a loopback address reports this transport. <linux/rds.h> has no name for it. */
#define TRANS_LOOPBACK 3

static const int kernel_transports[] = {
	[RDS_VIA_ANY] = RDS_TRANS_NONE,
	[RDS_VIA_RDMA] = RDS_TRANS_IB,
	[RDS_VIA_TCP] = RDS_TRANS_TCP,
	[RDS_VIA_LOOPBACK] = TRANS_LOOPBACK,
};

int rds_socket(int flags)
{
	if (flags & ~(SOCK_NONBLOCK | SOCK_CLOEXEC))
		return fail_with(EINVAL);
	return socket(AF_RDS, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
}

int rds_set_transport(int fd, enum rds_via transport)
{
	if (transport == RDS_VIA_ANY)
		return 0;
	if (transport != RDS_VIA_RDMA && transport != RDS_VIA_TCP)
		return fail_with(EINVAL);
	return set_option(fd, SO_RDS_TRANSPORT, &kernel_transports[transport]);
}

int rds_get_transport(int fd)
{
	socklen_t size = sizeof(int);
	int transport;

	if (getsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &transport, &size))
		return -1;
	for (size_t via = 0; via < ARRAY_SIZE(kernel_transports); via++) {
		if (kernel_transports[via] == transport)
			return via;
	}
	return fail_with(EPROTONOSUPPORT);
}

int rds_bind(int fd, const union rds_address *local)
{
	return bind(fd, &local->any, rds_address_size(local));
}

int rds_set_tos(int fd, uint8_t tos)
{
	return ioctl(fd, SIOCRDSSETTOS, &tos);
}

static int size_buffer(int fd, int option, int bytes)
{
	if (bytes < 0)
		return fail_with(EINVAL);
	return bytes ? setsockopt(fd, SOL_SOCKET, option, &bytes, sizeof(bytes)) : 0;
}

/*
 * The buffers are sized before the bind, since messages can arrive from then on. The TOS is set
 * after it, since that needs the transport which the bind chooses.
 */
static int set_up(int fd, const union rds_address *local, const struct rds_options *options)
{
	if (rds_set_transport(fd, options->transport) ||
	    size_buffer(fd, SO_SNDBUF, options->send_buffer) ||
	    size_buffer(fd, SO_RCVBUF, options->receive_buffer) ||
	    rds_bind(fd, local))
		return -1;
	return options->tos ? rds_set_tos(fd, options->tos) : 0;
}

int rds_open_address(const union rds_address *local, const struct rds_options *options)
{
	static const struct rds_options defaults;
	int fd;

	options = options ?: &defaults;
	if (uses_reserved(options))
		return fail_with(EINVAL);
	fd = rds_socket(options->flags);
	if (fd < 0 || !set_up(fd, local, options))
		return fd;
	close_keeping_errno(fd);
	return -1;
}

int rds_open(const char *host, uint16_t port, const struct rds_options *options)
{
	union rds_address local;

	if (rds_resolve(host, port, AF_UNSPEC, &local))
		return -1;
	return rds_open_address(&local, options);
}

int rds_get_limits(int fd, struct rds_limits *limits, size_t size)
{
	socklen_t known = size;

	if (getsockopt(fd, SOL_RDS, RDS_LIMITS, limits, &known))
		return -1;
	memset((char *)limits + known, 0, size - known);
	return 0;
}

int rds_watch_ports(int fd, bool on)
{
	int value = on;

	return set_option(fd, RDS_CONG_MONITOR, &value);
}

int rds_watch_peers(int fd, bool on)
{
	int value = on;

	return set_option(fd, RDS_PEER_MONITOR, &value);
}

int rds_subscribe(int fd, const union rds_address *port)
{
	return setsockopt(fd, SOL_RDS, RDS_PORT_WATCH, port, rds_address_size(port));
}

int rds_unsubscribe(int fd, const union rds_address *port)
{
	return setsockopt(fd, SOL_RDS, RDS_PORT_UNWATCH, port, rds_address_size(port));
}

int rds_set_down_time(int fd, unsigned int milliseconds)
{
	return set_option(fd, RDS_PEER_DOWN_MS, &milliseconds);
}
