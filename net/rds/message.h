/* SPDX-License-Identifier: GPL-2.0 */
/* A datagram inside the kernel, on its way out or in. */
#ifndef RDS_MESSAGE_H
#define RDS_MESSAGE_H

#include <linux/bvec.h>
#include <linux/ktime.h>
#include <linux/rds_ext.h>
#include <linux/refcount.h>
#include <linux/uio.h>

#include "addr.h"
#include "record.h"

/* Where an outgoing message is. It has a sequence number only in the last two states. */
enum rds_message_state {
	RDS_MESSAGE_UNQUEUED,	/* not yet queued, or retired */
	RDS_MESSAGE_QUEUED,	/* in its flow, waiting to be transmitted */
	RDS_MESSAGE_HELD,	/* in its flow, set aside because its port is full */
	RDS_MESSAGE_SENT,	/* transmitted on the present link, and not yet complete */
	RDS_MESSAGE_IN_DOUBT,	/* its link has closed, and the next link decides its fate */
};

/**
 * struct rds_message - a datagram's header and payload, and its state on this host
 * @node: its place on a queue of a flow, a channel, a link or a receiving socket
 * @header: what the wire says about it
 * @refs: the reference count
 * @truesize: the memory that it uses, overhead included
 *
 * @sender_node: its place among its socket's outstanding messages
 * @sender: the sending socket, with a reference; NULL if no socket waits for the message
 * @peer: the peer that it is for
 * @flow: the flow that it is on, until it completes
 * @transfer: its READ or WRITE, until that is reported; or NULL
 * @atomic: its atomic, until that is reported; or NULL
 * @receipt: the report on the message itself, or NULL
 * @zerocopy: its zero-copy buffer, until it completes; or NULL
 * @restarts: the peer's count of restarts when the message was queued
 * @tokens: the tokens by which RDS_CANCEL_TOKEN finds it, or NULL
 * @deadline: its RDS_CMSG_DEADLINE, or NULL
 * @stamp_request: the request for a transmit time stamp, until its first transmission; or NULL
 *
 * @source: the address that it came from
 * @tos: the lane that it came by
 * @released_key: its arrival released a single-use key
 * @needs_sync: the data of the transfer ahead of it may still be in a bounce buffer
 * @on_fabric: it comes from a host whose transfers an adapter here would serve
 * @grace: the jiffies for which the READ ahead of it may still be running
 * @via: the transport that it came by, or NULL if it is from this host
 * @zone: the zone of the link that it came by
 * @arrived_at: when it was queued on its socket, in jiffies
 * @stamp: the time of day at that moment, if the socket wants time stamps
 * @first_byte_at: when the first part of its header arrived; 0 if the header came whole
 * @begun: when its whole header had arrived
 * @queued: when it was queued on its socket
 *
 * @outgoing: it is for another host, so the first half of the union is in use, and not the second
 * @has_user_pages: its chunks are the application's own pages
 * @silent: it is sent only for its operations, and is not delivered
 * @port_probe: it is an RDS_REPORT_PROBE, which is silent and has no operation
 * @transmitted: at least a part of it has been sent on some link
 * @canceled: it has been cancelled, although a link may still be using the sender's memory
 * @timed_out: it was cancelled because its deadline passed
 * @needs_filter: its socket had a filter when it began to arrive
 * @trimmed: a filter has cut @header.len, but the chunks still have their old length
 * @failed: its reply has reported a failure, or has been lost
 * @awaits_receipt: it has asked the other end for a receipt, and is waiting for that
 * @arrived: it was acknowledged before its link broke, but was not yet complete
 * @keeps_seq: it may have arrived and no greeting can say, so it keeps its sequence number
 * @state: an enum rds_message_state
 * @nr_chunks: the number of @chunks, or 0 if the payload is in @bytes
 * @bytes: a small payload
 * @chunks: the pages of a large or zero-copy payload, each with a reference
 *
 * The queue that @node is on holds one reference. A link takes its own while it packs the message
 * or runs its transfer, and so does a reader that peeks. The last reference may be dropped under a
 * spinlock. @via and @zone hold no reference, and are only compared, while the message arrives.
 *
 * Once a message is queued, the bytes of its payload never change, and nor does @header except for
 * its sequence number. In an outgoing message, @sender_node and @timed_out are written under its
 * socket's lock, only the sending link changes @chunks and @has_user_pages, and all else that
 * changes is under the lock of its flow's channel.
 *
 * @first_byte_at, @begun and @queued are in nanoseconds, for a socket that traces its latency.
 */
