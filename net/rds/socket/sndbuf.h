/* SPDX-License-Identifier: GPL-2.0 */
/* A socket's send buffer, which is counted separately for each destination host. */
#ifndef RDS_SOCKET_SNDBUF_H
#define RDS_SOCKET_SNDBUF_H

#include <linux/rbtree.h>
#include <linux/timer.h>

#include "addr.h"
#include "channel/flow.h"

struct rds_message;
struct rds_sock;
struct rds_transfer;

/**
 * struct rds_destination - one remote host's part of a socket's send buffer
 * @node: in the send buffer's tree of destinations
 * @addr: the host's address, which is the key in that tree
 * @peer: the host's peer, held
 * @flow: the queue of the socket's messages for @peer
 * @users: one for each message and operation that is charged here, and each rds_sndbuf_hold_flow()
 * @usage: what those messages and operations take
 * @since_ack_request: what has been charged since the send buffer last asked for an ack
 * @nospace: a send has filled this part or found it full, so writers are woken when it has room
 *
 * The first message for a host creates its destination, and the last user frees it. The exception
 * is a flow that must stay on its channel so that no later message overtakes a canceled one. Its
 * destination is retained until a later message has got through, or the socket is closed.
 *
 * @flow is under the lock of its channel, and everything else is under the socket's lock.
 */
struct rds_destination {
	struct rb_node node;
	struct rds_addr addr;
	struct rds_peer *peer;
	struct rds_flow flow;
	unsigned int users;
	struct rds_send_usage usage;
	struct rds_send_usage since_ack_request;
	bool nospace;
};

/**
 * struct rds_sndbuf - a socket's send buffer
 * @total: the usage of all destinations together
 * @destinations: the tree of struct rds_destination, by address
 * @preallocated: a spare destination, or NULL. One that is freed becomes the spare, so most sends
 *	allocate none.
 * @latest: the destination address of the latest send
 * @has_several_hosts: the socket has sent to more than one address; never cleared
 * @room_appeared: a full destination, or the full total, has gained room since the latest send.
 *	It is set only if @has_several_hosts is.
 * @retry_reported: since the latest send, poll() has called the socket writable for a retry
 * @retry_at: when the next retry is due, in jiffies
 * @retry_timer: wakes writers when a retry is due; close() stops it
 *
 * The struct is embedded in the socket, and is under the socket's lock. The members from @latest
 * on decide whether the socket is writable, as the opening of socket/sndbuf.c explains.
 */
struct rds_sndbuf {
	struct rds_send_usage total;
	struct rb_root destinations;
	struct rds_destination *preallocated;

	struct rds_addr latest;
	bool has_several_hosts;
	bool room_appeared;
	bool retry_reported;
	unsigned long retry_at;
	struct timer_list retry_timer;
};

void rds_sndbuf_init(struct rds_sock *rs);
void rds_sndbuf_trim(struct rds_sock *rs);
void rds_sndbuf_close(struct rds_sock *rs);
void rds_sndbuf_destroy(struct rds_sock *rs);

/* The caller of any function below holds the socket's lock. */
bool rds_sndbuf_has_room(struct rds_sock *rs, const struct rds_addr *to);
unsigned int rds_sndbuf_list_full(struct rds_sock *rs, const struct rds_destination **full,
				  unsigned int room);
bool rds_sndbuf_poll(struct rds_sock *rs);
void rds_sndbuf_arm_retry(struct rds_sock *rs);
void rds_sndbuf_note_send(struct rds_sock *rs, const struct rds_addr *to);
bool rds_sndbuf_charge(struct rds_sock *rs, const struct rds_addr *to, struct rds_message *msg);
void rds_sndbuf_charge_more(struct rds_sock *rs, struct rds_message *last,
			    struct rds_send_usage usage, unsigned int count);
void rds_sndbuf_hold_flow(struct rds_sock *rs, struct rds_flow *flow);
void rds_sndbuf_put_flow(struct rds_sock *rs, struct rds_flow *flow);
bool rds_sndbuf_credit_message(struct rds_sock *rs, struct rds_message *msg);
bool rds_sndbuf_credit_operation(struct rds_sock *rs, struct rds_transfer *transfer);

#endif
