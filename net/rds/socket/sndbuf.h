/* SPDX-License-Identifier: GPL-2.0 */
/* A socket's send buffer, which is counted for each destination host. */
#ifndef RDS_SOCKET_SNDBUF_H
#define RDS_SOCKET_SNDBUF_H

#include <linux/rbtree.h>
#include <linux/timer.h>

#include "addr.h"
#include "channel/flow.h"

struct rds_message;
struct rds_sock;
struct rds_transfer;

/* One host's part of a socket's send buffer. Each message and each operation that is charged to
 * it counts as a user, and it goes with the last, unless @flow remembers a cancel. It holds @peer.
 * The socket's lock covers all of it but @flow.
 */
struct rds_destination {
	struct rb_node node;
	struct rds_addr addr;
	struct rds_peer *peer;
	struct rds_flow flow;
	unsigned int users;
	struct rds_send_usage usage;
	struct rds_send_usage unrequested;	/* charged since a message asked for an ack */
	bool awaited;		/* a send has found it full, or has filled it */
};

/* It is part of the socket, and under the socket's lock. */
struct rds_sndbuf {
	struct rds_send_usage total;
	struct rb_root destinations;	/* by address */
	struct rds_destination *preallocated;	/* so that most sends allocate none */

	/* These decide whether the socket is writable. */
	struct rds_addr latest;		/* the destination of the latest send */
	bool has_several_hosts;		/* that has changed at least once */
	bool has_news;			/* an awaited host has got room since that send */
	bool retry_reported;		/* by poll(), since that send */
	unsigned long retry_at;		/* in jiffies; when the next retry is due */
	struct timer_list retry_timer;	/* wakes writers; close() stops it */
};

void rds_sndbuf_init(struct rds_sock *rs);
void rds_sndbuf_trim(struct rds_sock *rs);
void rds_sndbuf_close(struct rds_sock *rs);
void rds_sndbuf_destroy(struct rds_sock *rs);

/* The caller holds the socket's lock for all of these. */
bool rds_sndbuf_has_room(struct rds_sock *rs, const struct rds_addr *to);
unsigned int rds_sndbuf_list_full(struct rds_sock *rs, const struct rds_destination **full,
				  unsigned int room);
bool rds_sndbuf_poll(struct rds_sock *rs);
void rds_sndbuf_plan_retry(struct rds_sock *rs);
void rds_sndbuf_note_send(struct rds_sock *rs, const struct rds_addr *to);
bool rds_sndbuf_charge(struct rds_sock *rs, const struct rds_addr *to, struct rds_message *msg);
void rds_sndbuf_charge_more(struct rds_sock *rs, struct rds_message *last,
			    struct rds_send_usage usage, unsigned int count);
void rds_sndbuf_hold_flow(struct rds_sock *rs, struct rds_flow *flow);
void rds_sndbuf_put_flow(struct rds_sock *rs, struct rds_flow *flow);
bool rds_sndbuf_credit_message(struct rds_sock *rs, struct rds_message *msg);
bool rds_sndbuf_credit_operation(struct rds_sock *rs, struct rds_transfer *transfer);

#endif
