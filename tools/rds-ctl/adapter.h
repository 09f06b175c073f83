/* SPDX-License-Identifier: GPL-2.0 */
/* The ports of the RDMA devices, from sysfs. Netlink would load ib_core, so it is asked only
 * about a device that exists.
 */
#ifndef RDS_CTL_ADAPTER_H
#define RDS_CTL_ADAPTER_H

#include <net/if.h>
#include <netinet/in.h>
#include <stdbool.h>

#define RDMA_DEVICES "/sys/class/infiniband/"

enum fabric {
	FABRIC_INFINIBAND,
	FABRIC_ROCE,
	FABRIC_IWARP,
	FABRIC_OTHER,
};

struct gid {
	unsigned int index;
	struct in6_addr value;
	/* Only on RoCE. */
	char interface[IF_NAMESIZE + 1];
};

struct port {
	/* DEVICE/NUMBER, as `rdma link` has it. */
	char name[80];
	char device[64];
	unsigned int number;
	/* In lower case, such as "active" or "down". */
	char state[32];
	enum fabric fabric;
	bool lacks_fast_registration;
	struct gid *gids;
	size_t gid_count;
};

struct ports {
	struct port *each;
	size_t count;
};

struct ports ports_read(void);
/* Why rds_rdma will not use its device; or NULL, if there is no reason that user space can see. */
const char *port_refusal(const struct port *port);
/* @address has IPv4 mapped. */
bool port_is_under(const struct port *port, const struct in6_addr *address, const char *interface);

#endif
