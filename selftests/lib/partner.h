/* SPDX-License-Identifier: GPL-2.0 */
/*
 * Talks to the partner, which is the same case running on the other host. The two use plain TCP, so
 * that they can synchronise and exchange values without relying on the code under test.
 */
#ifndef LIB_PARTNER_H
#define LIB_PARTNER_H

#include "sock.h"

/* Between these two calls, a failure or a skip on the other host also ends the case here. */
void partner_join(void);
void partner_leave(void);

void tell(uint64_t value);
uint64_t learn(void);
uint64_t swap(uint64_t value);

/* Returns once both sides have reached this point. */
void meet(void);

#endif
