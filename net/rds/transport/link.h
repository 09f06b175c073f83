/* SPDX-License-Identifier: GPL-2.0 */
/* The calls that a transport makes to the core. Each function is documented where it is defined, in
 * channel/ or peer/. This is an overview of how they fit together.
 *
 * A link is one attempt to connect a channel over a route. It ends at its first error and is never
 * used again. The core reconnects and resends, so a transport only has to carry frames.
 *
 * Contexts
 *
 * The *owner* is the channel's work item, which opens and closes its links.
 *
 * The *receiver* is whoever passes up what arrives on a link. The transport must let only one run
 * at a time. Plain messages and acks are received in softirq, and a worker takes over for whatever
 * may sleep. The receiver can start before the owner's dial or accept has returned. While a link is
 * being closed, the owner is the receiver.
 *
 * A *sender* takes messages from the core and transmits them. The transport must let only one run
 * at a time on a link. A sender need not be able to sleep.
 *
 * The life of a link
 *
 * 1. The owner calls the transport's create and dial operations. Or the other end dials, the
 *    transport passes a new link to rds_link_offer() or rds_link_join(), and the owner calls its
 *    accept operation.
 * 2. When the handshake is done, the transport calls rds_link_agree_protocol() and
 *    rds_link_established(). An extended link also exchanges greetings: rds_link_greeting()
 *    fills in ours, and rds_link_greeted() takes the other end's.
 * 3. The core kicks the link whenever there is something to send. A sender collects updates,
 *    replies, messages and an ack, and puts them into frames.
 * 4. The receiver passes up each ack, record and message. It starts a message with
 *    rds_link_begin(), and adds the payload with rds_link_append(), or in place with
 *    rds_link_room() and rds_link_filled(). rds_link_end_batch() wakes the readers.
 * 5. On any error, the transport calls rds_link_fail(). The owner then calls the close operation,
 *    as it may also do for reasons of its own. The free operation follows the last reference.
 */
#ifndef RDS_TRANSPORT_LINK_H
#define RDS_TRANSPORT_LINK_H

#include <linux/rds_netlink.h>

#include "counters.h"
#include "message.h"
#include "transport/link_state.h"
#include "transport/ops.h"

/**
 * struct rds_peer_id - the identity of a peer within a namespace
 * @local: this host's address
 * @remote: the other host's address
 * @tos: the lane
 * @transport: the RDS_TRANS_* type of the primary route
 * @zero: padding, which must be 0 because the struct is hashed as bytes
 */
struct rds_peer_id {
	struct rds_addr local;
	struct rds_addr remote;
	u8 tos;
	u8 transport;
	u16 zero;
};

/**
 * struct rds_route_id - the identity of a route
 * @local: the address at this end of a link
 * @remote: the address at the other end
 * @transport: the link's RDS_TRANS_* type. It is 32 bits wide so that the struct has no padding,
 *	and can be compared as bytes.
 */
struct rds_route_id {
	struct rds_addr local;
	struct rds_addr remote;
	u32 transport;
};

/**
 * rds_primary_route() - get the route between a peer's own addresses, on its own transport
 * @id: the peer
 *
 * Context: Any context.
 * Return: the route.
 */
static inline struct rds_route_id rds_primary_route(const struct rds_peer_id *id)
{
	return (struct rds_route_id) { id->local, id->remote, id->transport };
}

/**
 * rds_peer_id_is_lower() - test whether this host has the lower of a peer's two addresses
 * @id: the peer
 *
 * This breaks ties between the two ends. On TCP, only the lower address opens the stream for a link
 * that is not a join. When two extended connection requests cross, that of the lower address wins.
 *
 * Context: Any context.
 * Return: true if the local address is the lower one.
 */
static inline bool rds_peer_id_is_lower(const struct rds_peer_id *id)
{
	return ipv6_addr_cmp(&id->local.ip, &id->remote.ip) < 0;
}

/**
 * enum rds_update - the records that announce this end's state, in the order in which they are sent
 * @RDS_UPDATE_CONGESTED: the map of congested ports, which is the base protocol's only update
 * @RDS_UPDATE_FULL: the map of full ports
 * @RDS_UPDATE_ADDRESSES: the local addresses that routes may use
 * @RDS_UPDATE_GOODBYE: the link is idle, and is to be closed
 *
 * An update is built when it is sent, so it always has the latest state, and several changes need
 * only one record.
 */
enum rds_update {
	RDS_UPDATE_CONGESTED,
	RDS_UPDATE_FULL,
	RDS_UPDATE_ADDRESSES,
	RDS_UPDATE_GOODBYE,
};

