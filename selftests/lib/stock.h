/* SPDX-License-Identifier: GPL-2.0 */
/* For cases that also run on the stock modules, where some are known to fail. */
#ifndef LIB_STOCK_H
#define LIB_STOCK_H

/*
 * What the case waits for next never happens on stock. There, this fails it
 * after a short while instead of at the end of its patience.
 */
void stock_waits_in_vain(void);

#endif
