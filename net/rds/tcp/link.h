/* SPDX-License-Identifier: GPL-2.0 */
/* A link over TCP, which is one TCP connection, here called a stream.
 *
 *   main.c     starts and stops the transport in each namespace
 *   listen.c   holds new streams until their first bytes show what they are
 *   link.c     opens, polls and closes a link
 *   send.c     decides when to send; pack.c decides what, and batch.c gives the bytes to TCP
 *   recv.c     parses the stream, and passes what it finds to the core
 *   confirm.c  makes up for the acks that the base protocol lacks on TCP
 *   stock.c    deals with a stock peer's lanes and generations
 *
 * A "position" is a TCP sequence number. A "sequence number" is always that of an RDS message.
 */
#ifndef RDS_TCP_LINK_H
#define RDS_TCP_LINK_H

#include "tcp/batch.h"
#include "tcp/netns.h"
#include "tcp/stream.h"

/* How long an ack or a control ping that is not urgent may wait. Retries also use this period. */
#define RDS_TCP_TICK	(HZ / 5)
#define RDS_TCP_MARKS	32
/* How long a stream may stay silent in the accept queue before it is closed. */
#define RDS_TCP_ACCEPT_TIMEOUT	(3 * HZ)
/* A join comes from a source port that names this lane. Our dial requests avoid such ports. */
#define RDS_TCP_JOIN_LANE	5

struct rds_tcp_link;

/**
 * struct rds_tcp_confirm - how far a base peer is known to have read; see tcp/confirm.c
 * @marks: a ring with an entry for each batch of messages that TCP has yet to acknowledge
 * @marks.seq: the sequence number of the last message that the batch completes
 * @marks.position: the position at which that message ends
 * @oldest: the index of the oldest mark, modulo RDS_TCP_MARKS
 * @nr_marks: how many marks are in use
 * @unconfirmed: a message has been packed since the last control ping
 * @ping_due: a control ping is to be sent between the next two messages
 * @pinging: the last control ping is waiting for its pong
 * @drain_pings: how many control pings have been sent since the link began to drain
 * @pinged_at: when the last control ping was packed, in jiffies; 0 before the first
 * @ping: what the pong to that ping will prove
 * @ping_end: the position at which that ping ends
 * @received: the position that the incoming direction had reached when that ping was packed
 * @pong_due: a control pong that nobody asked for is to be sent, to lower the peer's lane count
 * @pong_sent: such a pong has been sent, which happens only once on a link
 *
 * It is part of struct rds_tcp_sender, and is under that struct's lock.
 */
struct rds_tcp_confirm {
	struct rds_tcp_mark {
		u64 seq;
		u32 position;
	} marks[RDS_TCP_MARKS];
	unsigned int oldest;
	unsigned int nr_marks;

	bool unconfirmed;
	bool ping_due;
	bool pinging;
	unsigned int drain_pings;
	unsigned long pinged_at;
	struct rds_ctl_ping ping;
	u32 ping_end;
	u32 received;
	bool pong_due;
	bool pong_sent;
};

/* How far a link has got in finding a stock peer's lanes. Extended links stay in the first. */
enum rds_tcp_lanes {
	RDS_TCP_LANES_KNOWN,
	RDS_TCP_LANES_UNKNOWN,		/* the link waits for the peer's control ping */
	RDS_TCP_LANES_TESTING,		/* one spare stream tests whether there are more lanes */
	RDS_TCP_LANES_OPENING,		/* a spare stream has been dialled for every other lane */
};

/**
 * struct rds_tcp_stock - a base link's view of the peer's lanes and generation; see tcp/stock.c
 * @lanes: the state of the search for lanes
 * @has_pinged: the peer has sent a control ping on this stream
 * @knew_address: that ping shows the peer to be stock 7.3 that has sent to our address before
 * @awaits_generation: messages are held until a control ping or pong brings the peer's generation
 * @pings_at_once: no generation was known when the link came up, so we ask for it without delay
 * @dial_requested: the peer has sent a dial request, and so may need a spare stream
 * @deadline: when the present wait ends, in jiffies
 * @closed_lanes: how many more spare streams to dial if the peer takes the single one
 * @max_deadline: after this, incoming data stops extending the wait for a control ping
 * @received: the bytes that the stream had received at the last poll during that wait
 * @generation: our generation, for our control pings and pongs; 0 if they are to have none
 *
 * Only the link's worker writes these, or the channel's owner while it closes the link; softirq
 * never does. The owner also sets @dial_requested. Senders read them without a lock.
 */
struct rds_tcp_stock {
	enum rds_tcp_lanes lanes;
	bool has_pinged;
	bool knew_address;
	bool awaits_generation;
	bool pings_at_once;
	atomic_t dial_requested;
	unsigned long deadline;
	unsigned int closed_lanes;
	unsigned long max_deadline;
	u64 received;
	u32 generation;
};

