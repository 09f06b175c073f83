/* SPDX-License-Identifier: GPL-2.0 */
/* Checks that a host has fully recovered from a fault. */
#ifndef LIB_RECOVERY_H
#define LIB_RECOVERY_H

#include "load.h"

/* Releases the load's registered memory, after load_end(). The caller's socket stays open. */
void load_release(struct load *load);

/* Checks that messages and transfers work both ways, and cleans up. Both sides call this. */
void expect_service(const struct sock *sock);

/*
 * Waits until pinned_pages() is back down to @pinned, and the receive buffers are posted to the
 * adapter again. Stock is not checked, because it may keep pages pinned after a close.
 */
void expect_all_returned(long pinned);

#endif
