// SPDX-License-Identifier: GPL-2.0
#include <errno.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "common/socket.h"
#include "common/util.h"

int rds_socket(void)
{
	int fd = socket(AF_RDS, SOCK_SEQPACKET, 0);

	if (fd >= 0)
		return fd;
	if (errno == EAFNOSUPPORT)
		die("the rds module is not loaded: run `modprobe rds_rdma`");
	if (errno == EMFILE)
		die("too many open files: raise `ulimit -n`");
	die("cannot open an RDS socket: %m");
}

static bool is_own_address(const union address *address)
{
	union address host = address_at_port(address, 0);
	int fd = socket(host.any.sa_family, SOCK_DGRAM, 0);
	bool own = !bind(fd, &host.any, address_size(&host));

	close(fd);
	return own;
}

/* The kernel has one errno for three different mistakes. */
static noreturn void explain_unusable(const union address *local)
{
	if (!is_own_address(local))
		die("%s is not an address of this host: see `ip address`",
		    address_name(local));
	if (access("/sys/module/rds_rdma", F_OK))
		die("no RDS transport for %s: run `modprobe rds_rdma`",
		    address_name(local));
	die("no RDMA device has the address %s: see `rdma link`, or run `%s`",
	    address_name(local), "rdma link add rxe0 type rxe netdev INTERFACE");
}

static void bind_to(int fd, const union address *local)
{
	if (!bind(fd, &local->any, address_size(local)))
		return;
	if (errno == EADDRNOTAVAIL)
		explain_unusable(local);
	if (errno == EADDRINUSE)
		die("RDS port %u of %s is in use: end its user or choose another port",
		    address_port(local), address_name(local));
	die("cannot bind to RDS port %u of %s: %m", address_port(local),
	    address_name(local));
}

int rds_socket_bound(const union address *local, uint8_t tos)
{
	int fd = rds_socket();

	bind_to(fd, local);
	if (tos && ioctl(fd, SIOCRDSSETTOS, &tos))
		die("cannot set TOS %u on %s (%m): it needs the address of an RDMA device",
		    tos, address_name(local));
	return fd;
}