struct rds_message {
	struct list_head node;
	struct rds_header header;
	refcount_t refs;
	u32 truesize;
	union {
		/* A message for another host. */
		struct {
			struct list_head sender_node;
			struct sock *sender;
			struct rds_peer *peer;
			struct rds_flow *flow;
			struct rds_transfer *transfer;
			struct rds_transfer *atomic;
			struct rds_report *receipt;
			struct ubuf_info *zerocopy;
			u32 restarts;
			struct rds_tokens *tokens;
			struct rds_deadline *deadline;
			struct sk_buff *stamp_request;
		};
		/* A message for a socket on this host. */
		struct {
			struct rds_addr source;
			u8 tos;
			bool released_key;
			bool needs_sync;
			bool on_fabric;
			u32 grace;
			const struct rds_transport *via;
			const struct rds_zone *zone;
			unsigned long arrived_at;
			ktime_t stamp;
			u64 first_byte_at;
			u64 begun;
			u64 queued;
		};
	};
	bool outgoing;
	bool has_user_pages;
	bool silent;
	bool port_probe;
	bool transmitted;
	bool canceled;
	bool timed_out;
	bool needs_filter;
	bool trimmed;
	bool failed;
	bool awaits_receipt;
	bool arrived;
	bool keeps_seq;
	u8 state;
	u16 nr_chunks;
	union {
		DECLARE_FLEX_ARRAY(u8, bytes);
		DECLARE_FLEX_ARRAY(struct bio_vec, chunks);
	};
};

/**
 * struct rds_delivery - the state of one receiver's run of deliveries
 * @sk: the socket of the last delivery, with a reference; its readers are yet to be woken
 * @channel: the channel that the messages come by, or NULL for this host's own
 * @nowait: the receiver must not sleep
 * @last_chance: a message that is not admitted now is lost, since its sender will not resend it
 * @has_window: the sender keeps to a window, and stops sending to a full port
 * @room: how much more the socket of the last delivery can take before its port is full
 *
 * It lets a run of messages for one socket cost one look-up and one wake-up. Only the receiver that
 * owns it uses it, so it needs no lock.
 */
struct rds_delivery {
	struct sock *sk;
	const struct rds_channel *channel;
	bool nowait;
	bool last_chance;
	bool has_window;
	u32 room;
};

/* An iterator over a payload, with the kvec that it points to if the payload is inline. */
struct rds_payload {
	struct iov_iter iter;
	struct kvec bytes;
};

struct rds_message *rds_message_alloc(u32 len, gfp_t gfp);
bool rds_message_is_reusable(const struct rds_message *msg);
bool rds_message_reuse(struct rds_message *msg, u32 len);
struct rds_message *rds_message_alloc_zerocopy(struct iov_iter *from, u32 len);
int rds_message_copy_user_pages(struct rds_message *msg);
void rds_message_copy(struct rds_message *copy, struct rds_message *msg);
struct rds_message *rds_message_clone(struct rds_message *msg, gfp_t gfp);
struct iov_iter *rds_message_iter(struct rds_message *msg, unsigned int direction,
				  struct rds_payload *payload);
void rds_message_put(struct rds_message *msg);
struct bio_vec rds_message_chunk(const struct rds_message *msg, u32 offset);
void *rds_message_span(struct rds_message *msg, u32 offset, u32 *len);
int rds_message_fill(struct rds_message *msg, struct iov_iter *from);
int rds_message_to_iter(struct rds_message *msg, struct iov_iter *to, u32 len);

static inline struct rds_message *rds_message_get(struct rds_message *msg)
{
	refcount_inc(&msg->refs);
	return msg;
}

static inline bool rds_message_has_operation(const struct rds_message *msg)
{
	return msg->transfer || msg->atomic;
}

static inline int rds_message_cancel_status(const struct rds_message *msg)
{
	return READ_ONCE(msg->timed_out) ? RDS_RDMA_TIMED_OUT : RDS_RDMA_CANCELED;
}

#endif
