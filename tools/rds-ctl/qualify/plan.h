/* SPDX-License-Identifier: GPL-2.0 */
/* What the two hosts of `rds-ctl qualify` know of each other, and have agreed to do. */
#ifndef QUALIFY_PLAN_H
#define QUALIFY_PLAN_H

#include "common/address.h"
#include "rds-ctl/network.h"

#define ANY_TOS (-1)

struct host {
	union rds_address address;
	enum rds_via transport;
	bool stock;
	bool root;
	bool software_adapter;
	/* This names the host's RDMA port, driver and firmware, for people to read. */
	char adapter[160];
};

/* The plan starts from this host's command line, and does not change after plan_agree(). */
struct plan {
	struct host here;
	struct host peer;
	/* This has the interface and the RDMA port under this host's address. */
	struct local local;
	/* This host has the lower address, so it listens, and goes first. */
	bool leads;
	/* This is the TCP port of the control connection. */
	uint16_t port;
	int tos;
	/* The operator named the lane, and so allowed others on it to be disturbed. */
	bool tos_given;
	/* These times are in nanoseconds. */
	uint64_t time;		/* for all the tests */
	uint64_t wait;		/* for the peer to start */
	uint64_t step_timeout;	/* for one message or status */
};

extern struct plan plan;

void plan_describe_host(void);
/* Prints what the hosts have, and the lane that they chose. */
void plan_agree(void);

#endif
