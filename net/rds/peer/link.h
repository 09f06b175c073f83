/* SPDX-License-Identifier: GPL-2.0 */
/* A link is one attempt to reach a peer, and these are the calls that its
 * transport makes on it. A link that has failed is never used again.
 *
 * The transport has one receiver per link, which may sleep; while a link is being
 * opened or closed, that is the peer's owner. It serialises its senders, which need
 * not be able to sleep. The calls are grouped by who makes them.
 */
#ifndef RDS_PEER_LINK_H
#define RDS_PEER_LINK_H

#include <linux/rds_netlink.h>

#include "message.h"
#include "netns.h"
#include "peer/upcall.h"
#include "transport.h"

/* What tells peers apart within a namespace. A hash key, hence @zero. */
struct rds_peer_id {
	struct rds_addr local;
	struct rds_addr remote;
	u8 tos;
	u8 transport;
	u16 zero;
};

/* Whether this host has the lower address, and so the stream or request that counts. */
static inline bool rds_peer_id_is_lower(const struct rds_peer_id *id)
{
	return ipv6_addr_cmp(&id->local.ip, &id->remote.ip) < 0;
}

/* The operations that have arrived ahead of their message. */
struct rds_request {
	unsigned int count;
	struct rds_operation ops[2];	/* a transfer, then an atomic; or either */
	struct rds_message *written;
};

/* What TCP links have found out about a stock peer; see tcp/stock.c. It belongs to the peer,
 * since a link can break at any point. The receiver of the current link writes it.
 */
struct rds_stock_peer {
	u32 generation;		/* stands for an incarnation; 0 if none is known */
	bool lacks_generation;	/* it is older than 7.3, or did not answer */
	bool lanes_settled;	/* its extra lanes have been opened, or it has none */
	bool on_trial;		/* one spare stream is out, to see whether it has more lanes */
};

/* Embedded in the transport's own object, zeroed. The peer's owner closes it. The
 * owner holds a reference until then, as does a caller of the transport's transmit.
 * The link holds one to @peer.
 */
struct rds_link {
	/* Set before the transport's dial or accept is called. */
	struct rds_peer *peer;
	struct rds_net *rn;
	const struct rds_peer_id *id;
	const __le64 *local_map;
	struct rds_stock_peer *stock;
	refcount_t refs;
	struct list_head offer_node;	/* under the peer's lock */

	/* Set by the transport before the link is established. */
	bool extended;		/* what we offer, and then what was agreed */
	bool redial;		/* the other end will not say if it needs a new link */
	const struct rds_zone *zone;	/* whose keys work over it; not held */
	unsigned long repeat_time;	/* jiffies for which the other adapter may repeat a READ */

	/* Raised by anyone. */
	unsigned long events;
	bool failed;
	atomic_t cause;
	bool yielding;		/* take no new message, finish up, and then fail */
	bool outlived;		/* the other end still had it after that */
	atomic_t map_due;
	atomic_t ack_due;
	atomic_t goodbye_due;

	/* Under the peer's lock. */
	bool open;		/* messages may go out */
	bool goodbye_heard;	/* it is to be closed once they are acknowledged */
	u64 progress;		/* when the owner last looked whether it was idle */
	u64 refused;		/* the message whose transfer was refused, or 0 */
	u64 inquired;		/* suspects up to this number were asked about; by a sender */
	u64 cleared;		/* and up to this one, answered for */
	u64 last_condemned;	/* by an answer, or 0; only the receiver writes it */
	u64 last_sent;
	u64 acked;
	int unrequested_packets;	/* sent since an ack was last asked for */
	s64 unrequested_bytes;
	u32 replies_due;	/* the weight of those that we wait for */
	u32 replies_queued;	/* and of those in @replies */
	struct list_head replies;
	unsigned int receipts_due;	/* these are not in @replies_due */
	unsigned int fences;	/* fenced READs among those that we wait for */

	/* The senders'. */
	u64 ack_sent;
	struct list_head kept;	/* see peer/kept.c */
	size_t kept_memory;

	/* The receiver's. */
	bool established;
	atomic64_t received;	/* the ack to send; only ever from this link */
	atomic_t probe_answered;
	struct rds_request request;
	u64 sighted;		/* when part of the next header came, or 0 */
	struct rds_message *partial;
	u32 filled;
	int (*take)(struct rds_link *link, struct rds_message *whole);
	struct rds_delivery delivery;
};

