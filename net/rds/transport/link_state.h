/* SPDX-License-Identifier: GPL-2.0 */
/* The core's private state of a link, in one struct for each rule about who may write it.
 *
 * A transport sees these structs only so that it can embed struct rds_link, and so that the calls
 * on the path of every message can be inline. It neither reads nor writes a member itself.
 *
 * A message's weight is what it counts for in flow control; see RDS_WEIGHT().
 */
#ifndef RDS_TRANSPORT_LINK_STATE_H
#define RDS_TRANSPORT_LINK_STATE_H

#include "message.h"
#include "operation.h"

struct rds_link;

/**
 * struct rds_request - the operations that are carried ahead of a message
 * @count: how many of @ops are valid
 * @ops: a transfer, an atomic, or a transfer followed by an atomic
 */
struct rds_request {
	unsigned int count;
	struct rds_operation ops[2];
};

/**
 * struct rds_pace - the state that keeps streams from delaying requests on a link
 * @limit: the most weight that streams may have in flight while there are requests
 * @stream_port: the source port of the latest message that was part of a stream
 * @request_port: the source port of the latest request
 * @has_request: @request_port is valid, and that port has not turned out to be streaming
 * @requested_at: when the latest request was sent, in jiffies
 * @has_stalled: pacing has stalled a flow since the last ack
 * @ack_wanted: the sequence number of the latest message that asked for an ack
 * @timed_seq: the sequence number of the message whose round trip is being timed, or 0
 * @timed_at: when that message was sent, in ns
 * @min_rtt: the shortest round trip so far, in ns, or 0 before the first
 *
 * The channel's lock protects it. channel/pace.c explains the method.
 */
struct rds_pace {
	u32 limit;
	u16 stream_port;
	u16 request_port;
	bool has_request;
	unsigned long requested_at;
	bool has_stalled;
	u64 ack_wanted;
	u64 timed_seq;
	u64 timed_at;
	u64 min_rtt;
};

/**
 * struct rds_peer_state - the part of a peer that a transport can ask about
 * @generation: the value by which a stock peer shows that it has restarted, or 0 if none is known
 * @restored: the peer was restored from the tombstone of one that had connected
 * @priv: the transport's storage; see rds_link_peer_priv()
 *
 * Once the peer is set up, only the receiver of channel 0's link writes this struct.
 */
struct rds_peer_state {
	u32 generation;
	bool restored;
	unsigned long priv;
};

/**
 * struct rds_link_shared - the state of a link that any context may change without a lock
 * @refs: the reference count; see struct rds_link
 * @events: the link's events that wait for the owner, as bits of enum rds_channel_event
 * @failed: the link has ended, and takes no more messages
 * @cause: the first known RDS_CAUSE_* value for which the link is ending
 * @draining: the link is to finish its work and then fail; see rds_link_drain()
 * @peer_kept_link: the other end still had the link after the drain began. A sender sets this with
 *	rds_link_set_peer_kept(), and the owner reads it after closing the link.
 * @refused: the other end's adapter has refused a transfer, which overrides @cause
 * @updates: the updates that are due, as bits of enum rds_update
 * @ack_due: nonzero if an ack must be sent without delay
 */
struct rds_link_shared {
	refcount_t refs;
	unsigned long events;
	bool failed;
	atomic_t cause;
	bool draining;
	bool peer_kept_link;
	bool refused;
	unsigned long updates;
	atomic_t ack_due;
};

/**
 * struct rds_link_silence - the times from which a link's timeouts are worked out
 * @answered_at: when the other host last answered a step of the connection attempt, or 0
 * @silent_since: when an answer that is still missing was first seen to be due, or 0 if none is due
 * @max_wait: the longest recent wait for an answer. It decays with each answer.
 *
 * All are in jiffies. Any context may write them without a lock, because a lost update only changes
 * when a silent link is given up.
 */
struct rds_link_silence {
	unsigned long answered_at;
	unsigned long silent_since;
	unsigned long max_wait;
};

