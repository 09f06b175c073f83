/* SPDX-License-Identifier: GPL-2.0 */
/* A flow is the queue of one socket's messages for one peer. */
#ifndef RDS_CHANNEL_FLOW_H
#define RDS_CHANNEL_FLOW_H

#include <linux/list.h>

struct rds_channel;
struct rds_message;
struct sock;

/* The resources that unacknowledged messages and their operations take. */
struct rds_send_usage {
	size_t payload;		/* in bytes */
	size_t memory;		/* in bytes, with the overhead */
	size_t pinned;		/* in pages */
};

/**
 * struct rds_flow - one socket's messages for one peer
 * @channel: the channel that the flow is on; see rds_flow_lock()
 * @sender: the socket, or NULL in a channel's own flow
 * @may_fall_back: the messages may use a link of a transport other than the peer's
 * @ifindex: the interface that the socket was bound to at its latest send, or 0
 * @node: in the channel's list of flows, while the flow has messages
 * @nr_messages: the messages, in any state
 * @nr_sequenced: the messages that have a sequence number, being sent or in doubt
 * @queue: the messages that wait to be transmitted, oldest first
 * @backlog: the approximate bytes that transmitting @queue will take
 * @ready_node: in the channel's ready list, unless @queue is empty or the flow is stalled
 * @served: the bytes sent in the flow's current round-robin quantum
 * @in_flight: the weight of the flow's unacknowledged messages on the current link
 * @unrequested: the part of @in_flight that was sent since the flow last asked for an ack
 * @window: the window that came with the flow's latest ack, or 0; see channel/pace.c
 * @window_port: the destination port that @window applies to
 * @closing: the socket is closing; see rds_flow_charge_quantum()
 * @stalled: the first message of @queue waits for an event, so the link skips the flow
 * @held: the messages set aside because their ports are full. All are older than those in @queue.
 * @held_ports: the ports of @held, as RDS_CONG_MONITOR_MASK() bits
 * @held_fences: the fenced READs in @held
 * @held_usage: the resources that @held takes. The socket reads this without the lock.
 * @running: the operations that have been posted or carried, and have not finished
 * @nr_posted_reads: the posted READs in @running
 * @nr_posted_writes: the posted WRITEs in @running
 * @nr_carried: the carried operations in @running
 * @nr_unreported_reads: the carried READs in @running that ask for no status
 * @deferred: a message whose READ has gone ahead of it, or NULL. The flow sends nothing until the
 *     READ finishes; see channel/operation.c.
 * @next_channel: the channel that the flow is to move to, or NULL
 * @canceled_seq: the sequence number of a canceled message that may still arrive, or 0
 * @draining: the flow has sent its last message on @channel, and moves once that is acknowledged
 *
 * A socket keeps a flow until all of its messages have completed and @canceled_seq is 0. Each
 * channel also has a flow of its own, for messages that no socket waits for.
 *
 * The lock of @channel protects every member. @channel itself changes only under the old channel's
 * lock, and only while @nr_sequenced and @canceled_seq are 0. Nothing that the flow has sent can
 * then be overtaken on the new channel.
 */
struct rds_flow {
	struct rds_channel *channel;
	struct sock *sender;
	bool may_fall_back;
	int ifindex;

	struct list_head node;
	unsigned int nr_messages;
	unsigned int nr_sequenced;

	struct list_head queue;
	size_t backlog;
	struct list_head ready_node;
	size_t served;
	size_t in_flight;
	size_t unrequested;
	u32 window;
	u16 window_port;
	bool closing;
	bool stalled;

	struct list_head held;
	u64 held_ports;
	unsigned int held_fences;
	struct rds_send_usage held_usage;

	struct list_head running;
	unsigned int nr_posted_reads;
	unsigned int nr_posted_writes;
	unsigned int nr_carried;
	unsigned int nr_unreported_reads;
	struct rds_message *deferred;

	struct rds_channel *next_channel;
	u64 canceled_seq;
	bool draining;
};

/* Guesses whether the socket sends without waiting for an answer to each message. */
static inline bool rds_flow_is_streaming(const struct rds_flow *flow)
{
	return flow->nr_messages > 2;
}

void rds_flow_init(struct rds_flow *flow, struct rds_channel *channel, struct sock *sender,
		   bool may_fall_back);

#endif
