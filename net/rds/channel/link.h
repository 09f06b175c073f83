/* SPDX-License-Identifier: GPL-2.0 */
/* A link is one attempt to connect a channel over a route, and these are the calls that its
 * transport makes on it. A link that has failed is never used again.
 *
 * The transport has one receiver per link at a time. Plain messages and acks are received in
 * softirq, and a worker takes over for whatever may sleep. While a link is being opened or closed,
 * the receiver is the channel's owner. The transport serialises its senders, which need not be able
 * to sleep. The calls are grouped by who makes them.
 */
#ifndef RDS_CHANNEL_LINK_H
#define RDS_CHANNEL_LINK_H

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

/* The two addresses that a link runs between, and its transport. */
struct rds_route_id {
	struct rds_addr local;
	struct rds_addr remote;
	u32 transport;
};

static inline struct rds_route_id rds_primary_route(const struct rds_peer_id *id)
{
	return (struct rds_route_id) { id->local, id->remote, id->transport };
}

/* Whether this host has the lower address, and so the stream or request that counts. */
static inline bool rds_peer_id_is_lower(const struct rds_peer_id *id)
{
	return ipv6_addr_cmp(&id->local.ip, &id->remote.ip) < 0;
}

/* The operations that travel ahead of a message: a transfer, then an atomic; or either. */
struct rds_request {
	unsigned int count;
	struct rds_operation ops[2];
};

/* What TCP links have found out about a stock peer; see tcp/stock.c. It belongs to the peer,
 * since a link can break at any point. The receiver of channel 0's link writes it.
 */
struct rds_stock_peer {
	u32 generation;		/* stands for an incarnation; 0 if none is known */
	bool lacks_generation;	/* it is older than 7.3, or did not answer */
	bool lanes_settled;	/* its extra lanes have been opened, or it has none */
	bool on_trial;		/* one spare stream is out, to see whether it has more lanes */
};

/* The records that say how things stand, in the order in which they go. */
enum rds_update {
	RDS_UPDATE_CONGESTED,
	RDS_UPDATE_FULL,
	RDS_UPDATE_ADDRESSES,
	RDS_UPDATE_GOODBYE,
};

/* See channel/pace.c. It is under the channel's lock. */
struct rds_pace {
	u32 limit;		/* of the weight in flight */
	u16 streamer;		/* the ports of the latest stream and request */
	u16 requester;
	bool has_request;
	unsigned long requested_at;
	bool has_stalled;	/* a flow, since the last ack */
	u64 ack_wanted;		/* the latest message that asked for an ack */
	u64 timed;		/* the one whose round trip is being timed, or 0 */
	u64 timed_at;		/* these two are in ns */
	u64 shortest;
};

/* Embedded in the transport's own object, zeroed. The channel's owner closes it. The
 * owner holds a reference until then, as does a caller of the transport's transmit.
 * The link holds one to the channel's peer.
 */
struct rds_link {
	/* Set before the transport's dial or accept is called. */
	struct rds_channel *channel;
	struct rds_net *rn;
	const struct rds_transport *transport;
	const struct rds_peer_id *id;
	struct rds_route_id route;
	u8 extra_channel;	/* the index of its channel if load has opened that, or else 0 */
	bool joins;		/* it is not channel 0's on the primary route */
	bool anonymous;		/* a join with no token, which any process there could make */
	const __le64 *local_map;	/* of congested ports */
	struct rds_stock_peer *stock;
	refcount_t refs;
	struct list_head offer_node;	/* under the channel's lock */

	/* Set by the transport before the link is established. */
	bool extended;		/* what we offer, and then what was agreed */
	int ifindex;		/* of the interface that it runs through */
	bool redial;		/* the other end will not say if it needs a new link */
	bool allows_posting;	/* the other end may post transfers to its adapter */
	bool needs_sync;	/* its adapter and the CPU each have their own view of memory */
	bool carries_reads;	/* its adapter is not to be trusted with them */
	const struct rds_zone *zone;	/* whose keys work over it; not held */
	unsigned long repeat_time;	/* jiffies for which the other adapter may repeat a READ */

	/* Raised by anyone. */
	unsigned long events;
	bool failed;
	atomic_t cause;
	bool yielding;		/* take no new message, finish up, and then fail */
	bool outlived;		/* the other end still had it after that */
	bool refused;		/* the other adapter has refused a transfer */
	unsigned long updates;	/* the enum rds_update that are due, as bits */
	atomic_t ack_due;

	/* Anyone may write these, and a lost update only delays the verdict on silence. */
	unsigned long answered_at;	/* the latest sign of life while connecting, or 0 */
	unsigned long silent_since;	/* an answer has been due, or 0 */
	unsigned long slowest;		/* the longest recent wait for one, in jiffies */

	/* Under the channel's lock. */
	bool open;		/* messages may go out */
	bool direct;		/* transfers may be posted */
	bool goodbye_heard;	/* it is to be closed once the messages are acknowledged */
	u64 progress;		/* when the owner last looked whether it was idle */
	u64 last_sent;
	u64 acked;
	u32 window;
	int unrequested_packets;	/* sent since an ack was last asked for */
	s64 unrequested_bytes;
	u32 replies_due;	/* the weight of those to messages that this link has sent */
	u64 last_saved;		/* replies up to this number are for earlier links' messages */
	u64 replies_acked;
	struct rds_pace pace;

	/* The senders'. */
	u64 ack_sent;
	u64 replied_sent;
	u32 window_sent;
	u32 addresses_sent;	/* their hash */
	struct list_head kept;	/* see channel/kept.c */
	size_t kept_memory;

