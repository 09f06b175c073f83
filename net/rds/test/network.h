/* SPDX-License-Identifier: GPL-2.0 */
/* The simulated link, which network.c, frames.c and rdma.c share. */
#ifndef RDS_TEST_NETWORK_H
#define RDS_TEST_NETWORK_H

#include "test/sim.h"

/* The core creates, closes and frees a simulated link as it does any other. */
struct rds_sim_link {
	struct rds_link core;
	struct rds_sim_host *host;
	struct list_head node;
	struct rcu_head rcu;
	unsigned int connection;	/* 0 until the link has sent its request */
	unsigned int remote_boot;	/* the other host's boot count, from its last frame */
	bool rx_closed;			/* frames for this link are dropped */
	bool cut;			/* closing the link sends no hangup */
	bool kicked;			/* the link may have something to transmit */
	bool announced;			/* it has sent an update, and received no data since */
	struct rds_greeting early;	/* the other end's greeting, if it came with the request */

	/* frames.c tracks the greeting, message and reply that are being transmitted. */
	bool greeting_due;
	struct rds_greeting greeting;
	struct rds_outgoing out;
	unsigned int nr_operations;	/* carried operations of @out that have been packed */
	u32 framed;			/* payload bytes of @out that have been packed */
	struct rds_message *reply;
	u32 reply_framed;

	/* rdma.c lists the messages whose transfers were posted, oldest first. A link posts no
	 * message twice, so the list cannot overflow.
	 */
	struct rds_message *posted[RDS_SIM_MESSAGES];
	unsigned int nr_posted;
	unsigned int nr_answered;
	unsigned int nr_completed;
	bool fenced;			/* nothing is transmitted until the last READ is answered */
};

static inline struct rds_sim_link *rds_sim_link(struct rds_link *core)
{
	return core ? container_of(core, struct rds_sim_link, core) : NULL;
}

static inline struct rds_sim_link *rds_sim_current_link(struct rds_sim_host *host)
{
	return rds_sim_link(rds_test_link(rds_sim_channel(host)->core));
}

/* network.c */
void rds_sim_put_frame(struct rds_sim_link *link, struct rds_sim_frame *frame);
bool rds_sim_establish(struct rds_sim_link *link);
void rds_sim_fail(struct rds_sim_link *link, int cause);

/* frames.c */
void rds_sim_take_data(struct rds_sim_link *link, struct rds_sim_frame *frame);

/* rdma.c */
bool rds_sim_allows(struct rds_link *core, const struct rds_operation *op);
void rds_sim_post(struct rds_sim_link *link, struct rds_sim_frame *frame);
void rds_sim_take_transfer(struct rds_sim_link *link, const struct rds_sim_frame *frame);
void rds_sim_take_answer(struct rds_sim_link *link, const struct rds_sim_frame *frame);
void rds_sim_flush_posted(struct rds_sim_link *link);

#endif
