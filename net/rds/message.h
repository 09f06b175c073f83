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

/* Where an outgoing message is. Only in the last two states has it a number. */
enum rds_message_state {
	RDS_MESSAGE_LOOSE,	/* not yet queued, or retired */
	RDS_MESSAGE_QUEUED,	/* in its flow, waiting for its turn */
	RDS_MESSAGE_HELD,	/* in its flow, set aside because its port is full */
	RDS_MESSAGE_SENT,	/* on the present link, and not yet done with */
	RDS_MESSAGE_IN_DOUBT,	/* its link has closed; the next one decides */
};

/* The queue that @node is on holds one reference. A link takes its own while it
 * frames the message or runs its transfer, and so does a reader that peeks. The
 * last one may be dropped under a spinlock.
 *
 * The payload's bytes never change once the message is queued, nor does @header but for its
 * number. An outgoing message's @sender_node is under its socket's lock, its chunks are the
 * sending link's, and all else that changes is under the lock of its flow's channel.
 */
struct rds_message {
	struct list_head node;
	struct rds_header header;
	refcount_t refs;
	u32 truesize;			/* memory used, overhead included */
	union {
		struct {		/* for another host */
			struct list_head sender_node;
			struct sock *sender;	/* held; NULL if no socket waits for it */
			struct rds_peer *peer;
			struct rds_flow *flow;		/* until it is settled */
			struct rds_transfer *transfer;	/* each until it is reported */
			struct rds_transfer *atomic;
			struct rds_report *receipt;	/* on the message itself */
			struct ubuf_info *zerocopy;	/* until it is settled */
			u32 restarts;	/* of the other host, when this was queued */
			struct rds_tokens *tokens;	/* to cancel it by, or NULL */
			struct rds_deadline *deadline;	/* or NULL */
			struct sk_buff *stamp_request;	/* until it is first transmitted */
		};
		struct {		/* for a socket here */
			struct rds_addr source;
			u8 tos;
			bool ends_window;	/* its arrival used up a key */
			bool needs_sync;	/* its transfer may be in a bounce buffer */
			bool on_fabric;		/* from a host that an adapter would serve */
			u32 grace;		/* jiffies that its READ may yet take */
			/* These two are only compared, as it arrives. */
			const struct rds_transport *via;	/* NULL: this host */
			const struct rds_zone *zone;
			unsigned long arrived_at;	/* in jiffies */
			ktime_t stamp;
			/* In ns; 0 unless its socket traces. */
			u64 sighted;		/* only if its header came in parts */
			u64 begun;
			u64 queued;
		};
	};
	bool outgoing;			/* which half of the union holds */
	bool borrowed;			/* its chunks are the application's pages */
	bool silent;			/* only its operations count */
	bool knock;			/* RDS_REPORT_PROBE: silent, but with none */
	bool transmitted;		/* on some link, at least in part */
	bool canceled;			/* a link may yet be using the sender's memory */
	bool timed_out;			/* its deadline is why it is canceled */
	bool needs_filter;		/* its socket had one when it began to arrive */
	bool trimmed;			/* a filter has cut its length, but not its chunks */
	bool failed;			/* its reply has said so, or is lost */
	bool asked;			/* it waits for a receipt from the other end */
	bool arrived;			/* it was acknowledged, but still waits for more */
	bool keeps_number;		/* it may have arrived, and no greeting can tell */
	u8 state;			/* an enum rds_message_state */
	u16 nr_chunks;			/* 0: the payload is in @bytes */
	union {
		DECLARE_FLEX_ARRAY(u8, bytes);
		DECLARE_FLEX_ARRAY(struct bio_vec, chunks);
	};
};

/* An iterator over a payload, with what it needs to point to. */
struct rds_payload {
	struct iov_iter iter;
	struct kvec bytes;
};

struct rds_message *rds_message_alloc(u32 len, gfp_t gfp);
bool rds_message_is_reusable(const struct rds_message *msg);
bool rds_message_reuse(struct rds_message *msg, u32 len);
struct rds_message *rds_message_borrow(struct iov_iter *from, u32 len);
int rds_message_own(struct rds_message *msg);
void rds_message_copy(struct rds_message *copy, struct rds_message *msg);
struct rds_message *rds_message_share(struct rds_message *msg, gfp_t gfp);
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
