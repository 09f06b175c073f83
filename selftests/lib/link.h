/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The link between the two hosts: sockets that use it, and ways to break it.
 * Both sides call each function, unless it says otherwise.
 */
#ifndef LIB_LINK_H
#define LIB_LINK_H

#include "host.h"
#include "sock.h"

/* A socket on each side, sending to the other's. */
struct sock pair_open(int transport, int family);
struct sock pair_open_lane(int family, int tos);

/* Opens a socket on each side, on the link that @sock uses. */
struct sock pair_open_beside(const struct sock *sock);

/* A TOS on which neither host has had an IPv4 link yet. */
int fresh_lane(void);

/*
 * TCP has no lanes, so a new TCP peer needs two spare addresses that have never had a link. This
 * host keeps its address until the case ends. The result has both addresses.
 */
struct sock spare_addresses(enum side lower);
struct sock pair_open_spare(enum side lower);

/* Exchanges messages. Afterwards the link is up, and all earlier messages have arrived. */
void greet(const struct sock *sock);

/* Opens and greets. */
struct sock pair_link(int transport, int family);

/* Checked messages flow both ways while that side runs @disturb in a child. */
void traffic_during(const struct sock *sock, enum side side,
		    void (*disturb)(const struct sock *sock));

/* A host that runs our modules drops a link that is up. */
void break_link(const struct sock *sock);

/*
 * That host reloads the modules, for TCP only the transport's. Its socket, which
 * must be its only one, comes back under the same name, as a service would.
 */
void restart(enum side side, struct sock *sock, const char *rdma_parameters);

/* Only one side need call these. */
void break_link_here(const struct sock *sock);
bool over_tcp(const struct sock *sock);
bool link_is_up(const struct sock *sock);

/* Joins are left out, since further channels come and go with the load. */
unsigned int count_streams(const struct sock *sock);

/* What rds-ctl shows of the socket's peer, and how many links that has lost. Not for stock. */
const char *peer_of(const struct sock *sock);
uint64_t peer_resets(const struct sock *sock);

/* A number that changes when the link is replaced. Not for stock on RDMA. */
uint64_t link_identity(const struct sock *sock);

#endif
