/* SPDX-License-Identifier: GPL-2.0 */
/* A datagram inside the kernel, on its way out or in. */
#ifndef RDS_MESSAGE_H
#define RDS_MESSAGE_H

#include <linux/bvec.h>
#include <linux/ktime.h>
#include <linux/refcount.h>
#include <linux/uio.h>

#include "addr.h"
#include "record.h"

enum rds_message_place {
	RDS_MESSAGE_LOOSE,	/* on neither of a peer's queues */
	RDS_MESSAGE_UNSENT,
	RDS_MESSAGE_UNACKED,
};

/* The queue that @node is on holds one reference. A link takes its own while it
 * frames the message or runs its transfer, and so does a reader that peeks. The
 * last one may be dropped under a spinlock.
 *
 * @header and the payload's bytes never change once the message is queued. An
 * outgoing message's @sender_node is under its socket's lock, its chunks are the
 * sending link's, and all else that changes is under its peer's lock.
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
			struct rds_transfer *transfer;	/* each until its outcome */
			struct rds_transfer *atomic;
			struct rds_report *receipt;	/* on the message itself */
			struct ubuf_info *zerocopy;	/* until it is settled */
			u64 doubt;	/* its operations may have run if this arrived */
			struct rds_tokens *tokens;	/* to cancel it by, or NULL */
			struct rds_destination *destination;	/* it is charged to */
		};
		struct {		/* for a socket here */
			struct rds_addr source;
			u8 tos;
			bool ends_window;	/* its arrival used up a key */
			u32 grace;		/* jiffies that its READ may yet take */
			/* These two are only compared, as it arrives. */
			const struct rds_transport *via;	/* NULL: this host */
			const struct rds_zone *zone;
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
	bool doomed;			/* one of its operations has failed */
	bool asked;			/* it waits for a receipt from the other end */
	bool acked;			/* but its receipt was lost with that link */
	u8 place;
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

#endif
