/* SPDX-License-Identifier: GPL-2.0 */
/* This host's addresses, and the RDMA ports and interfaces under them. */
#ifndef RDS_CTL_NETWORK_H
#define RDS_CTL_NETWORK_H

#include "common/address.h"
#include "adapter.h"

struct local {
	union rds_address address;
	char interface[IF_NAMESIZE];
	bool running;
	/* This is the RDMA port under the address, or NULL. */
	const struct port *port;
};

struct network {
	struct ports ports;
	struct local *locals;
	size_t count;
};

/* The result leaves out loopback addresses. */
struct network network_read(void);

#endif
