/* SPDX-License-Identifier: GPL-2.0 */
/* A flow is one socket's messages for one peer. */
#ifndef RDS_CHANNEL_FLOW_H
#define RDS_CHANNEL_FLOW_H

#include <linux/list.h>

struct rds_channel;
struct rds_message;
struct sock;

/* What unacknowledged messages and their operations take. */
struct rds_send_usage {
	size_t payload;		/* in bytes */
	size_t memory;		/* in bytes, with the overhead */
	size_t pinned;		/* in pages */
};

/* A socket keeps it until the last of its messages has been settled. A channel also has one for
 * the messages that no socket waits for.
 *
 * All of it is under the lock of @channel. That changes only under the old channel's lock, and
 * only while no message of the flow has a number, which is what keeps them in order. Nor does it
 * while @canceled_seq is set, and so the socket keeps the flow for that too.
 */
struct rds_flow {
	struct rds_channel *channel;
	struct sock *sender;		/* NULL in a channel's own */
	bool may_fall_back;		/* its messages may take a link of another transport */
	int ifindex;			/* that its socket was bound to at its latest send */

	struct list_head node;		/* in the channel's flows, while it has messages */
	unsigned int nr_messages;
	unsigned int nr_numbered;	/* of those */

	struct list_head queue;		/* oldest first */
	size_t backlog;			/* about the bytes that @queue will take */
	struct list_head ready_node;	/* empty if @queue is, or if the flow is stalled */
	size_t served;			/* bytes, in its present turn */
	size_t in_flight;		/* the weight of its messages on the present link */
	size_t unrequested;		/* of that, what has gone since it last asked for an ack */
	u32 window;			/* from its latest ack, or 0; see channel/pace.c */
	u16 window_port;		/* the port whose room that shows */
	bool closing;			/* its socket is; see rds_flow_use_turn() */
	bool stalled;			/* the head of @queue waits for an event */

	struct list_head held;		/* for full ports; older than those in @queue */
	u64 held_ports;			/* theirs, as RDS_CONG_MONITOR_MASK() bits */
	unsigned int held_fences;	/* fenced READs among them */
	struct rds_send_usage held_usage;	/* the socket reads this without the lock */

	struct list_head running;	/* operations that are posted or carried */
	unsigned int nr_posted_reads;
	unsigned int nr_posted_writes;
	unsigned int nr_carried;
	unsigned int nr_unreported_reads;	/* among those that are carried */
	struct rds_message *deferred;	/* only its READ has gone; all behind it wait */

	struct rds_channel *next_channel;	/* it is to move there, or NULL */
	u64 canceled_seq;		/* a canceled message that may yet arrive, or 0 */
	bool draining;			/* it has sent its last message on this one */
};

/* Whether its socket sends without waiting for answers. */
static inline bool rds_flow_streams(const struct rds_flow *flow)
{
	return flow->nr_messages > 2;
}

void rds_flow_init(struct rds_flow *flow, struct rds_channel *channel, struct sock *sender,
		   bool may_fall_back);

#endif
