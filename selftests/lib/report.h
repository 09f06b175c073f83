/* SPDX-License-Identifier: GPL-2.0 */
/* Delivery reports, cancelling by token, and peer events. */
#ifndef LIB_REPORT_H
#define LIB_REPORT_H

#include "sock.h"

/* Returns a port on the socket's own address that nothing is bound to. */
int unused_port(const struct sock *sock);

/* Adds RDS_CMSG_SEND_REPORT. transfer_status() then returns the message's status. */
void control_add_delivery(struct control *control, uint64_t token);
void send_tracked(const struct sock *sock, const char *text, uint64_t token);
int delivery_of(const struct sock *sock, const char *text);
/* Sends a port probe (RDS_REPORT_PROBE), and returns its status. */
int probe_of(const struct sock *sock);
int cancel_token(const struct sock *sock, uint64_t token);

void monitor_peers(const struct sock *sock, bool on);

/*
 * Returns the next event about the socket's peer. It skips events about other peers, and fails if
 * anything else comes first.
 */
struct rds_cmsg_peer_event peer_event(const struct sock *sock);
void expect_peer(const struct sock *sock, int state, int flags);

/* Discards events about other peers, and returns whether there is nothing else to read. */
bool has_no_event(const struct sock *sock);

/* Sends a message with a deadline of @ms, and with a delivery report for @token. */
ssize_t send_with_deadline(const struct sock *sock, const char *text, uint64_t token, uint32_t ms);

/* Starts or ends a watch on the socket's destination. */
int watch_port(const struct sock *sock, bool on);

/*
 * These fail unless the next thing received is a port event. expect_port() also checks that it is
 * about the socket's destination, and has @state and @flags.
 */
struct rds_cmsg_port_event port_event(const struct sock *sock);
void expect_port(const struct sock *sock, int state, int flags);

#endif