	/* The receiver's. */
	bool established;
	bool greeted;
	bool retire_due;	/* an ack has left messages for rds_link_catch_up() */
	atomic64_t received;	/* the ack to send; only ever from this link */
	atomic64_t replied;	/* the same for replies */
	u32 room;		/* the least that a socket had left, since the last ack */
	u32 unacked_weight;	/* of the messages since then */
	atomic_t probe_answered;
	struct rds_request request;	/* has arrived ahead of its message */
	struct rds_message *written;	/* the data of a WRITE in that */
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
	struct rds_request carried;
	/* A carried WRITE, until rds_parcel_copy_written() has given all of @data. */
	struct rds_transfer *written;
	struct iov_iter data;
};

/* When the other end gets in touch. These may sleep. */
int rds_link_offer(struct rds_link *link, struct net *net,
		   const struct rds_peer_id *id,
		   const struct rds_transport *transport);
int rds_link_join(struct rds_link *link, struct net *net, const struct rds_handshake *join,
		  const struct rds_route_id *route, const struct rds_transport *transport);
void rds_peer_call_back(struct net *net, const struct rds_peer_id *id,
			const struct rds_transport *transport);

/* A failure that only follows from another, which may be reported later. */
#define RDS_CAUSE_UNKNOWN	0

/* From any context. @cause is an RDS_CAUSE_*, and the first that is known counts. */
void rds_link_progress(struct rds_link *link);
void rds_link_fail(struct rds_link *link, int cause);
int rds_cause_of(int err);

/* The other host exists, so an attempt that has been slow so far deserves more time. */
static inline void rds_link_answered(struct rds_link *link)
{
	WRITE_ONCE(link->answered_at, jiffies | 1);
}

/* From any context that may take a spinlock. */
void rds_link_handshake(struct rds_link *link, struct rds_handshake *ours);
void rds_link_heard(struct rds_link *link);
bool rds_link_has_alternative(struct rds_link *link);
void rds_link_check_silence(struct rds_link *link, bool answer_due);

/* By the receiver. -EAGAIN means that nothing has changed, and that the same call
 * may work later. After any other error it must pass up nothing more that it reads.
 *
 * A receiver that must not sleep asks rds_link_needs_worker() before and after its batch, and sets
 * @delivery.nowait during it. On -EAGAIN it hands over to a worker. That clears the flag, and
 * begins with rds_link_catch_up().
 */
bool rds_link_needs_worker(const struct rds_link *link);
void rds_link_catch_up(struct rds_link *link);
bool rds_link_unpin_nowait(struct rds_message *msg);
void rds_link_greeting(struct rds_link *link, struct rds_greeting *ours);
int rds_link_established(struct rds_link *link);
int rds_link_greeted(struct rds_link *link, const struct rds_greeting *theirs);
u32 rds_link_take_generation(struct rds_link *link, u32 theirs);
int rds_link_acked(struct rds_link *link, u64 seq);
int rds_link_take_ack(struct rds_link *link, const struct rds_ack *ack);
int rds_link_begin(struct rds_link *link, const struct rds_header *header);
int rds_link_take_record(struct rds_link *link, const struct rds_record *record,
			 u32 present);
int rds_link_append(struct rds_link *link, const void *data, u32 size);
void *rds_link_room(struct rds_link *link, u32 *size);
int rds_link_filled(struct rds_link *link, u32 size);
void rds_link_refused(struct rds_link *link);
void rds_link_end_batch(struct rds_link *link);
void rds_link_transfer_done(struct rds_link *link, struct rds_message *msg,
			    int status);

/* By a sender. */
bool rds_link_next(struct rds_link *link, u32 max_len, struct rds_parcel *parcel);
void rds_parcel_copy_written(struct rds_parcel *parcel, void *to, u32 len);
struct rds_message *rds_link_next_reply(struct rds_link *link);
u32 rds_link_put_update(struct rds_link *link, void *to);
struct rds_ack rds_link_make_ack(struct rds_link *link);
size_t rds_link_backlog(const struct rds_link *link);
bool rds_link_is_streaming(const struct rds_link *link);
bool rds_link_has_unacked(const struct rds_link *link);
bool rds_link_has_replies(const struct rds_link *link);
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

/* Follow with a kick. */
static inline void rds_link_raise(struct rds_link *link, enum rds_update update)
{
	/* Whoever lowers it must see what has changed. */
	smp_mb__before_atomic();
	set_bit(update, &link->updates);
}

static inline bool rds_link_lower(struct rds_link *link, enum rds_update update)
{
	return test_bit(update, &link->updates) && test_and_clear_bit(update, &link->updates);
}

/* The base protocol has only the first. */
static inline bool rds_link_has_updates(const struct rds_link *link)
{
	return READ_ONCE(link->updates) & (link->extended ? ~0UL : BIT(RDS_UPDATE_CONGESTED));
}

static inline bool rds_link_owes_ack(const struct rds_link *link)
{
	return link->ack_sent != atomic64_read(&link->received) ||
	       link->replied_sent != atomic64_read(&link->replied);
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

/* A port, address or adapter has come or gone in @net, or with NULL in any. From any context. */
void rds_addresses_changed(struct net *net);

/* Lets the RDMA peers of @net take routes over @transport, until rds_peers_stop(). */
void rds_peers_set_fallback(struct net *net, const struct rds_transport *transport);

/* When a transport leaves @net, after its last offer or call there. Its kick may
 * still be running, until an RCU grace period has passed.
 */
void rds_peers_stop(struct net *net, const struct rds_transport *transport);

#endif
