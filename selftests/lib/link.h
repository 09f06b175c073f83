/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Opens sockets between the two hosts, and inspects or breaks the link that they use. Both sides
 * call each function, unless its comment says otherwise.
 */
#ifndef LIB_LINK_H
#define LIB_LINK_H

#include "host.h"
#include "sock.h"

/* These open a socket on each side that sends to the other side's. */
struct sock pair_open(int transport, int family);
struct sock pair_open_lane(int family, int tos);

/* Opens a socket on each side, on the link that @sock uses. */
struct sock pair_open_beside(const struct sock *sock);

/* Returns a TOS on which neither host has had an IPv4 link yet. */
int fresh_lane(void);

/*
 * TCP has no lanes, so a new TCP peer needs a pair of addresses that has never had a link.
 * spare_addresses() chooses such a pair, and adds this host's address until the case ends. Its
 * result holds both addresses, but no socket. @lower is the side that gets the lower address.
 */
struct sock spare_addresses(enum side lower);
struct sock pair_open_spare(enum side lower);

/* Exchanges messages. Afterwards the link is up, and all earlier messages have arrived. */
void greet(const struct sock *sock);

/* Opens a socket on each side and calls greet(), so that the link is up. */
struct sock pair_link(int transport, int family);

/* Sends checked messages both ways while @side runs @disturb in a child. */
void traffic_during(const struct sock *sock, enum side side,
		    void (*disturb)(const struct sock *sock));

/* Resets a link that is up, from whichever host runs our modules. */
void break_link(const struct sock *sock);

/*
 * Reloads the modules on @side, or only rds_tcp for a TCP socket. @sock must be that host's only
 * socket. It is closed and then bound to the same address and port, as by a restarted service.
 */
void restart(enum side side, struct sock *sock, const char *rdma_parameters);

/* One side may call the functions below alone. */
void break_link_here(const struct sock *sock);
bool over_tcp(const struct sock *sock);
bool link_is_up(const struct sock *sock);

/* Counts the peer's TCP connections, except for joins, which come and go with the load. */
unsigned int count_streams(const struct sock *sock);

/*
 * peer_of() returns rds-ctl's JSON object for the socket's peer, and peer_resets() the number of
 * links that the peer has lost. Neither works on stock.
 */
const char *peer_of(const struct sock *sock);
uint64_t peer_resets(const struct sock *sock);

/* Returns a number that changes when the link is replaced. On stock it works only for TCP. */
uint64_t link_identity(const struct sock *sock);

#endif
