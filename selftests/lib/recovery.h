/* SPDX-License-Identifier: GPL-2.0 */
/* What must hold once a fault is over. */
#ifndef LIB_RECOVERY_H
#define LIB_RECOVERY_H

#include "load.h"

/* After load_end(): gives up the load's memory. Its link's socket stays open. */
void load_release(struct load *load);

/* For both sides: checked messages and transfers go each way, and leave nothing behind. */
void expect_service(const struct sock *sock);

/* @before is from pinned_pages(). Stock may keep pages after a close, and is excused. */
void expect_unpinned(long before);

#endif
