/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Containers with RDMA, and extra interfaces and RDMA devices, all on top of the first cable. Both
 * sides call each function, unless its comment says otherwise.
 */
#ifndef LIB_CONTAINER_H
#define LIB_CONTAINER_H

#include "sock.h"

enum container_kind {
	OWN_DEVICE,		/* its own RDMA device, visible in every namespace */
	EXCLUSIVE_DEVICE,	/* its own RDMA device, visible only in the container */
	HOSTS_DEVICE,		/* the host's RDMA device, through a VLAN */
};

/* A network namespace with an RDMA address. It lasts until @netns and its sockets are closed. */
struct container {
	int host;		/* the namespace that the case began in */
	int netns;
	struct sock addresses;	/* this side's address and the other's, with no socket */
};

/* Creates a container, and leaves the caller in its namespace. */
struct container container_new(enum container_kind kind);

/* Moves the caller back to the host's namespace, and waits until the container has gone. */
void container_delete(struct container *container);

/* Adds the interface "tunnel" to the caller's namespace, with an RDMA device but no address. */
void tunnel_add(void);

/* Waits until a new socket on @addr gets RDMA. One side may call this alone. */
void wait_for_rdma(union addr addr);

/*
 * Adds an RDMA address to this host until the case ends. The address has no peers, and so no second
 * route: while its adapter is gone, its sockets can get no keys. One side may call this alone.
 */
union addr address_without_peers(void);

#endif
