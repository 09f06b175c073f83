/* SPDX-License-Identifier: GPL-2.0 */
/* A link over RDMA: one rdma_cm id, one reliable connected queue pair and one completion queue.
 *
 *   connect.c, listen.c    dial and accept through rdma_cm
 *   link.c                 creates and destroys the verbs objects
 *   send.c                 decides when to send, and handles send completions
 *   pack.c, frame.c        fill a frame with messages, within the limit set by credit.c
 *   sendq.c                turns frames and transfers into work requests
 *   poll.c, recv.c         poll the completion queue, and parse received frames
 *   pool.c, srq.c          provide the receive buffers
 */
#ifndef RDS_IB_LINK_H
#define RDS_IB_LINK_H

#include <linux/irq_poll.h>
#include <linux/irq_work.h>
#include <rdma/rdma_cm.h>

#include "ib/netns.h"
#include "ib/sendq.h"
#include "ib/wire.h"

#define RDS_IB_POLL_BATCH	8	/* completions for each ib_poll_cq() */
#define RDS_IB_CREDITS		128	/* frames that may be sent ahead of an ack */

/**
 * struct rds_ib_credit - the frames that a link has sent, and the acks that would cover them
 * @frames: how many frames the link has queued
 * @started: the sequence number of the latest message that has started to go out
 * @ack_wanted: the sequence number of the latest message that asked for an ack
 * @seqs: the value of @started at each recent frame, as a ring indexed by @frames
 *
 * The send lock protects all members. ib/credit.c explains how they are used.
 */
struct rds_ib_credit {
	u32 frames;
	u64 started;
	u64 ack_wanted;
	u64 seqs[RDS_IB_CREDITS];
};

/**
 * struct rds_ib_sender - the sending side of a link
 * @kicked: a caller found @lock taken, and left its work to the holder
 * @lock: the send lock, which protects all the members below
 * @running: work requests may be posted; true from establishment until an error or the close
 * @frame_limit: the size of the largest frame that may be sent
 * @queue: the send queue
 * @credit: limits the receive buffers that the link occupies at the other end
 * @out: the message being sent; its msg member is NULL between messages
 * @cursor: how much of the transfer of @out has been turned into work requests
 * @fence: a READ has been queued, so the next frame with a message in it must be fenced
 * @nr_operations: how many of the operations that @out carries have been started
 * @begun: the header of @out is in a frame
 * @framed: how many payload bytes of @out are in frames
 * @reply: a reply that is partly in frames, with a reference; or NULL
 * @reply_framed: how many payload bytes of @reply are in frames
 * @last_read: the sequence number of the latest message that had a READ
 * @last_framed: the sequence number of the latest message that is wholly in frames
 * @last_queued: the value of @last_framed when the latest frame was added to @queue
 * @greeting_due: @greeting has yet to be sent
 * @greeting: our greeting, which the receiver fills in before it sets @running
 * @map_left: how many bytes remain to be sent of a congestion map in the base protocol
 * @ack_request_due: a base peer must be asked for an ack
 * @ack_in_flight: a bare ack has gone to a base peer, and no send has completed since
 * @tail_at_tick: the oldest outstanding slot of @queue at the previous tick
 * @stuck_ticks: for how many ticks @queue has been waiting for a completion without progress
 *
 * Lock order: @lock, then the channel's lock.
 */
struct rds_ib_sender {
	atomic_t kicked;
	spinlock_t lock;		/* protects all that follows */
	bool running;
	u32 frame_limit;
	struct rds_ib_sendq queue;
	struct rds_ib_credit credit;

	struct rds_outgoing out;
	struct rds_ib_cursor cursor;
	bool fence;
	unsigned int nr_operations;
	bool begun;
	u32 framed;

	struct rds_message *reply;
	u32 reply_framed;

	u64 last_read;
	u64 last_framed;
	u64 last_queued;

	bool greeting_due;
	struct rds_greeting greeting;
	u32 map_left;
	bool ack_request_due;
	bool ack_in_flight;

	u32 tail_at_tick;
	unsigned int stuck_ticks;
};

