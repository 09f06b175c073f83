/* SPDX-License-Identifier: GPL-2.0 */
/* The state of one sendmsg() call, which the steps of the send path share. */
#ifndef RDS_SOCKET_SEND_H
#define RDS_SOCKET_SEND_H

#include "memory/transfer.h"
#include "socket/control.h"
#include "socket/memory.h"

/**
 * struct rds_send - a sendmsg() call in progress
 * @rs: the sending socket
 * @to: the destination
 * @msg: the message, or the first one if the payload is split into segments
 * @segment_size: the payload length of @msg
 * @segments: the messages that follow @msg if the payload is split, in order
 * @extras: the operations, receipt and zero-copy state that go with @msg
 * @peer: the destination's peer, held; NULL if @to is on this host
 * @binding: the key that the call creates or releases, if any
 * @stamp_request: the request for transmit time stamps, or NULL; see socket/timestamp.c
 * @timeout: the jiffies that the call may still spend waiting, over all of its steps
 *
 * The struct lives on the sender's stack, and needs no lock. It owns everything that the steps
 * have built so far, so rds_send_undo() can clean up after a failure in any of them. A successful
 * commit takes over @msg, @segments, @extras and @stamp_request.
 */
struct rds_send {
	struct rds_sock *rs;
	struct rds_endpoint to;
	struct rds_message *msg;
	u32 segment_size;
	struct list_head segments;
	struct rds_extras extras;
	struct rds_peer *peer;
	struct rds_binding binding;
	struct sk_buff *stamp_request;
	long timeout;
};

/* send.c */
int rds_send_address(struct rds_sock *rs, const struct msghdr *mh, struct rds_endpoint *to);
int rds_send_message(struct rds_sock *rs, struct msghdr *mh, size_t len);
int rds_sock_obtain_peer(struct rds_sock *rs, const struct rds_endpoint *to,
			 struct rds_peer **peer);

/* cork.c */
void rds_cork_discard(struct rds_sock *rs);
int rds_cork_sendmsg(struct rds_sock *rs, struct msghdr *mh, size_t len);

/* timestamp.c */
int rds_send_ask_stamps(struct rds_send *send, const struct rds_control *control);
void rds_stamp_queued(struct sk_buff *request);

/* compose.c */
int rds_send_pin(struct rds_send *send, const struct rds_control *control);
int rds_send_take_payload(struct rds_send *send, struct msghdr *mh, size_t len,
			  const struct rds_control *control);
int rds_send_attach(struct rds_send *send, const struct rds_control *control);
int rds_send_ask_receipt(struct rds_send *send, const struct rds_control *control);
void rds_send_undo(struct rds_send *send);

#endif
