/* SPDX-License-Identifier: GPL-2.0 */
/* All that peers know of what is above them. socket/ implements these, and admin/ the
 * last. Those for plain messages do not sleep, so that a link can make them in softirq. Running
 * an operation may sleep, and so may ending one whose pages are still pinned.
 */
#ifndef RDS_PEER_UPCALL_H
#define RDS_PEER_UPCALL_H

#include "message.h"
#include "netns.h"

struct rds_channel;
struct rds_peer;

/* A run of deliveries to one socket costs one look-up and one wake-up. */
struct rds_delivery {
	struct sock *sk;	/* held, and yet to be woken */
	const struct rds_channel *channel;	/* NULL for this host's own messages */
	bool nowait;		/* the receiver is in softirq */
	bool last_chance;	/* what is not admitted now is lost */
	bool has_window;	/* the sender stops for a full port */
	u32 room;		/* that the last delivery left, until its port is full */
};

struct rds_port_status {
	u64 instance;		/* tells its socket from any other; 0 if it has none */
	u32 unread_ms;		/* the age of that socket's oldest unread message */
};

/* Softirq leaves the reserves alone, since a worker can try again. */
static inline gfp_t rds_delivery_gfp(const struct rds_delivery *delivery)
{
	return delivery->nowait ? GFP_NOWAIT | __GFP_NOWARN : GFP_KERNEL;
}

struct rds_message *rds_sock_alloc_message(struct rds_net *rn, const struct rds_addr *to,
					   const struct rds_header *header,
					   struct rds_delivery *delivery);
bool rds_sock_admit(struct rds_net *rn, const struct rds_addr *to,
		    struct rds_message *msg, struct rds_delivery *delivery);
bool rds_sock_deliver(struct rds_net *rn, const struct rds_addr *to,
		      struct rds_message *msg, struct rds_delivery *delivery);
/* In these two, @asker is NULL for this host. The second takes the socket's lock. */
bool rds_sock_is_at(struct rds_net *rn, const struct rds_addr *addr, u16 port,
		    const struct rds_peer *asker);
struct rds_port_status rds_sock_describe_port(struct rds_net *rn, const struct rds_addr *addr,
					      u16 port, const struct rds_peer *asker);
void rds_sock_end_delivery(struct rds_delivery *delivery);

int rds_sock_operate(struct rds_net *rn, const struct rds_addr *to,
		     const struct rds_message *msg, const struct rds_operation *op,
		     struct iov_iter *data);

/* The peer is done with these messages, and with any operation left on them. */
void rds_sock_settle(struct list_head *messages);
/* The address that an outgoing message is for is now this host's. It is settled next. */
void rds_sock_deliver_moved(struct rds_message *msg);
/* A message of @sk is held for a full port, and so has left room. It must not sleep. */
void rds_sock_note_held(struct sock *sk);
/* Consumes @request, whose message is being transmitted. It must not sleep. */
void rds_sock_stamp_sent(struct sk_buff *request);
/* An operation has its status ahead of its message, and has been taken off it. */
void rds_sock_report(struct sock *sk, struct rds_transfer *transfer);

/* The peers of @transport are about to be stopped. No open socket uses it. */
void rds_sock_stop_lingering(struct rds_net *rn, const struct rds_transport *transport);

/* Ports that are no longer congested, as RDS_CONG_MONITOR_MASK() bits. */
void rds_sock_ports_cleared(struct rds_net *rn, u64 mask);

/* The state in its journal has changed, or a channel has moved. */
void rds_admin_peer_changed(struct rds_peer *peer);

#endif
