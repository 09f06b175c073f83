/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The ports of the RDMA devices, from sysfs. A netlink request would load ib_core, so netlink is
 * used only for a device that exists.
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
	/* Only a RoCE port has an interface. */
	char interface[IF_NAMESIZE + 1];
};

struct port {
	/* The name is DEVICE/NUMBER, as in `rdma link`. */
	char name[80];
	char device[64];
	unsigned int number;
	/* The state is in lower case, such as "active" or "down". */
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
/* Returns why rds_rdma will not use the port's device, or NULL if user space sees no reason. */
const char *port_refusal(const struct port *port);
/* An IPv4 @address must be in mapped form. */
bool port_is_under(const struct port *port, const struct in6_addr *address, const char *interface);

#endif