/**
 * struct rds_link_props - what a transport knows about a link by the time it is established
 * @ifindex: the interface that the link runs through, or 0 if that is not known
 * @redial: the other end will not ask for a new link when this one breaks, even if it has messages
 *	queued, so the core must dial again with nothing to send
 * @allows_posting: the other end may post transfers to the link's adapter
 * @needs_sync: the adapter and the CPU have separate views of memory, as with bounce buffers
 * @carries_reads: the adapter cannot be trusted with READs, so they are carried and not posted
 * @zone: the zone whose keys work over the link, or NULL. No reference is held.
 * @repeat_time: how long the other end's adapter may go on repeating a READ, in jiffies
 */
struct rds_link_props {
	int ifindex;
	bool redial;
	bool allows_posting;
	bool needs_sync;
	bool carries_reads;
	const struct rds_zone *zone;
	unsigned long repeat_time;
};

/**
 * struct rds_link - the core's part of a link
 * @net: the network namespace
 * @id: the peer that the link belongs to
 * @route: the addresses that the link runs between
 * @local_map: the map of the local address's congested ports, which is RDS_MAP_BYTES long
 * @extra_channel: the index of the link's channel, or 0 if that channel only tests routes
 * @joins: the link is a join, which is any link but that of channel 0 on the primary route
 * @extended: this end offers the extended protocol. After rds_link_agree_protocol(), both ends do.
 *
 * A transport embeds this struct in its own object, and zeroes it. It may read the members above,
 * which the core sets before it calls the dial or accept operation. It writes no member.
 *
 * The channel's owner holds a reference to the link until it has closed it, and a caller of the
 * transmit operation holds one during the call. Others find the link under RCU. The link holds a
 * reference to its peer.
 */
struct rds_link {
	struct net *net;
	const struct rds_peer_id *id;
	struct rds_route_id route;
	const __le64 *local_map;
	u8 extra_channel;
	bool joins;
	bool extended;

	/* private: These do not change once the link has a channel. */
	bool anonymous;		/* a join without a token; see peer/offer.c */
	struct rds_channel *channel;
	struct rds_net *rn;
	const struct rds_transport *transport;
	struct rds_counters __percpu *counters;
	struct rds_peer_state *peer_state;

	/* rds_link_established() sets this once. It is zero until then. */
	struct rds_link_props props;

	/* transport/link_state.h says who may write each of these. */
	struct rds_link_shared shared;
	struct rds_link_silence silence;
	struct rds_link_locked locked;
	struct rds_link_tx tx;
	struct rds_link_rx rx;
};

/* These add to a counter of the link's namespace. */
#define rds_link_count_add(link, name, n)	rds_counters_add((link)->counters, name, n)
#define rds_link_count(link, name)		rds_link_count_add(link, name, 1)

/**
 * struct rds_outgoing - a message that rds_link_next() has given to a sender
 * @msg: the message, for its payload. The transport must drop this reference.
 * @zerocopy: NULL, unless the payload is in the sending process's own pages. The transport must
 *	drop this reference when it no longer reads them.
 * @header: the header to send, which has this transmission's flags. The one in @msg does not.
 * @transfer: a transfer to post to the adapter ahead of the message, or NULL. It stays valid until
 *	the transport calls rds_link_transfer_done(), or closes the link.
 * @carried: the operations to send ahead of the message, for the remote CPU to run
 * @written: the transfer of a carried WRITE, until rds_outgoing_copy_written() has copied all of
 *	its data; otherwise NULL
 * @data: the part of that WRITE's data that has not been copied yet
 */
struct rds_outgoing {
	struct rds_message *msg;
	struct ubuf_info *zerocopy;
	struct rds_header header;
	const struct rds_transfer *transfer;
	struct rds_request carried;
	struct rds_transfer *written;
	struct iov_iter data;
};

/* A transport's listener calls these when another host connects. They may sleep. */
int rds_link_offer(struct rds_link *link, struct net *net, const struct rds_peer_id *id,
		   const struct rds_transport *transport, bool extended);
int rds_link_join(struct rds_link *link, struct net *net, const struct rds_handshake *join,
		  const struct rds_route_id *route, const struct rds_transport *transport);
void rds_peer_request_dial(struct net *net, const struct rds_peer_id *id,
			   const struct rds_transport *transport);

/* The cause to give for a failure that is only a symptom, such as a flushed work request. A link
 * keeps the first other RDS_CAUSE_* value that is reported, even if that comes later.
 */
