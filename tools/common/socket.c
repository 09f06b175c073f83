// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/socket.h"
#include "common/util.h"

enum rds_via transport_parse(const char *name)
{
	if (!strcmp(name, rds_transport_name(RDS_VIA_RDMA)))
		return RDS_VIA_RDMA;
	if (!strcmp(name, rds_transport_name(RDS_VIA_TCP)))
		return RDS_VIA_TCP;
	die("--transport takes rdma or tcp, not '%s'", name);
}

/* Returns NULL for a socket that has no transport yet. */
const char *socket_transport_name(int fd)
{
	int transport = rds_get_transport(fd);

	return transport == RDS_VIA_ANY ? NULL : rds_transport_name(transport);
}

/* Returns false on the stock modules. */
bool socket_has_extensions(int fd)
{
	struct rds_limits limits;

	return !rds_get_limits(fd, &limits, sizeof(limits)) || errno != ENOPROTOOPT;
}

static void preset(int fd, enum rds_via transport)
{
	const char *name = rds_transport_name(transport);

	if (!rds_set_transport(fd, transport))
		return;
	if (errno == EPROTOTYPE)
		die("stock has RDMA only in the initial network namespace: run there, or use --transport tcp");
	if (errno == ENOPROTOOPT)
		die("the %1$s transport is not loaded: run `modprobe rds_%1$s`",
		    name);
	die("cannot choose the %s transport: %m", name);
}

/*
 * Messages that a finished run has not delivered are of no use, and the kernel would keep dialling
 * a dead host for them.
 */
static void cancel_at_close(int fd)
{
	struct linger linger = { .l_onoff = 1, .l_linger = 0 };

	if (setsockopt(fd, SOL_SOCKET, SO_LINGER, &linger, sizeof(linger)))
		die("cannot set SO_LINGER: %m");
}

int socket_open(enum rds_via transport)
{
	int fd = rds_socket(0);

	if (fd < 0 && errno == EAFNOSUPPORT)
		die(NO_MODULE_CURE);
	if (fd < 0 && errno == EMFILE)
		die("too many open files: raise `ulimit -n`");
	if (fd < 0)
		die("cannot open an RDS socket: %m");
	preset(fd, transport);
	cancel_at_close(fd);
	return fd;
}

static bool is_own_address(const union rds_address *address)
{
	union rds_address host = address_at_port(address, 0);
	int fd = socket(host.any.sa_family, SOCK_DGRAM, 0);
	bool own = !bind(fd, &host.any, rds_address_size(&host));

	close(fd);
	return own;
}

/* Finds out why a bind failed, since the kernel has one errno for several mistakes. */
static noreturn void explain_unusable(const union rds_address *local, enum rds_via transport)
{
	if (transport == RDS_VIA_TCP || !is_own_address(local))
		die("%s is not an address of this host: see `ip address`",
		    address_name(local));
	if (access("/sys/module/rds_rdma", F_OK))
		die("no RDS transport for %s: run `modprobe rds_rdma` or `modprobe rds_tcp`",
		    address_name(local));
	die("no RDMA device has the address %s: see `rdma link`, or %s",
	    address_name(local),
	    transport == RDS_VIA_RDMA ? "use --transport tcp" :
					"run `modprobe rds_tcp` to use TCP");
}

static void bind_to(int fd, const union rds_address *local, enum rds_via transport)
{
	if (!rds_bind(fd, local))
		return;
	if (errno == EADDRNOTAVAIL || errno == ENOPROTOOPT)
		explain_unusable(local, transport);
	if (errno == EADDRINUSE)
		die("RDS port %u of %s is in use: end its user (see `rds-info -ak`) or choose another port",
		    rds_address_port(local), address_name(local));
	die("cannot bind to RDS port %u of %s: %m", rds_address_port(local),
	    address_name(local));
}

int socket_open_bound(const union rds_address *local, enum rds_via transport, uint8_t tos)
{
	int fd = socket_open(transport);

	bind_to(fd, local, transport);
	if (tos && rds_set_tos(fd, tos))
		die("cannot set TOS %u on %s (%m): only RDMA has types of service; run without -Q",
		    tos, address_name(local));
	return fd;
}