/* A control ping or pong lowers the peer's lane count, so none may go until its lanes are open. */
static inline bool rds_tcp_stock_holds_ctl_pings(const struct rds_tcp_stock *stock)
{
	return READ_ONCE(stock->lanes) != RDS_TCP_LANES_KNOWN;
}

static inline bool rds_tcp_stock_holds_messages(const struct rds_tcp_stock *stock)
{
	return rds_tcp_stock_holds_ctl_pings(stock) || READ_ONCE(stock->awaits_generation);
}

/**
 * struct rds_tcp_sender - the sending side of a link
 * @kicked: a caller found @lock taken and left, so the holder must have the link polled
 * @lock: the send lock
 * @started: the link's first frame has been packed
 * @running: the protocol is agreed, so more than the first frame may be sent
 * @stopped: a write has failed or the link is closing, so nothing more is sent
 * @blocked: TCP's send buffer is full, and only the link's worker tries again
 * @batch: the bytes that have been packed and that TCP has yet to take
 * @out: the message last taken from the core; @out.msg moves to @payload when its head is packed
 * @nr_operations: how many of the operations that @out carries have been started
 * @payload: the message or reply whose payload is being packed, with a reference; or NULL
 * @packed: how many bytes of @payload have been packed
 * @record_left: the bytes of @payload, or of a WRITE's data, to pack before the next head
 * @packing_seq: the sequence number of @payload, or 0 if there is none or it is a reply
 * @last_packed_seq: the sequence number of the last message that was packed to its end
 * @nr_packed: how many messages end in the present batch
 * @message_start: the position at which the latest message begins, for RDS_INFO_TCP_SOCKETS
 * @message_end: the position at which the message @last_packed_seq ends
 * @streaming: messages may be batched, so the last one of each burst asks for an ack
 * @paced_seq: while streaming, messages gather until this sequence number is acknowledged
 * @acked_at_tick: the position that TCP had acknowledged at the last tick
 * @silent_ticks: for how many ticks in a row a TCP ack has been due and has not come
 * @confirm: used only with a base peer
 *
 * The lock order is @lock, then the stream's socket lock, then the channel's lock.
 */
struct rds_tcp_sender {
	atomic_t kicked;
	struct mutex lock;	/* covers all that follows */
	bool started;
	bool running;
	bool stopped;
	bool blocked;
	struct rds_tcp_batch batch;

	struct rds_outgoing out;
	unsigned int nr_operations;
	struct rds_message *payload;
	u32 packed;
	u32 record_left;
	u64 packing_seq;
	u64 last_packed_seq;
	unsigned int nr_packed;
	u32 message_start;
	u32 message_end;

	bool streaming;
	u64 paced_seq;
	u32 acked_at_tick;
	unsigned int silent_ticks;
	struct rds_tcp_confirm confirm;
};

/**
 * struct rds_tcp_receiver - the receiving side of a link; see tcp/recv.c
 * @parse: the function to call when the head has @want bytes
 * @head: the head being gathered; it is @inline_head, or an allocation if that is too small
 * @have: how many bytes @head has so far
 * @want: how many bytes @parse needs
 * @payload_left: the bytes of payload that come before the next head
 * @missing: the bytes that the incoming message lacked after the last read, for RDS_INFO_*
 * @error: why reading has stopped, or 0; after -EAGAIN the link's worker tries again
 * @inline_head: room for a base header, or for the head of any record that has a payload
 * @greeting: the greeting from the other end's opening, kept until it may be given to the core
 * @ahead_start: the offset, in the skb being read, of the first byte in @ahead
 * @ahead_end: the offset just after the last byte in @ahead, or 0 if @ahead is empty
 * @ahead: a read-ahead copy of part of that skb
 *
 * It is under the stream's socket lock.
 */
struct rds_tcp_receiver {
	int (*parse)(struct rds_tcp_link *link);
	u8 *head;
	u32 have;
	u32 want;
	u32 payload_left;
	u32 missing;
	int error;
	u8 inline_head[64];
	struct rds_greeting greeting;

	u32 ahead_start;
	u32 ahead_end;
	u8 ahead[SZ_2K];
};

