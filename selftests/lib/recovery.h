/* SPDX-License-Identifier: GPL-2.0 */
/* What must hold once a fault is over. */
#ifndef LIB_RECOVERY_H
#define LIB_RECOVERY_H

#include "load.h"

/* After load_end(): gives up the load's memory. Its link's socket stays open. */
void load_release(struct load *load);

/* For both sides: checked messages and transfers go each way, and leave nothing behind. */
void expect_service(const struct sock *sock);

/*
 * Pinned pages are back at @pinned, from pinned_pages(), and the receive buffers are with the
 * adapter. Stock may keep pages after a close, and is excused.
 */
void expect_all_returned(long pinned);

#endif
