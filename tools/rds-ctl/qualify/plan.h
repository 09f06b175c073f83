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
	/* Its RDMA port, driver and firmware, for people. */
	char adapter[160];
};

/* It starts as this host's command line has it, and does not change after plan_agree(). */
struct plan {
	struct host here;
	struct host peer;
	/* What is under this host's address. */
	struct local local;
	/* This host has the lower address, so it listens, and goes first. */
	bool leads;
	/* Of the control connection. */
	uint16_t port;
	int tos;
	/* The operator named the lane, and so allowed others on it to be disturbed. */
	bool tos_given;
	/* In nanoseconds: for all the tests; for the peer to start; for one message or status. */
	uint64_t time;
	uint64_t wait;
	uint64_t patience;
};

extern struct plan plan;

void plan_describe_host(void);
/* Prints what the hosts have, and the lane that they chose. */
void plan_agree(void);

#endif
