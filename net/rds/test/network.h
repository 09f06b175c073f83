/* SPDX-License-Identifier: GPL-2.0 */
/* What the three parts of the simulator's transport share. */
#ifndef RDS_TEST_NETWORK_H
#define RDS_TEST_NETWORK_H

#include "test/sim.h"

struct rds_sim_link {
	struct rds_link core;
	struct rds_sim_host *host;
	struct list_head node;
	struct rcu_head rcu;
	unsigned int connection;	/* 0 until its request has gone */
	unsigned int remote_life;
	bool deaf;			/* it hears nothing more */
	bool cut;			/* nor will it hang up */
	bool kicked;
	bool announced;			/* it has sent an update, and heard nothing since */
	struct rds_greeting early;	/* the other end's, if it came with the request */

	/* frames.c's */
	bool greeting_due;
	struct rds_greeting greeting;
	struct rds_parcel parcel;
	unsigned int nr_operations;	/* of those that it carries, how many are framed */
	u32 framed;			/* of its payload */
	struct rds_message *reply;
	u32 reply_framed;

	/* rdma.c's. No message is posted twice. */
	struct rds_message *posted[RDS_SIM_MESSAGES];
	unsigned int nr_posted;
	unsigned int nr_answered;
	unsigned int nr_completed;
	bool fenced;			/* nothing goes until the last READ is answered */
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
