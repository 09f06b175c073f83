/* SPDX-License-Identifier: GPL-2.0 */
/* What generic netlink says of a socket's peer, its routes and its channels. */
#ifndef LIB_ROUTES_H
#define LIB_ROUTES_H

#include "cable.h"

#include <linux/rds_netlink.h>

#define MAX_CHANNELS "/proc/sys/net/rds/max_channels"

/* Begins a case on the second cable, with a link that is up and a limit of one channel. */
struct sock single_channel_on_cable(enum cable_subnet subnet, int transport);

struct route {
	struct in6_addr local;
	struct in6_addr remote;
	uint8_t transport;
};

/* Between the socket's own two addresses, or the hosts' usual ones on the first cable. */
struct route own_route(const struct sock *sock, int transport);
struct route first_cable_route(int transport);

/* One message of a dump. What it lacks is zero. */
struct peer_report {
	struct route route;
	uint8_t route_state;
	uint8_t state;
	uint8_t protocol;
	uint8_t channel;
	uint8_t channels;
	uint8_t move_cause;
	uint64_t moves;
	uint64_t resets;
	uint64_t tx_messages;
	bool has_protocol;
	bool direct;
};

/* A socket's peer is an RDMA one unless its transport is TCP. The first needs it to exist. */
struct peer_report peer_report(const struct sock *sock);
struct peer_report channel_report(const struct sock *sock, unsigned int channel);

/* Whether that channel has a link that is up on that route. */
bool channel_is_on(const struct sock *sock, unsigned int channel, struct route route);

/* RDS_ROUTE_*, or NO_SUCH_ROUTE. */
#define NO_SUCH_ROUTE (-1)
int route_state(const struct sock *sock, struct route route);

/* Like `rds-ctl route add` and `del`, for this host's usual address. Neither is undone. */
void first_cable_offer(void);
void first_cable_withdraw(void);

#endif