#define RDS_CAUSE_UNKNOWN	0

/* These report events to the owner, and may be called from any context. */
void rds_link_progress(struct rds_link *link);
void rds_link_fail(struct rds_link *link, int cause);
int rds_cause_of(int err);

/* These serve the handshake and the detection of a dead route, in process context or softirq. */
void rds_link_handshake(struct rds_link *link, struct rds_handshake *ours);
void rds_link_heard(struct rds_link *link);
bool rds_link_has_alternative(struct rds_link *link);
void rds_link_check_silence(struct rds_link *link, bool answer_due);

/* The receiver makes the following calls. -EAGAIN means that nothing has changed, and that the same
 * call may succeed later. After any other error, the receiver must pass up nothing more that it
 * reads from the link.
 *
 * A receiver that must not sleep calls rds_link_needs_worker() before and after its batch, and puts
 * the batch between rds_link_begin_nowait() and rds_link_end_nowait(). If a worker is needed, or a
 * call returns -EAGAIN, it hands over to a worker, which begins with rds_link_catch_up().
 */
bool rds_link_needs_worker(const struct rds_link *link);
void rds_link_catch_up(struct rds_link *link);
bool rds_link_unpin_nowait(struct rds_message *msg);
void rds_link_greeting(struct rds_link *link, struct rds_greeting *ours);
int rds_link_established(struct rds_link *link, const struct rds_link_props *props);
int rds_link_greeted(struct rds_link *link, const struct rds_greeting *theirs);
u32 rds_link_take_generation(struct rds_link *link, u32 theirs);
int rds_link_acked(struct rds_link *link, u64 seq);
int rds_link_take_ack(struct rds_link *link, const struct rds_ack *ack);
int rds_link_begin(struct rds_link *link, const struct rds_header *header);
int rds_link_take_record(struct rds_link *link, const struct rds_record *record, u32 present);
int rds_link_append(struct rds_link *link, const void *data, u32 size);
void *rds_link_room(struct rds_link *link, u32 *size);
int rds_link_filled(struct rds_link *link, u32 size);
void rds_link_refused(struct rds_link *link);
void rds_link_end_batch(struct rds_link *link);
void rds_link_transfer_done(struct rds_link *link, struct rds_message *msg, int status);

/* A sender makes the following calls, to fill frames and to decide when to send them. */
bool rds_link_next(struct rds_link *link, u32 max_len, struct rds_outgoing *out);
void rds_outgoing_copy_written(struct rds_outgoing *out, void *to, u32 len);
struct rds_message *rds_link_next_reply(struct rds_link *link);
u32 rds_link_put_update(struct rds_link *link, void *to);
struct rds_ack rds_link_make_ack(struct rds_link *link);
size_t rds_link_backlog(const struct rds_link *link);
bool rds_link_is_streaming(const struct rds_link *link);
bool rds_link_has_unacked(const struct rds_link *link);
bool rds_link_has_replies(const struct rds_link *link);
bool rds_link_is_waiting(const struct rds_link *link);

/**
 * struct rds_ctl_ping - what the control pong for a control ping will prove
 * @sent: the other end has read our messages up to this sequence number
 * @expected: the other end will not resend any of its messages below this sequence number
 */
struct rds_ctl_ping {
	u64 sent;
	u64 expected;
};

/* The base protocol on TCP has no acks, so a sender confirms messages with the following calls
 * instead. It must be able to sleep. channel/retain.c explains the method.
 */
void rds_link_stream_acked(struct rds_link *link, u64 seq);
bool rds_link_begin_ctl_ping(struct rds_link *link, struct rds_ctl_ping *ping);
void rds_link_confirmed(struct rds_link *link, const struct rds_ctl_ping *ping);

/**
 * struct rds_peer_filter - a selection of peers, in which a member that is NULL matches any peer
 * @local: the peer's local address
 * @remote: the peer's remote address
 * @tos: the peer's lane
 * @transport: the transport of the peer's primary route
 */
struct rds_peer_filter {
	const struct in6_addr *local;
	const struct in6_addr *remote;
	const u8 *tos;
	const struct rds_transport *transport;
};

/* The following calls concern a whole namespace, and not one link. */
bool rds_peers_reset(struct net *net, const struct rds_peer_filter *filter, int cause);
void rds_addresses_changed(struct net *net);
void rds_peers_set_fallback(struct net *net, const struct rds_transport *transport);
void rds_peers_stop(struct net *net, const struct rds_transport *transport);

#endif
