/* SPDX-License-Identifier: GPL-2.0 */
/* The rows of -p: one for each channel of each peer. They come by netlink, not by RDS_INFO_*. */
#ifndef INFO_PATHS_H
#define INFO_PATHS_H

#include <netinet/in.h>

#include "listing.h"

/* The row of a channel that has had no link ends before the route. */
struct path {
	struct in6_addr local;
	struct in6_addr remote;
	uint8_t tos;
	uint8_t channel;
	char transport[12];
	char state[12];
	struct in6_addr route_local;
	struct in6_addr route_remote;
	char route_transport[12];
};

#ifdef HAVE_MNL
void paths_read(struct listing *listing, int fd, bool with_ipv6);
#else
static inline void paths_read(struct listing *listing, int fd, bool with_ipv6)
{
	(void)fd;
	(void)with_ipv6;
	listing->obstacle = "build this program with libmnl-dev installed";
}
#endif

#endif