/**
 * struct rds_ib_poller - which context polls a link's completion queue, and how far it has got
 * @softirq: polls while @in_worker is clear
 * @interrupt: schedules @softirq for a driver that reports completions from a task
 * @worker: polls while @in_worker is set, and may sleep
 * @lock: held to change @in_worker, and by @softirq for as long as it polls
 * @in_worker: @softirq must not poll, because @worker or the channel's owner is the receiver
 * @wcs: the current batch of completions
 * @nr_wcs: how many completions @wcs holds
 * @next_wc: the index of the first of them that has not been fully handled
 * @unfinished: the handler of that completion has to sleep, so @worker must run it again
 * @parsed: the offset in that completion's frame at which parsing resumes
 *
 * Whichever context is polling is called the link's receiver. There is one at a time, and only the
 * receiver uses the members from @wcs on.
 *
 * Lock order: @lock, then the send lock.
 */
struct rds_ib_poller {
	struct irq_poll softirq;
	struct irq_work interrupt;
	struct work_struct worker;
	spinlock_t lock;		/* protects @in_worker */
	bool in_worker;

	struct ib_wc wcs[RDS_IB_POLL_BATCH];
	unsigned int nr_wcs;
	unsigned int next_wc;
	bool unfinished;
	u32 parsed;
};

/**
 * struct rds_ib_link - one RDMA connection
 * @core: the core's part of the link
 * @rcu: delays freeing, because the core calls the transport on a link under RCU
 * @id: the rdma_cm id, which also holds the queue pair
 * @dialed: we sent the connect request
 * @route_resolved: rdma_cm has reported RDMA_CM_EVENT_ROUTE_RESOLVED
 * @connected: rdma_cm has reported RDMA_CM_EVENT_ESTABLISHED
 * @disconnected: rdma_cm has reported RDMA_CM_EVENT_DISCONNECTED
 * @access_error: our adapter has refused a transfer that the other end posted
 * @version: the protocol version to put in our request or accept
 * @initiator_depth: how many of our READs may be outstanding, if the adapter allows that many
 * @responder_resources: the corresponding limit for the other end's READs
 * @retry_count: the dialling end's retry count, which applies to both queue pairs
 * @props: collected during set-up, for rds_link_established()
 * @info: what RDS_INFO_* reports of the link; constant once the link is built
 * @domain: the domain that the link has joined, with a reference
 * @domain_node: the entry in the domain's list of links, under the domain's lock
 * @vector: the completion vector of @cq
 * @pool: the receive buffers
 * @cq: the completion queue for both sends and receives
 * @last_wqe: completed when the adapter reports IB_EVENT_QP_LAST_WQE_REACHED
 * @closing: the channel's owner has taken over as the receiver, so the worker must not poll
 * @poller: the polling state
 * @repost: a chain of the receive buffers to post again at the end of the batch
 * @rx_failed: a receive has failed or brought a bad frame, so later frames are discarded
 * @tx_failed: a send work request has failed, so later send completions are ignored
 * @failed_msg: the message whose transfer caused that failure, with a reference; or NULL
 * @failed_status: the RDS_RDMA_* status to report for @failed_msg when the link closes
 * @tick: the periodic work that sends delayed acks and keepalives
 * @sender: the sending state
 *
 * The channel's owner builds the link and closes it. In between, @poller provides the receiver,
 * which alone writes the members from @repost to @failed_status. Callbacks from rdma_cm and from
 * the adapter only record what has happened, and wake the owner or the receiver.
 */
struct rds_ib_link {
	struct rds_link core;
	struct rcu_head rcu;
	struct rdma_cm_id *id;
	bool dialed;
	bool route_resolved;
	bool connected;
	bool disconnected;
	bool access_error;
	u16 version;
	u8 initiator_depth;
	u8 responder_resources;
	u8 retry_count;

	struct rds_link_props props;
	struct rds6_info_rdma_connection info;
	struct rds_ib_domain *domain;
	struct list_head domain_node;
	u32 vector;
	struct rds_ib_pool *pool;
	struct ib_cq *cq;
	struct completion last_wqe;
	bool closing;

	struct rds_ib_poller poller;

	struct ib_recv_wr *repost;
	bool rx_failed;
	bool tx_failed;
	struct rds_message *failed_msg;
	int failed_status;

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
bool rds_ib_listeners_add_iwarp(struct ib_device *ib);
void rds_ib_listeners_remove_iwarp(void);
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
void rds_ib_comp_handler(struct ib_cq *cq, void *context);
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
