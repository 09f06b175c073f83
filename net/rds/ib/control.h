/* SPDX-License-Identifier: GPL-2.0 */
/* A queue pair on which a domain's keys are registered and invalidated. */
#ifndef RDS_IB_CONTROL_H
#define RDS_IB_CONTROL_H

#include <linux/semaphore.h>
#include <rdma/rdma_cm.h>

/* It lives as long as its domain. The queue pair is made when it is needed, and destroyed at its
 * first failure. @qp and @cq change under both locks, and @setup comes first.
 */
struct rds_ib_control {
	unsigned int cpu;		/* whose interrupt vector it takes */
	atomic_t has_failed;		/* its latest registration did */
	struct semaphore slots;		/* of the send queue */
	wait_queue_head_t completions;
	struct mutex setup;		/* held while @qp is made or destroyed */

	spinlock_t lock;		/* covers the rest, and posting and polling */
	struct ib_cq *cq;
	struct ib_qp *qp;
	u32 port;
	struct list_head pending;	/* the requests on @qp */
};

void rds_ib_control_init(struct rds_ib_control *control, unsigned int cpu);
void rds_ib_control_exit(struct rds_ib_control *control);
bool rds_ib_control_is_ready(struct rds_ib_control *control);
int rds_ib_control_open(struct rds_ib_control *control, struct ib_pd *pd, struct rdma_cm_id *id);
int rds_ib_control_run(struct rds_ib_control *control, struct ib_send_wr *wr);

#endif
