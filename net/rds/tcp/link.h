/* SPDX-License-Identifier: GPL-2.0 */
/* A link over TCP: one stream. */
#ifndef RDS_TCP_LINK_H
#define RDS_TCP_LINK_H

#include "tcp/batch.h"
#include "tcp/netns.h"
#include "tcp/stream.h"

/* How long an ack or a probe that is not urgent waits for company. */
#define RDS_TCP_TICK	(HZ / 5)
#define RDS_TCP_MARKS	32
/* How long a stream may stay silent before it is closed. */
#define RDS_TCP_LOBBY_TIME	(3 * HZ)
/* A join comes from a port that names this lane, which none of our calls does. */
#define RDS_TCP_JOIN_LANE	5

struct rds_tcp_link;

/* For a base peer, which sends no acks: see tcp/confirm.c. */
struct rds_tcp_ledger {
	struct rds_tcp_mark {
		u64 seq;		/* all up to this message */
		u32 position;		/* comes before this in the stream */
	} marks[RDS_TCP_MARKS];
	unsigned int oldest;
	unsigned int nr_marks;

	bool unproven;			/* the last probe does not cover all */
	bool probe_due;
	bool probing;			/* and not yet answered */
	unsigned int last_probes;	/* sent while yielding */
	unsigned long probed;		/* when, in jiffies; 0 before the first */
	struct rds_probe probe;
	u32 probe_end;			/* its position */
	u32 received;			/* and that of the other direction, when it went */
	bool notice_due;
	bool notice_sent;
};

/* How far a link has got in finding a stock peer's lanes. */
enum rds_tcp_lanes {
	RDS_TCP_LANES_SETTLED,
	RDS_TCP_LANES_UNKNOWN,		/* it waits for the other end's probe */
	RDS_TCP_LANES_TRYING,		/* one spare stream is out */
	RDS_TCP_LANES_OPENING,		/* all of them are */
};

/* For a base peer, which may have several lanes and a generation: see tcp/stock.c. The
 * receiver writes all of this. The channel's owner also raises @called, when the other end calls.
 */
struct rds_tcp_stock {
	enum rds_tcp_lanes lanes;
	bool has_probed;		/* on this stream */
	bool has_past;			/* it is stock 7.3, and had sent to this address before */
	bool awaits_generation;
	bool asks_at_once;		/* for its generation, since none is known */
	atomic_t called;		/* it may need a spare stream */
	unsigned long deadline;		/* of the present wait, in jiffies */
	unsigned int closed_lanes;	/* to open if the one spare is taken */
	unsigned long latest;		/* to which a backlog may extend the wait for a probe */
	u64 received;			/* bytes on the stream, when that was last extended */
	u32 generation;			/* ours, for probes and answers; 0 for none */
};

/* A probe or an answer would lower the other end's count of lanes. */
static inline bool rds_tcp_stock_holds_probes(const struct rds_tcp_stock *stock)
{
	return READ_ONCE(stock->lanes) != RDS_TCP_LANES_SETTLED;
}

static inline bool rds_tcp_stock_holds_messages(const struct rds_tcp_stock *stock)
{
	return rds_tcp_stock_holds_probes(stock) || READ_ONCE(stock->awaits_generation);
}

/* Lock order: @lock, the stream's socket lock, the channel's lock. */
struct rds_tcp_sender {
	atomic_t kicked;		/* by one who found @lock taken, and has left */
	struct mutex lock;		/* covers all that follows */
	bool started;			/* the first frame is in the batch */
	bool running;			/* the protocol is agreed */
	bool stopped;			/* by an error, or by close */
	bool blocked;			/* TCP is full */
	struct rds_tcp_batch batch;

	struct rds_parcel parcel;	/* until its message has a head */
	unsigned int nr_operations;	/* of those that it carries, packed so far */
	struct rds_message *payload;	/* held; it is going into the batch */
	u32 packed;			/* of that */
	u32 record_left;		/* of that or of a WRITE, before the next head */
	u64 packing;			/* the number of the message that it is of, or 0 */
	u64 last_packed;
	unsigned int nr_packed;		/* messages in this batch */
	u32 message_start;		/* positions, of the last message */
	u32 message_end;

	bool streaming;			/* so the last of a burst asks for an ack */
	u64 paced;			/* messages gather until this is acknowledged */
	u32 acked_at_tick;		/* by TCP */
	unsigned int silent_ticks;
	struct rds_tcp_ledger ledger;
};

/* A stream is heads and payloads. A head is gathered whole, and then parsed. */
struct rds_tcp_receiver {
	int (*parse)(struct rds_tcp_link *link);
	u8 *head;			/* @usual, unless that is too small */
	u32 have;
	u32 want;
	u32 payload_left;		/* before the next head */
	u32 missing;			/* of the whole payload, after the last poll */
	int error;			/* with -EAGAIN, it tries again later */
	u8 usual[64];
	struct rds_greeting greeting;	/* the other end's, until it counts */

	u32 ahead_start;		/* of the packet that is being read */
	u32 ahead_end;
	u8 ahead[SZ_2K];		/* a copy of the bytes between those */
};

/* It starts in the lobby, or is dialled by the channel's owner. After that its receiver is
 * whoever has the stream's socket lock: TCP's own receive path, or @poll for what may sleep. That
 * is a sender too. The socket's wait queue only queues @poll.
 */
struct rds_tcp_link {
	struct rds_link core;
	struct rcu_head rcu;
	struct socket *sock;
	wait_queue_entry_t wait;	/* its @func is set while it is on the queue */
	__be16 local_port;
	__be16 remote_port;
	u32 acked;			/* by TCP, when we last looked */
	unsigned int napi_id;		/* of the queue that its packets come by */
	void (*usual_data_ready)(struct sock *sk);
	bool dialed;			/* by us */
	bool calling;			/* it only asks the other end to dial */
	spinlock_t poll_lock;		/* orders queueing @poll against this: */
	bool polled;			/* from dial or accept until close */

	/* While in the lobby. */
	struct list_head lobby_node;
	struct rds_peer_id id;
	unsigned long deadline;
	bool may_be_call;		/* it is one, unless it opens with a join */
	bool put_off;			/* it has spoken, and waits for its peer */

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

/* lobby.c */
int rds_tcp_lobby_open(struct rds_tcp_net *tn);
void rds_tcp_lobby_close(struct rds_tcp_net *tn);
void rds_tcp_lobby_dial_spares(struct net *net, const struct rds_peer_id *id,
			       unsigned int count, unsigned long patience);
bool rds_tcp_lobby_has(struct net *net, const struct rds_peer_id *id);

/* link.c */
struct rds_link *rds_tcp_link_create(void);
void rds_tcp_link_watch(struct rds_tcp_link *link, wait_queue_func_t wake);
void rds_tcp_link_unwatch(struct rds_tcp_link *link);
int rds_tcp_link_dial(struct rds_link *core);
int rds_tcp_link_accept(struct rds_link *core);
void rds_tcp_link_doubt(struct rds_link *core);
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
void rds_tcp_stock_established(struct rds_tcp_link *link);
void rds_tcp_stock_take_probe(struct rds_tcp_link *link, const struct rds_header *header,
			      u32 generation);
void rds_tcp_stock_poll(struct rds_tcp_link *link);

/* confirm.c */
void rds_tcp_ledger_mark(struct rds_tcp_link *link);
void rds_tcp_ledger_update(struct rds_tcp_link *link);
void rds_tcp_ledger_tick(struct rds_tcp_link *link);
bool rds_tcp_ledger_take_probe(struct rds_tcp_link *link, struct rds_header *header);

#endif
