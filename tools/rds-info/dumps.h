/* SPDX-License-Identifier: GPL-2.0 */
/* The metrics of peers, routes, channels and sockets, which only our modules give, by netlink. */
#ifndef INFO_DUMPS_H
#define INFO_DUMPS_H

#include "common/util.h"

#ifdef HAVE_MNL
void dumps_collect(void);
#else
static inline void dumps_collect(void)
{
	notice("no metrics of peers and sockets: build this program with libmnl-dev installed");
}
#endif

#endif
