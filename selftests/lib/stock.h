/* SPDX-License-Identifier: GPL-2.0 */
/* For cases that also run on the stock modules, where some are known to fail. */
#ifndef LIB_STOCK_H
#define LIB_STOCK_H

#include "netns.h"

/* On stock, the case fails if it is still running after this time. */
void stock_deadline(unsigned int ms);

/*
 * For what never happens on stock. There, the first fails the case after a short
 * while, naming @what, so it goes just before the call that waits for that. The
 * second is that while on stock, and elsewhere the usual patience.
 */
void stock_never_gives(const char *what);
unsigned int patience_unless_stock_ms(void);

/*
 * While stock opens its streams, it now and then loses a message or a change of
 * congestion. There, this brings the link up and waits until that is over.
 */
void stock_settle(const struct cable *cable);

#endif