/**
 * struct rds_link_locked - the state of a link that is written under the channel's lock
 * @offer_node: the link's entry in the channel's list of offers, until the owner takes it
 * @open: messages may be sent. This is set by the greeting, or on a base link as soon as it is
 *	established, and is cleared by either end's goodbye.
 * @direct: transfers may be posted to the adapter, and need not be carried
 * @goodbye_received: the other end has said goodbye, so the link is to be closed once all of its
 *	messages are acknowledged
 * @progress: the sum of the last sequence numbers sent and received, when the owner last checked
 *	whether the link was idle
 * @last_sent: the sequence number of the latest message sent on this link
 * @acked: the highest sequence number that the other end has acknowledged on this link
 * @window: the most weight that the other end allows in flight. The receiver updates it without the
 *	lock.
 * @unrequested_packets: on a base link, the number of messages sent since one last asked for an ack
 * @unrequested_bytes: the weight of the messages sent since one last asked for an ack; on a base
 *	link, their bytes
 * @replies_due: the weight of the replies that the other end owes for messages sent on this link
 * @last_saved: the sequence number of the last reply that the other end had saved when it greeted
 *	this link. Replies up to that one answer messages of earlier links.
 * @replies_acked: the sequence number up to which the other end has acknowledged our replies
 * @pace: the pacing of streams
 */
struct rds_link_locked {
	struct list_head offer_node;
	bool open;
	bool direct;
	bool goodbye_received;
	u64 progress;
	u64 last_sent;
	u64 acked;
	u32 window;
	int unrequested_packets;
	s64 unrequested_bytes;
	u32 replies_due;
	u64 last_saved;
	u64 replies_acked;
	struct rds_pace pace;
};

/**
 * struct rds_link_tx - the state of a link that only a sender writes
 * @ack_sent: the message sequence number in the latest ack that was sent
 * @replied_sent: the reply sequence number in that ack
 * @window_sent: the window in that ack
 * @addresses_sent: the hash of the local addresses that were last announced
 * @retained: the clones of messages that await a control pong, oldest first; see channel/retain.c
 * @retained_memory: the memory that those clones use, in bytes
 *
 * The transport lets only one sender run at a time, so the core needs no lock for these.
 */
struct rds_link_tx {
	u64 ack_sent;
	u64 replied_sent;
	u32 window_sent;
	u32 addresses_sent;
	struct list_head retained;
	size_t retained_memory;
};

/**
 * struct rds_link_rx - the state of a link that only its receiver writes
 * @established: rds_link_established() has succeeded
 * @greeted: rds_link_greeted() has succeeded
 * @retire_due: an ack that arrived in softirq covers messages that only a worker can retire, which
 *	rds_link_catch_up() will do
 * @received: the sequence number of the last message received on this link, which the next ack
 *	reports. It is never inherited from an earlier link.
 * @replied: the sequence number of the last reply received on this link, which acks report too
 * @room: the least room that any delivery since the last ack has left in its socket. The window in
 *	the next ack is derived from it.
 * @unacked_weight: the weight of the messages received since the last ack
 * @ctl_pong_received: nonzero if a control pong has arrived. As an exception, a sender clears it.
 * @request: the carried operations that have arrived ahead of the next message
 * @written: the data of a WRITE in @request, or NULL
 * @first_byte_at: when the first part of the next header arrived, in ns, or 0
 * @partial: the message or other payload that is being reassembled, or NULL
 * @filled: how many bytes of @partial have arrived
 * @take: the function that consumes @partial when it is complete
 * @delivery: the state of the current batch of deliveries to sockets
 */
struct rds_link_rx {
	bool established;
	bool greeted;
	bool retire_due;
	atomic64_t received;
	atomic64_t replied;
	u32 room;
	u32 unacked_weight;
	atomic_t ctl_pong_received;
	struct rds_request request;
	struct rds_message *written;
	u64 first_byte_at;
	struct rds_message *partial;
	u32 filled;
	int (*take)(struct rds_link *link, struct rds_message *whole);
	struct rds_delivery delivery;
};

#endif
