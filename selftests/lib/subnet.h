/* SPDX-License-Identifier: GPL-2.0 */
/*
 * One more subnet on the interface between the two hosts, whose addresses either of them can
 * take and give up. It is 198.19.0.0/16, or 2001:db8:2::/64.
 */
#ifndef LIB_SUBNET_H
#define LIB_SUBNET_H

#include "sock.h"

#define SUBNET_ABSENT "198.19.128.0/17"

/* Both sides call this first. It chooses eight addresses that no earlier case has used. */
void subnet_begin(void);

/* One of those eight, which rise with @number. */
union addr subnet_addr(int family, int number);

/* One of the 32,000 in SUBNET_ABSENT, which no host ever has. */
union addr subnet_absent(unsigned int number, int port);

/* This host has the address until it gives it up, or the case ends. */
void subnet_take(union addr addr);
void subnet_give_up(union addr addr);

/* Like sock_open_on(), but waits until the adapter has heard of a new address. */
struct sock subnet_open(int transport, union addr addr);

#endif