/* A message on its way out, with the operations that go ahead of it. */
struct rds_parcel {
	struct rds_message *msg;		/* held */
	struct ubuf_info *zerocopy;		/* held, if it has the sender's own pages */
	struct rds_header header;
	/* For the adapter. It stays until rds_link_transfer_done(), or close. */
	const struct rds_transfer *transfer;
	struct rds_request carried;		/* @written is held */
};

/* When the other end gets in touch. These may sleep. */
int rds_link_offer(struct rds_link *link, struct net *net,
		   const struct rds_peer_id *id,
		   const struct rds_transport *transport);
void rds_peer_call_back(struct net *net, const struct rds_peer_id *id,
			const struct rds_transport *transport);

/* A failure that only follows from another, which may be reported later. */
#define RDS_CAUSE_UNKNOWN	0

/* From any context. @cause is an RDS_CAUSE_*, and the first that is known counts. */
void rds_link_progress(struct rds_link *link);
void rds_link_fail(struct rds_link *link, int cause);
int rds_cause_of(int err);

/* By the receiver. -EAGAIN means that nothing has changed, and that the same call
 * may work later. After any other error it must pass up nothing more that it reads.
 */
void rds_link_greeting(struct rds_link *link, struct rds_greeting *ours);
void rds_link_established(struct rds_link *link);
void rds_link_greeted(struct rds_link *link, const struct rds_greeting *theirs);
u32 rds_link_take_generation(struct rds_link *link, u32 theirs);
int rds_link_acked(struct rds_link *link, u64 ack);
int rds_link_begin(struct rds_link *link, const struct rds_header *header);
int rds_link_take_record(struct rds_link *link, const struct rds_record *record,
			 u32 present);
int rds_link_append(struct rds_link *link, const void *data, u32 size);
void *rds_link_room(struct rds_link *link, u32 *size);
int rds_link_filled(struct rds_link *link, u32 size);
void rds_link_refused_some(struct rds_link *link);
void rds_link_fail_condemned(struct rds_link *link);
void rds_link_end_batch(struct rds_link *link);
void rds_link_transfer_done(struct rds_link *link, struct rds_message *msg,
			    int status);

/* By a sender. */
bool rds_link_next(struct rds_link *link, u32 max_len, struct rds_parcel *parcel);
struct rds_message *rds_link_next_reply(struct rds_link *link);
u32 rds_link_inquire(struct rds_link *link, void *to);
size_t rds_link_backlog(const struct rds_link *link);
bool rds_link_has_unacked(const struct rds_link *link);
bool rds_link_is_waiting(const struct rds_link *link);

/* What the answer to a probe will prove. */
struct rds_probe {
	u64 sent;	/* the other end has read up to this number */
	u64 expected;	/* it will not resend below this one */
};

/* By a sender that can sleep, on a link that has no acks. */
void rds_link_carried(struct rds_link *link, u64 seq);
bool rds_link_probe(struct rds_link *link, struct rds_probe *probe);
void rds_link_confirmed(struct rds_link *link, const struct rds_probe *probe);

static inline bool rds_link_has_replies(const struct rds_link *link)
{
	return READ_ONCE(link->replies_queued);
}

/* The payload bytes still to come of the message being received. */
static inline u32 rds_link_missing(const struct rds_link *link)
{
	return link->partial ? link->partial->header.len - link->filled : 0;
}

/* Lowers a flag. What was written before it was raised is visible afterwards. */
static inline bool rds_flag_lower(atomic_t *due)
{
	return atomic_read(due) && atomic_xchg(due, 0);
}

/* The ack for a frame that is about to go out. */
static inline u64 rds_link_take_ack(struct rds_link *link)
{
	rds_flag_lower(&link->ack_due);
	link->ack_sent = atomic64_read(&link->received);
	return link->ack_sent;
}

static inline bool rds_link_owes_ack(const struct rds_link *link)
{
	return link->ack_sent != atomic64_read(&link->received);
}

/* A member that is NULL matches any peer. */
struct rds_peer_filter {
	const struct in6_addr *local;
	const struct in6_addr *remote;
	const u8 *tos;
	const struct rds_transport *transport;
};

/* Drops the links of the peers that match, and says if any do. No message is lost. */
bool rds_peers_reset(struct net *net, const struct rds_peer_filter *filter, int cause);

/* When a transport leaves @net, after its last offer or call there. Its kick may
 * still be running, until an RCU grace period has passed.
 */
void rds_peers_stop(struct net *net, const struct rds_transport *transport);

#endif
