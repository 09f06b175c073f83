/* SPDX-License-Identifier: GPL-2.0 */
/* A sendmsg() in progress. */
#ifndef RDS_SOCKET_SEND_H
#define RDS_SOCKET_SEND_H

#include "memory/transfer.h"
#include "socket/control.h"
#include "socket/memory.h"

/* It owns what it points to; committing takes @msg, @segments, @extras and @stamp_request. */
struct rds_send {
	struct rds_sock *rs;
	struct rds_endpoint to;
	struct rds_message *msg;
	u32 segment_size;		/* the length of @msg */
	struct list_head segments;	/* the further messages of a send that is cut */
	struct rds_extras extras;
	struct rds_peer *peer;		/* NULL if @to is on this host */
	struct rds_binding binding;	/* if the call makes a key */
	struct sk_buff *stamp_request;	/* see socket/timestamp.c */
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
