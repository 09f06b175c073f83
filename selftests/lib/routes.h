/* SPDX-License-Identifier: GPL-2.0 */
/* Queries generic netlink about a socket's peer, and that peer's routes and channels. */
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

/*
 * own_route() returns the route between the socket's own two addresses, and first_cable_route() the
 * one between the hosts' usual addresses.
 */
struct route own_route(const struct sock *sock, int transport);
struct route first_cable_route(int transport);

/* The contents of one message of a dump. A field is zero if its attribute was absent. */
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

/*
 * These look for a TCP peer if the socket's transport is TCP, and otherwise for an RDMA peer.
 * peer_report() fails if there is none, and channel_report() returns zeros.
 */
struct peer_report peer_report(const struct sock *sock);
struct peer_report channel_report(const struct sock *sock, unsigned int channel);

/* Returns whether @channel has a link that is up on @route. */
bool channel_is_on(const struct sock *sock, unsigned int channel, struct route route);

/* route_state() returns an RDS_ROUTE_* value, or this one. */
#define NO_SUCH_ROUTE (-1)
int route_state(const struct sock *sock, struct route route);

/*
 * These act like `rds-ctl route add` and `del` on this host's usual address. Neither is undone
 * after the case.
 */
void first_cable_offer(void);
void first_cable_withdraw(void);

#endif
