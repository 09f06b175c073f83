/* SPDX-License-Identifier: GPL-2.0 */
/* The calls that peers and channels make to the layers above them. socket/ implements all of them
 * except the last, which is in admin/.
 *
 * The calls for plain messages do not sleep if the delivery is marked as nowait, so that a link can
 * make them in softirq. Running an operation may sleep, and so may completing one whose pages are
 * still pinned.
 */
#ifndef RDS_PEER_UPCALL_H
#define RDS_PEER_UPCALL_H

#include "message.h"
#include "netns.h"

struct rds_channel;
struct rds_peer;

/**
 * struct rds_port_status - what a port watch can learn about a port
 * @instance: a random number that identifies the port's socket, or 0 if the port has none
 * @unread_ms: the age of that socket's oldest unread message
 */
struct rds_port_status {
	u64 instance;
	u32 unread_ms;
};

/* Softirq does not use the emergency reserves, because a worker can retry a failed allocation. */
static inline gfp_t rds_delivery_gfp(const struct rds_delivery *delivery)
{
	return delivery->nowait ? GFP_NOWAIT | __GFP_NOWARN : GFP_KERNEL;
}

/* A receiver takes each message through the first three of these calls: it allocates the message,
 * asks whether the socket admits it, and delivers it once the payload has arrived. The fourth call
 * ends a batch and wakes the reader.
 */
struct rds_message *rds_sock_alloc_message(struct rds_net *rn, const struct rds_addr *to,
					   const struct rds_header *header,
					   struct rds_delivery *delivery);
bool rds_sock_admit(struct rds_net *rn, const struct rds_addr *to,
		    struct rds_message *msg, struct rds_delivery *delivery);
bool rds_sock_deliver(struct rds_net *rn, const struct rds_addr *to,
		      struct rds_message *msg, struct rds_delivery *delivery);
void rds_sock_end_delivery(struct rds_delivery *delivery);

/* These two look for a socket on a port, on behalf of the peer @asker, or of this host if that is
 * NULL. A socket that would not receive from @asker is not found. rds_sock_describe_port() takes
 * the socket's lock, so its caller must not hold a channel's.
 */
bool rds_sock_is_at(struct rds_net *rn, const struct rds_addr *addr, u16 port,
		    const struct rds_peer *asker);
struct rds_port_status rds_sock_describe_port(struct rds_net *rn, const struct rds_addr *addr,
					      u16 port, const struct rds_peer *asker);

/* Runs an operation that was carried with the incoming message @msg. */
int rds_sock_operate(struct rds_net *rn, const struct rds_addr *to,
		     const struct rds_message *msg, const struct rds_operation *op,
		     struct iov_iter *data);

/* Hands back outgoing messages that the peer has finished with, and any operations on them. */
void rds_sock_complete(struct list_head *messages);
/* Delivers an outgoing message whose destination has moved to this host. Complete it next. */
void rds_sock_deliver_moved(struct rds_message *msg);
/* Wakes the writers of @sk, because messages held for a full port have left room. Never sleeps. */
void rds_sock_note_held(struct sock *sk);
/* Consumes the timestamp @request of a message that is being transmitted. Never sleeps. */
void rds_sock_stamp_sent(struct sk_buff *request);
/* Hands back an operation that has finished before its message, and has been detached from it. */
void rds_sock_report(struct sock *sk, struct rds_transfer *transfer);

/* Ends the lingering of the closed sockets that use @transport, whose peers are about to be
 * stopped. No open socket uses the transport by then.
 */
void rds_sock_stop_lingering(struct rds_net *rn, const struct rds_transport *transport);

/* Wakes the senders that wait for congested ports. @mask has RDS_CONG_MONITOR_MASK() bits. */
void rds_sock_ports_cleared(struct rds_net *rn, u64 mask);

/* Notifies operators that the state in the peer's history has changed, or a channel has moved. */
void rds_admin_peer_changed(struct rds_peer *peer);

#endif
