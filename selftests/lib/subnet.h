/* SPDX-License-Identifier: GPL-2.0 */
/*
 * An extra subnet on the interface between the two hosts, whose addresses either host can add and
 * remove. It is 198.19.0.0/16, or 2001:db8:2::/64.
 */
#ifndef LIB_SUBNET_H
#define LIB_SUBNET_H

#include "sock.h"

#define SUBNET_ABSENT "198.19.128.0/17"

/* Both sides call this first. It chooses eight addresses that no earlier case has used. */
void subnet_begin(void);

/* Returns one of those eight addresses. A higher @number gives a higher address. */
union addr subnet_addr(int family, int number);

/* Returns one of the 32,000 addresses in SUBNET_ABSENT, which no host ever has. */
union addr subnet_absent(unsigned int number, int port);

/* Adds @addr to this host, until subnet_give_up() or the end of the case. */
void subnet_take(union addr addr);
void subnet_give_up(union addr addr);

/* Like sock_open_on(), but retries until the RDMA device knows a newly added address. */
struct sock subnet_open(int transport, union addr addr);

#endif
