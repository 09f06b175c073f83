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

#endif
