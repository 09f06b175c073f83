/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Network namespaces joined by veth pairs ("cables"), which give one host a real TCP link to
 * itself. A namespace is represented by a file descriptor. It is deleted once that descriptor and
 * its sockets are closed, and no process is in it.
 */
#ifndef LIB_NETNS_H
#define LIB_NETNS_H

#include "sock.h"

/* Creates a namespace, and leaves the caller in it. */
int netns_new(void);
void netns_enter(int netns);

enum addr_kind { IPV4, IPV6, LINK_LOCAL };

struct cable_end {
	int netns;
	int ifindex;
	union addr addr;
};

struct cable {
	struct cable_end low;	/* has the lower address, so it dials */
	struct cable_end high;
};

/* All of the cable functions leave the caller in the namespace of the low end. */
struct cable cable_between(int low_netns, int high_netns, enum addr_kind kind);
void cable_open_ends(const struct cable *cable, struct sock *low, struct sock *high);

/* Creates a cable with the same addresses as @cable, between two new namespaces. */
struct cable cable_clone(struct cable cable);

/* A cut cable loses every packet, and neither end is told. */
void cable_cut(const struct cable *cable);
void cable_mend(const struct cable *cable);

/* Returns whether the caller's namespace has the interface @ifindex. */
bool interface_exists(int ifindex);

#endif
