/* SPDX-License-Identifier: GPL-2.0 */
/* The ports of the RDMA devices, from sysfs: asking over netlink would load ib_core. */
#ifndef RDS_CTL_ADAPTER_H
#define RDS_CTL_ADAPTER_H

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>

enum fabric {
	FABRIC_INFINIBAND,
	FABRIC_ROCE,
	FABRIC_IWARP,
};

struct gid {
	struct in6_addr value;
	/* Only on RoCE. */
	char interface[IF_NAMESIZE + 1];
};

struct port {
	/* DEVICE/NUMBER, as `rdma link` has it. */
	char name[80];
	/* In lower case, such as "active" or "down". */
	char state[32];
	enum fabric fabric;
	struct gid *gids;
	size_t gid_count;
};

struct ports {
	struct port *each;
	size_t count;
};

struct ports ports_read(void);
/* @address has IPv4 mapped. */
bool port_is_under(const struct port *port, const struct in6_addr *address, const char *interface);

#endif
