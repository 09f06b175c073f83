// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <linux/sockios.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/socket.h"
#include "common/util.h"

/* What a socket on a loopback address reports; <linux/rds.h> has no name for it. */
#define TRANSPORT_LOOPBACK 3

static const char * const transport_names[] = {
	[RDS_TRANS_IB] = "rdma",
	[RDS_TRANS_TCP] = "tcp",
	[TRANSPORT_LOOPBACK] = "loopback",
};

int transport_parse(const char *name)
{
	if (!strcmp(name, transport_names[RDS_TRANS_IB]))
		return RDS_TRANS_IB;
	if (!strcmp(name, transport_names[RDS_TRANS_TCP]))
		return RDS_TRANS_TCP;
	die("--transport takes rdma or tcp, not '%s'", name);
}

/* Returns NULL for RDS_TRANS_NONE. */
const char *transport_name(int transport)
{
	if (transport < 0 || transport >= (int)ARRAY_SIZE(transport_names))
		return NULL;
	return transport_names[transport];
}

int socket_transport(int fd)
{
	int transport = RDS_TRANS_NONE;
	socklen_t size = sizeof(transport);

	getsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &transport, &size);
	return transport;
}

static void preset(int fd, int transport)
{
	const char *name = transport_name(transport);

	if (!setsockopt(fd, SOL_RDS, SO_RDS_TRANSPORT, &transport,
			sizeof(transport)))
		return;
	if (errno == EPROTOTYPE)
		die("RDMA works only in the initial network namespace: run there, or use --transport tcp");
	if (errno == ENOPROTOOPT)
		die("the %1$s transport is not loaded: run `modprobe rds_%1$s`",
		    name);
	die("cannot choose the %s transport: %m", name);
}

int rds_socket(int transport)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);

	if (fd < 0 && errno == EAFNOSUPPORT)
		die("the rds module is not loaded: run `modprobe rds_rdma` or `modprobe rds_tcp`");
	if (fd < 0 && errno == EMFILE)
		die("too many open files: raise `ulimit -n`");
	if (fd < 0)
		die("cannot open an RDS socket: %m");
	if (transport != RDS_TRANS_NONE)
		preset(fd, transport);
	return fd;
}

static bool is_own_address(const union address *address)
{
	union address host = address_at_port(address, 0);
	int fd = socket(host.any.sa_family, SOCK_DGRAM, 0);
	bool own = !bind(fd, &host.any, address_size(&host));

	close(fd);
	return own;
}

/* The kernel has one errno for several mistakes. */
static noreturn void explain_unusable(const union address *local, int transport)
{
	if (transport == RDS_TRANS_TCP || !is_own_address(local))
		die("%s is not an address of this host: see `ip address`",
		    address_name(local));
	if (access("/sys/module/rds_rdma", F_OK))
		die("no RDS transport for %s: run `modprobe rds_rdma` or `modprobe rds_tcp`",
		    address_name(local));
	die("no RDMA device has the address %s: see `rdma link`, or %s",
	    address_name(local),
	    transport == RDS_TRANS_IB ? "use --transport tcp" :
					"run `modprobe rds_tcp` to use TCP");
}

static void bind_to(int fd, const union address *local, int transport)
{
	if (!bind(fd, &local->any, address_size(local)))
		return;
	if (errno == EADDRNOTAVAIL || errno == ENOPROTOOPT)
		explain_unusable(local, transport);
	if (errno == EADDRINUSE)
		die("RDS port %u of %s is in use: end its user (see `rds-info -ak`) or choose another port",
		    address_port(local), address_name(local));
	die("cannot bind to RDS port %u of %s: %m", address_port(local),
	    address_name(local));
}

int rds_socket_bound(const union address *local, int transport, uint8_t tos)
{
	int fd = rds_socket(transport);

	bind_to(fd, local, transport);
	if (tos && ioctl(fd, SIOCRDSSETTOS, &tos))
		die("cannot set TOS %u on %s (%m): only RDMA has types of service; run without -Q",
		    tos, address_name(local));
	return fd;
}
