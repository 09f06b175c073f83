// SPDX-License-Identifier: GPL-2.0
#include <errno.h>

#include "common/socket.h"
#include "common/util.h"
#include "options.h"
#include "reset.h"

static int reset_ipv4(int fd)
{
	struct rds_reset args = {
		.tos = options.tos,
		.src = options.local.v4.sin_addr.s_addr,
		.dst = options.remote.v4.sin_addr.s_addr,
	};

	return setsockopt(fd, SOL_RDS, RDS_CONN_RESET, &args, sizeof(args));
}

static int reset_ipv6(int fd)
{
	struct rds6_reset args = {
		.tos = options.tos,
		.src = options.local.v6.sin6_addr,
		.dst = options.remote.v6.sin6_addr,
	};

	return setsockopt(fd, SOL_RDS, RDS6_CONN_RESET, &args, sizeof(args));
}

static int reset(void)
{
	int fd = socket_open_bound(&options.local, options.transport, 0);

	return address_is_v6(&options.local) ? reset_ipv6(fd) : reset_ipv4(fd);
}

void reset_connection(void)
{
	if (!is_active_side())
		die("--reset needs the peer's address: give -s");
	if (!reset())
		return;
	if (errno == EOPNOTSUPP || errno == ENOPROTOOPT)
		die("this rds module cannot reset connections; the stock one lacks RDS_CONN_RESET");
	if (errno == EPERM || errno == EACCES)
		die("cannot reset the connection (%m): run as root");
	die("cannot reset the connection to %s: %m",
	    address_name(&options.remote));
}
