/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The same case running on the other host, reached over TCP so that the two
 * can agree on things without relying on what they test.
 */
#ifndef LIB_PARTNER_H
#define LIB_PARTNER_H

#include "sock.h"

/* Between these two, a failure or a skip there ends the case here as well. */
void partner_join(void);
void partner_leave(void);

void tell(uint64_t value);
uint64_t learn(void);
uint64_t swap(uint64_t value);

/* Returns once both sides have come this far. */
void meet(void);

/* A socket on each side, sending to the other's. */
struct sock pair_open(int family, int tos);

/* A TOS on which neither host has had an IPv4 link yet. */
int fresh_lane(void);

/* After this the link is up, and all that was sent before has been heard. */
void greet(const struct sock *sock);

/* Both sides call it. One that runs our modules drops a link that is up. */
void break_link(const struct sock *sock);

/*
 * Both sides call it. Host a reloads its modules, and its socket, which must be
 * its only one, comes back under the same name as a restarted service would.
 */
void restart_a(struct sock *sock, const char *rdma_parameters);

#endif
