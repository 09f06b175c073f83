/* SPDX-License-Identifier: GPL-2.0 */
/* Delivery reports, cancelling by token, and peer events. */
#ifndef LIB_REPORT_H
#define LIB_REPORT_H

#include "sock.h"

/* A port of the socket's own address that nothing is bound to. */
int unused_port(const struct sock *sock);

/* Adds RDS_CMSG_SEND_REPORT. transfer_status() then returns the message's status. */
void control_add_delivery(struct control *control, uint64_t token);
void send_tracked(const struct sock *sock, const char *text, uint64_t token);
int delivery_of(const struct sock *sock, const char *text);
/* Sends a port probe (RDS_REPORT_PROBE), and returns its status. */
int probe_of(const struct sock *sock);
int cancel_token(const struct sock *sock, uint64_t token);

void monitor_peers(const struct sock *sock, bool on);

/* The next event about the socket's destination. Only events may come before it. */
struct rds_cmsg_peer_event peer_event(const struct sock *sock);
void expect_peer(const struct sock *sock, int state, int flags);

/* Whether nothing is to be read but events about other peers, which it discards. */
bool has_no_event(const struct sock *sock);

/* The message has a delivery report too. */
ssize_t send_with_deadline(const struct sock *sock, const char *text, uint64_t token, uint32_t ms);

/* Starts or ends a watch on the socket's destination. */
int watch_port(const struct sock *sock, bool on);

/* Each fails unless the very next thing is an event about a port; the second, about that one. */
struct rds_cmsg_port_event port_event(const struct sock *sock);
void expect_port(const struct sock *sock, int state, int flags);

#endif
