/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Network namespaces, and veth cables between them, over which one host has a
 * real TCP link to itself. A namespace is a descriptor. It is deleted once that
 * and its sockets are closed, and no process is in it.
 */
#ifndef LIB_NETNS_H
#define LIB_NETNS_H

#include "sock.h"

/* Leaves the caller in the new namespace. */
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

/* All of these leave the caller at the low end. */
struct cable cable_between(int low_netns, int high_netns, enum addr_kind kind);
void cable_open_ends(const struct cable *cable, struct sock *low, struct sock *high);

/* One with the same addresses, between two new namespaces. */
struct cable cable_clone(struct cable cable);

/* A cut cable loses every packet, and neither end is told. */
void cable_cut(const struct cable *cable);
void cable_mend(const struct cable *cable);

/* Whether the caller's namespace has that interface. */
bool interface_exists(int ifindex);

#endif
