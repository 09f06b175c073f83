/* SPDX-License-Identifier: GPL-2.0 */
/* A control queue pair, on which a domain's keys are registered and invalidated. */
#ifndef RDS_IB_CONTROL_H
#define RDS_IB_CONTROL_H

#include <linux/semaphore.h>
#include <rdma/rdma_cm.h>

/**
 * struct rds_ib_control - a control queue pair and the requests that are posted on it
 * @cpu: the CPU that it serves, which selects the completion vector
 * @has_failed: the latest registration failed; ib/register.c falls back at the second in a row
 * @slots: counts the free entries of the send queue
 * @completions: where callers sleep until their requests complete
 * @setup: held while @qp is created or destroyed
 * @lock: protects the members below, and serialises posting and polling
 * @cq: the completion queue, which is valid only while there is a @qp
 * @qp: the queue pair, or NULL
 * @port: the port that @qp is on
 * @pending: the requests that are posted on @qp
 *
 * The struct lives as long as its domain. The queue pair is created when it is needed, and
 * destroyed at its first failure. @qp and @cq change under both locks.
 *
 * Lock order: @setup, then @lock.
 */
struct rds_ib_control {
	unsigned int cpu;
	atomic_t has_failed;
	struct semaphore slots;
	wait_queue_head_t completions;
	struct mutex setup;		/* serialises creating and destroying @qp */

	spinlock_t lock;		/* protects all that follows */
	struct ib_cq *cq;
	struct ib_qp *qp;
	u32 port;
	struct list_head pending;
};

void rds_ib_control_init(struct rds_ib_control *control, unsigned int cpu);
void rds_ib_control_exit(struct rds_ib_control *control);
bool rds_ib_control_is_ready(struct rds_ib_control *control);
int rds_ib_control_open(struct rds_ib_control *control, struct ib_pd *pd, struct rdma_cm_id *id);
int rds_ib_control_run(struct rds_ib_control *control, struct ib_send_wr *wr);

#endif
