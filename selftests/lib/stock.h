/* SPDX-License-Identifier: GPL-2.0 */
/* Helpers for cases that also run on the stock modules, where some are known to fail. */
#ifndef LIB_STOCK_H
#define LIB_STOCK_H

#include "netns.h"

/* On stock, this makes the case fail if it is still running after @ms. */
void stock_deadline(unsigned int ms);

/*
 * Call stock_never_gives() just before waiting for something that never happens on stock. There it
 * fails the case after a short time, naming @what. timeout_unless_stock_ms() returns that short
 * time on stock, and the usual timeout elsewhere.
 */
void stock_never_gives(const char *what);
unsigned int timeout_unless_stock_ms(void);

/*
 * Stock sometimes loses a message or a congestion update while it opens its TCP streams. On stock,
 * this brings the link up and waits until all of the streams are open.
 */
void stock_await_streams(const struct cable *cable);

#endif
