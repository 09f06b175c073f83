/* SPDX-License-Identifier: GPL-2.0 */
/* Further interfaces and RDMA devices on the hosts' cable. Both sides call each function. */
#ifndef LIB_CONTAINER_H
#define LIB_CONTAINER_H

#include "sock.h"

enum container_kind {
	OWN_DEVICE,		/* visible in every namespace */
	EXCLUSIVE_DEVICE,	/* moved into the container */
	HOSTS_DEVICE,		/* on a VLAN of the host's interface */
};

/* A network namespace with an RDMA address. It goes once @netns and its sockets are closed. */
struct container {
	int host;		/* the namespace that the case began in */
	int netns;
	struct sock addresses;	/* this side's address and the other's, with no socket */
};

/* Leaves the caller inside. */
struct container container_new(enum container_kind kind);

/* Leaves the caller outside, and returns when the namespace has gone. */
void container_delete(struct container *container);

/* An interface called "tunnel" in the caller's namespace, and its device. It has no address. */
void tunnel_add(void);

/* Returns when a new socket on that address gets RDMA. Only one side need call it. */
void wait_for_rdma(union addr addr);

/*
 * One more RDMA address of this host, until the case ends. No peer gives it a second route,
 * so it gets no keys while its adapter is gone. Only one side need call it.
 */
union addr address_without_peers(void);

#endif
