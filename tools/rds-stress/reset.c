// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>

#include "common/socket.h"
#include "common/util.h"
#include "options.h"
#include "reset.h"

/* Oracle's numbers. Only its length tells the first from SO_RDS_TRANSPORT. */
#define ORACLE_CONN_RESET	8
#define ORACLE_CONN_RESET6	11
#define ADDRESSES_AT		4

/* The argument is a TOS byte, padding, and the local and remote addresses. */
static int request_reset(int fd, int option, const void *local,
			 const void *remote, size_t size)
{
	uint8_t args[ADDRESSES_AT + 2 * sizeof(struct in6_addr)] = { options.tos };

	memcpy(args + ADDRESSES_AT, local, size);
	memcpy(args + ADDRESSES_AT + size, remote, size);
	return setsockopt(fd, SOL_RDS, option, args, ADDRESSES_AT + 2 * size);
}

static int reset(const union address *local, const union address *remote)
{
	int fd = rds_socket_bound(local, 0);

	if (address_is_v6(local))
		return request_reset(fd, ORACLE_CONN_RESET6, &local->v6.sin6_addr,
				     &remote->v6.sin6_addr, sizeof(struct in6_addr));
	return request_reset(fd, ORACLE_CONN_RESET, &local->v4.sin_addr,
			     &remote->v4.sin_addr, sizeof(struct in_addr));
}

void reset_connection(void)
{
	if (!is_active_side())
		die("--reset needs the peer's address: give -s");
	if (!reset(&options.local, &options.remote))
		return;
	if (errno == EOPNOTSUPP || errno == ENOPROTOOPT)
		die("this rds module cannot reset connections; the stock one lacks RDS_CONN_RESET");
	if (errno == EPERM || errno == EACCES)
		die("cannot reset the connection (%m): run as root");
	die("cannot reset the connection to %s: %m",
	    address_name(&options.remote));
}
