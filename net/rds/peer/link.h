/* SPDX-License-Identifier: GPL-2.0 */
/* A link is one attempt to reach a peer, and these are the calls that its
 * transport makes on it. A link that has failed is never used again.
 *
 * The transport has one receiver per link, which may sleep, and serialises its
 * senders, which need not be able to. The calls are grouped by who makes them.
 */
#ifndef RDS_PEER_LINK_H
#define RDS_PEER_LINK_H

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

/* Embedded in the transport's own object, zeroed. The peer's owner closes and
 * frees it; until then it holds a reference to @peer.
 */
struct rds_link {
	/* Set before the transport's dial or accept is called. */
	struct rds_peer *peer;
	struct rds_net *rn;
	const struct rds_peer_id *id;
	const __le64 *local_map;

	/* What we offer, until the transport sets it to what was agreed. */
	bool extended;

	/* Raised by anyone. */
	unsigned long events;
	bool failed;
	atomic_t map_due;
	atomic_t ack_due;

	/* Under the peer's lock. */
	bool open;		/* messages may go out */
	u64 refused;		/* the message whose transfer was refused, or 0 */
	u64 last_sent;
	u64 acked;
	int unrequested_packets;	/* sent since an ack was last asked for */
	s64 unrequested_bytes;

	/* The senders'. */
	u64 ack_sent;

	/* The receiver's. */
	bool established;
	atomic64_t received;	/* the ack to send; only ever from this link */
	struct rds_message *partial;
	u32 filled;
	struct rds_delivery delivery;
};

/* When a connect request arrives. May sleep. */
int rds_link_offer(struct rds_link *link, struct net *net,
		   const struct rds_peer_id *id,
		   const struct rds_transport *transport);

/* From any context. */
void rds_link_progress(struct rds_link *link);
void rds_link_fail(struct rds_link *link);

/* By the receiver. After an error it must pass up nothing more that it reads. */
void rds_link_established(struct rds_link *link, struct rds_greeting *ours);
void rds_link_greeted(struct rds_link *link, const struct rds_greeting *theirs);
int rds_link_acked(struct rds_link *link, u64 ack);
int rds_link_begin(struct rds_link *link, const struct rds_header *header);
int rds_link_append(struct rds_link *link, const void *data, u32 size);
int rds_link_congestion(struct rds_link *link,
			const struct rds_wire_map_word *words,
			unsigned int count);
void rds_link_end_batch(struct rds_link *link);
void rds_link_transfer_done(struct rds_link *link, struct rds_message *msg,
			    int status);

/* By a sender. */
struct rds_message *rds_link_next(struct rds_link *link, u32 max_len,
				  struct rds_header *header);
size_t rds_link_backlog(const struct rds_link *link);
bool rds_link_has_unacked(const struct rds_link *link);
bool rds_link_is_waiting(const struct rds_link *link);

/* The payload bytes still to come of the message being received. */
static inline u32 rds_link_missing(const struct rds_link *link)
{
	return link->partial ? link->partial->header.len - link->filled : 0;
}

/* Lowers a flag. What was written before it was raised is visible afterwards. */
static inline bool rds_link_take(atomic_t *due)
{
	return atomic_read(due) && atomic_xchg(due, 0);
}

/* The ack for a frame that is about to go out. */
static inline u64 rds_link_take_ack(struct rds_link *link)
{
	rds_link_take(&link->ack_due);
	link->ack_sent = atomic64_read(&link->received);
	return link->ack_sent;
}

static inline bool rds_link_owes_ack(const struct rds_link *link)
{
	return link->ack_sent != atomic64_read(&link->received);
}

/* When a transport goes, after its last rds_link_offer(). */
void rds_peers_stop(const struct rds_transport *transport);

#endif
