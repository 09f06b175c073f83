// SPDX-License-Identifier: GPL-2.0
#include <errno.h>

#include "common/socket.h"
#include "common/util.h"
#include "options.h"
#include "reset.h"

/* Oracle's numbers. Only its length tells the first from SO_RDS_TRANSPORT. */
#define ORACLE_CONN_RESET	8
#define ORACLE_CONN_RESET6	11

static int reset_v4(int fd)
{
	struct {
		uint8_t tos, pad[3];
		struct in_addr local, remote;
	} args = {
		.tos = options.tos,
		.local = options.local.v4.sin_addr,
		.remote = options.remote.v4.sin_addr,
	};

	return setsockopt(fd, SOL_RDS, ORACLE_CONN_RESET, &args, sizeof(args));
}

static int reset_v6(int fd)
{
	struct {
		uint8_t tos, pad[3];
		struct in6_addr local, remote;
	} args = {
		.tos = options.tos,
		.local = options.local.v6.sin6_addr,
		.remote = options.remote.v6.sin6_addr,
	};

	return setsockopt(fd, SOL_RDS, ORACLE_CONN_RESET6, &args, sizeof(args));
}

void reset_connection(void)
{
	int fd;

	if (!is_active_side())
		die("--reset needs the peer's address: give -s");
	fd = rds_socket_bound(&options.local, 0);
	if (!(address_is_v6(&options.local) ? reset_v6(fd) : reset_v4(fd)))
		return;
	if (errno == EOPNOTSUPP || errno == ENOPROTOOPT)
		die("this rds module cannot reset connections; the stock one lacks RDS_CONN_RESET");
	if (errno == EPERM || errno == EACCES)
		die("cannot reset the connection (%m): run as root");
	die("cannot reset the connection to %s: %m",
	    address_name(&options.remote));
}
