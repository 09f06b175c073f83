/* SPDX-License-Identifier: GPL-2.0 */
/* A datagram inside the kernel, on its way out or in. */
#ifndef RDS_MESSAGE_H
#define RDS_MESSAGE_H

#include <linux/bvec.h>
#include <linux/ktime.h>
#include <linux/refcount.h>
#include <linux/uio.h>

#include "addr.h"
#include "wire.h"

enum rds_message_place {
	RDS_MESSAGE_LOOSE,	/* on neither of a peer's queues */
	RDS_MESSAGE_UNSENT,
	RDS_MESSAGE_UNACKED,
};

/* The queue that @node is on holds one reference. A link takes its own while it
 * frames the message or runs its transfer, and so does a reader that peeks. The
 * last one may be dropped under a spinlock.
 *
 * @header and the payload never change once the message is queued. An outgoing
 * message's @node, @transfer, @place, @transmitted and @canceled are under its
 * peer's lock; @sender_node is under its socket's lock.
 */
struct rds_message {
	struct list_head node;
	struct rds_header header;
	refcount_t refs;
	u32 truesize;			/* memory used, overhead included */
	union {
		struct {		/* for another host */
			struct list_head sender_node;
			struct sock *sender;	/* held; NULL in a ping's answer */
			struct rds_peer *peer;
			struct rds_transfer *transfer;	/* until its outcome */
		};
		struct {		/* for a socket here */
			struct rds_addr source;
			bool ends_window;	/* its arrival used up a key */
			ktime_t stamp;
		};
	};
	bool outgoing;			/* which half of the union holds */
	bool silent;			/* nothing travels but the transfer */
	bool transmitted;		/* on some link, at least in part */
	bool canceled;			/* but the adapter has its transfer */
	u8 place;
	u16 nr_chunks;			/* 0: the payload is in @bytes */
	union {
		DECLARE_FLEX_ARRAY(u8, bytes);
		DECLARE_FLEX_ARRAY(struct bio_vec, chunks);
	};
};

struct rds_message *rds_message_alloc(u32 len, gfp_t gfp);
void rds_message_put(struct rds_message *msg);
struct bio_vec rds_message_chunk(const struct rds_message *msg, u32 offset);
void *rds_message_span(struct rds_message *msg, u32 offset, u32 *len);
void rds_message_write(struct rds_message *msg, u32 offset, const void *data,
		       u32 len);
int rds_message_from_user(struct rds_message *msg, struct iov_iter *from);
int rds_message_to_user(struct rds_message *msg, struct iov_iter *to, u32 len);

static inline struct rds_message *rds_message_get(struct rds_message *msg)
{
	refcount_inc(&msg->refs);
	return msg;
}

#endif
