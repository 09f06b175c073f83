/* SPDX-License-Identifier: GPL-2.0 */
/* A link over RDMA: one connection manager id and one reliable queue pair. */
#ifndef RDS_IB_LINK_H
#define RDS_IB_LINK_H

#include <linux/irq_poll.h>
#include <linux/irq_work.h>
#include <rdma/rdma_cm.h>

#include "ib/netns.h"
#include "ib/sendq.h"
#include "channel/link.h"

#define RDS_IB_POLL_BATCH	8
#define RDS_IB_CREDITS		128

/* See ib/credit.c. All but @frames are numbers of messages. It is under the send lock. */
struct rds_ib_credit {
	u32 frames;
	u64 started;			/* the latest */
	u64 ack_wanted;			/* the latest that asked */
	u64 seqs[RDS_IB_CREDITS];	/* @started, as of each recent frame */
};

/* Lock order: @lock, then the channel's. */
struct rds_ib_sender {
	atomic_t kicked;		/* by one who found @lock taken, and has left */
	spinlock_t lock;		/* covers all that follows */
	bool running;			/* from establishment to the first error */
	u32 frame_limit;
	struct rds_ib_sendq queue;
	struct rds_ib_credit credit;

	/* The message that is going out. */
	struct rds_parcel parcel;
	struct rds_ib_cursor cursor;
	bool fence;
	unsigned int nr_operations;	/* of those that it carries, begun so far */
	bool begun;			/* its header is in a frame */
	u32 framed;			/* bytes of its payload */

	struct rds_message *reply;	/* held; it is in frames in part */
	u32 reply_framed;

	/* Numbers of messages. */
	u64 last_read;			/* with a READ */
	u64 last_framed;		/* wholly in frames */
	u64 last_queued;		/* wholly in frames that are queued */

	bool greeting_due;
	struct rds_greeting greeting;
	u32 map_left;			/* of a base map that has begun */
	bool reminder_due;		/* ask a base peer for an ack */

	u32 tail_at_tick;		/* the oldest slot of @queue */
	unsigned int stuck_ticks;
};

/* Who receives for a link, and how far that has got. @softirq holds @lock while it runs, and does
 * nothing while @in_worker is set. Lock order: @lock, then the sender's.
 */
struct rds_ib_poller {
	struct irq_poll softirq;
	struct irq_work interrupt;	/* for an adapter that has none */
	struct work_struct worker;
	spinlock_t lock;		/* covers changes to this: */
	bool in_worker;

	/* The receiver's. */
	struct ib_wc wcs[RDS_IB_POLL_BATCH];
	unsigned int nr_wcs;
	unsigned int next_wc;
	bool unfinished;		/* that completion is left for @worker */
	u32 parsed;			/* bytes of its frame that are done with */
};

/* The channel's owner builds and dismantles it. In between, @poller is its receiver,
 * and callbacks only leave a note and queue either of them.
 */
struct rds_ib_link {
	struct rds_link core;
	struct rcu_head rcu;
	struct rdma_cm_id *id;
	bool dialed;			/* by us */
	bool route_known;
	bool connected;			/* says the connection manager */
	bool hung_up;			/* by the other end */
	bool refusing;			/* a transfer of the other end's */
	u16 version;			/* these three answer a request */
	u8 initiator_depth;
	u8 responder_resources;
	u8 retry_count;			/* the dialling end's, which governs both */

	struct rds6_info_rdma_connection info;	/* fixed once built */
	struct rds_ib_domain *domain;	/* held */
	struct list_head domain_node;
	u32 vector;
	struct rds_ib_pool *pool;
	struct ib_cq *cq;
	struct completion last_receive;
	bool closing;			/* the owner is the receiver now */

	struct rds_ib_poller poller;

	/* The receiver's. */
	struct ib_recv_wr *spent;	/* buffers to post again */
	bool deaf;			/* after a bad frame, none counts */
	bool broken;			/* after a failed request, none counts */
	struct rds_message *culprit;	/* held; its transfer broke the link */
	int culprit_status;

	struct delayed_work tick;
	struct rds_ib_sender sender;
};

static inline struct rds_ib_link *rds_ib_link(struct rds_link *core)
{
	return container_of(core, struct rds_ib_link, core);
}

static inline u16 rds_ib_port(bool v4)
{
	return v4 ? RDS_RDMA_PORT_V4 : RDS_RDMA_PORT_V6;
}

/* main.c */
extern const struct rds_transport rds_ib_transport;
extern struct workqueue_struct *rds_ib_wq;

/* settings.c */
extern unsigned int rds_ib_retry_count;
int rds_ib_sysctl_init(void);
void rds_ib_sysctl_exit(void);

/* listen.c */
bool rds_ib_listeners_note_iwarp(struct ib_device *ib);
void rds_ib_listeners_forget_iwarp(void);
bool rds_ib_can_listen(const struct net *net, bool v4);
int rds_ib_listen(struct rds_ib_net *in);
void rds_ib_unlisten(struct rds_ib_net *in);

/* connect.c */
int rds_ib_cm_event(struct rdma_cm_id *id, struct rdma_cm_event *event);
int rds_ib_dial(struct rds_link *core);
int rds_ib_advance(struct rds_link *core);
int rds_ib_accept(struct rds_link *core);

/* link.c */
struct rds_link *rds_ib_link_create(void);
int rds_ib_link_join_domain(struct rds_ib_link *link);
int rds_ib_link_build(struct rds_ib_link *link);
bool rds_ib_link_allows(struct rds_link *core, const struct rds_operation *op);
void rds_ib_link_describe(struct rds_link *core, union rds_link_info *info);
void rds_ib_link_close(struct rds_link *core);
void rds_ib_link_free(struct rds_link *core);

/* poll.c */
void rds_ib_poller_init(struct rds_ib_link *link);
void rds_ib_poller_stop(struct rds_ib_link *link);
void rds_ib_poller_exit(struct rds_ib_link *link);
void rds_ib_cq_ready(struct ib_cq *cq, void *context);
void rds_ib_link_connected(struct rds_ib_link *link);
void rds_ib_busy_poll(struct rds_link *core);
void rds_ib_link_drain(struct rds_ib_link *link);

/* recv.c */
void rds_ib_recv_done(struct ib_cq *cq, struct ib_wc *wc);
void rds_ib_recv_end_batch(struct rds_ib_link *link);

/* send.c */
void rds_ib_send_start(struct rds_ib_link *link);
void rds_ib_send_stop(struct rds_ib_link *link);
void rds_ib_send_destroy(struct rds_ib_link *link);
void rds_ib_send_set_limit(struct rds_ib_link *link, u32 frame_limit);
void rds_ib_kick(struct rds_link *core, bool push);
int rds_ib_send_request(struct rds_ib_link *link, struct ib_send_wr *wr,
			struct rds_ib_request *request);
void rds_ib_send_done(struct ib_cq *cq, struct ib_wc *wc);
void rds_ib_tick_soon(struct rds_ib_link *link);
void rds_ib_tick(struct work_struct *work);

/* credit.c */
bool rds_ib_credit_allows_message(const struct rds_ib_link *link);
void rds_ib_credit_start_message(struct rds_ib_link *link, struct rds_header *header);
void rds_ib_credit_use(struct rds_ib_credit *credit);

/* pack.c */
bool rds_ib_has_work(const struct rds_ib_link *link, bool hold);
bool rds_ib_pack(struct rds_ib_link *link);

#endif