/**
 * struct rds_tcp_link - one TCP stream, and the RDS state on it
 * @core: the core's part of the link
 * @rcu: delays the freeing, since the core calls some operations under RCU on a closed link
 * @sock: the stream, or NULL if the link has not been dialled
 * @wait: the entry on the socket's wait queue; @wait.func is NULL while it is not on the queue
 * @local_port: the stream's port on this host, copied so that it can be read after close
 * @remote_port: the stream's port on the other host, likewise
 * @acked: the position that TCP had acknowledged when we last looked, for RDS_INFO_*
 * @napi_id: the device queue by which the stream's packets arrive, for busy polling
 * @saved_data_ready: the socket's own callback, which close puts back
 * @dialed: the channel's owner dialled the stream, and it did not come from the accept queue
 * @requests_dial: the stream is a dial request, and carries no data
 * @poll_lock: makes testing @polled and queueing @poll one step, so that close can stop @poll
 * @polled: @poll may be queued, which is so from dial or accept until close
 * @accept_node: the link's place in the accept queue
 * @id: the addresses of the stream, while it is in the accept queue
 * @deadline: when the accept queue stops waiting for the stream's first header, in jiffies
 * @may_request_dial: the stream is from a higher host, so it is a dial request unless it is a join
 * @deferred: the first header has arrived, but the peer could not yet be given the link
 * @poll: the link's worker, which receives whatever may sleep, and then sends
 * @tick: runs RDS_TCP_TICK after it is armed, for delayed acks, timeouts and retries
 * @receiver: the receiving side
 * @sender: the sending side
 * @stock: used only with a base peer
 *
 * A link is either dialled by its channel's owner, or starts in the accept queue. In the queue it
 * is under the queue's lock. Once the core has taken it, the channel's owner closes it, and the
 * core frees it.
 *
 * The link's receiver is whoever holds the stream's socket lock: TCP's own receive path, or @poll.
 * Writing to TCP can sleep, so only @poll and the callers of rds_tcp_transmit() write.
 */
struct rds_tcp_link {
	struct rds_link core;
	struct rcu_head rcu;
	struct socket *sock;
	wait_queue_entry_t wait;
	__be16 local_port;
	__be16 remote_port;
	u32 acked;
	unsigned int napi_id;
	void (*saved_data_ready)(struct sock *sk);
	bool dialed;
	bool requests_dial;
	spinlock_t poll_lock;	/* covers @polled */
	bool polled;

	/* These are used only while the link is in the accept queue. */
	struct list_head accept_node;
	struct rds_peer_id id;
	unsigned long deadline;
	bool may_request_dial;
	bool deferred;

	struct work_struct poll;
	struct delayed_work tick;
	struct rds_tcp_receiver receiver;
	struct rds_tcp_sender sender;
	struct rds_tcp_stock stock;
};

static inline struct rds_tcp_link *rds_tcp_link(struct rds_link *core)
{
	return container_of(core, struct rds_tcp_link, core);
}

/* main.c */
extern const struct rds_transport rds_tcp_transport;
extern struct workqueue_struct *rds_tcp_wq;

/* listen.c */
int rds_tcp_acceptq_open(struct rds_tcp_net *tn);
void rds_tcp_acceptq_close(struct rds_tcp_net *tn);
void rds_tcp_acceptq_dial_spares(struct net *net, const struct rds_peer_id *id,
				 unsigned int count, unsigned long timeout);
bool rds_tcp_acceptq_has(struct net *net, const struct rds_peer_id *id);

/* link.c */
struct rds_link *rds_tcp_link_create(void);
void rds_tcp_link_watch(struct rds_tcp_link *link, wait_queue_func_t wake);
void rds_tcp_link_unwatch(struct rds_tcp_link *link);
int rds_tcp_link_dial(struct rds_link *core);
int rds_tcp_link_accept(struct rds_link *core);
void rds_tcp_link_check(struct rds_link *core);
void rds_tcp_link_describe(struct rds_link *core, union rds_link_info *info);
void rds_tcp_link_close(struct rds_link *core);
void rds_tcp_link_free(struct rds_link *core);
int rds_tcp_link_established(struct rds_tcp_link *link, bool extended);
void rds_tcp_kick(struct rds_link *core, bool push);
void rds_tcp_busy_poll(struct rds_link *core);
void rds_tcp_tick_soon(struct rds_tcp_link *link);

/* recv.c */
void rds_tcp_recv_init(struct rds_tcp_link *link);
void rds_tcp_recv_free_head(struct rds_tcp_link *link);
void rds_tcp_recv(struct rds_tcp_link *link);
bool rds_tcp_recv_nowait(struct rds_tcp_link *link);

/* send.c */
void rds_tcp_transmit(struct rds_link *core, bool push);
bool rds_tcp_send_is_due(struct rds_tcp_link *link);
void rds_tcp_send_polled(struct rds_tcp_link *link);
void rds_tcp_send_ticked(struct rds_tcp_link *link);
void rds_tcp_send_destroy(struct rds_tcp_link *link);

/* pack.c */
void rds_tcp_pack_first(struct rds_tcp_link *link);
void rds_tcp_pack(struct rds_tcp_link *link);

/* stock.c */
unsigned int rds_tcp_stock_lane(const struct rds_tcp_link *link);
void rds_tcp_stock_peer_greeted(struct rds_link *core);
void rds_tcp_stock_established(struct rds_tcp_link *link);
void rds_tcp_stock_take_ctl_ping(struct rds_tcp_link *link, const struct rds_header *header,
				 u32 generation);
void rds_tcp_stock_poll(struct rds_tcp_link *link);

/* confirm.c */
void rds_tcp_confirm_mark(struct rds_tcp_link *link);
void rds_tcp_confirm_update(struct rds_tcp_link *link);
void rds_tcp_confirm_tick(struct rds_tcp_link *link);
bool rds_tcp_confirm_take_ctl_ping(struct rds_tcp_link *link, struct rds_header *header);

#endif
